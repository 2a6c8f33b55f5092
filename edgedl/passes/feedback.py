"""Rewrites the loops of a float graph with state, so that bits go where they are needed.

An LSTM's c may count into the thousands, and its gates' inputs into the hundreds, while all that
its readers tell apart lies within a few units of zero.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np

from edgedl.core.graph import Graph, Node
from edgedl.core.numerics import Array
from edgedl.ops import operator_of
from edgedl.ops.steps import stages
from edgedl.passes.editor import Editor, apply_rules, drop_unused
from edgedl.passes.operands import bounds_of

_FLAT_BEYOND = {"sigmoid": 16.0, "tanh": 8.0}  # where they come within 2^-22 of their limits


def refine_loops(graph: Graph) -> None:
    if graph.states:
        _keep_running_sums(graph)
        _add_outside_last(graph)
        _clamp_before_flat_functions(graph)
        drop_unused(graph)


@dataclass(frozen=True)
class _Sum:
    """old * kept + added. Where `added` is None, a layer with weights makes it and the sum."""

    old: str
    kept: str | Array | None
    added: str | None


def _keep_running_sums(graph: Graph) -> None:
    """A state that is only scaled and added to gets layers of its own. Others read a copy."""
    sums: dict[str, _Sum] = {}
    totals = {state.input: state.input for state in graph.states}
    for state in graph.states:
        chain, value = {}, _unshaped(graph, state.output)
        while found := _sum_behind(graph, value, state.input):
            chain[value], value = found, found.old
        if value == state.input and _readers(graph, value) == 1:
            sums |= chain

    def rule(editor: Editor, node: Node) -> bool:
        if found := sums.get(value := node.outputs[0]):
            added = found.added or editor.insert(
                node.op, f"{value}/added", node.inputs[:1], node.attrs, node.params
            )
            kept = found.kept
            if isinstance(kept, np.ndarray):
                kept = editor.constant(f"{value}/kept", kept)
            operands = [totals[found.old], added, *filter(None, [kept])]
            totals[value] = editor.insert("accumulate", f"{value}/total", operands, {})
            editor.rewrite(node, "convert", [totals[value]], {})
        return False

    apply_rules(graph, [rule])
    ends = [_unshaped(graph, state.output) for state in graph.states]
    graph.states = [
        replace(state, output=totals[end]) if end in sums else state
        for state, end in zip(graph.states, ends, strict=True)
    ]
    apply_rules(graph, ())


def _sum_behind(graph: Graph, value: str, state: str) -> _Sum | None:
    size = graph.types[value].size
    for found in _as_sums(graph, graph.producer(value)):
        operands = [name for name in (found.old, found.kept, found.added) if isinstance(name, str)]
        old = _unshaped(graph, found.old)
        is_whole = all(graph.types[name].size == size for name in operands)
        if is_whole and (old == state or _sum_behind(graph, old, state)):
            return replace(found, old=old)
    return None


def _as_sums(graph: Graph, node: Node | None) -> Iterator[_Sum]:
    """The ways in which the node may be read as one."""
    if node is None or bounds_of(node) or len(node.inputs) != 2:
        return
    terms: list[tuple[str, str | None]] = []
    if node.op == "add":
        terms = [(a, b) for a, b in permutations(node.inputs)]
    elif operator_of(node).weighted:
        terms = [(node.inputs[1], None)]
        yield from (_Sum(old, kept, node.inputs[1]) for old, kept in _as_products(graph, node))
    for term, added in terms:
        yield _Sum(term, None, added)
        if (product := graph.producer(_unshaped(graph, term))) and not bounds_of(product):
            has_residual = operator_of(product).weighted and len(product.inputs) > 1
            factors = () if has_residual else _as_products(graph, product)
            yield from (_Sum(old, kept, added) for old, kept in factors)


def _as_products(graph: Graph, node: Node) -> Iterator[tuple[str, str | Array]]:
    """A scale for each channel has become a depthwise layer by now."""
    shape = graph.types[node.outputs[0]].shape
    if node.op == "mul":
        for old, kept in permutations(node.inputs):
            constant = graph.constants.get(kept)
            yield old, kept if constant is None else np.broadcast_to(constant, shape)
    is_scale = node.op == "conv" and node.params["weights"].shape == (node.attrs["groups"], 1, 1, 1)
    if is_scale and not (node.params["bias"].any() or any(node.attrs["pads"])):
        yield node.inputs[0], np.broadcast_to(node.params["weights"].ravel(), shape)


def _unshaped(graph: Graph, value: str) -> str:
    while (node := graph.producer(value)) and node.op == "reshape":
        value = node.inputs[0]
    return value


def _readers(graph: Graph, value: str) -> int:
    return graph.results.count(value) + sum(
        _readers(graph, node.outputs[0]) if node.op == "reshape" else 1
        for node in graph.consumers(value)
    )


def _add_outside_last(graph: Graph) -> None:
    """Of a gate's two products, that of h is bounded. The other is better not rounded alone."""
    loops = [{value for node in stage.loop for value in node.outputs} for stage in stages(graph)]

    def rule(editor: Editor, node: Node) -> bool:
        if node.op != "dense" or len(node.inputs) < 2:
            return False
        other = editor.private_producer(node.inputs[1])
        loop = next((loop for loop in loops if node.outputs[0] in loop), None)
        is_plain = other and other.op == "dense" and not (other.inputs[1:] or other.attrs)
        if other and is_plain and loop and other.outputs[0] not in loop:
            name = f"{node.outputs[0]}/recalled"
            loop.add(recalled := editor.insert("dense", name, node.inputs[:1], {}, node.params))
            editor.rewrite(node, "dense", [*other.inputs, recalled], node.attrs, other.params)
        return False

    apply_rules(graph, [rule])


def _clamp_before_flat_functions(graph: Graph) -> None:
    for node in graph.nodes:
        is_free = operator_of(node).clamps and not bounds_of(node)
        if is_free and (reach := _flat_beyond(graph, node.outputs[0])) < np.inf:
            node.attrs = node.attrs | {"min": -reach, "max": reach}


def _flat_beyond(graph: Graph, value: str) -> float:
    """The magnitude beyond which none of its readers tells a difference."""

    def reach(node: Node) -> float:
        if operator_of(node).picks and len(node.inputs) == 1:
            return _flat_beyond(graph, node.outputs[0])
        steps = node.attrs["steps"] if node.op == "table" else None
        return _FLAT_BEYOND.get(steps[0][0], np.inf) if steps else np.inf

    return (
        np.inf
        if graph.is_output(value)
        else max(map(reach, graph.consumers(value)), default=np.inf)
    )
