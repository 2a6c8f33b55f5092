"""No layer of the sweep may cost more than its limit, or than it is known to."""

import pytest

from benchmarks.sweep import LIMITS, trials
from edgedl.devices.emu import EmuDevice

# By the start of their names, with the most instructions for each multiply-add, element or call.
KNOWN_TO_BE_OVER = {
    # Few products for each output, or few outputs for each input
    "conv 3x3 of gray": 4.3,
    "conv 1x1 32 to 3, uint8": 4.2,
    "conv 1x1 32 to 3, int8": 4.2,
    "matmul of values, uint8": 4.2,
    "matmul of values, int8": 4.2,
    # The same with 16 bits
    "conv 1x1 8 to 16, int16": 7,
    "conv 1x1 32 to 3, int16": 6.7,
    "conv depthwise 3x3, int16": 8.5,
    "conv depthwise 3x3, halved, int16": 8.3,
    "conv depthwise 3x3, dilated, int16": 8.6,
    "conv depthwise 3x3, filled, int16": 9.8,
    "conv depthwise 3x3, times 2, int16": 11,
    "conv depthwise 1x9, int16": 8.8,
    "matmul of scores, int16": 7.6,
    "matmul of values, int16": 7.8,
    "resize corner to corner, int16": 32,
    "table, int16": 21,
    # Windows that overlap take two passes
    "average_pool 3x3,": 24,
    "max_pool 5x5,": 27.5,
    # A division or a logarithm for each short line
    "softmax of 10, int16": 61,
    "log_softmax of 10,": 78,
    # Loops for any shape take long to set up
    "call dense": 600,
    "call reduce_mean": 460,
    "call max_pool": 370,
    "call concat": 350,
    "call add": 310,
    "call max,": 310,
    "average_pool 2x2 of 6, int16": 20.5,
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
