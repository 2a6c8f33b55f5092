"""Measures how much of the outputs' error comes from one value, or from one layer's weights."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

import numpy as np

from edgedl.core.graph import Graph, Node
from edgedl.core.numerics import Array, dequantize_values, integer_range
from edgedl.ops import operator_of
from edgedl.ops.conv_weights import round_to_nearest
from edgedl.ops.reference import Batches, trace_real
from edgedl.quantizer.samples import broadcast, chunks, count, largest_size, select
from edgedl.quantizer.study import Study, Widths
from edgedl.quantizer.weights import channel_means, products, with_params

# On confident samples, these hide the error of the logits that they read.


class Sensitivity:
    """Rounds a few things to 8 bits in the float graph, and reruns only what depends on them."""

    MOST_MEASURED = 64  # by a step that nobody asked for: each may rerun the whole graph

    def __init__(self, study: Study, batches: Batches) -> None:
        self._graph, self._batches = study.folded, batches
        self._narrow = replace(study.folded, types=study.types(Widths()))
        self._judged = [_logits_or_self(self._graph, port.value) for port in self._graph.outputs]

    @cached_property
    def _clean(self) -> list[dict[str, Array]]:
        """Every float value, for each chunk of the samples."""
        graph = self._graph
        parts = chunks(count(self._batches), largest_size(graph))
        batches = [select(graph, self._batches, part) for part in parts]
        return [broadcast(graph.constants, count(b)) | dict(trace_real(graph, b)) for b in batches]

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
        nodes = [self._round_weights(n) if n.name in weights else n for n in self._graph.nodes]
        powers = np.zeros((2, len(self._judged)))
        for clean in self._clean:
            with np.errstate(all="ignore"):
                noisy = clean | self._rerun(nodes, clean, values, step, reach)
                for index, name in enumerate(self._judged):
                    signal = clean[name].astype(np.float64)
                    powers[:, index] += np.sum((noisy[name] - signal) ** 2), np.sum(signal**2)
        # Rounding can push a function out of its domain, which is as bad as it gets.
        errors, signals = powers
        return float(np.sum(np.fmin(errors / np.maximum(signals, 1e-300), 1)))

    def _rerun(
        self, nodes: list[Node], clean: Batches, values: Collection[str], step: float, reach: float
    ) -> dict[str, Array]:
        def rounded(name: str, real: Array) -> Array:
            kind = self._narrow.types[name]
            low, high = (round(end * reach) for end in integer_range(kind.dtype))
            unit = np.float32(step * 2.0**kind.exponent)
            return np.clip(np.rint(real / unit), low, high) * unit

        sources = [*self._graph.constants, *self._batches]
        changed = {name: rounded(name, clean[name]) for name in sources if name in values}
        for node, original in zip(nodes, self._graph.nodes, strict=True):
            if node is not original or not changed.keys().isdisjoint(node.inputs):
                inputs = [changed.get(name, clean[name]) for name in node.inputs]
                changed.update(zip(node.outputs, operator_of(node).real(node, inputs), strict=True))
            for name in node.outputs:
                if name in values:
                    changed[name] = rounded(name, changed.get(name, clean[name]))
        return changed

    def _round_weights(self, node: Node) -> Node:
        """With the bias corrected, as it will be."""
        params = round_to_nearest(self._narrow.layer(node), "int8").params
        weights = dequantize_values(params["weights"].T, params["exponents"]).T
        errors = with_params(node, weights=weights - node.params["weights"])
        shift = channel_means(products(errors, self._clean[0][node.inputs[0]]))
        return with_params(node, weights=weights, bias=(node.params["bias"] - shift).astype("f4"))


def _logits_or_self(graph: Graph, value: str) -> str:
    node = graph.producer(value)
    while node and (operator_of(node).decides or node.op == "reshape"):
        value = node.inputs[0] if operator_of(node).decides else value
        node = graph.producer(node.inputs[0])
    return value
