"""Converters for whole numbers that are computed at run time, such as token ids. They are int32."""

from typing import Any

import numpy as np

from edgedl.core.graph import Node
from edgedl.core.numerics import integer_range
from edgedl.errors import require
from edgedl.importers import emit
from edgedl.importers.site import FloatSite
from edgedl.ops import operator_of
from edgedl.ops.functions import WHOLE_RESULTS

_FRACTIONS = 1 << 10  # of a real number that is about to be truncated
_MAX_LOOKBACK = 64


def is_int32(site: FloatSite[Any], value: str) -> bool:
    return site.builder.graph.types[value].dtype == "int32"


def any_computed(site: FloatSite[Any], *indices: int) -> bool:
    """Whether any of these inputs, or of all, is whole numbers that are not known yet."""
    computed = [i for i in indices or range(len(site.inputs)) if site.is_computed(i)]
    return any(is_int32(site, site.moved(index)) for index in computed)


def are_constant(site: FloatSite[Any], *indices: int) -> bool:
    """Whether these inputs are constant integers. Narrower ones are quantized weights."""
    dtypes = [site.constant(index, "").dtype for index in indices if site.is_constant(index)]
    return [dtype.kind in "iu" and dtype.itemsize >= 4 for dtype in dtypes] == [True] * len(indices)


def constant(site: FloatSite[Any], numbers: Any) -> str:
    array, (low, high) = np.asarray(numbers), integer_range("int32")
    require(np.all((low <= array) & (array <= high)), "it has integers beyond 32 bits")
    return site.builder.constant(f"{site.name}/constant", array, "int32")


def operand(site: FloatSite[Any], index: int) -> str:
    if site.is_constant(index):
        return constant(site, site.constant(index, "operand"))
    return site.moved(index)


def apply(site: FloatSite[Any], operation: str, a: str, b: str) -> str:
    return emit.broadcast(site.builder, "integer", site.name, a, b, operation=operation)


def arithmetic(operation: str, site: FloatSite[Any]) -> str:
    """Of all the inputs, from the left."""
    result = operand(site, 0)
    for index in range(1, len(site.inputs)):
        result = apply(site, operation, result, operand(site, index))
    return result


def remainder(division: str, site: FloatSite[Any]) -> str:
    require(any_computed(site), "only a remainder of integers is supported")
    a, b = operand(site, 0), operand(site, 1)
    return apply(site, "sub", a, apply(site, "mul", apply(site, division, a, b), b))


def join(site: FloatSite[Any], parts: list[str], axis: int) -> str:
    """The sum of the parts, each padded to the whole: `concat` would round them."""
    lengths, result = [site.builder.shape(part)[axis] for part in parts], ""
    for index, part in enumerate(parts):
        along = np.eye(len(site.builder.shape(part)), dtype=int)[axis]
        before, after = along * sum(lengths[:index]), along * sum(lengths[index + 1 :])
        padded = site.add("pad", part, before=before.tolist(), after=after.tolist())
        result = apply(site, "add", result, padded) if result else padded
    return result


def to_real(site: FloatSite[Any], x: str) -> str:
    return site.add("convert", x) if is_int32(site, x) else x


def from_real(site: FloatSite[Any], x: str) -> str:
    """Rounds towards zero."""
    if is_int32(site, x):
        return x
    if _holds_whole_numbers(site, x):
        return rounded(site, x)
    fine = site.with_constant("mul", x, _FRACTIONS)
    return apply(site, "div", fine, constant(site, _FRACTIONS))


def rounded(site: FloatSite[Any], x: str) -> str:
    return apply(site, "add", x, constant(site, 0))


def take(site: FloatSite[Any], table: int, indices: str, axis: int) -> str:
    """Looks up entries of the input `table`."""
    require(is_int32(site, indices), "its indices are not integers")
    source = operand(site, table) if are_constant(site, table) else site.moved(table)
    return site.add("take", source, indices, axis=axis)


def _holds_whole_numbers(site: FloatSite[Any], x: str) -> bool:
    """An input of the model is taken to, and its data is checked."""
    graph, pending = site.builder.graph, [x]
    for _ in range(_MAX_LOOKBACK):
        if not pending:
            return True
        value = pending.pop()
        if value in graph.constants and np.any(graph.constants[value] % 1):
            return False
        node = None if is_int32(site, value) else graph.producer(value)
        if node is None or (node.op == "table" and node.attrs["steps"][-1][0] in WHOLE_RESULTS):
            continue
        if not (operator_of(node).picks or _keeps_whole(node)):
            return False
        pending += node.inputs
    return False


def _keeps_whole(node: Node) -> bool:
    """What logic on truth values is made of."""
    return node.op in ("min", "max", "concat") or (node.op == "convert" and not node.attrs)
