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
    "matmul of scores, int16": 6.2,
    "matmul of values, int16": 6.2,
    # Fractions that take many bits
    "resize corner to corner, int16": 32,
    # Windows that overlap take two passes
    "average_pool 3x3,": 24,
    "max_pool 5x5,": 27.5,
    # A division or a logarithm for each short line
    "softmax of 10, int16": 61,
    "log_softmax of 10,": 78,
    # Loops for any shape take long to set up
    "call dense": 580,
    "call reduce_mean": 460,
    "call max_pool": 370,
    "call concat": 350,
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
