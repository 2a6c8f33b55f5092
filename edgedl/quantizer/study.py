"""All that is known of a float graph before any width is chosen."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from copy import copy
from dataclasses import dataclass, replace

from edgedl.core.graph import Graph, TensorType
from edgedl.core.numerics import Array
from edgedl.ops import operator_of
from edgedl.quantizer.activations import without_flat_ends
from edgedl.quantizer.exponents import long_type, narrow_types, wide_types
from edgedl.quantizer.folding import choose_scales, find_regions, fold_scales, with_gates
from edgedl.quantizer.headroom import reaches
from edgedl.quantizer.ranges import Range
from edgedl.quantizer.streams import filler, running_sums


@dataclass(frozen=True)
class Widths:
    """What has 16 bits: groups of values by their root, and weights by their layer's name."""

    values: frozenset[str] = frozenset()
    weights: frozenset[str] = frozenset()

    def __or__(self, other: Widths) -> Widths:
        return Widths(self.values | other.values, self.weights | other.weights)

    def __sub__(self, other: Widths) -> Widths:
        return Widths(self.values - other.values, self.weights - other.weights)


def _roots(graph: Graph, values: Iterable[str]) -> dict[str, str]:
    """For each value, the one from which it has its type."""
    parent = {v: n.inputs[0] for n in graph.nodes if operator_of(n).keeps_type for v in n.outputs}

    def root(value: str) -> str:
        while value in parent:
            value = parent[value]
        return value

    for state in graph.states:
        for other in (state.output, filler(graph, state)):
            if root(state.input) != root(other):
                parent[root(state.input)] = root(other)
    return {value: root(value) for value in values}


class Study:
    """A group is the values that share a type. It goes by the first of them, its root.

    `fixed` has the types of the values that are not quantized. Their exponents are the source's.
    `seen` leaves the held-out samples out, so that they meet 8-bit ranges as unseen data will.
    `reached` has them too, and sets the ranges of inputs and of 16-bit values.
    `unsigned` names the inputs that cannot be negative.
    `precise` says that the model aims well beyond what 8 bits can give.
    """

    def __init__(
        self,
        source: Graph,
        fixed: dict[str, str],
        seen: dict[str, Range],
        reached: dict[str, Range],
        unsigned: set[str],
        precise: bool,
    ) -> None:
        seen = seen | {port.value: reached[port.value] for port in source.inputs}
        seen, reached = (without_flat_ends(source, ranges) for ranges in (seen, reached))
        self.source, self._fixed, self._precise = source, fixed, precise
        self._seen, self._reached = seen, reached
        self.root = _roots(source, seen)
        self.groups: dict[str, list[str]] = {}
        for name in seen:
            if name not in fixed:
                self.groups.setdefault(self.root[name], []).append(name)
        self.known_costs: dict[Hashable, Array] = {}  # which all its budgets share
        self.regions = find_regions(source)
        self._fold(choose_scales(source, self.regions, seen, precise))
        self.covered = reaches(self.folded, self.ranges, wide=False)
        self.narrow = narrow_types(self.folded, self.ranges, self.groups, unsigned, self.covered)

    def _fold(self, scales: dict[str, Array]) -> None:
        self.scales = scales = with_gates(self.source, scales)
        nodes = [fold_scales(node, scales) for node in self.source.nodes]
        states = [
            replace(s, initial=self.to_folded(s.input, s.initial)) for s in self.source.states
        ]
        self.folded = replace(self.source, nodes=nodes, states=states)
        self.ranges, self.reached = (
            ranges | {name: ranges[name].divided(scale) for name, scale in scales.items()}
            for ranges in (self._seen, self._reached)
        )
        self._wide = wide_types(self.folded, self.reached, self.groups, self._precise)
        for root in running_sums(self.source, self.groups):
            self._wide[root] = long_type(self.source.types[root].shape, self.reached[root])

    def rescaled(self, factors: list[float], shifts: dict[str, int]) -> Study:
        """With each region's scales times its factor, and some 8-bit exponents shifted."""
        study, pairs = copy(self), zip(self.regions, factors, strict=True)
        study._fold({name: self.scales[name] * f for region, f in pairs for name in region})
        study.narrow = {
            root: replace(kind, exponent=kind.exponent + shifts.get(root, 0))
            for root, kind in self.narrow.items()
        }
        return study

    def types(self, widths: Widths) -> dict[str, TensorType]:
        types = {}
        for name in self._seen:
            shape, root = self.source.types[name].shape, self.root[name]
            if name in self._fixed:
                types[name] = TensorType(shape, self._fixed[name], self.source.types[root].exponent)
            else:
                choices = self._wide if root in widths.values else self.narrow
                types[name] = replace(choices[root], shape=shape)
        return types

    def to_folded(self, name: str, real: Array) -> Array:
        return real / self.scales[name] if name in self.scales else real
