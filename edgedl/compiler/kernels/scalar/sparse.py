"""Kernels that skip inputs which are zero (conv_sparse.hpp, conv_paired.hpp)."""

from collections.abc import Iterator

import numpy as np

from edgedl.compiler.costs import Counts
from edgedl.compiler.kernels.scalar.option import Option
from edgedl.compiler.kernels.scalar.problem import Problem
from edgedl.core.numerics import Array

# As in conv_list.hpp and conv_paired.hpp.
_ENTRY_BYTES = 4
_MAX_COLUMNS = 40
_MAX_OFFSET = 1 << 16
_RUN_LIMIT = 65535

_SLIDING_BYTES = 2048  # of scratch, so that few columns are listed twice
_MOST_SPREAD_BYTES = 4096
_LEAST_SPREAD_PIXELS = 256


def _expected_input(problem: Problem) -> tuple[float, float]:
    """The share of the inputs that are not zero, and the mean of their stored magnitudes."""
    kind, seen = problem.conv.layer.input, problem.hints.input
    if seen is None:
        after_relu = kind.dtype == "uint8" and problem.conv.input_shape[3] > 4
        return (0.5, 32) if after_relu else (1, 128)
    share = max(0.01, min(1 - seen.zero_share, 1))
    return share, seen.mean_magnitude / 2.0**kind.exponent / share


class Sparse(Option):
    def counts(self, worst: bool = False) -> Counts:
        problem, conv = self.problem, self.problem.conv
        share = 1 if worst else _expected_input(problem)[0]
        (batch, height, width, _), (*_, taps, channels) = conv.output_shape, conv.weights.shape
        stride, fills = conv.strides[1], -(-width // self._pixels_in_a_list(share))  # for a row
        listed = width * min(stride, taps) + fills * max(taps - stride, 0)
        lines = batch * int(problem.taps_on_input[0].sum()) * listed
        return {
            "calls": 1,
            "fills": batch * height * fills,
            "columns": batch * height * (width * stride + fills * (taps - stride)),
            "padding rows": batch
            * fills
            * int((conv.weights.shape[1] - problem.taps_on_input[0]).sum()),
            "lines": lines,
            "inputs": lines * channels,
            "odd inputs": lines * (channels % 8),
            "listed": lines * channels * share,
            "blocks": batch * height * fills * self.blocks(),
            "windows": problem.pixels * self.blocks(),
            "entries": problem.met_taps * channels * share * self.blocks(),
            **self._writes(problem.pixels * self._in_full_blocks()),
        }

    def ceilings(self) -> Counts:
        return {
            **{"calls": 350, "fills": 260, "columns": 40, "padding rows": 6, "lines": 14},
            **{"inputs": 3.4, "odd inputs": 4, "listed": 3, "blocks": 35},
            "windows": 45 + self.lanes * (3 if self.problem.wide else 1),
            "entries": 5.5 + self.lanes * (5 if self.problem.wide else 3),
        }

    def weights(self) -> Array:
        return self._in_blocks(self.problem.conv.weights.transpose(0, 2, 1, 3))

    def scratch_bytes(self) -> int:
        window = _ENTRY_BYTES * self.problem.depth
        row = window * self.problem.conv.output_shape[2]
        # With less than two windows, neighbours would seldom get to share their columns.
        slides = self.problem.conv.strides[1] < self.problem.conv.weights.shape[2]
        budget = max(self.problem.scratch_budget, slides * max(_SLIDING_BYTES, 2 * window))
        return max(min(row, budget - _ENTRY_BYTES), window) + _ENTRY_BYTES

    def is_direct(self) -> bool:
        return self.problem.direct and not self.problem.lifted

    def fits(self) -> bool:
        return self._tap_bytes() * self.problem.depth <= _MAX_OFFSET

    def _tap_bytes(self) -> int:
        return self.lanes * self.problem.conv.weights.itemsize

    def _pixels_in_a_list(self, share: float) -> int:
        """As `List::fill` has it, away from the padding."""
        depth, taps, stride = (
            self.problem.depth,
            self.problem.conv.weights.shape[2],
            self.problem.conv.strides[1],
        )
        new = min(stride, taps) * depth // taps
        room = self.scratch_bytes() // _ENTRY_BYTES - 1 - new
        columns = min(_MAX_COLUMNS, _MAX_OFFSET // (depth // taps * self._tap_bytes()))
        by_room = int((room - share * depth) // (share * new)) + 2
        return max(min(by_room, (columns - taps) // stride + 1), 1)


class Paired(Sparse):
    def weights(self) -> Array:
        lifts, _ = self.problem.lifts_and_spans
        by_product = np.tile(lifts.ravel(), self.problem.conv.weights.shape[2])
        return (super().weights() + by_product[:, None]).astype(np.uint8)

    def extra_constants(self) -> list[Array]:
        lifts, spans = self.problem.lifts_and_spans
        return [(spans << 16 | lifts).ravel()]

    def counts(self, worst: bool = False) -> Counts:
        problem, counts = self.problem, super().counts(worst)
        in_a_column = self._most_runs() if worst else self._usual_runs()
        columns = problem.pixels // problem.conv.output_shape[2] * problem.taps_on_input[1].sum()
        cuts = min(counts["columns"] * in_a_column, counts["listed"])
        runs = min(float(columns) * in_a_column * self.blocks(), counts["entries"])
        return {**counts, "cuts": cuts, "runs": runs}

    def ceilings(self) -> Counts:
        window, run = {32: (90, 135), 16: (150, 42), 8: (95, 20)}[self.lanes]
        entry = 5 + self.lanes * (1.75 if self._tap_bytes() == self.lanes else 1.5)
        own = {"inputs": 2.7, "listed": 8, "cuts": 6, "windows": window, "runs": run}
        return {**super().ceilings(), **own, "entries": entry}

    def _usual_runs(self) -> float:
        share, magnitude = _expected_input(self.problem)
        spans = self.problem.lifts_and_spans[1]
        entries, each = share * spans.size, magnitude * float(spans.mean()) / _RUN_LIMIT
        # A run ends about half an entry short of the limit, and a column's last one is half full.
        return min(max(entries * each * (1 + 0.7 * each) + 0.5, 1), entries)

    def _most_runs(self) -> int:
        """Smaller inputs never make more runs, so these are the runs of 255 throughout."""
        runs = room = 0
        for share in (255 * self.problem.lifts_and_spans[1].ravel()).tolist():
            runs, room = (runs + 1, _RUN_LIMIT - share) if share > room else (runs, room - share)
        return runs


class Spread(Paired):
    def weights(self) -> Array:
        return super().weights().reshape(-1, 4)[:, [0, 2, 1, 3]].astype(np.int16)

    def excess_bytes(self) -> int:
        """The doubled weights have to stay in the flash cache, and each to serve many pixels."""
        added = self.problem.conv.weights.nbytes
        is_worth_it = added <= _MOST_SPREAD_BYTES and self.problem.pixels >= _LEAST_SPREAD_PIXELS
        return super().excess_bytes() + (0 if is_worth_it else added)

    def _tap_bytes(self) -> int:
        return 2 * self.lanes


def _variants(problem: Problem) -> Iterator[Sparse]:
    many_registers = not problem.few_registers
    if problem.conv.weights.dtype == np.int16:
        yield Sparse(problem, "conv_sparse_wide", 8 if many_registers else 4)
    elif not problem.wide:
        for lanes in (16, 8) if many_registers else (8,):
            yield Sparse(problem, "conv_sparse", lanes)
        if problem.conv.layer.input.dtype == "uint8":
            if many_registers:
                yield Paired(problem, "conv_paired", 32)
                yield from (Spread(problem, "conv_paired_spread", lanes) for lanes in (32, 16))
            for lanes in (16, 8):
                yield Paired(problem, "conv_paired_small", lanes)


def sparse_options(problem: Problem) -> Iterator[Option]:
    conv = problem.conv
    slides = conv.dilations[1] == 1 and conv.weights.shape[2] <= _MAX_COLUMNS
    if slides and conv.groups == 1 and not conv.pads_with_fill:
        yield from filter(Sparse.fits, _variants(problem))
