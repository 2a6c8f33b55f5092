"""Options that several commands share."""

from pathlib import Path

import click

from edgedl.core.targets import CHIPS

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
    help="The chip. An .espdl file needs the one that it was made for.",
)
