"""What a reference shared with a packer would be wrong on both sides, and `verify` would pass."""

import sys
from functools import partial

import numpy as np
import pytest

from edgedl.compiler.kernels import offers
from edgedl.compiler.kernels.offer import Hints
from edgedl.core.targets import TARGETS
from edgedl.ops import all_operators
from edgedl.ops.sampling import edge_values

# These only read or check what a layer says.
HARMLESS = (
    "edgedl.errors:",
    "edgedl.core.graph:",
    "edgedl.core.numerics:integer_range",
    "edgedl.ops:",
    "edgedl.ops.attributes:",
    "edgedl.ops.movement:Pad._mode",
    "edgedl.ops.scaling:require_quantized",
)


def functions_in(work):
    called = set()

    def note(frame, event, _):
        if event == "call":
            called.add(f"{frame.f_globals.get('__name__')}:{frame.f_code.co_qualname}")

    sys.setprofile(note)
    try:
        work()
    finally:
        sys.setprofile(None)
    return {name for name in called if name.startswith("edgedl") and not name.startswith(HARMLESS)}


def pack(operator, layer):
    if operator.lower(layer):
        for target in {(t.isa, t.features): t for t in TARGETS.values()}.values():
            for offer in offers(layer, Hints(target)):
                offer.call()


@pytest.mark.parametrize("name", all_operators())
def test_the_reference_calls_no_function_that_a_packer_calls(name):
    operator, rng = all_operators()[name], np.random.default_rng(0)
    reference, packers = set(), set()
    for layer in operator.cases(rng):
        inputs = [edge_values(rng, kind, 1) for kind in layer.inputs]
        reference |= functions_in(partial(operator.exact, layer, inputs))
        packers |= functions_in(partial(pack, operator, layer))
    assert reference
    assert sorted(reference & packers) == []
