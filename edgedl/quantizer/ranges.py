"""Streams the calibration data through the float graph, and keeps a summary of each value."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from edgedl.core.graph import Graph, Statistics
from edgedl.core.numerics import Array
from edgedl.errors import InputError
from edgedl.ops.reference import Batches, trace_real
from edgedl.ops.steps import ClosedLoop
from edgedl.quantizer import samples
from edgedl.support.progress import Progress, track

_DRAWS = 8192
_PEAKS = 8


@dataclass(frozen=True)
class Range:
    """Channels run along the last axis."""

    low: Array  # [channels]
    high: Array
    peaks: Array  # [few, channels]: the largest magnitudes, one a sample at most, in rising order
    draws: Array  # elements picked at random
    draw_channels: Array
    elements: int  # how many were seen

    @classmethod
    def of(cls, batch: Array, draws: int, rng: np.random.Generator) -> Range:
        channels = batch.shape[-1]
        by_sample = batch.reshape(len(batch), -1, channels)
        low, high = (side.astype(np.float64) for side in _extremes(by_sample))
        peaks = np.sort(np.maximum(-low, high), axis=0)[-_PEAKS:]
        picks = np.arange(batch.size) if batch.size <= draws else rng.integers(0, batch.size, draws)
        return cls(low.min(0), high.max(0), peaks, batch.flat[picks], picks % channels, batch.size)

    @classmethod
    def spanning(cls, statistics: Statistics, channels: int) -> Range:
        """Stands for a value of which only the two ends are known."""
        low, high = np.full(channels, statistics.low), np.full(channels, statistics.high)
        bunched = 0.9 * np.linspace(0, 1, 500) ** 4  # near zero, as activations are
        draws = np.concatenate([statistics.low * bunched, statistics.high * bunched])
        peaks = np.maximum(-low, high)[None]
        return cls(low, high, peaks, draws, np.zeros(len(draws), int), _DRAWS * channels)

    @property
    def magnitude(self) -> float:
        return float(self.peaks.max())

    @property
    def is_bytes(self) -> bool:
        in_range = self.low.min() >= 0 and self.high.max() <= 255
        return bool(in_range and np.all(self.draws == np.round(self.draws)))

    @property
    def is_sound(self) -> bool:
        """Whether it is int16 samples divided by 32768, which no recording can exceed."""
        steps = self.draws * 2**15
        is_whole = np.all(steps == np.round(steps)) and np.any(steps % 2)
        return bool(is_whole and self.low.min() < 0 and self.magnitude <= 1)

    @property
    def surprise(self) -> float:
        """How far channels' highest peaks stand above their lesser ones, as a ratio of powers."""
        lesser = self.peaks[0]
        return float(np.sum((self.peaks[-1] - lesser) ** 2) / (np.sum(lesser**2) or np.inf))

    def beyond_peaks(self, spreads: float) -> Array:
        """By channel. Where a few samples stand out, unseen ones will go further still."""
        return self.peaks[-1] + spreads * (self.peaks[-1] - self.peaks[0])

    def merged(self, other: Range) -> Range:
        return Range(
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            np.sort(np.concatenate([self.peaks, other.peaks]), axis=0)[-_PEAKS:],
            np.concatenate([self.draws, other.draws]),
            np.concatenate([self.draw_channels, other.draw_channels]),
            self.elements + other.elements,
        )

    def above(self, floor: float) -> Range:
        """As if nothing had been lower than this negative number."""
        low, high = np.maximum(self.low, floor), np.maximum(self.high, floor)
        peaks = np.minimum(self.peaks, np.maximum(-low, high))
        return replace(self, low=low, high=high, peaks=peaks, draws=np.maximum(self.draws, floor))

    def divided(self, scales: Array) -> Range:
        low, high, peaks = self.low / scales, self.high / scales, self.peaks / scales
        draws = self.draws / scales[self.draw_channels]
        return replace(self, low=low, high=high, peaks=peaks, draws=draws)

    def statistics(self, exponent: int) -> Statistics:
        magnitudes = np.abs(self.draws.astype(np.float64))
        zero_share = float(np.mean(magnitudes < 2.0 ** (exponent - 1)))
        low, high = float(self.low.min()), float(self.high.max())
        return Statistics(low, high, float(magnitudes.mean()), zero_share)


def _extremes(by_sample: Array) -> tuple[Array, Array]:
    """Along axis 1. NumPy reduces long rows far faster than those of a few channels."""
    count, rows, channels = by_sample.shape
    joined = int(np.gcd(rows, 64))
    long_rows, short = by_sample.reshape(count, -1, joined * channels), (count, joined, channels)
    return long_rows.min(1).reshape(short).min(1), long_rows.max(1).reshape(short).max(1)


def observe(
    graph: Graph,
    batches: Batches,
    which: Array,
    progress: Progress | None,
    earlier: dict[str, Range] | None = None,
) -> dict[str, Range]:
    """Of the samples with the numbers `which`, together with what was seen `earlier`."""
    rng, total = np.random.default_rng(0), len(which)
    ranges = {name: Range.of(a[None], _DRAWS, rng) for name, a in graph.constants.items()}
    ranges |= earlier or {}
    for chunk in track(samples.chunks(total, samples.largest_size(graph)), "calibrating", progress):
        draws = _DRAWS * chunk.stop // total - _DRAWS * chunk.start // total
        for name, batch in trace_finite(
            graph, samples.select(graph, batches, which[chunk]), which[chunk]
        ):
            seen = Range.of(batch, draws, rng)
            ranges[name] = ranges[name].merged(seen) if name in ranges else seen
    return ranges


def trace_finite(graph: Graph, batches: Batches, which: Array) -> Iterator[tuple[str, Array]]:
    """The float graph's values, up to the first that is no number. `which` numbers the samples."""
    with np.errstate(all="ignore"):
        for name, batch in trace_real(graph, batches):
            if not np.isfinite(batch).all():
                sample = which[np.argwhere(~np.isfinite(batch))[0, 0]]
                node = graph.producer(name)
                raise InputError(
                    f"on sample {sample}, the float model's layer '{node.name if node else name}' "
                    "gives NaN or infinity, as a logarithm, root or division does outside its "
                    "domain: is the data prepared as it was in training?"
                )
            yield name, batch


def require_finite(graph: Graph, split: samples.Split) -> None:
    """On the samples of trials, which come before `observe` has checked all."""
    which = split.tried(graph)
    for chunk in samples.chunks(len(which), samples.largest_size(graph)):
        batches = samples.select(graph, split.batches, which[chunk])
        for _ in trace_finite(graph, batches, split.numbers(which[chunk])):
            pass


def float_values(graph: Graph, batches: Batches, names: Collection[str]) -> dict[str, Array]:
    """Some of the float graph's values, for all the samples."""
    total = samples.count(batches)
    parts: dict[str, list[Array]] = {name: [] for name in names if name not in graph.constants}
    for chunk in samples.chunks(total, samples.largest_size(graph)):
        with np.errstate(all="ignore"):
            for name, batch in trace_real(graph, samples.select(graph, batches, chunk)):
                parts.get(name, []).append(batch)
    values = {name: np.concatenate(pieces) for name, pieces in parts.items()}
    return samples.broadcast(graph.constants, total) | values


def recorded(graph: Graph) -> dict[str, Range]:
    """The ranges that came with the model. Seeded noise finds those that it leaves out."""
    known = graph.statistics
    if not all(port.value in known for port in graph.inputs):
        raise InputError(
            "calibration data is needed (--calib): only a model that is quantized already, "
            "without mean and std, carries its own ranges"
        )
    rng = np.random.default_rng(0)
    shapes = {port.value: (8, *graph.types[port.value].shape) for port in graph.inputs}
    noise = {
        v: rng.uniform(known[v].low, known[v].high, s).astype(graph.types[v].dtype)
        for v, s in shapes.items()
    }
    ranges = observe(graph, ClosedLoop(graph, exact=False).with_state(noise), np.arange(8), None)
    for name in known.keys() & ranges.keys():
        ranges[name] = Range.spanning(known[name], graph.types[name].shape[-1])
    return ranges
