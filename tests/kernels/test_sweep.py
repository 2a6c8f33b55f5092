"""No layer of the sweep may cost more than its limit, or than it is known to."""

import pytest

from benchmarks.sweep import LIMITS, trials
from edgedl.devices.emu import EmuDevice

# With the most instructions for each multiply-add or element.
KNOWN_TO_BE_OVER = {
    # Each term is rounded and saturated in 32 bits, and then their sum
    "accumulate": 24.5,
    "accumulate with decay": 37,
    # The gates weigh on short rows of 64-bit sums
    "recurrent lstm of 64, int16 weights": 6.9,
    "recurrent gru of 64, int16 weights": 6.9,
    "recurrent gru of 96, int16 weights": 6.2,
}


@pytest.mark.slow
def test_no_layer_is_slow():
    with EmuDevice() as emu:
        costs = [(trial, trial.each(emu)[1]) for trial in trials()]
    over = {trial.name: each for trial, each in costs if each > LIMITS[trial.kind]}
    assert over.keys() == KNOWN_TO_BE_OVER.keys()
    assert all(each <= KNOWN_TO_BE_OVER[name] for name, each in over.items()), over
