"""Opens the device that a command names."""

from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.text import Text

from edgedl.core.targets import Board
from edgedl.devices import Device, connect
from edgedl.support.text import printable


def open_device(
    name: str, plugins: Sequence[Path], target: str | None = None, board: Board | None = None
) -> Device:
    """A terminal shows what the wait is for."""
    first_time = ": the first time, this compiles its firmware" if name == "emu" else ""
    with Console(stderr=True).status(Text(printable(f"Opening {name}{first_time}"))):
        return connect(name, plugins, target=target, ram=board.ram if board else None)
