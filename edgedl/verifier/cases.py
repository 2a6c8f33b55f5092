"""What a device is held against: calls of tensor methods, and runs of graphs."""

from dataclasses import dataclass, field
from typing import Any

from edgedl.core.graph import Graph
from edgedl.core.numerics import Array

# The names of a model's cases: on the user's or invented inputs, and on its embedded test values.
MODEL = "model"
EXAMPLES = "examples"


@dataclass(frozen=True)
class Stored:
    """A tensor as plain data, which none of the code under test has touched."""

    array: Array
    exponent: int = 0
    has_storage: bool = True  # if not, only the array's shape and type count


@dataclass(frozen=True)
class Outcome:
    """What a call leaves behind."""

    tensor: Stored | None  # the one that it creates, or else its subject afterwards
    values: list[int | float] = field(default_factory=list)
    text: str = ""
    refused: bool = False


@dataclass(frozen=True)
class MethodCase:
    name: str
    method: str
    inputs: list[Stored]  # the subject first
    params: dict[str, Any]
    expected: Outcome


@dataclass(frozen=True)
class GraphCase:
    """Batches are stored values by name, shaped (samples, *the value's shape).

    For a model with state, `inputs` also has the state that each sample starts from.
    """

    name: str
    graph: Graph
    inputs: dict[str, Array]
    expected: dict[str, Array] = field(default_factory=dict)  # empty: ask the reference

    @property
    def is_model(self) -> bool:
        return self.name in (MODEL, EXAMPLES)

    @property
    def samples(self) -> int:
        return len(next(iter(self.inputs.values())))

    def fits(self, graph: Graph) -> bool:
        """Whether it holds just the values that the graph takes and computes, in their types."""
        computed = {value for node in graph.nodes for value in node.outputs}
        if {*self.inputs} != {*graph.sources} or {*self.expected} != computed:
            return False
        return all(
            (batch.shape, batch.dtype) == ((self.samples, *kind.shape), kind.dtype)
            for name, batch in {**self.inputs, **self.expected}.items()
            for kind in [graph.types[name]]
        )

    def part(self, start: int, stop: int | None) -> "GraphCase":
        inputs, expected = (
            {name: batch[start:stop] for name, batch in batches.items()}
            for batches in (self.inputs, self.expected)
        )
        return GraphCase(self.name, self.graph, inputs, expected)


Case = MethodCase | GraphCase


def group_of(name: str) -> str:
    """The method or operator that a case belongs to: 'op/conv' for 'op/conv/7'."""
    return "/".join(name.split("/")[:2])
