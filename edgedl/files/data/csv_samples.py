"""Tells a sheet's values from its labels and row numbers, and cuts them into samples."""

import math
import warnings

import numpy as np

from edgedl.core.batches import sample_shape
from edgedl.core.graph import Port
from edgedl.core.numerics import Array
from edgedl.errors import AccuracyWarning, InputError
from edgedl.files.data.csv_text import (
    INDEX_NAMES,
    LABEL_NAMES,
    ROW_NUMBER_NAMES,
    Sheet,
    is_number,
    is_word,
)
from edgedl.files.data.dataset import are_indices

_SUMMARY_NAMES = ("total", "totals", "grand total", "sum", "mean", "average")


def sheet_array(sheet: Sheet) -> Array:
    """All values, without a column of row numbers."""
    if sheet.could_be_decimals:
        message = (
            f"'{','.join(sheet.rows[0])}' on line {sheet.lines[0]} is read as two integers: "
            "if that is a decimal comma, use a point"
        )
        warnings.warn(message, AccuracyWarning, stacklevel=2)
    has_index = sheet.header is not None and sheet.header[0] in ROW_NUMBER_NAMES and sheet.width > 1
    return sheet.numbers(list(range(has_index, sheet.width)))


def sheet_samples(sheet: Sheet, port: Port) -> tuple[Array, Array | None]:
    """The samples, and each one's label if there is a column for that."""
    sizes = [size for size in sample_shape(port) if size != 1] or [1]
    # A row is a whole sample, or a run of its last axes, such as one time step.
    widths = [math.prod(sizes[axis:]) for axis in range(len(sizes) + 1)]
    columns = list(range(sheet.width))
    label = _evident_label(sheet)
    if label is not None:
        # Any other outer column of words holds remarks, such as the name of a file.
        columns = [column for column in columns if column not in (label, *_worded(sheet))]
    if sheet.header and sheet.header[0] in INDEX_NAMES and len(columns) > 1:
        # Such a column is a value like any other if the model has room for it.
        columns = columns if sheet.header[0] and len(columns) == widths[0] else columns[1:]
    if label is None and len(columns) == widths[0] + 1:
        label = _spare_label(sheet, columns)
        columns.remove(label)
    values = sheet.numbers(columns)
    if len(columns) not in widths or values.size % widths[0]:
        is_turned = len(sizes) == 2 and list(values.shape) == sizes[::-1]
        fix = "swap its rows and columns" if is_turned else f"put {widths[0]} values in each row"
        raise InputError(
            f"the input '{port.name}' takes samples of the shape {sample_shape(port)}, but the "
            f"data has {len(values)} rows of {len(columns)} values: {fix}"
        )
    samples = values.reshape(-1, *port.shape)
    return samples, None if label is None else _labels(sheet, label, len(samples))


def _evident_label(sheet: Sheet) -> int | None:
    """The column that the header calls a label, or an outer one that holds only words."""
    if sheet.width == 1:
        return None
    named = [column for column, name in enumerate(sheet.header or []) if name in LABEL_NAMES]
    found = named or _worded(sheet)
    if len(found) > 1:
        raise InputError(
            f"columns {found[0] + 1} and {found[1] + 1} could both be the labels: "
            "name just one 'label' in a header line"
        )
    return found[0] if found else None


def _worded(sheet: Sheet) -> list[int]:
    return [
        column
        for column in (0, sheet.width - 1)
        if not (sheet.header and sheet.header[column] in INDEX_NAMES)
        and is_word(sheet.rows[0][column])
        and not any(is_number(row[column]) for row in sheet.rows)
    ]


def _spare_label(sheet: Sheet, columns: list[int]) -> int:
    """The label among columns that are one too many: the only outer one of class indices."""
    outer = [columns[0], columns[-1]]
    if named := [column for column in outer if sheet.header and sheet.header[column] == "y"]:
        return named[0]
    values = sheet.numbers(columns)
    found = [outer[end] for end in (0, -1) if are_indices(values[:, end])]
    could_be_index = found == outer[:1] and np.all(np.diff(values[:, 0]) > 0)
    if len(found) != 1 or could_be_index or sheet.could_be_decimals:
        raise InputError(
            f"line {sheet.lines[0]} has {len(columns)} values, one more than a sample, and it is "
            "not clear which is spare: name that column 'label' or 'index' in a header line"
        )
    return found[0]


def _labels(sheet: Sheet, column: int, samples: int) -> Array:
    cells = [row[column] for row in sheet.rows]
    if cells[-1].lower().rstrip(":") in _SUMMARY_NAMES and cells[-1] not in cells[:-1]:
        raise InputError(
            f"line {sheet.lines[-1]}: '{cells[-1]}' looks like a summary, not a sample: "
            "delete the line, or move it up"
        )
    if all(cell and not is_number(cell) for cell in cells):
        labels = np.array(cells)
    else:
        labels = sheet.numbers([column])
    by_sample = labels.reshape(samples, -1)
    changes = np.flatnonzero(by_sample[:, :1] != by_sample)
    if by_sample.shape[1] > 1 and changes.size:
        raise InputError(
            f"line {sheet.lines[changes[0]]}: the label changes within a sample "
            f"of {by_sample.shape[1]} rows"
        )
    return by_sample[:, 0]
