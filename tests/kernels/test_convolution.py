"""Every kernel that accepts a layer has to equal the reference, not just the one that is chosen."""

import numpy as np
import pytest

from edgedl.ops.base import Hints
from edgedl.ops.conv_kernels import options, plain_call
from tests.kernels.guarded import assert_exact_and_contained
from tests.kernels.layers import CONV, FAMILIES, draw_inputs, draw_layer


def every_call(layer):
    conv = CONV.checked(layer)
    found = [option for isa in ("rv32", "xtensa") for option in options(conv, Hints(isa))]
    return [option.call() for option in found] + [plain_call(conv)]


@pytest.mark.parametrize(
    "seeds", [range(40), pytest.param(range(40, 400), marks=pytest.mark.slow)], ids=["few", "many"]
)
@pytest.mark.parametrize("family", FAMILIES)
def test_every_kernel_equals_the_reference(family, seeds):
    for rng in map(np.random.default_rng, seeds):
        layer = draw_layer(rng, family)
        inputs = draw_inputs(rng, layer)
        for call in every_call(layer):
            assert_exact_and_contained(layer, call, inputs)
