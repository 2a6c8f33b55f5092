"""Layers of random shapes against the sweep's limits, to find what its own list lacks.

Run it as `python -m benchmarks.survey [SEED]`. It prints those that are over, the worst first.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import TypeVar

import numpy as np

from benchmarks.sweep import I8, I16, U8, Trial, plain, print_costs, weighted
from edgedl.ops.conv_cases import Case

_COUNT = 400
_PRODUCTS = range(20_000, 400_000)
_TYPES = [(U8, U8), (U8, U8), (I8, I8), (I8, U8), (U8, I16), (I16, I16), (I16, I16), (I16, I8)]

T = TypeVar("T")


def trials(rng: np.random.Generator) -> Iterator[Trial]:
    def pick(*choices: T) -> T:
        return choices[rng.integers(len(choices))]

    while True:
        (x, y), side = pick(*_TYPES), pick(7, 8, 14, 16, 20)
        ins, outs = pick(1, 3, 4, 8, 12, 16, 24, 32, 48, 96), pick(1, 2, 4, 8, 10, 16, 24, 32, 64)
        taps, step, groups = pick(2, 3, 3, 3, 5, 7), pick(1, 1, 2), pick(1, 1, ins)
        filters, depth, pad = ins if groups > 1 else outs, ins // groups, pick(0, taps // 2)
        line = Case((filters, 1, taps, depth), (1, 1, 16 * side), groups=groups)
        square = Case((filters, taps, taps, depth), (1, side, side), groups=groups)
        case = pick(
            Case((outs, 1, 1, ins), (1, side, side)),
            replace(square, strides=(step, step), pads=(pad,) * 4),
            replace(square, strides=(step, step), pads=(pad,) * 4),
            replace(line, dilations=(1, step), pads=(0, step * (taps - 1), 0, 0)),
            Case((8 * outs, 8 * ins), (pick(1, 1, 2, 10),)),
            None,
        )
        if case:
            residual = pick(None, None, None, y)
            name = f"{case.weights} on {case.pixels}{', residual' * bool(residual)}"
            trial = weighted(name, replace(case, input=x, output=y, residual=residual), ins > 4)
        else:
            rows, terms, columns = pick(1, 8, 25, 64), pick(8, 16, 64, 200), pick(1, 16, 25, 128)
            shapes = [(2, rows, terms), (2, terms, columns)]
            trial = plain(f"matmul {shapes}", shapes, x, "16-bit" if x == I16 else "product", -3)
        if trial.work in _PRODUCTS:
            yield trial


if __name__ == "__main__":
    seed = int(sys.argv[1]) if sys.argv[1:] else 0
    print_costs(islice(trials(np.random.default_rng(seed)), _COUNT), least_share=1)
