"""How long work says where it is."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

Progress = Callable[[str, int, int], None]  # the step's name, items done, items in all
_Item = TypeVar("_Item")


def track(items: Sequence[_Item], step: str, progress: Progress | None) -> Iterator[_Item]:
    for done, item in enumerate(items):
        if progress:
            progress(step, done, len(items))
        yield item
