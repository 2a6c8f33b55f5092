"""Every kernel that accepts a layer has to equal the reference, not just the one that is chosen."""

import numpy as np
import pytest

from edgedl.compiler.kernels import best_calls
from edgedl.compiler.kernels.offer import Hints
from edgedl.core.graph import Layer, Node, TensorType
from edgedl.core.targets import DEFAULT_CHIP
from edgedl.support.sources import kernel_table
from tests.kernels.guarded import assert_exact_and_contained, forged_outcome
from tests.kernels.layers import FAMILIES, draw_inputs, draw_layer, every_call


@pytest.mark.parametrize(
    "seeds", [range(40), pytest.param(range(40, 160), marks=pytest.mark.slow)], ids=["few", "many"]
)
@pytest.mark.parametrize("family", FAMILIES)
def test_every_kernel_equals_the_reference(family, seeds):
    for rng in map(np.random.default_rng, seeds):
        layer = draw_layer(rng, family)
        inputs = draw_inputs(rng, layer)
        for call in every_call(layer):
            assert_exact_and_contained(layer, call, inputs)


def conv_kernels():
    scalar = {name for name, row in kernel_table().items() if row.sources[0].parent.name == "conv"}
    return scalar | {"pie_conv", "pie_depthwise", "mac16_conv", "mac16_depthwise"}


def test_the_random_layers_reach_every_kernel():
    layers = [
        draw_layer(np.random.default_rng(s), family) for family in FAMILIES for s in range(40)
    ]
    assert {call.kernel for layer in layers for call in every_call(layer)} == conv_kernels()


def dense_layer(weights, x_type, shift, y_type="int16", rows=1):
    params = {
        "weights": weights,
        "bias": np.zeros(len(weights), np.int32),
        "exponents": np.full(len(weights), -shift, np.int32),
    }
    node = Node("dense", "dense", ["x"], ["y"], {}, params)
    shapes = (rows, weights.shape[1]), (rows, len(weights))
    return Layer(node, [TensorType(shapes[0], x_type)], [TensorType(shapes[1], y_type)])


def test_only_a_large_saving_brings_in_another_kernel():
    def chosen(size, *linked):
        layer = dense_layer(np.ones((size, size), np.int8), "int8", shift=2)
        return best_calls([layer], Hints(DEFAULT_CHIP, None, frozenset(linked)))[0].kernel

    assert chosen(16) != "conv_tile"
    assert chosen(16, "conv_tile") == "conv_tile"
    assert chosen(128, "conv_tile") == "conv_tile_single"


@pytest.mark.parametrize("low, high", [(-128, 127), (-3, 12), (0, 85)])
@pytest.mark.parametrize("beyond", [0, 1])
def test_paired_sums_hold_at_the_limit_of_a_run(low, high, beyond):
    full, rest = divmod(65535 // (high - low) + beyond, 255)
    run = [255] * full + [rest]
    weights = np.repeat(np.int8([[high]] * 4 + [[low], [high]]), 2 * len(run), 1)
    layer = dense_layer(np.tile(weights, (6, 1)), "uint8", shift=3)
    for call in every_call(layer):
        assert_exact_and_contained(layer, call, [np.uint8([[run * 2]])])


@pytest.mark.parametrize("depth", [1 << 16, (1 << 16) + 2])
@pytest.mark.parametrize(
    "value, weight", [(-32768, -32768), (-32768, -32767), (-32768, 32767), (-1, 1)]
)
def test_the_longest_wide_sums(depth, value, weight):
    layer = dense_layer(np.full((1, depth), weight, np.int16), "int16", 2 if weight == 1 else 32)
    for call in every_call(layer):
        assert_exact_and_contained(layer, call, [np.full((1, 1, depth), value, np.int16)])


@pytest.mark.parametrize("family", FAMILIES)
def test_a_forged_layer_is_refused_or_stays_in_its_buffers(family):
    outcomes = set()
    for rng in map(np.random.default_rng, range(12)):
        layer = draw_layer(rng, family)
        for call in every_call(layer):
            for _ in range(4):
                outcomes.add(forged_outcome(rng, layer, call))
    assert outcomes == {"ran", "refused"}
