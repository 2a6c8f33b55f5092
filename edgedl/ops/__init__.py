"""The operators, gathered from each module here that has a list of `OPERATORS`."""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from edgedl.core.graph import Node
from edgedl.errors import InputError
from edgedl.ops.base import Operator


@cache
def all_operators() -> dict[str, Operator]:
    modules = [import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__)]
    return {op.name: op for module in modules for op in getattr(module, "OPERATORS", ())}


def operator_of(node: Node) -> Operator:
    operator = node.plugin or all_operators().get(node.op)
    if operator is None:
        raise InputError(f"layer '{node.name}' needs the unknown operator '{node.op}'")
    return operator
