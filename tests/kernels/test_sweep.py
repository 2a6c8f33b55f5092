"""No layer of the sweep may cost more than its limit."""

import pytest

from benchmarks.sweep import LIMITS, trials
from edgedl.devices.emu import EmuDevice


@pytest.mark.slow
def test_no_layer_is_slow():
    with EmuDevice() as emu:
        costs = [(trial, trial.each(emu)[1]) for trial in trials()]
    assert not {trial.name: each for trial, each in costs if each > LIMITS[trial.kind]}
