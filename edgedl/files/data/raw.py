"""Reads headerless little-endian elements, whose type the file's name or content must settle."""

import re
from pathlib import Path

import numpy as np

from edgedl.core.numerics import Array
from edgedl.errors import InputError

_DTYPES = ("float32", "uint8", "int8", "int16", "uint16", "int32", "float16", "float64")
# Other types' bytes, read as float32, scatter over its whole range. Measurements do not.
_PLAUSIBLE_MAGNITUDES = (2.0**-60, 2.0**40)
_BITS_BEYOND_FLOAT32 = (1 << 29) - 1  # of a float64's significand


def parse_raw(content: bytes, name: Path, sample_size: int = 1) -> Array:
    """The flat elements of a whole number of samples."""
    if not content:
        raise InputError("it is empty")
    fitting = [d for d in _DTYPES if len(content) % (sample_size * np.dtype(d).itemsize) == 0]
    named = [word for word in re.split(r"[\W_]+", name.stem.lower()) if word in _DTYPES]
    if not fitting or (named and named[-1] not in fitting):
        raise InputError(
            f"its {len(content):,} bytes are not a whole number of samples of "
            f"{sample_size:,} {named[-1] + ' ' if named else ''}elements"
        )
    dtype = named[-1] if named else _evident_dtype(content, fitting)
    if dtype is None:
        raise InputError(
            f"its elements could be {', '.join(fitting)}: put the type in the file's name, "
            f"as in {name.stem}.uint8{name.suffix}"
        )
    return np.frombuffer(content, np.dtype(dtype).newbyteorder("<")).astype(dtype)


def _evident_dtype(content: bytes, fitting: list[str]) -> str | None:
    if fitting == ["uint8", "int8"] and content.isascii():
        return "uint8"  # both read the same
    if "float32" not in fitting:
        return None
    if "float64" in fitting:
        # Widened float32 values and whole numbers read as plausible float32 with zeros between.
        words = np.frombuffer(content, "<u8")
        if words.any() and not np.any(words & _BITS_BEYOND_FLOAT32):
            return None
    values = np.frombuffer(content, "<f4")
    low, high = _PLAUSIBLE_MAGNITUDES
    with np.errstate(invalid="ignore"):
        magnitudes = np.abs(values[values != 0])
        return "float32" if np.all((magnitudes > low) & (magnitudes < high)) else None
