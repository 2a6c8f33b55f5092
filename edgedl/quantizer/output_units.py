"""Brings the columns of an output to one size, in the layers where each is last computed."""

from collections.abc import Mapping

import numpy as np

from edgedl.core.graph import Graph, Node
from edgedl.ops import operator_of
from edgedl.ops.conversion import Concat
from edgedl.ops.table import Table
from edgedl.passes.editor import Editor, apply_rules
from edgedl.passes.operands import affine_of, bounds_of
from edgedl.quantizer.columns import probabilities
from edgedl.quantizer.ranges import Range, spread_of
from edgedl.quantizer.units import Units, rename_changed
from edgedl.quantizer.weighted import has_weights


def even_out(graph: Graph, output: str, seen: Mapping[str, Range]) -> Units:
    """Rewrites the graph so that all of the value is within 1 or so, and gives its new units."""
    tail = _tail(graph, output)
    changed: dict[str, Units] = {}

    def rule(editor: Editor, node: Node) -> bool:
        value = node.outputs[0]
        if value in tail:
            if _only_passes_on(editor, node):
                changed[value] = pass_on(editor, node)
            else:
                changed[value] = _at_source(node, graph, seen[value])
        return False

    def pass_on(editor: Editor, node: Node) -> Units:
        shape = editor.shape(node.outputs[0])
        if affine := affine_of(editor, node):
            source, before = evened(editor, affine.source)
            editor.rewrite(node, "reshape", [source], {"shape": list(shape)})
            offset = before.offset * affine.scale + affine.offset
            return Units.of(before.scale * affine.scale, offset, shape)
        sources, units = zip(*(evened(editor, name) for name in node.inputs), strict=True)
        editor.rewrite(node, node.op, list(sources), node.attrs)
        pairs = [
            np.array([np.broadcast_to(a, editor.shape(name)) for a in (u.scale, u.offset)])
            for name, u in zip(sources, units, strict=True)
        ]
        scale, offset = operator_of(node).real(node, pairs)[0]
        return Units.of(scale, offset, shape)

    def evened(editor: Editor, value: str) -> tuple[str, Units]:
        """What cannot change its own units is multiplied by a power of two, which is exact."""
        if value in changed:
            return value, changed[value]
        shape = editor.shape(value)
        scale = 2.0 ** np.ceil(np.log2(seen[value].magnitude or 1))
        if scale == 1 or probabilities(graph, value).all():
            return value, Units.of(1, 0, shape)
        factor = editor.constant(f"{value}/factor", np.full([1] * len(shape), 1 / scale))
        return editor.insert("mul", f"{value}/even", [value, factor], {}), Units.of(scale, 0, shape)

    apply_rules(graph, [rule])
    rename_changed(graph, changed.keys() - {output})
    return changed.get(output) or Units.of(1, 0, graph.types[output].shape)


def _tail(graph: Graph, output: str) -> set[str]:
    """The values that nothing but the output needs, back to the layers that can change units."""
    editor, tail, pending = Editor(graph), set(), [output]
    while pending:
        value = pending.pop()
        node = graph.producer(value)
        readers = sum(n.inputs.count(value) for n in graph.nodes)
        readers += graph.results.count(value)
        if node is None or readers > 1 or probabilities(graph, value).all():
            continue
        if _only_passes_on(editor, node):
            tail.add(value)
            pending += node.inputs
        elif isinstance(operator_of(node), Table) or _has_free_weights(node):
            tail.add(value)
    return tail


def _only_passes_on(editor: Editor, node: Node) -> bool:
    operator = operator_of(node)
    moves = operator.moves and operator.picks and len(node.inputs) == 1
    is_affine = not bounds_of(node) and affine_of(editor, node) is not None
    return moves or is_affine or isinstance(operator, Concat)


def _has_free_weights(node: Node) -> bool:
    return has_weights(node) and len(node.inputs) == 1 and not any(bounds_of(node).values())


def _at_source(node: Node, graph: Graph, seen: Range) -> Units:
    """Changes the units of a table as a whole, or of each channel of a layer with weights."""
    if has_weights(node):
        # A ReLU needs its zero to stay where it is.
        largest = np.maximum(-seen.low, seen.high)
        ends = (-largest, largest) if bounds_of(node) else (seen.low, seen.high)
        scale, offset = spread_of(*ends)
        weights, bias = (node.params["weights"].T / scale).T, (node.params["bias"] - offset) / scale
        node.params = node.params | {"weights": weights.astype("f4"), "bias": bias.astype("f4")}
    else:
        scale, offset = spread_of(seen.low.min(keepdims=True), seen.high.max(keepdims=True))
        step = ["affine", float(1 / scale[0]), float(-offset[0] / scale[0])]
        node.attrs = {"steps": [*node.attrs["steps"], step]}
    return Units.of(scale, offset, graph.types[node.outputs[0]].shape)
