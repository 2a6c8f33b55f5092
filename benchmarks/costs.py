"""Fits the compiler's cost model to what `emu` counts, and stores it in edgedl/compiler/costs.json.

Run `python -m benchmarks.costs` after a kernel or its events have changed. It runs the sweep's
layers, random ones and `verify`'s in the ways that are offered, and then prints how far the
estimates are off.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from benchmarks import survey, sweep
from benchmarks.sweep import Trial
from edgedl.cli.output import print_table
from edgedl.compiler import costs
from edgedl.compiler.costs import Work
from edgedl.compiler.kernels import offers
from edgedl.compiler.kernels.offer import Hints
from edgedl.core.numerics import QUANTIZED_DTYPES
from edgedl.devices.emu import EmuDevice
from edgedl.ops import all_operators, operator_of

CHIPS = "esp32c3", "esp32", "esp32s3"  # they have every kernel of each instruction set
_RANDOM_LAYERS = 200
_ENOUGH = 40  # samples of an event
_ROUNDS = 20_000

Sample = tuple[Work, int]
Event = tuple[str, str, str]  # with its instruction set and its loop


def random_trials(seed: int) -> list[Trial]:
    return list(islice(survey.trials(np.random.default_rng(seed)), _RANDOM_LAYERS))


def edge_trials() -> Iterator[Trial]:
    """Small, but they have the events that usual layers lack."""
    for name, operator in all_operators().items():
        for layer in operator.cases(np.random.default_rng(0)):
            if all(kind.dtype in QUANTIZED_DTYPES for kind in layer.inputs):
                yield Trial(name, layer, "call")


def offered_samples(
    emu: EmuDevice, trials: Sequence[Trial], seen: Counter[Event]
) -> Iterator[Sample]:
    """Of the offers with an event that is still short of samples."""
    target = emu.greeting.target
    for trial in trials:
        hints = Hints(target, trial.graph().statistics[trial.layer.node.inputs[0]])
        for offer in offers(trial.layer, hints):
            work = offer.work()
            events = [(target.isa, work.loop, name) for name, count in work.counts.items() if count]
            if min(seen[event] for event in events) < _ENOUGH:
                seen.update(events)
                yield work, trial.measure(emu, offer.call())[1]


def own_samples(emu: EmuDevice, trials: Sequence[Trial]) -> Iterator[Sample]:
    for trial in trials:
        operator = operator_of(trial.layer.node)
        if not operator.weighted and (call := operator.lower(trial.layer)):
            work, cost = costs.portable_work(trial.layer, call.kernel), trial.measure(emu, call)[1]
            yield from [(work, cost), (work._replace(loop=costs.GENERAL), cost)]


def fit(samples: Sequence[Sample]) -> dict[str, float]:
    """Least squares of the relative errors, by multiplicative steps, so that no rate is negative.

    Events that the samples cannot tell apart share the cost.
    """
    events = sorted({event for work, _ in samples for event, n in work.counts.items() if n})
    shares = np.array([[work.counts.get(e, 0) / cost for e in events] for work, cost in samples])
    rates, together, wanted = np.ones(len(events)), shares.T @ shares, shares.sum(0)
    for _ in range(_ROUNDS):
        rates = np.maximum(rates * wanted / (together @ rates), 1e-9)
    return {
        event: round(float(f"{rate:.3g}"), 4) for event, rate in zip(events, rates, strict=True)
    }


def for_any_width(rates: dict[str, float]) -> dict[str, float]:
    """If all samples were wide, the fit has split each rate, which makes 8 bits look cheap."""
    plain = {event: rate for event, rate in rates.items() if not event.startswith("wide ")}
    is_split = all(rates.get(f"wide {event}") == plain[event] for event in plain.keys() - {"calls"})
    return (
        {e: rate * (1 if e == "calls" else 2) for e, rate in plain.items()} if is_split else rates
    )


def errors(chip: str, trials: Sequence[Trial]) -> list[float]:
    """In %: the median, the 90th percentile and the largest."""
    with EmuDevice(target=chip) as emu:
        runs = [trial.measure(emu) for trial in trials]
    shares = [abs(image.steps[0].cost / cost - 1) for image, cost in runs]
    return [100 * float(share) for share in np.percentile(shares, [50, 90, 100])]


def main() -> None:
    listed = list(sweep.trials())
    trials = listed + random_trials(seed=1)
    trials = [trials[index] for index in np.random.default_rng(0).permutation(len(trials))]
    seen, samples = Counter[Event](), defaultdict[str, dict[str, list[Sample]]](dict)
    for chip in CHIPS:
        with EmuDevice(target=chip) as emu:
            by_loop = samples[emu.greeting.target.isa]
            own = [] if by_loop else own_samples(emu, trials)
            for sample in (*own, *offered_samples(emu, [*trials, *edge_trials()], seen)):
                by_loop.setdefault(sample[0].loop, []).append(sample)
    stored = {
        isa: {loop: for_any_width(fit(some)) for loop, some in by_loop.items()}
        for isa, by_loop in samples.items()
    }
    text = json.dumps(stored, indent=1, sort_keys=True)
    costs.RATES_PATH.write_text(text + "\n", encoding="utf-8")
    costs.stored_rates.cache_clear()
    judged = {"the sweep": listed, "other random ones": random_trials(seed=0)}
    rows = [(chip, name, *errors(chip, some)) for chip in CHIPS for name, some in judged.items()]
    print_table(("chip", "layers", "median error, %", "of 9 in 10", "largest"), rows)


if __name__ == "__main__":
    main()
