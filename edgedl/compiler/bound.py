"""The most instructions that an image takes on RV32, whatever its inputs are.

Each kernel's loops are counted with nothing skipped, and weighed by their longest paths as `emu`
builds them. tests/kernels/test_bound.py tries to exceed every one.
"""

from collections.abc import Callable, Sequence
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
        most += 120 + 14 * outer + (copying if is_alike else 90 * outer + 19 * x.size)
    return most


def _slide(layer: Layer, call: Call) -> float:
    return _moves(1 + 2 * call.params[0], layer.output.nbytes) + 19 * layer.inputs[1].size


def _pad(layer: Layer, call: Call) -> float:
    x, y = layer.input.shape, layer.output.shape
    axis = max((index for index, size in enumerate(x) if size != y[index]), default=0)
    rows, moves = prod(y[:axis]), 3 if call.params[0] == 0 else 1 + y[axis] - x[axis]
    return rows * (40 + 35 * axis + 50 * moves) + _moves(rows * moves, layer.output.nbytes)


def _table(layer: Layer, element: int) -> float:
    """One with a row for each channel also steps from pixel to pixel."""
    return (element + 0.02) * layer.output.size + 16 * prod(layer.output.shape[:-1])


def _folds(channels: int, rows: int, columns: int) -> float:
    """For `fold_windows`, which takes 8, 2 or 1 channels at a time."""
    blocks = channels // 8 + ceil(channels % 8 / 2)
    return 90 + blocks * (25 + rows * (10 + 4 * columns)) + channels * (3 + 4 * rows * columns)


def _pass(results: int, taps: int) -> float:
    """For `fold_pass`, which takes 8 results at a time, and the rest one by one."""
    return 130 + results // 8 * (16 + 28 * taps) + results % 8 * (8 + 6 * taps)


def _pool_in_passes(layer: Layer, call: Call) -> float:
    *_, width, channels = layer.input.shape
    pixel = 70 + _pass(channels, call.params[5])
    if call.kernel == "average_pool":
        pixel += 120 + 20 * channels
    row = 70 + _pass(width * channels, call.params[0]) + layer.output.shape[2] * pixel
    return prod(layer.output.shape[:2]) * row


def _pool(layer: Layer, call: Call) -> float:
    if call.scratch_bytes:
        return _pool_in_passes(layer, call)
    channels, taps = layer.output.shape[-1], (call.params[0], call.params[5])
    pixel = _folds(channels, *taps)
    if call.kernel == "average_pool":
        pixel += ceil(channels / 32) * 330 + _quotient(layer, prod(taps)) * channels
    return prod(layer.output.shape[:2]) * 70 + layer.output.size // channels * (100 + pixel)


def _quotient(layer: Layer, terms: int) -> int:
    """For `divide_all`, with the store."""
    shift = layer.output.exponent - layer.input.exponent
    is_narrow = terms << 8 * layer.input.itemsize + abs(shift) < 1 << 29
    return 38 if is_narrow else _DIVISION


def _reduction(layer: Layer, call: Call) -> float:
    kept, reduced = _sizes(call.params[1:]), _sizes(call.params[1 + _WALK_WORDS :])
    width = kept[-1] if call.params[3 * len(kept)] == 1 else 1  # results that lie side by side
    results, rows = layer.output.size, prod(kept[:-1])
    if len(reduced) == 1 and reduced[0] <= _PIECE:
        blocks = rows * ceil(kept[-1] / 32)
        folding = results // width * (_folds(width, 1, reduced[0]) + 20)
        return (
            rows * 30 * len(kept) + blocks * 330 + folding + results * _quotient(layer, reduced[0])
        )
    pieces, blocks = (
        prod(reduced[:-1]) * ceil(reduced[-1] / _PIECE),
        results // width * ceil(width / 8),
    )
    block = 150 + pieces * (30 * len(reduced) + 320)
    folding = results // width * prod(reduced[:-1]) * _folds(width, 1, reduced[-1])
    return rows * 30 * len(kept) + blocks * block + folding + results * _DIVISION


def _lines(call: Call, line: float, element: float) -> float:
    outer, length, inner = call.params[:3]
    return outer * (20 + inner * (line + length * element))


def _exponential(layer: Layer, call: Call) -> float:
    weighing = 8 + 12 * layer.input.itemsize
    if call.kernel == "log_softmax":
        return _lines(call, 900, weighing + 8 + 2 * _ROUNDING)
    is_narrow = layer.rounding == "half_up" and -29 < layer.output.exponent < 2
    is_long = 4 * call.params[1] > call.scratch_bytes
    return _lines(call, 450, weighing * (1 + is_long) + 8 + (12 if is_narrow else 20 + _ROUNDING))


def _layer_norm(layer: Layer, call: Call) -> float:
    """Which loop a row takes depends on its variance."""
    return layer.output.size // call.constants[0].size * 1500 + layer.output.size * 150


def _matmul(layer: Layer, call: Call) -> float:
    depth, columns = call.params[:2]
    rows, is_wide = layer.output.size // columns, 2 in (kind.itemsize for kind in layer.inputs)
    blocks = columns // 4 + columns % 4 if is_wide else columns // 8 + columns % 8
    blocks = max(blocks, columns // 8 + columns % 8)
    each = depth * (8 if is_wide else 3) + 15 + _ROUNDING
    return rows * (40 + 20 * call.params[2] + blocks * (100 + 7 * depth)) + layer.output.size * each


def _matmul_tile(layer: Layer, call: Call) -> float:
    rows, depth, columns = call.params[:3]
    is_wide = all(kind.itemsize == 2 for kind in layer.inputs)
    tile = 650 + 95 * depth if is_wide else 330 + 56 * depth
    pair = 30 * call.params[4] + ceil(rows / 4) * (90 + ceil(columns / 4) * tile)
    return layer.output.size // (rows * columns) * pair


def _plain_conv(layer: Layer, call: Call) -> float:
    (rows, columns), channels = call.params[7:9], call.params[3] // call.params[15]
    return layer.output.size * (320 + rows * (20 + columns * (40 + 35 * channels)))


def _recurrent(layer: Layer, call: Call) -> float:
    sequences, _, units = layer.output.shape
    row = 260 + units * (9 if call.constants[0].itemsize == 2 else 5)
    return layer.input.size * row + layer.output.size * 260 + sequences * (100 + 400 * units)


def _log_sum(layer: Layer, call: Call) -> float:
    terms = call.constants[0].size // len(call.constants[1])
    term = 200 if call.params[0] == 2 else 90  # logarithms are raised by a polynomial, twice
    return layer.output.size * (450 + len(layer.inputs) * (100 + terms * term))


def _resize(layer: Layer, call: Call) -> float:
    *_, channels = shape = layer.output.shape
    return prod(shape[:2]) * 70 + prod(shape[:3]) * (90 + channels * 30 * layer.output.itemsize)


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
    "accumulate": _each_output(70 + 2 * _ROUNDING),
    "add": _elementwise(24),
    "argmax": lambda _, call: _lines(call, 45, 22),
    "average_pool": _pool,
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
    "max_pool": _pool,
    "micro_bands": _micro_bands,
    "micro_levels": _each_output(160),
    "mul": _elementwise(22),
    "nms": _nms,
    "pad": _pad,
    "prelu": _elementwise(25),
    "recurrent": _recurrent,
    "reduce_extreme": _reduction,
    "reduce_sum": _reduction,
    "resize": _resize,
    "slide": _slide,
    "softmax": _exponential,
    "strided_copy": _strided_copy,
    "take": _pick,
    "top_k": lambda _, call: _lines(call, 90, 50 + 32 * call.params[3]),
}
