"""What a verification found."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any

from edgedl.support import shell

_FAILURES_SHOWN = 10


@dataclass
class Failure:
    name: str  # of the layer or the case
    problem: str
    element: list[int] | None = None  # the first that differs, in the chip's layout
    expected: Any = None
    actual: Any = None
    sample: int | None = None
    rerun: dict[str, object] = field(default_factory=dict)  # options that narrow the run to it


@dataclass
class Verification:
    device: str
    chip: str
    is_board: bool
    # What `edgedl verify --device D` takes to repeat the run. Options that are None are left out.
    arguments: list[str] = field(default_factory=list)
    options: dict[str, object] = field(default_factory=dict)
    seed: int | None = None  # None if nothing was drawn
    # How a model reached the device: "embedded", "flash", "ram" or "layer by layer".
    placement: str | None = None
    notes: list[str] = field(default_factory=list)
    tally: Counter[str] = field(default_factory=Counter)  # comparisons, by layer or case
    failures: list[Failure] = field(default_factory=list)
    bytes_moved: int = 0

    @property
    def checks(self) -> int:
        return self.tally.total()

    @property
    def passed(self) -> bool:
        return self.checks > 0 and not self.failures

    def __bool__(self) -> bool:
        return self.passed

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def rerun(self, failure: Failure) -> str:
        options = {"--device": self.device, **self.options, **failure.rerun}
        words = (str(word) for pair in options.items() if pair[1] is not None for word in pair)
        return shell.join(["edgedl", "verify", *self.arguments, *words])

    def verdict(self) -> str:
        if self.passed:
            finding = f"PASS on {self.device}: {self.checks:,} checks"
        elif self.failures:
            finding = f"FAIL on {self.device}: {len(self.failures):,} of {self.checks:,} checks"
        else:
            finding = f"FAIL on {self.device}: nothing was compared"
        seed = "" if self.seed is None else f", seed {self.seed}"
        where = f"The board is an {self.chip}." if self.is_board else "No board was checked."
        return f"{finding}{seed}. {where}"

    def as_json(self) -> dict[str, Any]:
        return {
            "passed": self.passed,
            "device": self.device,
            "checks": self.checks,
            "failures": [{**asdict(f), "rerun": self.rerun(f)} for f in self.failures],
            "chip": self.chip,
            "is_board": self.is_board,
            "seed": self.seed,
            "placement": self.placement,
            "notes": self.notes,
            "bytes_moved": self.bytes_moved,
            "verdict": self.verdict(),
        }

    def __str__(self) -> str:
        lines = list(self.notes)
        for failure in self.failures[:_FAILURES_SHOWN]:
            lines += [f"FAIL {failure.name}: {failure.problem}", f"  rerun: {self.rerun(failure)}"]
        if (hidden := len(self.failures) - _FAILURES_SHOWN) > 0:
            lines.append(f"and {hidden:,} more, which --json and --junit list")
        return "\n".join([*lines, self.verdict()])
