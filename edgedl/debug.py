"""Who is still alive: the host's tensors, and the buffers that views keep after them.

Call `sweep()` once in each round of a loop. What `alive(older_than=2)` then lists has outlived
three rounds, and is either meant to stay or a leak.
"""

from dataclasses import dataclass

from edgedl import _tensor

__all__ = ["Alive", "Report", "alive", "reset_peak", "sweep"]


@dataclass(frozen=True)
class Alive:
    kind: str
    dtype: str
    shape: tuple[int, ...]
    bytes: int  # that it owns: 0 for a tensor over someone else's storage
    age: int  # the number of sweeps that it has survived

    def __str__(self) -> str:
        shape = ", ".join(map(str, self.shape))
        return f"{self.kind} {self.dtype} ({shape}), {self.bytes} bytes, age {self.age}"


@dataclass(frozen=True)
class Report:
    alive: tuple[Alive, ...]  # newest first
    current_bytes: int  # of everything, whatever its age
    peak_bytes: int

    def __str__(self) -> str:
        totals = f"{self.current_bytes} bytes now, {self.peak_bytes} at the peak"
        return "\n".join([*map(str, self.alive), totals])


def sweep() -> None:
    """Makes everything that is alive one older."""
    _tensor.sweep()


def alive(older_than: int = -1) -> Report:
    """What has survived more sweeps than that; by default, everything."""
    rows, current_bytes, peak_bytes = _tensor.census(older_than)
    return Report(tuple(Alive(*row) for row in rows), current_bytes, peak_bytes)


def reset_peak() -> None:
    _tensor.reset_peak()
