"""Fits the compiler's cost model to what `emu` counts, and stores it in edgedl/compiler/costs.json.

Run `python -m benchmarks.costs` after a kernel or its events have changed. It runs each of the
sweep's layers in every way that has rates, and prints how far the estimates are then off.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from benchmarks.sweep import Trial, trials
from edgedl.cli.output import print_table
from edgedl.compiler import costs
from edgedl.compiler.costs import Rates, Work
from edgedl.compiler.kernels import offers
from edgedl.compiler.kernels.offer import Hints, RatedOffer
from edgedl.core.targets import Target
from edgedl.devices.emu import EmuDevice
from edgedl.ops import operator_of
from edgedl.ops.base import Call

CHIPS = ("esp32c3", "esp32")  # one of each instruction set
_MOST_SAMPLES = 40  # of one loop
_ROUNDS = 3000

Sample = tuple[Work, int]


def hints_for(trial: Trial, target: Target) -> Hints:
    return Hints(target, trial.graph().statistics[trial.layer.node.inputs[0]])


def rated_calls(target: Target) -> Iterator[tuple[Trial, Work, Call, bool]]:
    """With whether the call is an operator's own."""
    by_loop = defaultdict(list)
    for trial in trials():
        found = [
            o for o in offers(trial.layer, hints_for(trial, target)) if isinstance(o, RatedOffer)
        ]
        for offer in found:
            by_loop[offer.work().loop].append((trial, offer))
        if not found and (call := operator_of(trial.layer.node).lower(trial.layer)):
            yield trial, costs.portable_work(trial.layer, call.kernel), call, True
    for able in by_loop.values():
        for index in np.random.default_rng(0).permutation(len(able))[:_MOST_SAMPLES]:
            trial, offer = able[index]
            yield trial, offer.work(), offer.call(), False


def fit(samples: Sequence[Sample]) -> dict[str, float]:
    """Least squares of the relative errors, by multiplicative steps, so that no rate is negative.

    Events that the samples cannot tell apart share the cost.
    """
    events = sorted({event for work, _ in samples for event, n in work.counts.items() if n})
    shares = np.array([[work.counts.get(e, 0) / cost for e in events] for work, cost in samples])
    rates, together = np.ones(len(events)), shares.T @ shares
    for _ in range(_ROUNDS):
        rates *= shares.sum(0) / (together @ rates)
    return {
        event: round(float(f"{rate:.3g}"), 4) for event, rate in zip(events, rates, strict=True)
    }


def main() -> None:
    stored: dict[str, Rates] = {}
    rows = []
    for chip in CHIPS:
        by_loop: dict[str, list[Sample]] = defaultdict(list)
        with EmuDevice(target=chip) as emu:
            target = emu.greeting.target
            for trial, work, call, is_portable in rated_calls(target):
                sample = work, trial.measure(emu, call)[1]
                for loop in (work.loop, costs.GENERAL)[: 1 + is_portable]:
                    by_loop[loop].append(sample)
        stored[target.isa] = {loop: fit(samples) for loop, samples in sorted(by_loop.items())}
        for loop, rates in stored[target.isa].items():
            errors = [
                abs(sum(rates.get(e, 0) * n for e, n in work.counts.items()) / cost - 1) * 100
                for work, cost in by_loop[loop]
            ]
            rows.append((chip, loop, len(errors), float(np.median(errors)), max(errors)))
    costs.RATES_PATH.write_text(json.dumps(stored, indent=1) + "\n", encoding="utf-8")
    print_table(("chip", "loop", "layers", "median error, %", "largest, %"), rows)


if __name__ == "__main__":
    main()
