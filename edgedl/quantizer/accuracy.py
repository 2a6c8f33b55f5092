"""The figures that say how close a quantized model is to its source."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from edgedl.core.batches import in_real_units
from edgedl.core.graph import Graph
from edgedl.core.numerics import Array, decibels
from edgedl.ops import operator_of
from edgedl.ops.functions import COMPARISONS
from edgedl.ops.reference import Batches
from edgedl.quantizer.classes import decides, is_classifier, predicted_classes
from edgedl.quantizer.columns import Columns

_SOUND_AGREEMENT = 0.85  # on the clearer half of the samples: one miss in seven may be chance


@dataclass(frozen=True)
class Accuracy:
    """On samples that were held out."""

    samples: int
    sqnr: float  # in dB, of the worst output and column
    worst: str  # which that is
    agreement: float | None  # with the float model's top class, if the output can be read so
    classifies: bool  # it is known to, so that the agreement means something
    decides_alike: bool  # with the float model, where that is clear

    def reaches(self, sqnr: float) -> bool:
        return self.sqnr >= sqnr and self.decides_alike

    def of_classifier(self) -> Accuracy:
        """For a model whose labels or class names show it to be one."""
        return replace(self, classifies=self.agreement is not None)

    def __str__(self) -> str:
        figure = "exact" if self.sqnr == np.inf else f"{self.sqnr:.1f} dB"
        agreement = f", top-1 agreement {self.agreement:.1%}" if self.classifies else ""
        return f"{figure} at {self.worst}{agreement}"


def judged_values(graph: Graph) -> dict[str, str]:
    """By value, its output's name. Indices and decisions are judged by what they are made from."""

    def is_decision(value: str) -> bool:
        """A comparison's result, or logic on such. One near miss would ruin its SQNR."""
        node = graph.producer(value)
        if node is None:
            return False
        if node.op == "table":
            return any(step[0] in COMPARISONS for step in node.attrs["steps"][-1:])
        is_logic = operator_of(node).picks or node.op in ("min", "max", "concat", "reduce_sum")
        return is_logic and all(map(is_decision, node.inputs))

    selected: set[str] = set()
    for node in graph.nodes:
        operator = operator_of(node)
        if operator.selects or not (operator.weighted or selected.isdisjoint(node.inputs)):
            selected.update(node.outputs)

    @cache
    def real_sources(value: str) -> list[str]:
        node = graph.producer(value)
        is_real = graph.types[value].dtype == "float32" and value not in selected
        if node is None or (is_real and not is_decision(value)):
            return [] if value in graph.constants else [value]
        return list({source: None for name in node.inputs for source in real_sources(name)})

    judged = {v: port.name for port in graph.outputs for v in real_sources(port.value)}
    return judged or {port.value: port.name for port in graph.outputs}


def measure(graph: Graph, expected: Batches, actual: Batches, held_out: int) -> Accuracy:
    """Takes the float graph, and its ports and judged values beside the quantized model's.

    Errors count on the last `held_out` samples. The signal is the float model's, on all.
    """
    first, judged = graph.outputs[0], judged_values(graph)
    wanted, found = (
        predicted_classes(graph, in_real_units(first, side[first.value][-held_out:]))
        for side in (expected, actual)
    )
    agreement, classifies, decides_alike = None, False, True
    if wanted is not None and found is not None:
        agreement = float(np.mean(wanted == found))
        classifies = is_classifier(graph, expected[first.value])
        if classifies and decides(graph):
            leads = _leads(expected[next(iter(judged))][-held_out:])
            clear = leads >= np.median(leads)
            decides_alike = bool(np.mean(wanted[clear] == found[clear]) >= _SOUND_AGREEMENT)
    outputs = {port.value for port in graph.outputs}
    if classifies and not outputs.isdisjoint(judged):
        # Agreement says all about a label. Its scores may be far off for classes that lose anyway.
        judged = {v: n for v, n in judged.items() if v in outputs or n != first.name}
    noises = {}
    for value, name in judged.items():
        columns = Columns.of(graph, value, expected)
        noise = columns.noise(expected[value][-held_out:] - actual[value][-held_out:])
        noises[", ".join(filter(None, [f"'{name}'", columns.names[noise.argmax()]]))] = noise.max()
    worst = max(noises, key=noises.__getitem__)
    return Accuracy(
        held_out, decibels(1, noises[worst]), worst, agreement, classifies, decides_alike
    )


def _leads(scores: Array) -> Array:
    """How far each sample's top score is ahead. A lone score is a probability."""
    rows = np.sort(scores.reshape(len(scores), -1), axis=1)
    return np.abs(rows[:, 0] - 0.5) if rows.shape[1] == 1 else rows[:, -1] - rows[:, -2]
