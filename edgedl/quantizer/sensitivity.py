"""Measures how much of the outputs' error comes from one value, or from one layer's weights."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from edgedl.graph import Graph, Node
from edgedl.numerics import Array, dequantize_values, integer_range
from edgedl.ops import operator_of
from edgedl.ops.conv_weights import round_to_nearest
from edgedl.quantizer.study import Study, Widths
from edgedl.reference import Batches, trace_real

# On confident samples, these hide the error of the logits that they read.
_DECIDING = ("softmax", "argmax")


class Sensitivity:
    """Rounds a few things to 8 bits in the float graph, and reruns only what depends on them."""

    def __init__(self, study: Study, batches: Batches) -> None:
        self._study = study
        self._narrow = replace(study.folded, types=study.types(Widths()))
        graph, samples = study.folded, len(next(iter(batches.values())))
        self._clean = {
            n: np.broadcast_to(a, (samples, *a.shape)) for n, a in graph.constants.items()
        }
        self._clean.update(trace_real(graph, batches))
        self._judged = [_logits_or_self(graph, port.value) for port in graph.outputs]

    def noise(self, values: Collection[str] = (), weights: Collection[str] = ()) -> float:
        """Error power over signal power, summed over the outputs."""
        graph = self._study.folded
        sources = [*graph.constants, *(port.value for port in graph.inputs)]
        changed = {name: self._round(name, self._clean[name]) for name in sources if name in values}
        for node in graph.nodes:
            results = [self._clean[name] for name in node.outputs]
            rerun = node.name in weights or not changed.keys().isdisjoint(node.inputs)
            if rerun:
                inputs = [changed.get(name, self._clean[name]) for name in node.inputs]
                used = self._round_weights(node) if node.name in weights else node
                with np.errstate(all="ignore"):
                    results = operator_of(node).real(used, inputs)
            for name, result in zip(node.outputs, results, strict=True):
                if rerun or name in values:
                    changed[name] = self._round(name, result) if name in values else result
        judged = [name for name in self._judged if name in changed]
        return sum(_relative_error(self._clean[name], changed[name]) for name in judged)

    def _round(self, name: str, real: Array) -> Array:
        kind = self._narrow.types[name]
        step = np.float32(2.0**kind.exponent)
        return np.clip(np.rint(real / step), *integer_range(kind.dtype)) * step

    def _round_weights(self, node: Node) -> Node:
        params = round_to_nearest(self._narrow.layer(node), "int8").params
        weights = dequantize_values(params["weights"].T, params["exponents"]).T
        # Bias correction will take out what this does to the mean.
        rounded = replace(node, params=node.params | {"weights": weights})
        change = replace(
            node,
            attrs=_unclamped(node),
            params=node.params
            | {"weights": weights - node.params["weights"], "bias": 0 * node.params["bias"]},
        )
        (shift,) = operator_of(node).real(change, [self._clean[node.inputs[0]]])
        rounded.params["bias"] = node.params["bias"] - shift.reshape(-1, len(weights)).mean(0)
        return rounded


def _unclamped(node: Node) -> dict[str, object]:
    return {key: value for key, value in node.attrs.items() if key not in ("min", "max")}


def _logits_or_self(graph: Graph, value: str) -> str:
    node = graph.producer(value)
    while node and (node.op in _DECIDING or node.op == "reshape"):
        value = node.inputs[0] if node.op in _DECIDING else value
        node = graph.producer(node.inputs[0])
    return value


def _relative_error(clean: Array, noisy: Array) -> float:
    signal = np.sum(np.square(clean, dtype=np.float64))
    noise = np.sum(np.square(noisy - clean, dtype=np.float64))
    # Rounding can push a function out of its domain, which is as bad as it gets.
    return float(noise / signal if signal and np.isfinite(noise) else noise != 0)
