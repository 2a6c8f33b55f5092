"""Measures how much of the outputs' error comes from one value, or from one layer's weights."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from edgedl.core.graph import Graph, Node, TensorType
from edgedl.core.numerics import Array, dequantize_values, integer_range
from edgedl.ops import operator_of
from edgedl.ops.conv_weights import round_to_nearest
from edgedl.ops.reference import Batches, trace_real
from edgedl.quantizer.accuracy import judged_values
from edgedl.quantizer.columns import Columns
from edgedl.quantizer.samples import RUN, broadcast, chunks, count, largest_size, select
from edgedl.quantizer.weights import channel_means, products, with_params

_WORST_NOISE = 100
_MOST_LASTING_NOISE = 0.02
Changes = Mapping[str, Callable[[Array], Array]]  # by value


class Sensitivity:
    """Rounds a few things to 8 bits in the float graph, and reruns only what depends on them."""

    MOST_MEASURED = 64  # by a step that nobody asked for: each may rerun the whole graph

    def __init__(self, graph: Graph, narrow: dict[str, TensorType], batches: Batches) -> None:
        self._graph, self._batches = graph, batches
        self._narrow = replace(graph, types=narrow)
        self._known: dict[object, float] = {}

    @cached_property
    def _judged(self) -> dict[str, Columns]:
        judged, inputs = {}, [port.value for port in self._graph.inputs]
        for output in judged_values(self._graph):
            name = _logits_or_self(self._graph, output)
            batches = {value: self.values(value) for value in (*inputs, name)}
            judged[name] = Columns.of(self._graph, name, batches, as_one=name != output)
        return judged

    @cached_property
    def _clean(self) -> list[dict[str, Array]]:
        """Every float value, for each chunk of the samples: with state, one step of all runs."""
        graph = self._graph
        parts = chunks(count(self._batches), largest_size(graph))
        if graph.states:
            parts = [slice(step, None, RUN) for step in range(min(RUN, count(self._batches)))]
        batches = [select(graph, self._batches, part) for part in parts]
        return [broadcast(graph.constants, count(b)) | dict(trace_real(graph, b)) for b in batches]

    def values(self, name: str) -> Array:
        """The float graph's, for all the samples."""
        return np.concatenate([clean[name] for clean in self._clean])

    def noise(
        self,
        values: Collection[str],
        weights: Collection[str] = (),
        *,
        step: float = 1,
        reach: float = 1,
    ) -> float:
        """Error power over signal power, summed over the outputs.

        `step` scales the values' grids, and `reach` where on them they saturate.
        """

        def rounded(name: str, real: Array) -> Array:
            kind = self._narrow.types[name]
            low, high = (round(end * reach) for end in integer_range(kind.dtype))
            unit = np.float32(step * 2.0**kind.exponent)
            steps = real / unit
            return np.multiply(np.rint(steps, steps).clip(low, high, steps), unit, steps)

        key = frozenset(values), frozenset(weights), step, reach
        if key not in self._known:
            nodes = [self._round_weights(n) if n.name in weights else n for n in self._graph.nodes]
            self._known[key] = self.noise_of({v: partial(rounded, v) for v in values}, nodes)
        return self._known[key]

    def lasting_noise(self, values: Collection[str]) -> float:
        """Of all these together, but no more than widening is going to leave."""
        return min(self.noise(values), _MOST_LASTING_NOISE)

    def noise_of(self, changes: Changes, nodes: list[Node] | None = None) -> float:
        """The same for any change of some values, and with other nodes in place of the graph's."""
        totals, carried = np.zeros(len(self._judged)), dict[str, Array]()
        with np.errstate(all="ignore"):
            for clean in self._clean:
                noisy = clean | self._rerun(nodes or self._graph.nodes, clean, carried, changes)
                carried = {
                    state.input: noisy[state.output].reshape(-1, *state.initial.shape)
                    for state in self._graph.states
                    if noisy[state.output] is not clean[state.output]
                }
                totals += [
                    columns.noise(noisy[name] - clean[name]).mean() * count(clean)
                    for name, columns in self._judged.items()
                ]
        # Rounding can push a function out of its domain, which is as bad as it gets.
        return float(np.fmin(totals / count(self._batches), _WORST_NOISE).sum())

    def _rerun(
        self, nodes: list[Node], clean: Batches, carried: Batches, changes: Changes
    ) -> dict[str, Array]:
        constants = {n: changes[n](a) for n, a in self._graph.constants.items() if n in changes}
        changed = broadcast(constants, count(clean))
        changed |= {name: batch[: count(clean)] for name, batch in carried.items()}
        for name in changes.keys() & self._batches.keys():
            changed[name] = changes[name](changed.get(name, clean[name]))
        for node, original in zip(nodes, self._graph.nodes, strict=True):
            if node is not original or not changed.keys().isdisjoint(node.inputs):
                inputs = [changed.get(name, clean[name]) for name in node.inputs]
                changed.update(zip(node.outputs, operator_of(node).real(node, inputs), strict=True))
            for name in changes.keys() & node.outputs:
                changed[name] = changes[name](changed.get(name, clean[name]))
        return changed

    def _round_weights(self, node: Node) -> Node:
        """With the bias corrected, as it will be."""
        params = round_to_nearest(self._narrow.layer(node), "int8").params
        weights = dequantize_values(params["weights"].T, params["exponents"]).T
        errors = with_params(node, weights=weights - node.params["weights"])
        shift = channel_means(products(errors, self._clean[0][node.inputs[0]]))
        return with_params(node, weights=weights, bias=(node.params["bias"] - shift).astype("f4"))


def _logits_or_self(graph: Graph, value: str) -> str:
    """On confident samples, a softmax hides the error of the logits that it reads."""
    node = graph.producer(value)
    while node and (operator_of(node).decides or node.op == "reshape"):
        value = node.inputs[0] if operator_of(node).decides else value
        node = graph.producer(node.inputs[0])
    return value
