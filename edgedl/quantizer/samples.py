"""Checks samples, and cuts them into portions whose size does not depend on their number."""

from __future__ import annotations

from collections.abc import Callable, Collection, Container, Iterator
from dataclasses import dataclass

import numpy as np

from edgedl.core.graph import Graph, Layer, Port
from edgedl.core.numerics import Array
from edgedl.errors import InputError
from edgedl.ops.reference import Batches

_CHUNK_ELEMENTS = 1 << 18  # of the largest value: a chunk's patches then stay in the cache
_LARGEST_MAGNITUDE = 1e18  # its square is still a float32
_SHORTEST_SIDE = 8  # of a picture
_HELD_OUT_EVERY = 5
_FEWEST_HELD_OUT, _MOST_HELD_OUT = 2, 128
_RARE_SHARE = 0.25  # of the samples
_SMALL_SPAN = 1 / 32  # of an input's magnitude: four steps of 8 bits
RUN = 16  # consecutive steps of a model with state, which are held out or tried together


@dataclass(frozen=True)
class Recording:
    """The steps that the samples of a model with state were drawn from."""

    inputs: Batches  # in real units
    steps: Array  # for each sample, its place in `inputs`
    numbers: Array  # for each sample, its number in the user's data
    # For each sample, whether the histories have filled. Until then, results may be anything.
    is_settled: Array


@dataclass(frozen=True)
class Split:
    """The samples, and the numbers of those that steer the quantizer and of those that judge it.

    Both are in a seeded order, whose start is a fair draw even from data that is sorted by class.
    Ranges come from all of them. Steps that hold whole activations take only as many as fit.
    """

    batches: Batches
    fitted: Array
    held_out: Array
    recording: Recording | None = None

    @classmethod
    def of(cls, batches: Batches, left_out: Collection[int] = ()) -> Split:
        order = np.random.default_rng(0).permutation(count(batches))
        order = order[~np.isin(order, list(left_out))]
        held_out = min(len(order) // _HELD_OUT_EVERY, _MOST_HELD_OUT)
        fitted = len(order) - (held_out if held_out >= _FEWEST_HELD_OUT else 0)
        return cls(batches, order[:fitted], order[fitted:])

    @classmethod
    def of_runs(cls, batches: Batches, recording: Recording) -> Split:
        """Neighbouring steps are alike, so whole runs are held out."""
        order = np.random.default_rng(0).permutation(count(batches))
        runs = _in_order_of_appearance(order[recording.is_settled[order]] // RUN)
        fitted = len(runs) - min(len(runs) // _HELD_OUT_EVERY, _MOST_HELD_OUT)
        held_out = np.isin(order // RUN, runs[fitted:])
        return cls(batches, order[~held_out], order[held_out], recording)

    @property
    def settled(self) -> Array:
        """Of the fitted samples. The others only count for ranges."""
        return (
            self.fitted[self.recording.is_settled[self.fitted]] if self.recording else self.fitted
        )

    def numbers(self, samples: Array) -> Array:
        """In the user's data."""
        return self.recording.numbers[samples] if self.recording else samples

    def extremes(self, value: str) -> tuple[Array, Array]:
        """Of each element of an input."""
        batch, used = self.batches[value], np.concatenate([self.fitted, self.held_out])
        low = high = batch[used[0]].astype(np.float64)
        for chunk in chunks(len(used), low.size):
            part = batch[used[chunk]]
            low, high = np.minimum(low, part.min(0)), np.maximum(high, part.max(0))
        return low, high

    def holds_pictures(self, port: Port) -> bool:
        """Whether an input is bytes, divided by 255 or not, which cannot turn negative.

        A sensor's readings may be small whole numbers too. So it takes one more sign: a mean and
        std, two long axes, or many elements with some that rest on zero.
        """
        low, high = self.extremes(port.value)
        is_flat_picture = low.size >= _SHORTEST_SIDE**2 and low.min() == 0
        has_sides = sum(size >= _SHORTEST_SIDE for size in low.shape) > 1
        if low.min() < 0 or not (port.std or has_sides or is_flat_picture):
            return False
        some = self.batches[port.value][self.fitted[: _CHUNK_ELEMENTS // low.size + 1]].astype("f4")
        return any(
            high.max() * top < 255.001 and np.abs(some * top - np.rint(some * top)).max() < 0.001
            for top in (1, 255, 256)
        )

    def for_quick_trials(self, graph: Graph) -> dict[str, Array]:
        """Few, for what is tried once for each layer."""
        return select(graph, self.batches, self._for_trials(_few(graph)))

    def for_rare_events(self, graph: Graph, value: str) -> dict[str, Array] | None:
        """As few, but in half of them an input's small and resting features move, such as flags."""
        low, high = self.extremes(value)
        is_small = (low < high) & (high - low < _SMALL_SPAN * max(-low.min(), high.max()))
        features = self.batches[value][:, is_small][self.fitted].astype(np.float32)
        distances = np.abs(features - np.median(features, 0))
        shares = np.mean(distances > 0, 0)
        events = self.fitted[distances.argmax(0)[(shares > 0) & (shares < _RARE_SHARE)]]
        if self.recording or not len(events):
            return None
        half = _few(graph) // 2
        return select(graph, self.batches, np.append(self.fitted[:half], np.resize(events, half)))

    def for_thorough_trials(self, graph: Graph) -> dict[str, Array]:
        """Enough to meet rare peaks."""
        return select(graph, self.batches, self.tried(graph))

    def tried(self, graph: Graph) -> Array:
        """The samples of thorough trials, among which are those of quick ones."""
        return self._for_trials(np.clip(2**24 // total_size(graph), 4, 128))

    def _for_trials(self, most: int) -> Array:
        """With state they are whole runs, in order, and more of them since they are alike."""
        if not self.recording:
            return self.fitted[:most]
        runs = _in_order_of_appearance(self.settled // RUN)[: most // 4 + 1]
        return np.flatnonzero(np.isin(np.arange(count(self.batches)) // RUN, runs))

    def for_fitting(self, graph: Graph) -> tuple[Array, Array]:
        """The numbers of the samples that weights are fitted to, and of those that ride along."""
        size = largest_size(graph)
        most = int(np.clip(2**22 // size, np.clip(2**26 // size, 8, 64), 512))
        return self.settled[:most], self.held_out[: most // 2]


def count(batches: Batches) -> int:
    return len(next(iter(batches.values())))


def _few(graph: Graph) -> int:
    return int(np.clip(2**22 // total_size(graph), 4, 32))


def _in_order_of_appearance(numbers: Array) -> Array:
    return numbers[np.sort(np.unique(numbers, return_index=True)[1])]


def largest_size(graph: Graph) -> int:
    return max(kind.size for name, kind in graph.types.items() if name not in graph.constants)


def total_size(graph: Graph) -> int:
    return sum(kind.size for name, kind in graph.types.items() if name not in graph.constants)


def chunks(samples: int, size: int) -> list[slice]:
    """Ranges of samples to work on at once, given the elements in one sample."""
    step = max(_CHUNK_ELEMENTS // size, 1)
    return [slice(start, min(start + step, samples)) for start in range(0, samples, step)]


def in_chunks(
    compute: Callable[[list[Array]], list[Array]], inputs: list[Array], layer: Layer
) -> list[Array]:
    """What a layer computes from whole batches, with temporary arrays of a chunk's size."""
    samples, results = len(inputs[0]), list[Array]()
    for part in chunks(samples, max(kind.size for kind in layer.inputs + layer.outputs)):
        pieces = compute([batch[part] for batch in inputs])
        results = results or [np.empty((samples, *p.shape[1:]), p.dtype) for p in pieces]
        for result, piece in zip(results, pieces, strict=True):
            result[part] = piece
    return results


def select(graph: Graph, batches: Batches, which: slice | Array) -> dict[str, Array]:
    """Some of the samples, in the element types that the float graph takes."""
    return {name: batch[which].astype(graph.types[name].dtype) for name, batch in batches.items()}


def broadcast(constants: Batches, samples: int) -> dict[str, Array]:
    return {name: np.broadcast_to(a, (samples, *a.shape)) for name, a in constants.items()}


def _rows(batch: Array) -> Iterator[tuple[int, Array]]:
    for chunk in chunks(len(batch), batch[0].size):
        yield chunk.start, batch[chunk].reshape(-1, batch[0].size)


def check_finite(graph: Graph, batches: Batches, role: str) -> None:
    for port in graph.inputs:
        for start, rows in _rows(batches[port.value]):
            usable = np.abs(rows.astype(np.float64)) <= _LARGEST_MAGNITUDE
            if not usable.all():
                sample, element = np.argwhere(~usable)[0]
                value = float(rows[sample, element])
                found = "NaN" if np.isnan(value) else f"the huge value {value:g}"
                found = "an infinite value" if np.isinf(value) else found
                raise InputError(f"{role} sample {start + sample} has {found} in '{port.name}'")


def check_varied(graph: Graph, batches: Batches, unquantized: Container[str]) -> None:
    """Constant data says nothing of the ranges that real data will reach."""
    last, advice = count(batches) - 1, "calibrate with real samples, like those the chip will see"
    for port in graph.inputs:
        batch = batches[port.value]
        if port.value not in unquantized and batch.size > 1 and batch.min() == batch.max():
            raise InputError(
                f"the calibration data is constant: from sample 0 to sample {last}, every value "
                f"of '{port.name}' is {float(batch.min()):g}; {advice}"
            )
    repeated = all(
        (rows == batch[0].ravel()).all() for batch in batches.values() for _, rows in _rows(batch)
    )
    if last and repeated:
        raise InputError(
            f"the calibration data is constant: samples 1 to {last} all equal sample 0; {advice}"
        )
