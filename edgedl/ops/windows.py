"""The calls that fold windows, for pools and reductions. pool/pool.hpp is the other side."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgedl.core.graph import Layer
from edgedl.core.numerics import Array

MAX_TAPS = 1 << 16  # so that a window of int16 sums within int32
_MAX_NARROW_TAPS = 1 << 14  # of a mean in 32 bits, halved for each bit that it shifts


class Run(NamedTuple):
    """Neighbouring windows along one axis, of which the padding cuts off equally much."""

    windows: int
    first: int  # element under the first one
    taps: int  # that lie on the input
    counted: int  # taps that a mean divides by


class Way(NamedTuple):
    """The windows' way along one axis, in elements."""

    stride: int
    step: int  # from a tap to the next
    runs: list[Run]

    @classmethod
    def of(cls, stride: int, step: int, first: Array, taps: Array, counted: Array) -> "Way":
        """From each window's own figures."""
        goes_on = (np.diff(first) == stride) & (np.diff(taps) == 0) & (np.diff(counted) == 0)
        starts = np.flatnonzero([True, *~goes_on])
        columns = np.diff(starts, append=len(first)), first[starts], taps[starts], counted[starts]
        return cls(stride, step, [Run(*row) for row in np.transpose(columns).tolist()])

    @property
    def most_taps(self) -> int:
        return max(max(run.taps, run.counted) for run in self.runs)


class Windows(NamedTuple):
    channels: int  # neighbouring elements that each have a result
    line: int  # elements that a way across stays within
    down: Way
    across: Way

    @classmethod
    def from_params(cls, params: Sequence[int]) -> "Windows":
        runs = [Run(*params[at : at + 4]) for at in range(8, len(params), 4)]
        channels, line, stride_down, step_down, runs_down, stride, step = params[:7]
        down = Way(stride_down, step_down, runs[:runs_down])
        return cls(channels, line, down, Way(stride, step, runs[runs_down:]))

    def params(self) -> list[int]:
        ways = self.down, self.across
        steps = [n for way in ways for n in (way.stride, way.step, len(way.runs))]
        return [self.channels, self.line, *steps, *(n for w in ways for r in w.runs for n in r)]

    @property
    def most_taps(self) -> int:
        return self.down.most_taps * self.across.most_taps

    def mean_kernel(self, layer: Layer) -> str:
        shift = abs(layer.output.exponent - layer.input.exponent)
        is_narrow = self.most_taps <= _MAX_NARROW_TAPS >> shift
        return "average_pool" if is_narrow else "average_pool_wide"
