"""Checks samples, and cuts them into portions whose size does not depend on their number."""

from collections.abc import Container, Iterator

import numpy as np

from edgedl.core.graph import Graph
from edgedl.core.numerics import Array
from edgedl.errors import InputError
from edgedl.ops.reference import Batches

_CHUNK_ELEMENTS = 1 << 18  # of the largest value: a chunk's patches then stay in the cache
_LARGEST_MAGNITUDE = 1e18  # its square is still a float32


def count(batches: Batches) -> int:
    return len(next(iter(batches.values())))


def largest_size(graph: Graph) -> int:
    return max(kind.size for name, kind in graph.types.items() if name not in graph.constants)


def total_size(graph: Graph) -> int:
    return sum(kind.size for name, kind in graph.types.items() if name not in graph.constants)


def chunks(samples: int, size: int) -> list[slice]:
    """Ranges of samples to work on at once, given the elements in one sample."""
    step = max(_CHUNK_ELEMENTS // size, 1)
    return [slice(start, min(start + step, samples)) for start in range(0, samples, step)]


def select(graph: Graph, batches: Batches, which: slice | Array) -> dict[str, Array]:
    """Some of the samples, in the element types that the float graph takes."""
    return {name: batch[which].astype(graph.types[name].dtype) for name, batch in batches.items()}


def broadcast(constants: Batches, samples: int) -> dict[str, Array]:
    return {name: np.broadcast_to(a, (samples, *a.shape)) for name, a in constants.items()}


def shuffled(samples: int) -> Array:
    """A seeded order, whose start is a fair draw even from data that is sorted by class."""
    return np.random.default_rng(0).permutation(samples)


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
