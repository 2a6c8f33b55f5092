"""What commands print. Names from models are shown as text, never obeyed as markup."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import click

from edgedl.text import printable


def say(text: str = "") -> None:
    click.echo(printable(text))


def print_json(report: Mapping[str, Any]) -> None:
    click.echo(json.dumps(_finite(report), indent=2))


def _finite(value: Any) -> Any:
    """JSON has no infinity or NaN, so they become null."""
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Numbers are set flush right. Long cells fold, and only to fit a terminal."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    rows = list(rows)
    table = Table(box=None, pad_edge=False)
    for column, heading in enumerate(headings):
        numeric = any(isinstance(row[column], int | float) for row in rows)
        table.add_column(heading, justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row))
    Console(width=None if Console().is_terminal else 1000).print(table)


def _cell(value: object) -> str:
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:,.1f}"
    return "" if value is None else printable(str(value)).replace("\n", "\\n")
