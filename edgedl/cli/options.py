"""Options that several commands share."""

import csv
import io
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

import click

from edgedl.core.targets import CHIPS

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

PATH = click.Path(path_type=Path, readable=False)  # the readers say what is wrong with a file

as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
plugins = click.option(
    "--plugin",
    "plugins",
    type=PATH,
    multiple=True,
    metavar="FILE",
    help="A C or C++ file with custom operators. May be repeated.",
)
device = click.option(
    "--device",
    default="native",
    show_default=True,
    metavar="D",
    help="native, emu, a serial port or a pyserial URL.",
)
target = click.option(
    "--target",
    type=click.Choice(list(CHIPS), case_sensitive=False),
    help="The chip, which emu then emulates. An .espdl file needs the one that it was made for.",
)


def _names(text: str) -> list[str]:
    """One row of CSV, so that a name with a comma can be quoted."""
    return [name.strip() for row in csv.reader(text.splitlines()) for name in row]


def together(*options: Decorator) -> Decorator:
    """Several options as one, listed in this order."""
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


table_roles = together(
    click.option(
        "--columns",
        type=_names,
        metavar="A,B,C",
        help="A CSV file's features, in the model's order: names, numbers from 1, or 2-7.",
    ),
    click.option("--label", metavar="NAME", help="A CSV file's label: a name or a number."),
)


def as_row(names: list[str]) -> str:
    """As --columns takes them."""
    row = io.StringIO()
    csv.writer(row, lineterminator="").writerow(names)
    return row.getvalue()
