"""What the front ends' operators share: frames of samples, and a bank of filters on their spectra.

The bank is two params. `spans` is int32 [bands, 2]: each band's first bin, and how many it has.
`gains` is int32, and has the weights of those bins, band after band.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edgedl.core.graph import Node, Shape
from edgedl.core.numerics import Array
from edgedl.errors import require
from edgedl.ops.attributes import parameter

GAIN_BITS = 20  # so that a band's sum of 32-bit values stays within int64
MAX_SIZE = 4096  # of a transform


def bank(gains: Array) -> dict[str, Array]:
    """The params for whole numbers that are shaped [bands, bins]."""
    used = [np.flatnonzero(row) for row in gains]
    spans = [(bins[0], bins[-1] + 1 - bins[0]) if bins.size else (0, 1) for bins in used]
    kept = [row[first : first + count] for row, (first, count) in zip(gains, spans, strict=True)]
    return {"spans": np.array(spans, np.int32), "gains": np.concatenate(kept).astype(np.int32)}


def band_count(node: Node, size: int, gain_bits: int) -> int:
    """Checks the bank, for a transform of this size."""
    spans = parameter(node, "spans", "int32").astype(np.int64)
    require(spans.ndim == 2 and spans.shape[1] == 2 and spans.size, "'spans' must be [bands, 2]")
    first, counts = spans.T
    fits = first.min() >= 0 and counts.min() > 0 and (first + counts).max() <= size // 2 + 1
    require(fits, "'spans' must lie within the spectrum")
    gains = parameter(node, "gains", "int32", (int(counts.sum()),))
    in_range = gains.min() >= 0 and gains.max() <= 1 << gain_bits
    require(in_range, f"'gains' must be from 0 to 2^{gain_bits}")
    return len(spans)


def window_length(node: Node, samples: Shape, dtype: str, size: int) -> int:
    """Checks the window, and the shape of the samples."""
    require(len(samples) == 2 and samples[0] == 1, f"it takes [1, samples], not {samples}")
    window = parameter(node, "window", dtype)
    require(window.ndim == 1 and 0 < window.size <= size, f"'window' takes 1 to {size} weights")
    return window.size


def multiplies_of(node: Node, size: int) -> int:
    """Roughly, of the windows, the FFTs and the bank."""
    tables = node.params["window"].size + node.params["gains"].size
    return int(node.attrs["frames"] * (tables + size * size.bit_length()))


def gain_matrix(node: Node, size: int) -> Array:
    """int64 [bins, bands]."""
    first, counts = node.params["spans"].T
    bins = np.arange(size // 2 + 1)
    matrix = np.zeros((len(first), len(bins)), np.int64)
    matrix[(first[:, None] <= bins) & (bins < (first + counts)[:, None])] = node.params["gains"]
    return matrix.T


def frames_of(node: Node, samples: Array) -> Array:
    """int64 [batch, frames, window], from the start of [batch, 1, samples]."""
    windows = sliding_window_view(samples[:, 0], node.params["window"].size, axis=-1)
    return windows[:, :: node.attrs["hop"]][:, : node.attrs["frames"]].astype(np.int64)


def zero_filled(frames: Array, size: int) -> Array:
    return np.pad(frames, [(0, 0), (0, 0), (0, size - frames.shape[-1])])


def bit_length(values: Array) -> Array:
    """Of whole numbers from 0 up."""
    return np.searchsorted(1 << np.arange(63), values, side="right")


def square_root(values: Array) -> Array:
    """Rounded down, for int64 values from 0 to 2^62."""
    root = np.sqrt(values).astype(np.int64)
    root -= root * root > values
    return root + ((root + 1) ** 2 <= values)
