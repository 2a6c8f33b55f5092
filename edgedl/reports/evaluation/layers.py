"""Compares a quantized graph with its float source, value by value."""

from dataclasses import dataclass

import numpy as np

from edgedl.core.batches import in_real_units, normalised, without_units
from edgedl.core.graph import Graph, Node
from edgedl.core.numerics import QUANTIZED_DTYPES, Array, decibels, dequantize_values, integer_range
from edgedl.ops import operator_of
from edgedl.ops.reference import Batches
from edgedl.quantizer.samples import broadcast, count
from edgedl.reports.evaluation.results import LayerResult


@dataclass
class Powers:
    """An SQNR that is gathered chunk by chunk."""

    signal: float = 0
    noise: float = 0

    def add(self, expected: Array, actual: Array) -> None:
        self.signal += float(np.sum(np.square(expected, dtype=np.float64)))
        self.noise += float(np.sum(np.square(expected - actual, dtype=np.float64)))

    @property
    def sqnr(self) -> float:
        return decibels(self.signal, self.noise)


class _Tally:
    def __init__(self) -> None:
        self.overall, self.own = Powers(), Powers()
        self.saturated = self.elements = 0
        self.low, self.high = np.inf, -np.inf


class LayerComparison:
    """Values are matched by name and shape, so another export of the network matches few."""

    def __init__(self, graph: Graph, reference: Graph) -> None:
        self._graph, self._reference = graph, reference
        self._ports = {port.value: port for port in graph.inputs + graph.outputs}
        shared = {
            name
            for name, kind in graph.types.items()
            if name in reference.types and reference.types[name].shape == kind.shape
        }
        self.values = [n for node in graph.nodes for n in node.outputs if n in shared]
        self.values += [state.input for state in graph.states if state.input in shared]
        self._tallies = {
            name: _Tally()
            for name in [*(port.value for port in graph.inputs), *self.values]
            if name in shared and self._rounds(name)
        }
        self._float_layers = {name: reference.producer(name) for name in self._tallies}

    def _rounds(self, value: str) -> bool:
        node = self._graph.producer(value)
        only_moves = operator_of(node).keeps_type if node else value not in self._ports
        return self._graph.types[value].dtype in QUANTIZED_DTYPES and not only_moves

    def add(self, stored: Batches, expected: Batches) -> None:
        """Takes a chunk's values from the quantized graph and from the float one, inputs raw."""
        actual = {name: self._in_source_units(name, batch) for name, batch in stored.items()}
        known = broadcast(self._reference.constants, count(expected)) | {**expected, **actual}
        known = normalised(self._reference.inputs, known)
        for name, tally in self._tallies.items():
            ideal = _rerun(self._float_layers[name], name, known, expected[name])
            found = self._in_one_unit(name, actual[name])
            tally.overall.add(self._in_one_unit(name, expected[name]), found)
            tally.own.add(self._in_one_unit(name, ideal), found)
            kind = self._graph.types[name]
            steps = self._in_steps(name, ideal)
            low, high = integer_range(kind.dtype)
            tally.saturated += int(np.count_nonzero((steps < low - 1) | (steps > high + 1)))
            tally.elements += steps.size
            tally.low = min(tally.low, float(steps.min()))
            tally.high = max(tally.high, float(steps.max()))

    def _in_source_units(self, name: str, stored: Array) -> Array:
        real = dequantize_values(stored, self._graph.types[name].exponent)
        real = in_real_units(self._ports[name], real) if name in self._ports else real
        return real * self._graph.scales[name] if name in self._graph.scales else real

    def _in_one_unit(self, name: str, real: Array) -> Array:
        """Or else an offset, or the largest feature, would hide the errors of the others."""
        return without_units(self._ports[name], real) if name in self._ports else real

    def _in_steps(self, name: str, real: Array) -> Array:
        real = self._in_one_unit(name, real)
        exponent = self._graph.types[name].exponent
        return dequantize_values(real / self._graph.scales.get(name, 1), -exponent)

    def results(self) -> list[LayerResult]:
        ports = {port.value: port.name for port in self._graph.inputs}
        results = []
        for value, tally in self._tallies.items():
            node, kind = self._graph.producer(value), self._graph.types[value]
            weights = node.params.get("weights") if node else None
            results.append(
                LayerResult(
                    name=node.name if node else ports[value],
                    op=node.op if node else "input",
                    dtype=kind.dtype,
                    exponent=kind.exponent,
                    weights=None if weights is None else weights.dtype.name,
                    sqnr_db=tally.overall.sqnr,
                    own_sqnr_db=tally.own.sqnr,
                    saturated=tally.saturated / tally.elements,
                    low=tally.low,
                    high=tally.high,
                )
            )
        return results


def _rerun(node: Node | None, value: str, known: Batches, expected: Array) -> Array:
    """What the float layer makes of the quantized model's inputs to it, where that is a number."""
    if node is None:
        return expected
    with np.errstate(all="ignore"):
        results = operator_of(node).real(node, [known[name] for name in node.inputs])
    result = results[node.outputs.index(value)]
    return np.where(np.isfinite(result), result, expected)
