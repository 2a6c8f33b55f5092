"""The host's own kernels."""

import numpy as np
import pytest

from edgedl._runtime import HAS_AVX2
from edgedl.compiler.kernels import avx2
from edgedl.compiler.kernels.offer import Hints
from edgedl.core.graph import TensorType
from edgedl.core.targets import AVX2
from edgedl.ops import all_operators
from tests.kernels.guarded import assert_exact_and_contained, forged_outcome
from tests.kernels.layers import FAMILIES, draw_inputs, draw_layer
from tests.kernels.test_convolution import dense_layer

pytestmark = pytest.mark.skipif(not HAS_AVX2, reason="this host runs without AVX2")
EXPONENTS = {"uint8": -5, "int8": -4, "int16": -12}


def calls_for(layer):
    return [offer.call() for offer in avx2.offers(layer, Hints(AVX2))]


@pytest.mark.parametrize("family", FAMILIES)
def test_every_method_equals_the_reference(family, monkeypatch):
    taken = 0
    for rng in map(np.random.default_rng, range(100)):
        monkeypatch.setattr(avx2, "_BAND_BYTES", int(rng.choice([64, 1024, 16384])))
        layer = draw_layer(rng, family)
        for call in calls_for(layer):
            assert_exact_and_contained(layer, call, draw_inputs(rng, layer))
            taken += 1
    assert taken >= 90


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
@pytest.mark.parametrize("pair", [(127, 127), (-128, -128), (127, 2), (-128, -1), (64, 65), (1, 0)])
def test_pairs_of_bytes_on_both_sides_of_saturation(dtype, pair):
    """Each input is a pixel of its own, so that no other one's repair covers it."""
    weights = np.zeros((3, 40), np.int8)
    weights[1, 34:36] = pair
    ends = [0, 1, 2, 127, 128, 129, 130, 253, 254, 255]
    x = np.zeros((1, len(ends) ** 2, 40), np.uint8)
    x[0, :, 34:36] = [(a, b) for a in ends for b in ends]
    layer = dense_layer(weights, dtype, shift=0, rows=x.shape[1])
    layer.node.params["bias"][1] = -np.sign(pair[0]) * (32000 if dtype == "uint8" else 0)
    in_bytes, *_ = calls_for(layer)
    assert in_bytes.params[-2] == avx2.Method.BYTES
    assert_exact_and_contained(layer, in_bytes, [x.view(dtype)])


@pytest.mark.parametrize("value, weight", [(-32768, -32767), (-32768, 32767), (-1, 1)])
def test_the_longest_wide_sums(value, weight):
    depth = 2 * 65535
    weights = np.full((1, depth), weight, np.int16)
    layer = dense_layer(weights, "int16", 2 if weight == 1 else 33)
    (call,) = calls_for(layer)
    assert_exact_and_contained(layer, call, [np.full((1, 1, depth), value, np.int16)])


@pytest.mark.parametrize("op", ["add", "sub", "mul"])
def test_maps_equal_the_reference(op):
    kernels = set()
    for rng in map(np.random.default_rng, range(30)):
        shape = (3, int(rng.choice([7, 8, 13, 40])))
        other = [shape, (1, shape[1]), (3, 1)][rng.integers(3)]
        a, b, y = (str(dtype) for dtype in rng.choice(list(EXPONENTS), 3))
        inputs = [TensorType(shape, a, EXPONENTS[a]), TensorType(other, b, EXPONENTS[b])]
        layer = all_operators()[op].case(rng, inputs, y, EXPONENTS[y])
        for call in calls_for(layer):
            assert_exact_and_contained(layer, call, draw_inputs(rng, layer))
            kernels.add(call.kernel)
    assert len(kernels) == 1


def test_the_one_pair_that_overflows_is_left_to_other_kernels():
    assert not calls_for(dense_layer(np.full((1, 2), -32768, np.int16), "int16", 20))


@pytest.mark.parametrize("family", FAMILIES)
def test_a_forged_layer_is_refused_or_stays_in_its_buffers(family):
    outcomes = set()
    for rng in map(np.random.default_rng, range(20)):
        layer = draw_layer(rng, family)
        for call in calls_for(layer) * 6:
            outcomes.add(forged_outcome(rng, layer, call))
    assert outcomes == {"ran", "refused"}
