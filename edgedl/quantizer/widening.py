"""Gives 16 bits to what makes the most error for its cost, until the model is accurate enough."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import reduce
from operator import or_

from edgedl.errors import InputError
from edgedl.quantizer.accuracy import Accuracy
from edgedl.quantizer.budget import GENEROUS, MODERATE, UNLIMITED, Allowance, Budget
from edgedl.quantizer.classes import decides
from edgedl.quantizer.fitting import Fit, fit
from edgedl.quantizer.samples import Split
from edgedl.quantizer.sensitivity import Sensitivity
from edgedl.quantizer.source import Source
from edgedl.quantizer.streams import has_feedback
from edgedl.quantizer.study import Study, Widths
from edgedl.quantizer.widths import widenable
from edgedl.support.progress import Progress, track

SOUND_SQNR = 15.0
# In order: dB, and what may be spent to reach them.
_GOALS = ((22.0, GENEROUS), (27.0, MODERATE), (SOUND_SQNR, UNLIMITED))
_FIRST_MARGIN = 1.5  # dB beyond the goal that a first try aims at; each miss triples it
_NEGLIGIBLE_SHARE = 0.01  # of the error that all narrow parts make
_WORTHWHILE_GAIN = 0.5  # dB


@dataclass(frozen=True)
class _Try:
    parts: tuple[Widths, ...]
    fit: Fit
    accuracy: Accuracy


class Widening:
    """A part is one group of values, or one layer's weights. Only those in `narrow` stay so."""

    def __init__(
        self,
        study: Study,
        wide: Widths,
        narrow: Widths,
        split: Split,
        source: Source,
        sensitivity: Sensitivity,
        progress: Progress | None,
    ) -> None:
        self._study, self._wide, self._split, self._source = study, wide, split, source
        self._sensitivity, self._progress = sensitivity, progress
        self._is_limited = narrow != Widths()
        self._names: dict[Widths, str] = {}
        for name, whole in widenable(study).items():
            for part in (Widths(values=whole.values), Widths(weights=whole.weights)):
                self._names.setdefault(part - wide - narrow, name)
        self._names.pop(Widths(), None)
        self._best = self._try(())

    @property
    def fit(self) -> Fit:
        return self._best.fit

    @property
    def layers(self) -> list[str]:
        """Those that were widened."""
        return list(dict.fromkeys(self._names[part] for part in self._best.parts))

    @property
    def is_sound(self) -> bool:
        return self._best.accuracy.reaches(SOUND_SQNR)

    def make_sound(self) -> None:
        # A detector is sure of most steps. The doubtful few, which held-out steps may well lack,
        # have far more error, and feedback makes it last. So it is widened in any case.
        is_detector = has_feedback(self._study.source) and decides(self._study.source)
        if is_detector and self._best.accuracy.classifies:
            self._best = self._try(tuple(self._choose((), MODERATE, share=0)))
        for goal, allowance in _GOALS:
            self._pursue(goal, allowance)

    def reach(self, goal: float) -> None:
        """With as little as it takes, at any cost."""
        known = len(self._best.parts)
        self._pursue(goal, UNLIMITED)
        if self._best.accuracy.sqnr < goal:
            limited = " that the options leave free" if self._is_limited else ""
            raise InputError(
                f"{goal:g} dB is out of reach: with 16 bits in every layer{limited}, the model has "
                f"{self._best.accuracy}"
            )
        parts = self._best.parts

        def is_enough(count: int) -> bool:
            attempt = self._try(parts[:count])
            if enough := attempt.accuracy.reaches(goal):
                self._best = attempt
            return enough

        bisect_left(range(known + 1, len(parts)), True, key=is_enough)

    def _pursue(self, goal: float, allowance: Allowance) -> None:
        latest, margin = self._best, _FIRST_MARGIN
        while not latest.accuracy.reaches(goal):
            share = 10 ** ((min(latest.accuracy.sqnr - goal, 0) - margin) / 10)
            more = self._choose(latest.parts, allowance, share)
            if not more:
                return
            latest, margin = self._try((*latest.parts, *more)), 3 * margin
            gain = latest.accuracy.sqnr - self._best.accuracy.sqnr
            if latest.accuracy.reaches(goal) or gain > _WORTHWHILE_GAIN:
                self._best = latest
            elif allowance is not UNLIMITED:
                return

    def _choose(
        self, taken: tuple[Widths, ...], allowance: Allowance, share: float
    ) -> list[Widths]:
        """The parts that should leave this share of the error, as far as the allowance goes."""
        budget = Budget(self._study, allowance, reduce(or_, taken, self._wide))
        free = [part for part in self._names if part not in taken and budget.affords(part)]
        measured = track(free, "ranking layers", self._progress)
        noise = {part: self._sensitivity.noise(part.values, part.weights) for part in measured}
        left = sum(noise.values())
        enough = left * (share if allowance is UNLIMITED else max(share, _NEGLIGIBLE_SHARE))
        chosen = []
        for part in sorted(free, key=lambda part: -noise[part] / budget.price(part)):
            if left >= enough and budget.affords(part):
                budget.spend(part)
                chosen.append(part)
                left = max(left - noise[part], 0)
        return chosen

    def _try(self, parts: tuple[Widths, ...]) -> _Try:
        wide = reduce(or_, parts, self._wide)
        result = fit(self._study, wide, self._split, self._source, self._progress)
        assert result.accuracy
        return _Try(parts, result, result.accuracy)
