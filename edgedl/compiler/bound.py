"""The most instructions that an image takes on RV32, whatever its inputs are.

Each kernel's loops are counted with nothing skipped, and weighed by their longest paths as `emu`
builds them. tests/kernels/test_bound.py tries to exceed every one.
"""

from collections.abc import Callable, Sequence
from itertools import product
from math import ceil, prod

import numpy as np

from edgedl.compiler import Image
from edgedl.compiler.kernels import scalar
from edgedl.compiler.kernels.offer import Hints
from edgedl.core.graph import Layer
from edgedl.core.limits import MAX_RANK
from edgedl.core.targets import DEFAULT_CHIP
from edgedl.ops.base import Call
from edgedl.ops.micro_frontend import FFT_SIZE
from edgedl.ops.windows import Windows

_MARGIN = 1.05  # for a compiler that allots its registers a little differently
_CALL = 600  # the loader's part of a call, and a kernel's start
_PIECE = 4096  # as in walk.hpp
_WALK_WORDS = 1 + 3 * MAX_RANK
_MOVED_BYTE, _MOVE = 5, 60  # of memmove and memset
_ROUNDING = 60  # of 64 bits, with the clamp
_DIVISION = 300  # likewise


def most_instructions(image: Image) -> list[int | None]:
    """For each step. None for a plugin's, and on other instruction sets."""
    if image.target.isa != DEFAULT_CHIP.isa:
        return [None] * len(image.steps)
    return [most_for_call(step.layer, step.call) for step in image.steps]


def total(bounds: Sequence[int | None]) -> int | None:
    return None if None in bounds else sum(filter(None, bounds))


def most_for_call(layer: Layer, call: Call) -> int | None:
    if call.kernel in _PORTABLE:
        return ceil(_MARGIN * (_CALL + _PORTABLE[call.kernel](layer, call)))
    for option in scalar.offers(layer, Hints(DEFAULT_CHIP)):
        if (option.kernel, option.params()) == (call.kernel, call.params):
            return ceil(_MARGIN * (_CALL + option.most_instructions()))
    return None


def _sizes(walk: Sequence[int]) -> Sequence[int]:
    """Of the axes of the `Walk` that these words start with."""
    return walk[1 : 1 + 3 * walk[0] : 3]


def _in_pieces(layer: Layer, call: Call, element: float, row: float = 12) -> float:
    """For `for_each_piece`, on the walk that ends the parameters."""
    *outer, rows, length = 1, *_sizes(call.params[-_WALK_WORDS:])
    pieces = ceil(rows / max(_PIECE // length, 1)) * ceil(length / _PIECE)
    steps = pieces * 160 + rows * ceil(length / _PIECE) * row + 30 * len(outer)
    return prod(outer) * steps + element * layer.output.size


def _moves(count: int, nbytes: int) -> float:
    return _MOVE * count + _MOVED_BYTE * nbytes


def _runs(count: int, length: int, itemsize: int) -> float:
    """For `copy_run`."""
    return count * (_moves(1, length * itemsize) if length >= 12 else 6 + 5 * length)


def _strided_copy(layer: Layer, call: Call) -> float:
    length, stride = call.params[3 * call.params[1] - 1 :][:2]
    each = _runs(1, length, layer.output.itemsize) / length if stride == 1 else 7
    return _in_pieces(layer, call, each, row=12 + _MOVE * (length > _PIECE))


def _pick(layer: Layer, call: Call) -> float:
    outer, _, inner = call.params
    runs = layer.output.size // inner
    return 15 * outer + 20 * runs + _runs(runs, inner, layer.output.itemsize)


def _concat(layer: Layer, call: Call) -> float:
    (outer,), y, most = call.params, layer.output, 0.0
    for x in layer.inputs:
        is_alike = (x.dtype, x.exponent) == (y.dtype, y.exponent)
        copying = _runs(outer, x.size // outer, y.itemsize)
        most += 150 + 14 * outer + (copying if is_alike else 40 * outer + 19 * x.size)
    return most


def _slide(layer: Layer, call: Call) -> float:
    return _moves(1 + 2 * call.params[0], layer.output.nbytes) + 19 * layer.inputs[1].size


def _pad(layer: Layer, call: Call) -> float:
    mode, _, block, rank = call.params[:4]
    size, padded, _ = call.params[1 + 3 * rank :][:3]
    rows, moves = layer.output.size // (padded * block), 3 if mode == 0 else 1 + padded - size
    return rows * (35 * rank + 50 * moves) + _moves(rows * moves, layer.output.nbytes)


def _table(layer: Layer, element: int) -> float:
    """One with a row for each channel also steps from pixel to pixel."""
    return (element + 0.02) * layer.output.size + 16 * prod(layer.output.shape[:-1])


def _fold(count: int, taps: int, rows: int = 1) -> float:
    """Of neighbouring results, which go 8 at a time, and the rest one by one."""
    return count // 8 * (30 + rows * (10 + 32 * taps)) + count % 8 * (14 + rows * (6 + 6 * taps))


def _finish(call: Call) -> int:
    """For a result, with its store."""
    return 60 + _DIVISION if call.kernel.endswith("wide") else 32 if "average" in call.kernel else 1


def _pool(layer: Layer, call: Call) -> float:
    channels, _, down, across = Windows.from_params(call.params)
    row = sum(
        lines.windows * (70 + pixels.windows * (20 + _fold(channels, pixels.taps, lines.taps)))
        for lines, pixels in product(down.runs, across.runs)
    )
    return row + sum(40 * lines.windows for lines in down.runs) + _finish(call) * layer.output.size


def _pool_in_passes(layer: Layer, call: Call) -> float:
    channels, line, down, across = Windows.from_params(call.params)
    second = sum(130 + _fold(run.windows * channels, run.taps) for run in across.runs)
    rows = sum(run.windows * (130 + _fold(line, run.taps) + line + second) for run in down.runs)
    return rows + _finish(call) * layer.output.size


def _reduction(layer: Layer, call: Call) -> float:
    kept, reduced = _sizes(call.params[1:]), _sizes(call.params[1 + _WALK_WORDS :])
    rows = prod(reduced[:-1]) * (30 * len(reduced) + 80 * ceil(reduced[-1] / _PIECE))
    return layer.output.size * (100 + 30 * len(kept) + rows + _DIVISION) + 12 * layer.input.size


def _lines(call: Call, line: float, element: float) -> float:
    outer, length, inner = call.params[:3]
    return outer * (20 + inner * (line + length * element))


def _exponential(layer: Layer, call: Call) -> float:
    weighing, exponent = 8 + 12 * layer.input.itemsize, layer.output.exponent
    if call.kernel == "log_softmax":
        return _lines(call, 900, weighing + 14 + 2 * _ROUNDING)
    is_narrow = layer.rounding == "half_up" and -29 < exponent < 2
    if is_narrow and 4 * call.params[1] <= call.scratch_bytes:
        return _lines(call, 450, weighing + 18)
    return _lines(call, 600, 2 * weighing + 36 + (0 if is_narrow else 20 + _ROUNDING))


def _layer_norm(layer: Layer, call: Call) -> float:
    """Which loop a row takes depends on its variance."""
    return layer.output.size // call.constants[0].size * 700 + layer.output.size * 170


def _matmul(layer: Layer, call: Call) -> float:
    depth, columns = call.params[:2]
    rows, is_wide = layer.output.size // columns, 2 in (kind.itemsize for kind in layer.inputs)
    blocks = columns // 4 + columns % 4 if is_wide else columns // 8 + columns % 8
    blocks = max(blocks, columns // 8 + columns % 8)
    each = depth * (8 if is_wide else 3) + 15 + _ROUNDING
    return rows * (40 + 20 * call.params[2] + blocks * (100 + 7 * depth)) + layer.output.size * each


def _matmul_tile(layer: Layer, call: Call) -> float:
    rows, depth, columns = call.params[:3]
    height, tile = (2, 260 + 42 * depth) if call.kernel.endswith("wide") else (4, 330 + 56 * depth)
    pair = 30 * call.params[4] + ceil(rows / height) * (180 + ceil(columns / 4) * tile)
    return layer.output.size // (rows * columns) * pair


def _plain_conv(layer: Layer, call: Call) -> float:
    (rows, columns), channels = call.params[7:9], call.params[3] // call.params[15]
    return layer.output.size * (320 + rows * (20 + columns * (40 + 35 * channels)))


def _recurrent(layer: Layer, call: Call) -> float:
    sequences, steps, units = layer.output.shape
    row = 330 + units * (6 if call.constants[0].itemsize == 2 else 5) + 8 * (units % 8)
    gates = layer.input.size // layer.output.size
    step = 150 + ceil(units / 16) * (150 + 300 * gates)
    return (
        layer.input.size * row
        + layer.output.size * 260
        + sequences * (400 + 400 * units + steps * step)
    )


def _log_sum(layer: Layer, call: Call) -> float:
    terms = call.constants[0].size // len(call.constants[1])
    term = 200 if call.params[0] == 2 else 90  # logarithms are raised by a polynomial, twice
    return layer.output.size * (450 + len(layer.inputs) * (100 + terms * term))


def _resize(layer: Layer, call: Call) -> float:
    """At worst every estimate that can be in doubt is."""
    (*_, width, channels), held = layer.output.shape, call.scratch_bytes // 4
    fills, first = 0, -held
    for index, weight in call.constants[1].tolist():
        if not 0 <= index * channels - first <= held - channels * (2 if weight else 1):
            fills, first = fills + 1, index * channels
    is_sure = layer.input.itemsize == 1 and layer.rounding == "half_up"
    pixel = 60 + channels * (14 if is_sure else 160)
    return prod(layer.output.shape[:2]) * (90 + fills * (70 + 14 * held) + width * pixel)


def _frame(layer: Layer, call: Call) -> float:
    columns, rows = (np.maximum(np.diff(edges), 1) for edges in call.constants)
    read = int(np.ceil(columns / layer.input.shape[2]).sum())
    filling = _moves(
        len(rows) + 1, layer.output.size - len(rows) * len(columns) * layer.output.shape[3]
    )
    return (
        len(rows) * (160 + 75 * len(columns))
        + int(rows.sum()) * (8 * len(columns) + 13 * read)
        + filling
    )


def _nms(layer: Layer, call: Call) -> float:
    """At worst every box is a candidate and suppresses none."""
    boxes, room = layer.input.size // 4, layer.output.size // 3
    classes = layer.inputs[1].size // boxes
    rounds = classes * min(call.params[2], boxes, room + 1)
    return classes * (60 + 22 * boxes) + rounds * (300 + 50 * room + 220 * boxes) + 12 * room


def _fft(points: int) -> float:
    """For `fft::transform`."""
    most, left = 0, points
    while left > 1:
        radix = 4 if left % 4 == 0 else next(n for n in range(2, left + 1) if left % n == 0)
        most += 200 + points * (26 if radix == 4 else 30 + 26 * radix)
        left //= radix
    return most


def _log_mel(layer: Layer, call: Call) -> float:
    (frames, bands), (window, _, gains, turns) = layer.output.shape, call.constants
    size, roots = len(turns), call.params[4] == 1
    spectrum = _fft(size if size % 2 else size // 2) + size * (25 + 45 * roots)
    frame = 700 + 50 * window.size + _moves(1, 4 * (size - window.size)) + spectrum
    return 14 * layer.input.size + frames * (frame + 22 * gains.size + 380 * bands)


def _micro_bands(layer: Layer, call: Call) -> float:
    (frames, bands), (window, _, gains, *_) = layer.output.shape, call.constants
    spectrum = 90 * FFT_SIZE + _moves(1, 2 * (FFT_SIZE - window.size))
    return frames * (700 + 14 * window.size + spectrum + 13 * gains.size + 120 * bands)


def _each_output(instructions: float) -> Callable[[Layer, Call], float]:
    return lambda layer, _: instructions * layer.output.size


def _elementwise(instructions: float) -> Callable[[Layer, Call], float]:
    return lambda layer, call: _in_pieces(layer, call, instructions)


_PORTABLE: dict[str, Callable[[Layer, Call], float]] = {
    "accumulate": _each_output(110 + 2 * _ROUNDING),
    "add": _elementwise(24),
    "argmax": lambda _, call: _lines(call, 45, 22),
    "average_pool": _pool,
    "average_pool_passes": _pool_in_passes,
    "average_pool_wide": _pool,
    "binary": _elementwise(70 + _DIVISION),
    "concat": _concat,
    "conv": _plain_conv,
    "convert": _each_output(19),
    "convert_wide": _each_output(600),
    "divide": _elementwise(50),
    "extreme": _elementwise(27),
    "frame": _frame,
    "gather": _pick,
    "integer": _elementwise(50),
    "interpolate": lambda layer, _: _table(layer, 36),
    "layer_norm": _layer_norm,
    "log_mel": _log_mel,
    "log_softmax": _exponential,
    "log_sum": _log_sum,
    "lookup": lambda layer, _: _table(layer, 11),
    "matmul": _matmul,
    "matmul_tile": _matmul_tile,
    "matmul_tile_wide": _matmul_tile,
    "max_pool": _pool,
    "max_pool_passes": _pool_in_passes,
    "micro_bands": _micro_bands,
    "micro_levels": _each_output(160),
    "min_pool": _pool,
    "mul": _elementwise(22),
    "nms": _nms,
    "pad": _pad,
    "prelu": _elementwise(25),
    "recurrent": _recurrent,
    "reduce": _reduction,
    "resize": _resize,
    "slide": _slide,
    "softmax": _exponential,
    "strided_copy": _strided_copy,
    "take": _pick,
    "top_k": lambda _, call: _lines(call, 130, 70 + 32 * call.params[3]),
}
