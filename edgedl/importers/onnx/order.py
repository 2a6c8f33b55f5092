"""Puts nodes in an order in which they can run. Tools that edit a model often leave another."""

from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from heapq import heappop, heappush

from onnx import NodeProto

from edgedl.errors import InputError


def in_running_order(nodes: Sequence[NodeProto]) -> list[NodeProto]:
    """Nodes keep their order wherever it is valid."""
    producers: dict[str, int] = {}
    for index, node in reversed(list(enumerate(nodes))):
        producers.update(dict.fromkeys(filter(None, node.output), index))
    sorter = TopologicalSorter(
        {
            index: {producers[name] for name in reads(node) if name in producers}
            for index, node in enumerate(nodes)
        }
    )
    try:
        sorter.prepare()
    except CycleError as error:
        names = [nodes[index].name or nodes[index].op_type for index in error.args[1][1:]]
        raise InputError(f"the nodes {names[:8]} read each other's results in a circle") from error
    ordered: list[NodeProto] = []
    ready: list[int] = []
    while sorter.is_active():
        for index in sorter.get_ready():
            heappush(ready, index)
        index = heappop(ready)
        ordered.append(nodes[index])
        sorter.done(index)
    return ordered


def reads(node: NodeProto) -> Iterator[str]:
    """A branch may read the values around it."""
    yield from node.input
    for branch in (attribute.g for attribute in node.attribute):
        own = {name for inner in branch.node for name in inner.output}
        own.update(value.name for value in (*branch.input, *branch.initializer))
        yield from (name for inner in branch.node for name in reads(inner) if name not in own)
