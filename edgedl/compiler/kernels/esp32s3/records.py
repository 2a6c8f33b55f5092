"""The bytes that pie_sweep.hpp describes: a record for each block, and the shared vectors."""

import numpy as np

from edgedl.compiler.kernels.esp32s3.loops import VECTOR_BYTES, Loop
from edgedl.compiler.kernels.esp32s3.staging import lane_offset
from edgedl.compiler.kernels.esp32s3.sums import KEPT_BITS, Sums
from edgedl.core.graph import Layer
from edgedl.core.numerics import Array
from edgedl.ops.base import stored_bounds

_HALF_BYTES = 20  # of QACC
_HEADER = np.dtype([("sums", "u1", 40), ("shifts", "u1", 4), ("x_offset", "<u4")])


def shared_vectors(layer: Layer, lane_bytes: int) -> Array:
    """`Vectors`."""
    flip = lane_offset(layer.output.dtype, lane_bytes)
    bounds = np.subtract(stored_bounds(layer), flip).repeat(VECTOR_BYTES // lane_bytes)
    kept_bits = _packed(np.full((1, 16), (1 << KEPT_BITS) - 1))[0, 0]
    parts = (
        np.zeros(4 * VECTOR_BYTES),
        bounds.astype(f"<i{lane_bytes}").view(np.uint8),
        np.repeat([flip, 128], VECTOR_BYTES),
        np.resize(kept_bits, 2 * VECTOR_BYTES),
    )
    return np.concatenate(parts).astype(np.uint8)


def bare_records(x_offsets: Array) -> Array:
    """For a loop that sums nothing."""
    headers = np.zeros(len(x_offsets), _HEADER)
    headers["x_offset"] = x_offsets
    return np.pad(headers.view(np.uint8), (0, VECTOR_BYTES))


def records(loop: Loop, sums: Sums, weights: Array, x_offsets: Array) -> Array:
    """`weights` are [lane, vector, input], as the lanes multiply them."""
    blocks, lane_type, is_carried = len(x_offsets), f"<i{loop.lane_bytes}", loop.kind == "carried"

    def by_block(by_lane: Array, dtype: str = lane_type) -> Array:
        vectors = by_lane.reshape(blocks, loop.lanes, -1).transpose(0, 2, 1)
        return np.ascontiguousarray(vectors, dtype).reshape(blocks, -1).view(np.uint8)

    headers = np.zeros(blocks, _HEADER)
    biases = sums.bias % (1 << KEPT_BITS) if is_carried else sums.bias
    halves = _packed(biases.reshape(blocks, -1))
    headers["sums"] = np.hstack([part.reshape(blocks, -1) for part in np.dsplit(halves, [16])])
    first, steps = sums.first_shifts, sums.last_shifts - sums.first_shifts
    early, carries = sums.early_shifts() * is_carried, sums.carries() * is_carried
    headers["shifts"] = np.stack([(first - early).clip(min=0), steps, early, carries], 1)
    headers["x_offset"] = x_offsets

    parts = [headers.view(np.uint8).reshape(blocks, -1)]
    if is_carried:
        parts.append(by_block(-(sums.bias >> KEPT_BITS)))
    for term in range(sums.terms):
        parts.append(by_block(((sums.factors >> sums.residual_lift) + term) // sums.terms))
    if loop.kind == "packed":
        parts.append(by_block(weights >> 8, "i1"))
    else:
        parts.append(by_block(weights))
    parts.append(by_block(sums.bases))
    step_of = np.where(sums.live, sums.shifts - first.repeat(loop.lanes), -1)
    parts.append(by_block(-1 * (step_of[:, None] == np.arange(steps.max() + 1))))

    whole = np.hstack(parts)
    sizes = whole.shape[1] - VECTOR_BYTES * (steps.max() - steps)
    kept = whole[np.arange(whole.shape[1]) < sizes[:, None]]
    return np.pad(kept, (0, VECTOR_BYTES))  # the loops read a vector ahead


def _packed(lanes: Array) -> Array:
    """[block, lane] as the bytes of QACC: [block, half, byte]."""
    width = 2 * 8 * _HALF_BYTES // lanes.shape[1]
    bits = (lanes[..., None] >> np.arange(width) & 1).astype(np.uint8)
    return np.packbits(bits.reshape(len(lanes), 2, -1), axis=2, bitorder="little")
