"""Numbers as people and spreadsheets write them, with either decimal mark."""

import re
from collections.abc import Callable, Set

from edgedl.errors import InputError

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

Find = Callable[[Set[str]], tuple[str, str]]  # the first of these cells: its place, and itself


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(cell) for pattern in _NUMBERS.values())


def values_of(cells: Set[str], separator: str, find: Find) -> dict[str, float]:
    """Integers if all are written as integers."""
    mark = _decimal_mark(cells, separator, find)
    plain = str.maketrans({mark: ".", "\u2212": "-"} | dict.fromkeys(_GROUPING[mark]))
    texts = {cell: cell.translate(plain) for cell in cells}
    are_whole = all(re.fullmatch(r"[-+]?\d{1,18}", text) for text in texts.values())
    return {cell: int(text) if are_whole else float(text) for cell, text in texts.items()}


def _decimal_mark(cells: Set[str], separator: str, find: Find) -> str:
    misfits = {m: {c for c in cells if not _NUMBERS[m].fullmatch(c)} for m in _NUMBERS}
    mark = min(misfits, key=lambda mark: len(misfits[mark]))
    if misfits[mark]:
        place, cell = find(misfits[mark])
        if is_number(cell):
            raise InputError(f"{place}: '{cell}' has another decimal mark than the rest")
        problem = f"'{cell[:40]}' is not a number" if cell else "the cell is empty"
        raise InputError(f"{place}: {problem}")
    # Semicolons hint at a country where a point groups thousands.
    marks = ".," if separator == ";" else ","
    doubtful = {cell for cell in cells if any(mark in cell for mark in marks)}
    if doubtful and not any(misfits.values()):
        place, cell = find(doubtful)
        raise InputError(
            f"{place}: '{cell}' could have decimals or thousands: "
            "save it without thousands separators, or with other than three decimals"
        )
    return mark
