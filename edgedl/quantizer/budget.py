"""What 16 bits cost on a chip, and how much of that an 8-bit model may spend unasked."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edgedl.core.graph import Graph, Node
from edgedl.core.numerics import Array
from edgedl.ops import operator_of
from edgedl.ops.table import Table
from edgedl.quantizer.streams import has_feedback
from edgedl.quantizer.study import Study, Widths
from edgedl.quantizer.weighted import has_weights
from edgedl.quantizer.weights import exponents_for_32_bits, fitting_exponents

# Rough instructions, from `emu`: of the scalar kernels on RV32, and of the ESP32-S3's vector ones.
# The quantizer does not know the chip, so what it spends has to suit both.
# For each multiply, by the type read: scalar kernels skip the zeros of uint8.
_PER_MULTIPLY = {"uint8": (1.7, 0.11), "int8": (3.0, 0.11), "int16": (3.2, 0.26)}
_WITH_64_BIT_SUMS = (9.0, 0.26)
_DEPTHWISE_FACTOR = (1, 2.4)
# For each element. Sums go by the bytes read and written, and the others by the bytes read.
_TO_WRITE_A_SUM = {(1, 1): (0, 2.4), (1, 2): (11, 6.5), (2, 1): (0, 1.8), (2, 2): (11, 1.8)}
_TO_LOOK_UP = {1: (5, 2.4), 2: (32, 6.5)}
_TO_READ = {1: (0, 1.5), 2: (2, 1.5)}


@dataclass(frozen=True)
class Allowance:
    """Beyond the model in which all has 8 bits. Of a share and an amount, the larger counts."""

    time_shares: tuple[float, float]  # scalar and vector
    instructions: tuple[float, float]
    peak_share: float  # by which RAM may grow at any step, besides what stays far below the peak
    ram_bytes: float  # up to which RAM may grow
    most_weights: float  # in a model whose weights may be widened


CHEAP = Allowance((0.05, 0.05), (20_000, 100_000), 1 / 16, 2048, 0)
MODERATE = Allowance((0.4, 0.42), (500_000, 500_000), 1 / 16, 64 * 1024, 512 * 1024)
GENEROUS = Allowance((0.4, 0.42), (500_000, 500_000), 1, 64 * 1024, 512 * 1024)
UNLIMITED = Allowance((math.inf,) * 2, (math.inf,) * 2, math.inf, math.inf, math.inf)


class Budget:
    """What is left of an allowance, once what is `wide` already has been paid for."""

    def __init__(self, study: Study, allowance: Allowance, wide: Widths) -> None:
        # A model with feedback has 16-bit values from the start.
        start = Widths(wide.values) if has_feedback(study.source) else Widths()
        self._study, self._graph, self._wide = study, study.folded, start
        self._lifetimes = _lifetimes(self._graph)
        self._live = np.zeros(len(self._graph.nodes) + 1)
        narrow = study.types(start)
        self._dtypes = {name: kind.dtype for name, kind in narrow.items()}
        for name, steps in self._lifetimes.items():
            self._live[steps] += narrow[name].nbytes
        peak = self._live.max()
        self._ram = np.maximum(
            self._live + peak * allowance.peak_share, max(peak * 2 / 3, allowance.ram_bytes)
        )
        self._total = np.sum([self._cost(node, start) for node in self._graph.nodes], 0) + 1
        self._instructions = np.maximum(self._total * allowance.time_shares, allowance.instructions)
        weights = sum(n.params["weights"].size for n in self._graph.nodes if has_weights(n))
        self._affords_weights = weights <= allowance.most_weights
        self.spend(wide - start)

    def price(self, part: Widths) -> float:
        """The share that widening it adds to an inference."""
        return float(np.mean(self._added(part).clip(1) / self._total))

    def _added(self, part: Widths) -> Array:
        values, wider = self._values(part), self._wide | part
        touched = [
            node
            for node in self._graph.nodes
            if node.name in part.weights or not values.isdisjoint(node.inputs + node.outputs)
        ]
        added = (self._cost(node, wider) - self._cost(node, self._wide) for node in touched)
        return sum(added, np.zeros(2))

    def affords(self, part: Widths) -> bool:
        extra = self._extra_bytes(part)
        fits = np.all((self._live + extra <= self._ram) | (extra == 0))
        is_allowed = self._affords_weights or not part.weights
        return bool(fits and is_allowed and np.all(self._added(part) <= self._instructions))

    def spend(self, part: Widths) -> None:
        self._live += self._extra_bytes(part)
        self._instructions -= self._added(part)
        self._wide |= part

    def _values(self, part: Widths) -> set[str]:
        return {name for root in part.values for name in self._study.groups.get(root, ())}

    def _extra_bytes(self, part: Widths) -> Array:
        extra = np.zeros_like(self._live)
        for name in self._lifetimes.keys() & self._values(part):
            extra[self._lifetimes[name]] += self._graph.types[name].size
        return extra

    def _cost(self, node: Node, wide: Widths) -> Array:
        operator, layer = operator_of(node), self._graph.layer(node)
        *reads, written = (
            "int16" if self._study.root[name] in wide.values else self._dtypes[name]
            for name in [*node.inputs, node.outputs[0]]
        )
        sizes = [min(np.dtype(dtype).itemsize, 2) for dtype in (*reads, written)]
        if multiplies := operator.multiplies(layer):
            factors = reads[:1] if has_weights(node) else reads
            overflows = "int16" in factors and node.name not in self._with_32_bit_sums
            rate = _PER_MULTIPLY.get(reads[0], _WITH_64_BIT_SUMS)
            rate = _WITH_64_BIT_SUMS if overflows or node.name in wide.weights else rate
            is_depthwise = node.attrs.get("groups", 1) == layer.input.shape[-1] > 1
            products = np.multiply(rate, _DEPTHWISE_FACTOR if is_depthwise else 1) * multiplies
            return products + np.multiply(_TO_WRITE_A_SUM[sizes[0], sizes[-1]], layer.output.size)
        if isinstance(operator, Table):
            return np.multiply(_TO_LOOK_UP[sizes[0]], layer.output.size)
        read = [] if node.op == "reshape" else list(zip(layer.inputs, sizes, strict=False))
        return sum((np.multiply(_TO_READ[size], x.size) for x, size in read), np.zeros(2))

    @cached_property
    def _with_32_bit_sums(self) -> set[str]:
        """The layers whose sums need no more, even of 16-bit inputs."""
        weights = {n.name: n.params["weights"] for n in self._graph.nodes if has_weights(n)}
        return {
            name
            for name, array in weights.items()
            if np.all(exponents_for_32_bits(array) <= fitting_exponents(array))
        }


def _lifetimes(graph: Graph) -> dict[str, slice]:
    """The steps at which each buffer holds a value. A reshape has no buffer of its own."""
    buffer = {port.value: port.value for port in graph.inputs}
    lifetimes = {name: slice(0, 1) for name in buffer}
    lifetimes |= {state.input: slice(0, len(graph.nodes) + 1) for state in graph.states}
    carried = {state.output for state in graph.states}  # they take their states' buffers

    def keep(value: str, step: int) -> None:
        if value in buffer:
            lifetimes[buffer[value]] = slice(lifetimes[buffer[value]].start, step + 1)

    for step, node in enumerate(graph.nodes):
        for name in node.inputs:
            keep(name, step)
        for name in node.outputs:
            if node.op == "reshape" and node.inputs[0] in buffer:
                buffer[name] = buffer[node.inputs[0]]
            elif name not in carried:
                buffer[name], lifetimes[name] = name, slice(step, step + 1)
    for port in graph.outputs:
        keep(port.value, len(graph.nodes))
    return lifetimes
