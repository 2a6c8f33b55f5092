"""The options that say what a board has, which reach a command as one `Board`."""

import re
from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from edgedl.core.targets import Board

_FLASH_SIZES = {f"{megabytes}MB": megabytes << 20 for megabytes in (2, 4, 8, 16)}


def board_options(command: Callable[..., None]) -> Callable[..., None]:
    @click.option(
        "--ram",
        type=_byte_count,
        metavar="BYTES",
        help="The most internal RAM for the model, such as 200000 or 200KB.  [default: the chip's]",
    )
    @click.option("--psram", is_flag=True, help="Put in PSRAM what that RAM has no room for.")
    @click.option(
        "--flash",
        type=click.Choice(list(_FLASH_SIZES), case_sensitive=False),
        help="The board's flash.  [default: 4MB]",
    )
    @click.option(
        "--cores",
        type=click.IntRange(1, 2),
        default=1,
        metavar="N",
        help="With 2, layers are split between the cores.  [default: 1]",
    )
    @wraps(command)
    def with_board(ram: int | None, psram: bool, flash: str, cores: int, **others: Any) -> None:
        command(board=Board(ram, _FLASH_SIZES.get(flash), psram, cores), **others)

    return with_board


def as_words(board: Board) -> list[str]:
    """The options that state it again."""
    words = ["--ram", str(board.ram)] if board.ram else []
    words += ["--psram"] if board.psram else []
    words += ["--flash", f"{board.flash >> 20}MB"] if board.flash else []
    return words + (["--cores", str(board.cores)] if board.cores > 1 else [])


def _byte_count(text: str) -> int:
    match = re.fullmatch(r"([1-9]\d{0,2}(?:[,_]?\d{3})*) ?(?:([KM])i?)?B?", text.strip(), re.I)
    if not match:
        raise ValueError(f"'{text}' is no size: give whole bytes, KB or MB, such as 200KB")
    return int(match[1].replace(",", "")) << {"": 0, "K": 10, "M": 20}[(match[2] or "").upper()]
