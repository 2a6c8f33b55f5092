"""What commands print. Names from models are shown as text, never obeyed as markup."""

import errno
import io
import json
import math
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from edgedl.errors import InputError
from edgedl.support.text import printable


def say(text: str = "", *, bold: bool = False) -> None:
    _write(click.style(printable(text), bold=True) if bold else printable(text))


def complain(level: str, message: object) -> None:
    _write(f"{level}: {printable(str(message))}", err=True)


def _write(text: str, err: bool = False) -> None:
    stream = sys.stderr if err else sys.stdout
    encoding = stream.encoding or "utf-8"  # a pipe on Windows has only its code page
    try:
        click.echo(text.encode(encoding, "backslashreplace").decode(encoding), err=err)
    except OSError as error:
        with Path(os.devnull).open("w") as nowhere:  # or Python would fail again as it exits
            os.dup2(nowhere.fileno(), stream.fileno())
        # If `head` has seen enough, the files and the exit code still count. Windows says EINVAL.
        if error.errno not in (errno.EPIPE, errno.EINVAL):
            raise InputError(f"cannot write the report: {error.strerror}") from error


def print_json(report: Mapping[str, Any]) -> None:
    _write(json.dumps(_finite(report), indent=2))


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
    terminal = Console()
    width = terminal.width if terminal.is_terminal else 1000
    page = io.StringIO()
    Console(file=page, width=width, force_terminal=terminal.is_terminal).print(table)
    _write(page.getvalue().removesuffix("\n"))


def _cell(value: object) -> str:
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:,.1f}"
    return "" if value is None else printable(str(value)).replace("\n", "\\n")


def say_bound(instructions: int | None) -> None:
    if instructions:
        say(f"No input takes more than {instructions:,} instructions.")
