"""The operators, gathered from the modules that the kernel table names."""

from functools import cache
from importlib import import_module

from edgedl.errors import InputError
from edgedl.graph import Node
from edgedl.ops.base import Operator
from edgedl.sources import kernel_table


@cache
def all_operators() -> dict[str, Operator]:
    modules = [import_module(f"{__name__}.{name}") for name in sorted({*kernel_table().values()})]
    return {operator.name: operator for module in modules for operator in module.OPERATORS}


def operator_of(node: Node) -> Operator:
    operator = node.plugin or all_operators().get(node.op)
    if operator is None:
        raise InputError(f"layer '{node.name}' needs the unknown operator '{node.op}'")
    return operator
