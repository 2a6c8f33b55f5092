"""Splits CSV, as people and spreadsheets save it, into a header and cells."""

import csv
import io
import re
import unicodedata
from collections.abc import Sequence, Set
from dataclasses import dataclass
from functools import partial
from itertools import chain, takewhile

import numpy as np

from edgedl.core.columns import own_names, plain_name
from edgedl.core.numerics import Array
from edgedl.errors import InputError
from edgedl.files.data.csv_numbers import is_number, values_of

LABEL_NAMES = ("label", "labels", "class", "category", "target")
# Of a row's number or time, perhaps with a unit.
STAMP_NAME = re.compile(r"index|id|(date|time|datetime|timestamp)([(\[].*[)\]]|_[mun]?s)?")

_NO_VALUE = re.compile(r"n/?a|null|none|true|false|#n/a|#\S+[!?]", re.IGNORECASE)
_LONGEST_COUNTING_DATA = 32


@dataclass(frozen=True)
class Table:
    """Rows of equal width."""

    header: list[str] | None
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

    def name(self, column: int) -> str | None:
        """In its plain form."""
        return plain_name(self.header[column]) if self.header else None

    def cells(self, column: int) -> list[str]:
        return [row[column] for row in self.rows]

    def numbers(self, columns: Sequence[int]) -> Array:
        """The columns as int64 if all are written as integers, else as float64."""
        cells = [[row[column] for column in columns] for row in self.rows]
        distinct = set(chain.from_iterable(cells))
        value = values_of(distinct, self.separator, partial(self._find, columns))
        return np.array([[value[cell] for cell in row] for row in cells])

    def place(self, row: int, column: int) -> str:
        return f"line {self.lines[row]}, column {column + 1}"

    def _find(self, columns: Sequence[int], cells: Set[str]) -> tuple[str, str]:
        return next(
            (self.place(number, column), row[column])
            for number, row in enumerate(self.rows)
            for column in columns
            if row[column] in cells
        )


def is_word(cell: str) -> bool:
    """Whether it starts with a letter, and is no stand-in for a value."""
    return bool(re.match(r"[\W_]*[^\W\d_]", cell)) and not is_value(cell)


def is_value(cell: str) -> bool:
    """Whether it is a number, or stands where one is missing."""
    return not cell or is_number(cell) or bool(_NO_VALUE.fullmatch(cell))


def holds_a_table(content: bytes) -> bool:
    """Whether some line is mostly numbers, as none is in a note."""
    lines = (re.findall(r'[^\s,;|"]+', line) for line in _decoded(content).splitlines())
    return any(2 * sum(map(is_number, cells)) > len(cells) for cells in lines)


def parse_table(content: bytes, names: Sequence[str] = ()) -> Table:
    """`names` are those that the caller looks for, which tell the header from titles and units."""
    text = _decoded(content)
    if "\0" in text:
        raise InputError("it is not UTF-8 text: save it as 'CSV UTF-8'")
    lines = list(io.StringIO(text, newline=None))
    separator = _separator(lines)
    rows = _split(lines, separator)
    last = _trimmed(next(reversed(rows.values()), []))
    above = list(takewhile(lambda line: _is_heading(_trimmed(rows[line]), last), rows))
    headings = {line: _trimmed(rows.pop(line)) for line in above}
    if not rows:
        raise InputError("it has no rows of numbers")
    width = _width(rows, list(headings.values()), separator)
    header = _header(headings, width, names)
    if header is None:
        _refuse_lost_header(headings, rows, names, width, separator)
    # A table need not start in a sheet's first column.
    filled = [*rows.values(), *filter(None, [header])]
    start = next(column for column in range(width) if any(row[column] for row in filled))
    header = header and [name.lstrip("# ") for name in header[start:]]
    return Table(header, [row[start:width] for row in rows.values()], list(rows), separator)


def _decoded(content: bytes) -> str:
    return unicodedata.normalize("NFC", content.decode("utf-8-sig", errors="backslashreplace"))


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
            if _is_comment(lines[start - 1]):
                # numpy.savetxt writes its header as a comment.
                row = [row[0].lstrip("# "), *row[1:]][row[0] == "#" and separator == " " :]
                is_below_data = any(map(is_number, next(reversed(rows.values()), [])))
                row = [] if is_below_data or not all(map(is_word, _trimmed(row))) else row
            if any(row):
                rows[start] = row
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {start}: {error}") from error
    return rows


def _trimmed(row: list[str]) -> list[str]:
    """Without the empty cells at its end."""
    return row[: next((end for end in range(len(row), 0, -1) if row[end - 1]), 0)]


def _is_heading(row: list[str], data: list[str]) -> bool:
    """Whether it is a title or a header. A data row with a slip in it is neither."""
    if not any(map(is_number, row)):
        # A title is narrower than the table, and may start with a date.
        return any(map(is_word, " ".join(row).split() if len(row) < len(data) else row))
    if len(row) < len(data) and is_word(row[0]) and not is_word(data[0]):
        return True  # such as "Sample rate, 100"
    # Columns may have numbers for names, beside a named label or pandas' unnamed index.
    is_indexed = not row[0] and data[0] and not own_names([*filter(is_number, row)])
    return bool(is_indexed or "label" in (row[0].lower(), row[-1].lower())) and row != data


def _width(rows: dict[int, list[str]], headings: list[list[str]], separator: str) -> int:
    """Only a column that has a name may be empty at the end of a row."""
    first = next(iter(rows))
    named = [len(row) for row in headings if len(row) <= len(rows[first])]
    width = max([len(_trimmed(rows[first])), *named])
    for line, row in rows.items():
        found = len(_trimmed(row))
        if found != width and not (width in named and found < width <= len(row)):
            is_one_column = separator == "," and {found, width} == {1, 2}
            hint = ": if these are decimal commas, use points" if is_one_column else ""
            raise InputError(
                f"line {first} has {width} cells, but line {line} has {found} "
                f"(separated by {separator!r}){hint}"
            )
    return width


def _header(headings: dict[int, list[str]], width: int, names: Sequence[str]) -> list[str] | None:
    """Units may follow the names, and a title, above a gap, may chance to be as wide."""
    known = {*LABEL_NAMES, *map(plain_name, names)}

    def rank(line: int) -> tuple[int, bool, int]:
        cells = map(plain_name, filter(None, headings[line]))
        hits = sum(cell in known or bool(STAMP_NAME.fullmatch(cell)) for cell in cells)
        return hits, all(below in headings for below in range(line, max(headings))), -line

    fitting = [line for line, row in headings.items() if len(row) == width]
    return headings[max(fitting, key=rank)] if fitting else None


def _refuse_lost_header(
    headings: dict[int, list[str]],
    rows: dict[int, list[str]],
    names: Sequence[str],
    width: int,
    separator: str,
) -> None:
    """Columns may only go by position if no line was meant to name them."""
    (line, first), *others = ((line, _trimmed(row)) for line, row in rows.items())
    for above, row in headings.items():
        text = " ".join(row).casefold()
        found = (re.search(rf"(?<!\w){re.escape(name.casefold())}(?!\w)", text) for name in names)
        is_wider = above == max(headings) and len(row) > width and separator != " "
        if is_wider or (len(names) > 1 and all(found)):
            raise InputError(
                f"the header has {len(row)} names, but line {line} has {width} cells "
                f"(separated by {separator!r})"
            )
    if headings or not others or width < 3 or own_names(first):
        return
    have_fractions = any(re.search("[.,]", cell) for _, row in others for cell in row)
    if have_fractions or (width > _LONGEST_COUNTING_DATA and others[0][1][0] != str(width)):
        raise InputError(
            f"line {line} counts 0, 1, 2 and could be data or pandas' column numbers: "
            "delete it if it is a header, or else put a line of names above it"
        )
