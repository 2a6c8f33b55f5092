"""No layer of the sweep may cost more than its limit, or than it is known to."""

import pytest

from benchmarks.sweep import LIMITS, trials
from edgedl.devices.emu import EmuDevice

# By the start of their names, with the most instructions for each multiply-add, element or call.
KNOWN_TO_BE_OVER = {
    # Few products for each 64-bit sum, or few outputs for each input
    "conv 1x1 8 to 16, int16": 6.7,
    "conv 1x1 32 to 3, int16": 6.4,
    "conv depthwise 3x3, filled, int16": 9,
    "conv depthwise 3x3, times 2, int16": 10,
    # Loops for any shape take long to set up
    "call dense": 580,
}


@pytest.mark.slow
def test_no_layer_is_slow():
    over, needed = {}, set()
    with EmuDevice() as emu:
        for trial in trials():
            each = trial.measure(emu)[1] / trial.work
            if each > LIMITS[trial.kind]:
                known = {start for start in KNOWN_TO_BE_OVER if trial.name.startswith(start)}
                needed |= known
                if each > max(map(KNOWN_TO_BE_OVER.get, known), default=0):
                    over[trial.name] = each
    assert not over
    assert needed == set(KNOWN_TO_BE_OVER)
