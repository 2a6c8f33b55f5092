"""The cost model's stored rates."""

from dataclasses import replace

import pytest

from benchmarks import costs, sweep
from edgedl.compiler.costs import stored_rates
from edgedl.compiler.kernels import instructions, offers
from edgedl.compiler.kernels.offer import Hints
from edgedl.core.targets import CHIPS
from edgedl.devices.emu import EmuDevice
from tests.support.xtensa import needs_assembler


@pytest.mark.parametrize("chip", costs.CHIPS)
def test_every_event_of_an_offer_has_a_rate(chip):
    target = CHIPS[chip]
    rates = stored_rates()[target.isa]
    for trial in (*costs.edge_trials(), *list(sweep.trials())[::7]):
        for work in (offer.work() for offer in offers(trial.layer, Hints(target))):
            assert {event for event, n in work.counts.items() if n} <= {*rates[work.loop]}, work


ON_XTENSA = [pytest.param(chip, marks=needs_assembler) for chip in ("esp32", "esp32s3")]


@pytest.mark.slow
@pytest.mark.parametrize("chip", ["esp32c3", *ON_XTENSA])
def test_the_stored_rates_are_not_stale(chip):
    """If this fails, run `python -m benchmarks.costs`."""
    errors = []
    with EmuDevice(target=chip) as emu:
        for trial in list(sweep.trials())[::5]:
            image, measured = trial.measure(emu)
            errors.append(abs(image.steps[0].cost / measured - 1))
    errors.sort()
    assert errors[len(errors) // 2] < 0.05
    assert errors[len(errors) * 9 // 10] < 0.3


def test_a_recurrence_costs_the_same_for_either_width_of_input():
    layer = next(trial.layer for trial in sweep.trials() if trial.name.startswith("recurrent"))
    narrow = replace(layer, inputs=[replace(layer.input, dtype="int8"), *layer.inputs[1:]])
    hints = Hints(CHIPS["esp32c3"])
    assert instructions(narrow, hints) == pytest.approx(instructions(layer, hints), rel=0.1)
