"""Lays out the report's plots. Positions are percentages of a plot's width or height."""

import math
from dataclasses import dataclass

import numpy as np

from edgedl.compiler import Image
from edgedl.core.graph import Graph
from edgedl.core.numerics import integer_range
from edgedl.reports.evaluation.results import LayerResult, show_db

_MOST_TICKS = 8
_MOST_DB = 100


@dataclass(frozen=True)
class Bar:
    style: str  # a class of the page's style sheet
    start: float
    end: float


@dataclass(frozen=True)
class Row:
    name: str
    note: str
    bars: list[Bar]


@dataclass(frozen=True)
class Plot:
    """A row for each layer, over one axis."""

    ticks: list[tuple[float, str]]
    rows: list[Row]


@dataclass(frozen=True)
class Block:
    title: str
    x: float
    y: float
    width: float
    height: float
    is_scratch: bool


class _Axis:
    """From one whole multiple of `unit` to another."""

    def __init__(self, low: float, high: float, unit: int) -> None:
        unit *= max(math.ceil((high - low) / unit / _MOST_TICKS), 1)
        self._low = math.floor(low / unit) * unit
        self._high = max(math.ceil(high / unit) * unit, self._low + unit)
        self._marks = range(self._low, self._high + 1, unit)

    def at(self, value: float) -> float:
        share = (value - self._low) / (self._high - self._low)
        return round(100 * min(max(share, 0), 1), 2)

    def bar(self, style: str, start: float, end: float) -> Bar:
        return Bar(style, self.at(start), self.at(end))

    def ticks(self, template: str) -> list[tuple[float, str]]:
        return [(self.at(mark), template.format(mark)) for mark in self._marks]


def error_plot(layers: list[LayerResult]) -> Plot:
    figures = [db for layer in layers for db in (layer.sqnr_db, layer.own_sqnr_db)]
    axis = _Axis(0, max((db for db in figures if 0 < db < _MOST_DB), default=_MOST_DB), 10)
    rows = [
        Row(
            layer.name,
            f"{show_db(layer.sqnr_db)}; alone {show_db(layer.own_sqnr_db)}",
            [axis.bar("light", 0, layer.own_sqnr_db), axis.bar("dark", 0, layer.sqnr_db)],
        )
        for layer in layers
    ]
    return Plot(axis.ticks("{} dB"), rows)


def activation_plot(layers: list[LayerResult]) -> Plot:
    axis, rows = _Axis(-150, 150, 50), []
    for layer in layers:
        lowest, highest = integer_range(layer.dtype)
        first, low, high = (100 * steps / highest for steps in (lowest, layer.low, layer.high))
        bars = [axis.bar("light", first, 100), axis.bar("dark", low, high)]
        if layer.saturated:
            beyond = (low, first), (100, high)
            bars += [axis.bar("alarm", start, end) for start, end in beyond if start < end]
        note = f"{layer.dtype}, exponent {layer.exponent}; {layer.saturated:.3%} saturated"
        rows.append(Row(layer.name, note, bars))
    return Plot(axis.ticks("{}%"), rows)


def weight_plot(graph: Graph) -> Plot:
    """Each channel's largest weight, as a power of two."""
    spreads = {}
    for node in graph.nodes:
        if "weights" in node.params:
            weights = node.params["weights"]
            largest = np.abs(weights.reshape(len(weights), -1).astype(np.int32)).max(1)
            powers = (np.log2(np.maximum(largest, 1)) + node.params["exponents"])[largest > 0]
            note = f"{weights.dtype}; {len(powers)} of {len(weights)} channels in use"
            quantiles = np.quantile(powers, [0, 0.25, 0.75, 1]).tolist() if len(powers) else []
            spreads[node.name] = note, quantiles
    ends = [power for _, quantiles in spreads.values() for power in quantiles] or [0]
    axis, rows = _Axis(min(ends), max(ends), 2), []
    for name, (note, q) in spreads.items():
        bars = [axis.bar("light", q[0], q[3]), axis.bar("dark", q[1], q[2])] if q else []
        rows.append(Row(name, note, bars))
    return Plot(axis.ticks("2^{}"), rows)


def arena_blocks(image: Image) -> list[Block]:
    steps, size = max(len(image.steps), 1), image.arena_bytes
    scratch = {step.scratch for step in image.steps}
    blocks = []
    for index, (buffer, offset) in enumerate(zip(image.buffers, image.layout.offsets, strict=True)):
        duration = min(buffer.last + 1, steps) - buffer.first
        blocks.append(
            Block(
                title=f"{buffer.name}: {buffer.size:,} bytes at {offset:,}",
                x=100 * buffer.first / steps,
                y=100 - 100 * (offset + buffer.size) / size,
                width=100 * duration / steps,
                height=100 * buffer.size / size,
                is_scratch=index in scratch,
            )
        )
    return blocks
