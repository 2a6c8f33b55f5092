"""What `edgedl quantize` does with an array file."""

from pathlib import Path
from typing import cast

import numpy as np

from edgedl.cli.output import print_json, say
from edgedl.core.numerics import Array, Rounding, integer_range, round_real, sqnr
from edgedl.core.tensor import Tensor, quantize
from edgedl.errors import InputError
from edgedl.files import c_text, container, tensor_file
from edgedl.files.data import read_array
from edgedl.files.disk import check_output, write_bytes

_HEADER_SUFFIXES = (".h", ".hpp")
_LARGEST = float(np.finfo(np.float32).max)


def quantize_tensor(
    source: Path,
    output: Path,
    *,
    bits: int,
    dtype: str | None,
    exponent: int | None,
    rounding: str,
    as_json: bool,
) -> None:
    """Writes an `.edl` tensor or a C header, and reports the exponent, SQNR and saturation."""
    check_output(output, [source], [".edl", *_HEADER_SUFFIXES])
    real, rule = read_array(source), cast(Rounding, rounding)
    with container.reading(source):
        _check_values(real)
    tensor = quantize(np.atleast_1d(real), dtype or f"int{bits}", exponent, rule)
    saturated = _count_saturated(real, tensor, rule)
    decibels = sqnr(real, tensor.dequantize())
    if output.suffix.lower() in _HEADER_SUFFIXES:
        write_bytes(output, _header(tensor, output.stem, source.name).encode())
    else:
        tensor_file.save(output, tensor)

    if as_json:
        layout = {"dtype": tensor.dtype.name, "shape": tensor.shape, "exponent": tensor.exponent}
        print_json({"output": str(output), **layout, "sqnr_db": decibels, "saturated": saturated})
    else:
        say(f"wrote {output}: {tensor.dtype} {tensor.shape}, exponent {tensor.exponent}")
        say("SQNR: exact" if decibels == np.inf else f"SQNR: {decibels:.1f} dB")
        say(f"saturated: {saturated:,} of {real.size:,} values ({saturated / real.size:.2%})")


def _check_values(real: Array) -> None:
    if real.size == 0:
        raise InputError("it holds no values")
    if not (finite := np.isfinite(np.atleast_1d(real))).all():
        first = np.argwhere(~finite)[0].tolist()
        raise InputError(f"it holds NaN or infinity, first at {first}")
    if (largest := float(np.abs(real).max())) > _LARGEST:
        raise InputError(f"it holds {largest:.3g}, which is beyond float32")


def _count_saturated(real: Array, tensor: Tensor, rounding: Rounding) -> int:
    low, high = integer_range(tensor.dtype.name)
    unbounded = round_real(real * np.float64(2.0**-tensor.exponent), rounding)
    return int(np.count_nonzero((unbounded < low) | (unbounded > high)))


def _header(tensor: Tensor, stem: str, source: str) -> str:
    name = c_text.identifier(stem)
    macro, c_type = name.upper(), c_text.C_TYPES[tensor.dtype.name]
    return f"""\
/* {c_text.comment(source)}, quantized by edgedl: real = {name}_data[i] * 2^{macro}_EXPONENT. */
#pragma once

#include <stdint.h>

#define {macro}_EXPONENT ({tensor.exponent})
#define {macro}_RANK {len(tensor.shape)}
#define {macro}_SIZE {tensor.get_size()}

static const int {name}_shape[{macro}_RANK] = {{{", ".join(map(str, tensor.shape))}}};
static const {c_type} {name}_data[{macro}_SIZE] = {c_text.array_literal(tensor.numpy())};
"""
