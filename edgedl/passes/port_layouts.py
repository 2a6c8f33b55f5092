"""Chooses how the chip stores each input, so that the fewest elements have to be transposed."""

from edgedl.core.graph import Graph, Port, Shape
from edgedl.passes.layout import PortLayout, in_order, permuted, sink_transposes

# Each try rebuilds the graph, so their number is bounded.
_MAX_TRIES = 32
_MAX_COLOURS = 4


def remove_transposes(graph: Graph) -> Graph:
    """A new graph, with transposes cancelled or absorbed into its ports wherever they can be."""
    layouts = [
        PortLayout(port.perm or in_order(port.shape), graph.types[port.value].shape)
        for port in graph.inputs
    ]
    best = sink_transposes(graph, layouts)
    for change in _changes(best)[:_MAX_TRIES]:
        changed = [change.get(index, layout) for index, layout in enumerate(layouts)]
        if changed != layouts and any(_cost(best)):
            candidate = sink_transposes(graph, changed)
            if _cost(candidate) < _cost(best):
                best, layouts = candidate, changed
    return best


def _cost(graph: Graph) -> tuple[int, int, int]:
    """Elements transposed, then planar pictures, then reshapes, which keep layers from fusing."""
    moved = sum(graph.types[node.outputs[0]].size for node in graph.nodes if node.op == "transpose")
    planar = sum(map(_is_planar_picture, graph.inputs))
    return moved, planar, sum(node.op == "reshape" for node in graph.nodes)


def _is_planar_picture(port: Port) -> bool:
    """A camera's buffer, and a mean for each colour, both need the colours last."""
    is_picture = len(port.shape) == 4 and 1 < port.shape[1] <= _MAX_COLOURS < min(port.shape[2:])
    return is_picture and port.perm != (0, 2, 3, 1)


def _changes(graph: Graph) -> list[dict[int, PortLayout]]:
    """Layouts to try, by input index: first for all inputs together, then for each alone."""
    perms = [tuple(node.attrs["perm"]) for node in graph.nodes if node.op == "transpose"]
    options = [_options(port, list(dict.fromkeys(perms))) for port in graph.inputs]
    together = {index: layouts[0] for index, layouts in enumerate(options) if layouts}
    return [together] + [{i: layout} for i, layouts in enumerate(options) for layout in layouts]


def _options(port: Port, perms: list[Shape]) -> list[PortLayout]:
    rank = len(port.shape)
    if rank < 2:
        return []
    channels_last = (0, *range(2, rank), 1)
    fitting = [channels_last, in_order(port.shape), *(perm for perm in perms if len(perm) == rank)]
    options = []
    for perm in dict.fromkeys(fitting):
        shape = permuted(port.shape, perm)
        # Three axes may be a sequence, which is an image of one row, or an image of one channel.
        shapes = [shape, (shape[0], 1, *shape[1:]), (*shape, 1)] if rank == 3 else [shape]
        options += [PortLayout(perm, stored) for stored in shapes]
    return options
