"""What 16 bits cost on a chip, and how much of that an 8-bit model may spend unasked."""

import math
from dataclasses import dataclass, replace

import numpy as np

from edgedl.compiler.kernels import instructions
from edgedl.compiler.kernels.offer import Hints
from edgedl.core.graph import Graph, Node
from edgedl.core.numerics import Array
from edgedl.core.targets import CHIPS
from edgedl.ops import operator_of
from edgedl.quantizer.streams import has_feedback
from edgedl.quantizer.study import Study, Widths
from edgedl.quantizer.weighted import has_weights
from edgedl.quantizer.weights import round_quickly

# One with scalar kernels and one with vector ones. The quantizer does not know the user's chip, so
# what it spends has to suit both.
_CHIPS = CHIPS["esp32c3"], CHIPS["esp32s3"]
_TRIFLE = 25_000  # instructions: a tenth of a millisecond


@dataclass(frozen=True)
class Allowance:
    """Beyond the model in which all has 8 bits. Of a share and an amount, the larger counts."""

    time_shares: tuple[float, float]  # scalar and vector
    instructions: tuple[float, float]
    peak_share: float  # by which RAM may grow at any step, besides what stays far below the peak
    ram_bytes: float  # up to which RAM may grow
    most_weights: float  # in a model whose weights may be widened
    amount_share: float = math.inf  # of the time: the amount stays within it, or is a trifle


CHEAP = Allowance((0.05, 0.05), (20_000, 100_000), 1 / 16, 2048, 0, amount_share=0.2)
MODERATE = Allowance((0.4, 0.4), (500_000, 500_000), 1 / 16, 64 * 1024, 512 * 1024)
GENEROUS = Allowance((0.4, 0.4), (500_000, 500_000), 1, 64 * 1024, 512 * 1024)
UNLIMITED = Allowance((math.inf,) * 2, (math.inf,) * 2, math.inf, math.inf, math.inf)


class Budget:
    """What is left of an allowance, once what is `wide` already has been paid for."""

    def __init__(self, study: Study, allowance: Allowance, wide: Widths) -> None:
        # A model with feedback has 16-bit values from the start.
        start = Widths(wide.values) if has_feedback(study.source) else Widths()
        self._study, self._graph, self._wide = study, study.folded, start
        self._lifetimes = _lifetimes(self._graph)
        self._live = np.zeros(len(self._graph.nodes) + 1)
        self._narrow = study.types(start)
        self._wide_types = study.types(Widths(frozenset(study.groups)))
        for name, steps in self._lifetimes.items():
            self._live[steps] += self._narrow[name].nbytes
        peak = self._live.max()
        self._ram = np.maximum(
            self._live + peak * allowance.peak_share, max(peak * 2 / 3, allowance.ram_bytes)
        )
        self._total = np.sum([self._cost(node, start) for node in self._graph.nodes], 0) + 1
        most = np.maximum(self._total * allowance.amount_share, _TRIFLE)
        amounts = np.minimum(allowance.instructions, most)
        self._instructions = np.maximum(self._total * allowance.time_shares, amounts)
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
        """The compiler's estimate of its instructions on each chip."""
        study = self._study
        types = {
            name: (self._wide_types if study.root[name] in wide.values else self._narrow)[name]
            for name in node.inputs + node.outputs
        }
        key = node.name, node.name in wide.weights, *(kind.dtype for kind in types.values())
        if key not in study.known_costs:
            layer, first = replace(self._graph, types=types).layer(node), node.inputs[0]
            if has_weights(node):
                rounded = round_quickly(layer, "int16" if node.name in wide.weights else "int8")
            else:
                rounded = operator_of(node).quantize(layer)
            layer = replace(layer, node=rounded)
            seen = study.reached[first].statistics(layer.input.exponent)
            study.known_costs[key] = np.array([instructions(layer, Hints(c, seen)) for c in _CHIPS])
        return study.known_costs[key]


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
