"""Decides which of a table's columns are a model's features, and which is the label.

The user's word comes first, then the names that the model keeps. Without either, the features are
what is left once labels, text and time stamps are set aside, and that has to fit the model.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from edgedl.core.columns import find_columns, own_names, plain_name
from edgedl.errors import InputError, require
from edgedl.files.data.csv_numbers import is_number
from edgedl.files.data.csv_table import LABEL_NAMES, STAMP_NAME, Table, is_value, is_word
from edgedl.files.data.dataset import are_indices
from edgedl.support.text import listed

UNNAMED = ("", "unnamed:0")  # how pandas heads its row numbers

_SPAN = re.compile(r"(\d{1,9})(?:-(\d{1,9}))?")
_STEADY = 0.8  # the share of a clock's steps that go one way, if it starts again now and then


@dataclass(frozen=True)
class Stated:
    """`--columns` and `--label`: names, numbers from 1, or for the features, spans like 2-7."""

    columns: Sequence[str] | None = None
    label: str | None = None

    def __post_init__(self) -> None:
        given = [*(self.columns or ()), self.label or ""]
        are_text = not isinstance(self.columns, str) and all(isinstance(n, str) for n in given)
        require(are_text, "give the columns as a list of strings, and the label as a string")

    def __bool__(self) -> bool:
        return bool(self.columns or self.label)


@dataclass(frozen=True)
class Roles:
    features: list[int]  # in the model's order
    label: int | None
    names: tuple[str, ...] | None  # of the features


def assign_roles(
    table: Table, stated: Stated, kept: Sequence[str] | None, sample_size: int
) -> Roles:
    """`kept` are the names that calibration gave the model."""
    if stated.columns and not table.header and not all(map(_SPAN.fullmatch, stated.columns)):
        table, stated = _headed(table, stated), replace(stated, columns=None)
    label = None
    if stated.label:
        label, *more = _pick(table, [stated.label], "--label")
        require(not more, "--label takes one column")
    if stated.columns:
        features = _pick(table, stated.columns, "--columns")
        _refuse_other_order(stated.columns, kept or ())
    elif kept and table.header and own_names([n for n in table.header if not _is_aside(n)]):
        remedy = f"the model takes {listed(kept)}, so rename them, or give them with --columns"
        features = find_columns(kept, table.header, remedy)
    else:
        features = _by_position(table, label, sample_size)
    require(label not in features, f"{stated.label!r} cannot be both the label and a feature")
    names = own_names([table.header[column] for column in features]) if table.header else None
    return Roles(features, _label(table, features) if label is None else label, names)


def described(table: Table, columns: Sequence[int]) -> str:
    return listed([table.header[c] if table.header else c + 1 for c in columns])


def _headed(table: Table, stated: Stated) -> Table:
    """A table without a header takes its names from --columns, and skips a numbered label."""
    header = list(stated.columns or ())
    if stated.label and stated.label.isdecimal() and len(header) < table.width:
        header.insert(int(stated.label) - 1, "label")
    require(
        len(header) == table.width,
        f"it has no header, so --columns must name all its {table.width} columns, "
        "or pick some by number, as in --columns 2-4",
    )
    return replace(table, header=header)


def _pick(table: Table, given: Sequence[str], option: str) -> list[int]:
    header, columns = table.header or [], list[int]()
    remedy = f"{option} takes names from the header, or numbers from 1 to {table.width}"
    for item in given:
        if item not in header and (span := _SPAN.fullmatch(item)):
            first, last = int(span[1]), int(span[2] or span[1])
            require(1 <= first <= last <= table.width, f"it has no column {item}: {remedy}")
            columns += range(first - 1, last)
        else:
            require(header, f"it has no header, so {option} takes numbers from 1 to {table.width}")
            columns += find_columns([item], header, remedy)
    require(len(set(columns)) == len(columns), f"{option} gives a column twice")
    return columns


def _refuse_other_order(given: Sequence[str], kept: Sequence[str]) -> None:
    for name, own in zip(given, kept, strict=False):
        if name != own and name in kept and not name.isdecimal():
            raise InputError(
                f"--columns has {name!r} where the model has {own!r}: give them in the model's "
                f"order ({listed(kept)}), or by number"
            )


def _is_aside(name: str) -> bool:
    return plain_name(name) in (*LABEL_NAMES, *UNNAMED)


def _is_stamp(table: Table, column: int) -> bool:
    return bool(STAMP_NAME.fullmatch(table.name(column) or ""))


def _by_position(table: Table, label: int | None, sample_size: int) -> list[int]:
    columns = [c for c in range(table.width) if c != label and table.name(c) not in LABEL_NAMES]
    columns = columns or [c for c in range(table.width) if c != label]
    has_label = len(columns) < table.width
    for end in (0, -1):
        while len(columns) > 1 and _is_no_reading(table, columns[end]):
            has_label |= _is_worded(table, columns.pop(end))
    # A number or a time is a feature like any other, if the model has room for it.
    for end in (0, -1):
        while len(columns) not in (0, 1, sample_size) and _is_stamp(table, columns[end]):
            del columns[end]
    if len(columns) == sample_size + 1:
        spare = [] if has_label else _spare_labels(table, columns)
        if len(spare) != 1:
            raise InputError(
                f"the model takes {sample_size} values, and it is not clear which is spare among "
                f"the columns {described(table, columns)}: give the features with --columns, or "
                "the label with --label, by name or by number"
            )
        columns.remove(spare[0])
    return columns


def _is_no_reading(table: Table, column: int) -> bool:
    is_row_number = column == 0 and table.name(column) in UNNAMED
    return is_row_number or not any(map(is_value, table.cells(column)))


def _is_worded(table: Table, column: int) -> bool:
    """Whether it could hold the names of classes, which a time of day is not."""
    cells = set(table.cells(column))
    are_words = all(is_word(cell) and not re.search(r"\d:\d\d", cell) for cell in cells)
    return are_words and not _is_stamp(table, column)


def _spare_labels(table: Table, columns: list[int]) -> list[int]:
    """The ends that are headed y, or that alone hold class indices, with no clock opposite."""
    values = table.numbers(columns)
    if table.could_be_decimals or not np.isfinite(values).all():
        return []
    steps = np.sign(np.diff(values, axis=0))
    is_clock = (len(steps) > 1) & (np.abs(steps.sum(0)) > (2 * _STEADY - 1) * np.abs(steps).sum(0))
    whole = np.flatnonzero((values == np.floor(values)).all(0)).tolist()

    def holds_classes(end: int) -> bool:
        cells, only_rises = values[:, end], all(steps[:, end] > 0)
        return whole == [end] and are_indices(cells) and cells.min() <= 1 and not only_rises

    return [
        columns[end]
        for end, other in ((0, -1), (len(columns) - 1, 0))
        if (table.name(columns[end]) == "y" or holds_classes(end)) and not is_clock[other]
    ]


def _label(table: Table, features: list[int]) -> int | None:
    """Among the other columns: the one that is named so, or of words, or the spare one."""
    others = sorted(set(range(table.width)) - set(features))
    named = [c for c in others if table.name(c) in LABEL_NAMES]
    if len(named) > 1:
        raise InputError(f"{described(table, named)} could each be the label: give --label")
    found = named or [c for c in others if table.name(c) == "y"]
    found = found or [c for c in others if _is_worded(table, c)]
    spare = [c for c in others if not (_is_stamp(table, c) or _is_no_reading(table, c))]
    if not found and len(spare) == 1 and all(map(is_number, table.cells(spare[0]))):
        found = [c for c in _spare_labels(table, sorted(features + spare)) if c in spare]
    return found[0] if len(found) == 1 else None
