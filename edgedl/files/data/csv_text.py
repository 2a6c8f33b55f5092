"""Splits CSV, as people and spreadsheets save it, into a header, cells and numbers."""

import csv
import io
import re
import unicodedata
from dataclasses import dataclass
from itertools import chain

import numpy as np

from edgedl.core.numerics import Array
from edgedl.errors import InputError

LABEL_NAMES = ("label", "labels", "class", "category", "target")
ROW_NUMBER_NAMES = ("", "unnamed: 0", "index")  # as pandas writes them
INDEX_NAMES = (*ROW_NUMBER_NAMES, "id", "time", "timestamp")

_SPACES = " \u00a0\u202f"
_GROUPING = {".": ",'\u2019" + _SPACES, ",": ".'\u2019" + _SPACES}  # by decimal mark
_NUMBERS = {
    mark: re.compile(
        rf"[-+\u2212]?(?:(?:(?:\d+|[1-9]\d{{0,2}}(?:[{grouping}]\d{{3}})+)(?:[{mark}]\d*)?"
        rf"|[{mark}]\d+)(?:e[-+]?\d+)?|nan|inf|infinity)",
        re.IGNORECASE,
    )
    for mark, grouping in _GROUPING.items()
}
_NO_VALUE = re.compile(r"n/?a|null|none|true|false|#n/a|#\S+[!?]", re.IGNORECASE)
_LONGEST_COUNTING_DATA = 32


@dataclass(frozen=True)
class Sheet:
    """Rows of equal width."""

    header: list[str] | None  # in lower case
    rows: list[list[str]]
    lines: list[int]  # where each row is in the file
    separator: str

    @property
    def width(self) -> int:
        return len(self.rows[0])

    @property
    def could_be_decimals(self) -> bool:
        """Whether its two columns of integers could as well be one with decimal commas."""
        pairs = (re.fullmatch(r"[-+]?\d+,\d+", ",".join(row)) for row in self.rows)
        return self.separator == "," and self.header is None and all(pairs)

    def numbers(self, columns: list[int]) -> Array:
        """The columns as int64 if all are written as integers, else as float64."""
        cells = [[row[column] for column in columns] for row in self.rows]
        distinct = set(chain.from_iterable(cells))
        mark = self._decimal_mark(distinct, columns)
        plain = str.maketrans({mark: ".", "\u2212": "-"} | dict.fromkeys(_GROUPING[mark]))
        texts = {cell: cell.translate(plain) for cell in distinct}
        are_whole = all(re.fullmatch(r"[-+]?\d{1,18}", text) for text in texts.values())
        value = {cell: int(text) if are_whole else float(text) for cell, text in texts.items()}
        return np.array([[value[cell] for cell in row] for row in cells])

    def _decimal_mark(self, cells: set[str], columns: list[int]) -> str:
        misfits = {m: {c for c in cells if not _NUMBERS[m].fullmatch(c)} for m in _NUMBERS}
        mark = min(misfits, key=lambda mark: len(misfits[mark]))
        if misfits[mark]:
            place, cell = self._find(misfits[mark], columns)
            if is_number(cell):
                raise InputError(f"{place}: '{cell}' has another decimal mark than the rest")
            problem = f"'{cell[:40]}' is not a number" if cell else "the cell is empty"
            raise InputError(f"{place}: {problem}")
        # Semicolons hint at a country where a point groups thousands.
        marks = ".," if self.separator == ";" else ","
        doubtful = {cell for cell in cells if any(mark in cell for mark in marks)}
        if doubtful and not any(misfits.values()):
            place, cell = self._find(doubtful, columns)
            raise InputError(
                f"{place}: '{cell}' could have decimals or thousands: "
                "save it without thousands separators, or with other than three decimals"
            )
        return mark

    def _find(self, cells: set[str], columns: list[int]) -> tuple[str, str]:
        return next(
            (f"line {line}, column {column + 1}", row[column])
            for line, row in zip(self.lines, self.rows, strict=True)
            for column in columns
            if row[column] in cells
        )


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(cell) for pattern in _NUMBERS.values())


def is_word(cell: str) -> bool:
    """Whether it starts with a letter, and is no stand-in for a value."""
    return bool(re.match(r"[\W_]*[^\W\d_]", cell)) and not (
        is_number(cell) or _NO_VALUE.fullmatch(cell)
    )


def parse_sheet(content: bytes) -> Sheet:
    text = unicodedata.normalize("NFC", content.decode("utf-8-sig", errors="backslashreplace"))
    if "\0" in text:
        raise InputError("it is not UTF-8 text: save it as 'CSV UTF-8'")
    lines = list(io.StringIO(text, newline=None))
    separator = _separator(lines)
    rows = _split(lines, separator)
    last = next(reversed(rows.values()), [])
    headings = []
    for line, row in list(rows.items()):
        if not _is_heading(row, last):
            break
        headings.append(rows.pop(line))
    if not rows:
        raise InputError("it has no rows of numbers")
    first = next(iter(rows))
    if not headings:
        _refuse_numbered_columns(first, list(rows.values()))
    width = len(rows[first])
    for line, row in rows.items():
        if len(row) != width:
            is_one_column = separator == "," and {len(row), width} == {1, 2}
            hint = ": if these are decimal commas, use points" if is_one_column else ""
            raise InputError(
                f"line {first} has {width} cells, but line {line} has {len(row)} "
                f"(separated by {separator!r}){hint}"
            )
    fitting = [row for row in headings if len(row) == width]
    # Units may follow the names, and a title may chance to be as wide.
    header = max(reversed(fitting), key=_count_known_names, default=None)
    if header is None and headings and len(headings[-1]) > width and separator != " ":
        raise InputError(f"the header has {len(headings[-1])} names, but line {first} has {width}")
    # A table need not start in a sheet's first column.
    filled = [*rows.values(), header or rows[first]]
    start = next(column for column in range(width) if any(row[column] for row in filled))
    names = header and [name.lstrip("# ").lower() for name in header[start:]]
    return Sheet(names, [row[start:] for row in rows.values()], list(rows), separator)


def _count_known_names(row: list[str]) -> int:
    return sum(name.lower() in LABEL_NAMES + INDEX_NAMES for name in row if name)


def _separator(lines: list[str]) -> str:
    """Judged by the last row, which cannot be a title. A lone column splits at semicolons."""
    rows = [re.sub(r'"[^"]*"', "_", line).strip() for line in lines if not _is_comment(line)]
    numeric = [row for row in rows if re.search(r"[\d_]", row)]
    are_decimals = all(re.fullmatch(r"[-+]?\d+(,\d+)?|[^\d,]*", row) for row in rows)
    if are_decimals and any(re.match(r"-0,|.*,0\d", row) for row in rows):
        return ";"  # nobody writes the integers -0 or 05
    # The last row may be cut short, so the rows of bare numbers before it have a say too.
    judged = numeric[-1:] + [row for row in numeric if re.fullmatch(r"[-+\d.,;\t ]+", row)][-2:]
    return next((mark for row in judged for mark in "\t;|, " if mark in row), ";")


def _is_comment(line: str) -> bool:
    """A Markdown fence counts as one."""
    return line.startswith(("#", "```")) and not _NO_VALUE.match(line)


def _split(lines: list[str], separator: str) -> dict[int, list[str]]:
    """The rows that hold anything, by line number."""
    rows: dict[int, list[str]] = {}
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    start = 1
    try:
        for cells in reader:
            row = [cell.strip() for cell in cells]
            while row and not row[-1]:
                row.pop()
            # numpy.savetxt writes its header as a comment.
            is_remark = _is_comment(lines[start - 1]) and (rows or not all(map(is_word, row)))
            if row and not is_remark:
                rows[start] = row
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {start}: {error}") from error
    return rows


def _is_heading(row: list[str], data: list[str]) -> bool:
    """Whether it is a title or a header. A data row with a slip in it is neither."""
    if not any(map(is_number, row)):
        # A title is narrower than the table, and may start with a date.
        return any(map(is_word, " ".join(row).split() if len(row) < len(data) else row))
    if len(row) < len(data) and is_word(row[0]) and not is_word(data[0]):
        return True  # such as "Sample rate, 100"
    # pandas numbers its columns, beside an unnamed index or a named label.
    numbered = [cell for cell in row if is_number(cell)]
    is_named = not row[0] or "label" in (row[0].lower(), row[-1].lower())
    return is_named and _counts_up(numbered) and bool(data[0]) and row is not data


def _counts_up(cells: list[str]) -> bool:
    return cells == [str(number) for number in range(len(cells))]


def _refuse_numbered_columns(line: int, rows: list[list[str]]) -> None:
    first, *others = rows
    if not (others and len(first) > 2 and _counts_up(first)):
        return
    have_fractions = any(re.search("[.,]", cell) for cell in chain.from_iterable(others))
    if have_fractions or (len(first) > _LONGEST_COUNTING_DATA and others[0][0] != str(len(first))):
        raise InputError(
            f"line {line} counts 0, 1, 2 and could be data or pandas' column numbers: "
            "delete it if it is a header, or else put a line of names above it"
        )
