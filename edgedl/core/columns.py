"""Finds a model's features among a table's columns, by name."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from edgedl.errors import InputError
from edgedl.support.text import listed


def plain_name(name: str) -> str:
    """Without the differences that retyping makes: case, spaces, and how a letter is encoded."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def own_names(header: Sequence[object]) -> tuple[str, ...] | None:
    """None for 0, 1, 2, which is what pandas calls columns that have no names."""
    names = tuple(map(str, header))
    return None if names == tuple(map(str, range(len(names)))) else names


def find_columns(wanted: Sequence[str], header: Sequence[str], remedy: str) -> list[int]:
    """Where each name is. One that both sides repeat as often, as in x,y,x,y, keeps its order."""
    spell = str if set(wanted) <= set(header) else plain_name
    places = defaultdict(list)
    for column, name in enumerate(header):
        places[spell(name)].append(column)
    if missing := [name for name in wanted if spell(name) not in places]:
        raise InputError(f"no column is named {listed(missing)}, only {listed(header)}: {remedy}")
    counts = Counter(map(spell, wanted))
    for name in wanted:
        needed, found = counts[spell(name)], len(places[spell(name)])
        if needed != found:
            times = "once" if needed == 1 else f"{needed} times"
            raise InputError(f"{name!r} is needed {times}, but heads {found} columns: {remedy}")
    return [places[spell(name)].pop(0) for name in wanted]


def frame_names(data: object) -> tuple[str, ...] | None:
    """Of a data frame, such as pandas' or Polars'. None for other data."""
    return own_names(list(getattr(data, "columns", ())))


def in_order(data: Any, wanted: Sequence[str] | None) -> Any:
    """A data frame's wanted columns, as an array. Other data has no names, and stays as it is."""
    if not wanted or not (names := frame_names(data)):
        return data
    found = find_columns(wanted, names, "rename them, or give an array in the model's order")
    cells = np.asarray(data)[:, found]
    return np.array(cells.tolist()) if cells.dtype == object else cells  # beside a column of text
