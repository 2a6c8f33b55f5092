"""NonMaxSuppression gives as many rows as it finds. Here they are a fixed number, with a count.

That is the same as long as no later node mixes the rows, or computes with their number.
"""

import math
from collections.abc import Sequence

from onnx import NodeProto

from edgedl.core.graph import Graph, Node
from edgedl.errors import InputError, require
from edgedl.ops import operator_of
from edgedl.passes.builder import Builder, unused_name
from edgedl.passes.detections import column, count_present, with_entry, with_integer

_ADVICE = "end the model before it, or for YOLO give --detect yolo"
_TAKE_A_SHAPE = ("Reshape", "Expand")


def check_number_unused(nodes: Sequence[NodeProto], outputs: Sequence[str]) -> None:
    """The number of rows may only serve to shape them."""
    rows: set[str] = set()
    numbers: set[str] = set()
    problem = f"computes with how many boxes NonMaxSuppression finds: {_ADVICE}"
    for node in nodes:
        has_rows = node.op_type == "NonMaxSuppression" or not rows.isdisjoint(node.input)
        if has_rows and node.op_type not in ("Shape", "Size"):
            read = node.input[:1] if node.op_type in _TAKE_A_SHAPE else node.input
            require(numbers.isdisjoint(read), f"the node '{node.name or node.output[0]}' {problem}")
            rows.update(filter(None, node.output))
        elif has_rows or not numbers.isdisjoint(node.input):
            numbers.update(filter(None, node.output))
    require(numbers.isdisjoint(outputs), f"an output {problem}")


def settle_absent_rows(graph: Graph) -> None:
    """Absent rows look up zeros, and an output `count` says how many are present."""
    nodes, graph.nodes = graph.nodes, []
    builder = Builder(graph)
    rows: dict[str, tuple[str, int]] = {}  # by value: the result that it is from, and their axis
    for node in nodes:
        if sources := {rows[name] for name in node.inputs if name in rows}:
            (origin, axis), *others = sources
            moved = None if others else _axis_after(graph, node, axis, node.inputs[0] in rows)
            if moved is None:
                raise InputError(
                    f"'{node.outputs[0]}' mixes the rows of NonMaxSuppression, of which some "
                    f"are absent: {_ADVICE}"
                )
            rows[node.outputs[0]] = origin, moved
            if node.op == "take":
                table = with_entry(builder, f"{node.name}/all", node.inputs[0], node.attrs["axis"])
                if source := graph.statistics.get(node.inputs[0]):
                    graph.statistics[table] = source
                indices = _marking_absent(builder, node, origin, axis)
                node.inputs = [table, indices]
        elif node.op == "nms":
            rows[node.outputs[0]] = node.outputs[0], 0
        graph.nodes.append(node)

    lengths: dict[str, int] = {}
    for port in (port for port in graph.outputs if port.value in rows):
        origin, axis = rows[port.value]
        lengths[origin] = max(lengths.get(origin, 0), builder.shape(port.value)[axis])
    for origin, length in lengths.items():
        name = unused_name("count", [port.name for port in graph.outputs])
        builder.output(name, count_present(builder, name, column(builder, name, origin, 2, length)))


def _marking_absent(builder: Builder, take: Node, origin: str, axis: int) -> str:
    """Its indices, with -1 in absent rows, whatever was computed there."""
    name, indices = f"{take.name}/indices", take.inputs[1]
    shape = builder.shape(indices)
    along = [size if index == axis else 1 for index, size in enumerate(shape)]
    marks = builder.add(
        "reshape", name, [column(builder, name, origin, 0, shape[axis])], shape=along
    )
    present = with_integer(builder, name, "add", marks, 1)
    kept = builder.add("integer", name, [indices, present], operation="mul")
    return builder.add("integer", name, [kept, marks], operation="add")


def _axis_after(graph: Graph, node: Node, axis: int, in_first: bool) -> int | None:
    """Of the rows in the node's output, if it leaves them apart and in order."""
    attrs, before = node.attrs, graph.types[node.inputs[0]].shape
    after = graph.types[node.outputs[0]].shape
    if node.op == "reshape":
        wanted = math.prod(before[:axis]), before[axis]
        return next((a for a, n in enumerate(after) if (math.prod(after[:a]), n) == wanted), None)
    if node.op == "transpose":
        return int(attrs["perm"].index(axis))
    if node.op == "take":
        return None if in_first else int(attrs["axis"] + axis)
    if node.op == "slice":
        return axis if (attrs["starts"][axis], attrs["steps"][axis]) == (0, 1) else None
    is_along = axis in (attrs.get("axis"), *attrs.get("axes", ()))
    is_along |= node.op == "pad" and before[axis] != after[axis]
    return axis if operator_of(node).any_axis_order and not is_along else None
