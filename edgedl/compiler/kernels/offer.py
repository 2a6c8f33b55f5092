"""What a family of kernels is asked, and what it answers."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass
from math import ceil

from edgedl.compiler.costs import Work, price
from edgedl.core.graph import Statistics
from edgedl.core.targets import Target
from edgedl.ops.base import Call


@dataclass(frozen=True)
class Hints:
    """What may steer the choice of a kernel, but never its result."""

    target: Target
    input: Statistics | None = None  # of the first input
    linked: frozenset[str] = frozenset()  # earlier layers' kernels, whose code is there anyway


class Offer(ABC):
    """One way to compute a layer. Only the chosen one has to pack its weights."""

    kernel: str
    # Which of the kernel's loops it takes, for `verify`, unless its place among the offers tells.
    variant: Hashable = None

    @abstractmethod
    def work(self) -> Work:
        """What it does, in events whose rates the benchmark fits."""

    def cost(self, target: Target) -> float:
        """An estimate of its instructions."""
        return price(self.work(), target)

    @abstractmethod
    def call(self) -> Call: ...

    def excess_bytes(self) -> int:
        """The flash that it wastes beyond what speed is worth."""
        return 0


def evened(count: int, most: int) -> int:
    """The least size for which `count` takes no more pieces than for `most`."""
    return ceil(count / ceil(count / most))
