"""What a family of kernels is asked, and what it answers."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass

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
    def cost(self) -> float:
        """An estimate of its instructions."""

    @abstractmethod
    def call(self) -> Call: ...

    def excess_bytes(self) -> int:
        """The flash that it wastes beyond what speed is worth."""
        return 0


class RatedOffer(Offer):
    """It counts events, whose rates are fitted. That suits code that a C++ compiler writes."""

    @property
    @abstractmethod
    def target(self) -> Target: ...

    @abstractmethod
    def work(self) -> Work: ...

    def cost(self) -> float:
        return price(self.work(), self.target)
