"""Expands the functions that a model defines for itself into plain nodes."""

from collections.abc import Container, Iterable, Iterator

from onnx import FunctionProto, GraphProto, ModelProto, NodeProto, helper

from edgedl.core.limits import MAX_MODEL_BYTES, MAX_NODES
from edgedl.errors import require

_MAX_DEPTH = 64
_MAX_SOURCE_NODES = 10 * MAX_NODES  # most of an exporter's nodes fold away


def plain_nodes(model: ModelProto, kept: Container[str]) -> list[NodeProto]:
    """The model's nodes with every call expanded, but for those whose op_type is in `kept`.

    `onnx.inliner` has no bound on its work, and a few nested calls can stand for billions of nodes.
    """
    functions = {(f.domain, f.name, f.overload): f for f in model.functions if f.name not in kept}
    nodes: list[NodeProto] = []
    visited = size = 0

    def expand(body: Iterable[NodeProto], depth: int) -> None:
        nonlocal visited, size
        require(depth < _MAX_DEPTH, "the model's functions call each other without end")
        for node in body:
            visited, size = visited + 1, size + node.ByteSize()
            require(visited <= _MAX_SOURCE_NODES, f"the model has over {_MAX_SOURCE_NODES:,} nodes")
            require(size <= MAX_MODEL_BYTES, f"the model has over {MAX_MODEL_BYTES:,} bytes")
            if function := functions.get((node.domain, node.op_type, node.overload)):
                expand(_body(function, node, f"{node.op_type}#{visited}"), depth + 1)
            else:
                nodes.append(node)

    expand(model.graph.node, 0)
    return nodes


def _body(function: FunctionProto, call: NodeProto, scope: str) -> Iterator[NodeProto]:
    """The function's nodes with the call's names and attributes. A call may leave some out."""
    names = dict.fromkeys(["", *function.input], "")
    names.update(zip(function.input, call.input, strict=False))
    given = {
        attribute.name: attribute for attribute in (*function.attribute_proto, *call.attribute)
    }

    def renamed(values: Iterable[str]) -> list[str]:
        return [names.get(value, f"{scope}/{value}") for value in values]

    def rename_branch(graph: GraphProto) -> None:
        for value in (*graph.input, *graph.output, *graph.initializer):
            (value.name,) = renamed([value.name])
        nodes = [called(inner) for inner in graph.node]
        del graph.node[:]
        graph.node.extend(nodes)

    def called(inner: NodeProto) -> NodeProto:
        name = f"{call.name or scope}/{inner.name or inner.op_type}"
        node = NodeProto(op_type=inner.op_type, domain=inner.domain, overload=inner.overload)
        node.MergeFrom(
            NodeProto(name=name, input=renamed(inner.input), output=renamed(inner.output))
        )
        for attribute in inner.attribute:
            if (
                source := given.get(attribute.ref_attr_name)
                if attribute.ref_attr_name
                else attribute
            ):
                node.attribute.append(source)
                node.attribute[-1].name = attribute.name
                if source.HasField("g"):
                    rename_branch(node.attribute[-1].g)
        return node

    yield from map(called, function.node)
    for result, output in zip(renamed(function.output), call.output, strict=False):
        if output:
            yield helper.make_node("Identity", [result], [output])
