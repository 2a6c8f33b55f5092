"""Reads any kind of tensor file for comparing."""

from pathlib import Path

from edgedl.core.comparison import Operand
from edgedl.core.limits import MAX_MODEL_BYTES
from edgedl.errors import InputError
from edgedl.files import container, serial_log, tensor_file
from edgedl.files.data import read_array
from edgedl.files.disk import read_bytes

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
_BINARY_SUFFIXES = (".npy", ".npz", ".bin", ".raw")


def read_operand(path: Path, name: str | None = None) -> Operand:
    """A file of no other known kind is taken for a serial log, in which `name` picks a tensor."""
    suffix = path.suffix.lower()
    if suffix == ".edl":
        return Operand.of_tensor(tensor_file.load(path))
    if suffix in _BINARY_SUFFIXES:
        return Operand.of_array(read_array(path))
    content = read_bytes(path, MAX_MODEL_BYTES)
    if not serial_log.has_tensor(content):
        if suffix in _TABLE_SUFFIXES:
            return Operand.of_array(read_array(path), is_table=True)
        raise InputError(
            f"{path} is no tensor file (.edl, .npy, .csv), nor a UTF-8 log with a line like "
            "'name | shape = (2, 3)', as print_all writes"
        )
    with container.reading(path):
        printed = serial_log.parse_log(content, name)
    return Operand(printed.values, printed.exponent, digits=serial_log.FLOAT_DIGITS)
