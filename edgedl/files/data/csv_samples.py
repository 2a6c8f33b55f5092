"""Reads CSV as an array, or as a model's samples and their labels."""

import math
import warnings

import numpy as np

from edgedl.core.batches import sample_shape
from edgedl.core.graph import Port
from edgedl.core.numerics import Array
from edgedl.errors import AccuracyWarning, InputError
from edgedl.files.data.csv_columns import UNNAMED, Stated, assign_roles, described
from edgedl.files.data.csv_numbers import is_number
from edgedl.files.data.csv_table import Table, parse_table
from edgedl.files.data.dataset import Dataset, checked

_SUMMARY_NAMES = ("total", "totals", "grand total", "sum", "mean", "average")


def csv_array(content: bytes) -> Array:
    """All values, without a column of row numbers."""
    table = parse_table(content)
    if table.could_be_decimals:
        message = (
            f"'{','.join(table.rows[0])}' on line {table.lines[0]} is read as two integers: "
            "if that is a decimal comma, use a point"
        )
        warnings.warn(message, AccuracyWarning, stacklevel=2)
    has_index = table.name(0) in (*UNNAMED, "index") and table.width > 1
    return table.numbers(range(has_index, table.width))


def csv_samples(content: bytes, port: Port, stated: Stated) -> Dataset:
    names = [name for name in stated.columns or port.columns or () if not is_number(name)]
    table = parse_table(content, names)
    sizes = [size for size in sample_shape(port) if size != 1] or [1]
    # A row is a whole sample, or a run of its last axes, such as one time step.
    widths = [math.prod(sizes[axis:]) for axis in range(len(sizes) + 1)]
    roles = assign_roles(table, stated, port.columns, widths[0])
    _refuse_summary(table)
    values = table.numbers(roles.features)
    if values.shape[1] not in widths or values.size % widths[0]:
        is_turned = len(sizes) == 2 and list(values.shape) == sizes[::-1]
        fix = "swap its rows and columns" if is_turned else f"put {widths[0]} values in each row"
        raise InputError(
            f"the input '{port.name}' takes samples of the shape {sample_shape(port)}, but the "
            f"data has {len(values)} rows of {values.shape[1]} values (the columns "
            f"{described(table, roles.features)}): {fix}, or pick columns with --columns"
        )
    for row, feature in np.argwhere(~np.isfinite(values))[:1]:
        column = roles.features[feature]
        cell = table.rows[row][column]
        raise InputError(f"{table.place(row, column)}: '{cell}' is not a finite number")
    samples = values.reshape(-1, *port.shape)
    labels = None if roles.label is None else _labels(table, roles.label, len(samples))
    return checked({port.name: samples}, labels, {port.name: roles.names} if roles.names else {})


def _refuse_summary(table: Table) -> None:
    for column, cell in enumerate(table.rows[-1]):
        if cell.lower().rstrip(":") in _SUMMARY_NAMES and cell not in table.cells(column)[:-1]:
            raise InputError(
                f"line {table.lines[-1]}: '{cell}' looks like a summary, not a sample: "
                "delete the line, or move it up"
            )


def _labels(table: Table, column: int, samples: int) -> Array | None:
    cells = table.cells(column)
    if not any(cells):
        return None
    are_names = all(cell and not is_number(cell) for cell in cells)
    by_sample = (np.array(cells) if are_names else table.numbers([column])).reshape(samples, -1)
    changes = np.flatnonzero(by_sample[:, :1] != by_sample)
    if by_sample.shape[1] > 1 and changes.size:
        raise InputError(
            f"line {table.lines[changes[0]]}: the label changes within a sample "
            f"of {by_sample.shape[1]} rows"
        )
    return by_sample[:, 0]
