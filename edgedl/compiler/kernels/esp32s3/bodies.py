"""What a loop does with one window: which vectors it reads, and the weights for them."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from edgedl.compiler.costs import Counts, repeated
from edgedl.compiler.kernels.esp32s3.loops import VECTOR_BYTES, Loop
from edgedl.compiler.kernels.esp32s3.records import bare_records, records
from edgedl.compiler.kernels.esp32s3.staging import Rows
from edgedl.compiler.kernels.esp32s3.sums import Sums
from edgedl.core.numerics import Array


@dataclass(frozen=True)
class Body:
    loop: Loop
    runs: list[tuple[int, int]]  # `Run` in pie_sweep.hpp
    x_offsets: Array  # by block
    sums: Sums | None = None
    weights: Array | None = None  # [lane, vector, input]
    tap_step: int = 0

    @property
    def terms(self) -> int:
        return self.sums.terms if self.sums else 0

    def counts(self) -> Counts:
        """For all the blocks of a pixel."""
        loop = self.loop
        name = f"{loop.kind} {loop.lanes}x{loop.inputs}"
        block = {
            f"blocks of {name}": 1,
            f"vectors of {name}": sum(abs(count) for _, count in self.runs),
            "runs": len(self.runs) * (loop.kind not in ("run", "gather", "3x3")),
            "rooms made": sum(count < 0 for _, count in self.runs),
            "residuals": self.terms > 0,
            "residual terms": self.terms,
        }
        counts = {**repeated(block, len(self.x_offsets))}
        if self.sums:
            counts["shifts"] = int((self.sums.last_shifts - self.sums.first_shifts).sum())
            counts["carries"] = int(self.sums.carries().sum()) * (loop.kind == "carried")
        return counts

    def reach(self) -> int:
        """Bytes from a window's start to the end of what is read for it, a vector ahead."""
        step = VECTOR_BYTES if self.loop.inputs else self.tap_step
        last = max(offset + (abs(count) - 1) * step for offset, count in self.runs)
        return last + int(self.x_offsets.max()) + 2 * VECTOR_BYTES

    def weight_bytes(self) -> int:
        size = 0 if self.weights is None else self.weights.size
        return size * (1 if self.loop.kind == "packed" else self.loop.lane_bytes)

    def records(self) -> Array:
        if self.sums is None or self.weights is None:
            return bare_records(self.x_offsets)
        return records(self.loop, self.sums, self.weights, self.x_offsets)


def lanewise(loop: Loop, rows: Rows) -> Body | None:
    """Each lane reads its own channel."""
    (taps_y, taps_x), (step_y, step_x) = rows.window.taps, rows.tap_steps
    if loop.kind == "3x3" and (taps_y, taps_x) != (3, 3):
        return None
    x_offsets = np.arange(0, rows.pixel_bytes, VECTOR_BYTES)
    if taps_x == 1:
        return Body(loop, [(0, taps_y)], x_offsets, tap_step=step_y)
    return Body(loop, [(row * step_y, taps_x) for row in range(taps_y)], x_offsets, tap_step=step_x)


def depthwise(loop: Loop, rows: Rows, sums: Sums, weights: Array) -> Body | None:
    if (body := lanewise(loop, rows)) is None:
        return None
    return replace(body, sums=sums, weights=_lifted(sums, weights)[..., None])


def crosswise(loop: Loop, rows: Rows, sums: Sums, weights: Array) -> Body | None:
    """Each lane reads all the channels of its block's groups."""
    firsts, places = _channels_read(loop, rows, weights)
    taps = [
        np.arange(count) * step
        for count, step in zip(rows.window.taps, rows.tap_steps, strict=True)
    ]
    channels = np.arange(places.max() + 1)
    offsets = np.add.outer(np.add.outer(*taps).ravel() // loop.lane_bytes, channels)
    starts = _covering(loop, offsets.ravel())
    vectors = np.searchsorted(starts, offsets, "right") - 1
    slots = vectors * loop.inputs + offsets - starts[vectors]  # [tap, channel]

    placed: Array = np.zeros((len(sums.bias), len(starts) * loop.inputs), np.int32)
    lifted = _lifted(sums, weights)[: len(weights)]
    if len(places) == 1:
        placed[: len(weights), slots.ravel()] = lifted
    else:
        own_slots = slots[:, places].transpose(1, 0, 2).reshape(len(weights), -1)
        np.put_along_axis(placed[: len(weights)], own_slots, lifted, 1)
    placed = placed.reshape(len(placed), -1, loop.inputs)

    cuts = sums.cuts(placed) if loop.kind == "carried" else []
    if cuts is None:
        return None
    runs = _runs(loop, (starts * loop.lane_bytes).tolist(), cuts)
    if loop.kind == "run" and len(runs) > 1:
        return None
    return Body(loop, runs, firsts * loop.lane_bytes, sums, placed)


def _lifted(sums: Sums, weights: Array) -> Array:
    """[lane, product]."""
    rows = weights.reshape(len(weights), -1).astype(np.int32)
    rows = np.pad(rows, [(0, len(sums.live) - len(rows)), (0, 0)])
    return (rows << sums.lifts[:, None].astype(np.int32)) * sums.live[:, None]


def _channels_read(loop: Loop, rows: Rows, weights: Array) -> tuple[Array, Array]:
    """Each block's first input channel, and how far after it each output channel's inputs are.

    With one group, one row of the latter serves all.
    """
    outputs, depth = len(weights), weights.shape[3]
    groups = rows.window.input_shape[3] // depth
    if groups == 1:
        return np.zeros(-(-outputs // loop.lanes), np.int64), np.arange(depth)[None]
    own = np.arange(outputs) // (outputs // groups) * depth
    firsts = own[:: loop.lanes] // loop.lanes * loop.lanes
    span = int((own + depth - firsts.repeat(loop.lanes)[:outputs]).max())
    firsts = firsts.clip(
        max=(rows.pixel_bytes // loop.lane_bytes - span) // loop.lanes * loop.lanes
    )
    return firsts, np.add.outer(own - firsts.repeat(loop.lanes)[:outputs], np.arange(depth))


def _covering(loop: Loop, offsets: Array) -> Array:
    """Where the fewest vectors start that hold the elements at these rising offsets."""
    if loop.kind != "gather":
        return np.unique(offsets // loop.lanes) * loop.lanes
    starts = [0]
    for offset in offsets.tolist():
        if offset >= starts[-1] + loop.inputs:
            starts.append(offset)
    return np.array(starts)


def _runs(loop: Loop, offsets: list[int], cuts: list[int]) -> list[tuple[int, int]]:
    runs: list[tuple[int, int]] = []
    for index, offset in enumerate(offsets):
        follows = index > 0 and offset == offsets[index - 1] + VECTOR_BYTES
        if follows and loop.kind != "gather" and index not in cuts:
            start, count = runs.pop()
            runs.append((start, count + 1 if count > 0 else count - 1))
        else:
            runs.append((offset, -1 if index in cuts else 1))
    return runs
