"""All that is known of a float graph before any width is chosen."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from edgedl.graph import Graph, TensorType
from edgedl.numerics import Array
from edgedl.quantizer.conversions import tied_values
from edgedl.quantizer.exponents import Choices, choose_types
from edgedl.quantizer.folding import choose_scales, fold_scales
from edgedl.quantizer.ranges import Range

# Among 8-bit values, a 16-bit one has precision to spare.
_HEADROOM = {8: 4.0, 16: 2.0}


@dataclass(frozen=True)
class Widths:
    """What has 16 bits: groups of values by their root, and weights by their layer's name."""

    values: frozenset[str] = field(default_factory=frozenset)
    weights: frozenset[str] = field(default_factory=frozenset)

    def __or__(self, other: Widths) -> Widths:
        return Widths(self.values | other.values, self.weights | other.weights)

    def __sub__(self, other: Widths) -> Widths:
        return Widths(self.values - other.values, self.weights - other.weights)


class Study:
    """A group is the values that share a type. It goes by the first of them, its root."""

    def __init__(
        self, source: Graph, fixed: dict[str, str], ranges: dict[str, Range], bits: int
    ) -> None:
        self.source = source
        self.scales = choose_scales(source, {k: v for k, v in ranges.items() if k not in fixed})
        self.folded = replace(source, nodes=[fold_scales(n, self.scales) for n in source.nodes])
        self.ranges = {
            name: seen.divided(self.scales[name]) if name in self.scales else seen
            for name, seen in ranges.items()
        }
        self.root = tied_values(source)
        self.groups: dict[str, list[str]] = {}
        for name in ranges:
            if name not in fixed:
                self.groups.setdefault(self.root[name], []).append(name)
        self.choices: dict[str, Choices] = choose_types(
            self.folded, self.ranges, self.groups, _HEADROOM[bits]
        )
        self._fixed = fixed

    def types(self, widths: Widths) -> dict[str, TensorType]:
        types = {}
        for name in self.ranges:
            shape, root = self.source.types[name].shape, self.root[name]
            if name in self._fixed:
                types[name] = TensorType(shape, self._fixed[name])
            else:
                choices = self.choices[root]
                chosen = choices.wide if root in widths.values else choices.narrow
                types[name] = replace(chosen, shape=shape)
        return types

    def to_folded(self, name: str, real: Array) -> Array:
        return real / self.scales[name] if name in self.scales else real
