"""The options of `quantize` that put stages before and after the network."""

from collections.abc import Callable
from typing import Any

import click

_OPTIONS = [
    click.option(
        "--camera",
        metavar="FORMAT:WxH",
        help="Take a camera's frames: rgb565, yuv422, rgb888 or grayscale, as in rgb565:240x240.",
    ),
    click.option(
        "--fit",
        type=click.Choice(["crop", "letterbox", "stretch"]),
        help="How a frame or a photo gets the network's proportions.",
    ),
    click.option("--bgr", is_flag=True, help="With --camera: the network takes blue first."),
]


def stages(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
