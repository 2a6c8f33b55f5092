"""The ESP32-S3's kernels. The host runs their twins, and `emu` their assembly."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from edgedl.compiler import compile_graph
from edgedl.compiler.kernels import esp32s3
from edgedl.compiler.kernels.esp32s3.loops import LOOPS
from edgedl.compiler.kernels.esp32s3.maps import OPERATIONS
from edgedl.compiler.kernels.offer import Hints
from edgedl.core.graph import Graph, Layer, Node, TensorType
from edgedl.core.numerics import integer_range
from edgedl.core.targets import CHIPS
from edgedl.devices.emu import EmuDevice
from edgedl.ops import operator_of
from edgedl.ops.steps import ClosedLoop
from edgedl.passes.builder import Builder
from edgedl.verifier.suite import operator_cases
from tests.kernels.guarded import assert_exact_and_contained, forged_outcome
from tests.kernels.layers import draw_inputs, draw_values
from tests.kernels.test_convolution import dense_layer
from tests.kernels.vector_layers import (
    OPERATORS,
    OTHER_FAMILIES,
    VECTOR_FAMILIES,
    draw_vector_layer,
)
from tests.streams.test_runtime import quantized, steps_for
from tests.support.xtensa import needs_assembler

S3 = CHIPS["esp32s3"]
VARIANTS = {
    *((kernel, loop) for kernel, loops in LOOPS.items() for loop in loops),
    *(("pie_map", variant) for variant in product(OPERATIONS, (1, 2))),
    *product(["pie_mean", "pie_recurrent"], (1, 2)),
}


def vector_offers(layer):
    return list(esp32s3.offers(layer, Hints(S3)))


def drawn(family, seeds):
    """Each offer for each layer, with the layer and its random numbers."""
    for rng in map(np.random.default_rng, seeds):
        layer = draw_vector_layer(rng, family)
        yield from ((offer, layer, rng) for offer in vector_offers(layer))


@pytest.fixture(scope="module")
def s3():
    with EmuDevice(target="esp32s3") as device:
        yield device


def assert_exact_on(device, layer, call, samples):
    """The simulator faults if a sum saturates, or an access is misaligned or out of bounds."""
    device.load(compile_graph(Graph.of_layer(layer), S3, {layer.node.name: call}))
    assert not device.replaced_kernels
    for inputs in samples:
        device.infer([array[0] for array in inputs])
        (expected,) = operator_of(layer.node).exact(layer, inputs)
        assert np.array_equal(device.outputs()[0], expected[0]), (call.kernel, call.params)


@pytest.mark.parametrize("family", OTHER_FAMILIES)
def test_a_twin_equals_the_reference(family):
    calls = [(layer, offer.call(), rng) for offer, layer, rng in drawn(family, range(80))]
    assert len(calls) >= 40
    for layer, call, rng in calls:
        assert_exact_and_contained(layer, call, draw_inputs(rng, layer))


@pytest.mark.parametrize("family", OTHER_FAMILIES)
def test_a_forged_layer_is_refused_or_stays_in_its_buffers(family):
    outcomes = set()
    for offer, layer, rng in drawn(family, range(16)):
        for _ in range(6):
            outcomes.add(forged_outcome(rng, layer, offer.call()))
    assert outcomes == {"ran", "refused"}


@needs_assembler
@pytest.mark.slow
def test_every_loop_of_the_assembly_equals_the_reference(s3):
    reached = set()
    for family in VECTOR_FAMILIES:
        for offer, layer, rng in drawn(family, range(80 if family in OTHER_FAMILIES else 30)):
            assert_exact_on(s3, layer, offer.call(), [draw_inputs(rng, layer) for _ in range(2)])
            reached.add((offer.kernel, offer.variant))
    assert reached == VARIANTS


@pytest.mark.parametrize("seed", range(2))
def test_the_verifiers_suite_is_offered_every_loop(seed):
    layers = [case.graph.layer(case.graph.nodes[-1]) for case in operator_cases(seed)]
    lowered = [layer for layer in layers if operator_of(layer.node).lower(layer)]
    offered = {(o.kernel, o.variant) for layer in lowered for o in vector_offers(layer)}
    assert offered == {*VARIANTS, ("pie_bands", None)}  # which tests/sound runs


def worst_inputs(layer):
    """For some channels, those that drive the sum up all the way, and down all the way."""
    ends = integer_range(layer.input.dtype)
    for weights, (low, high) in product(layer.node.params["weights"][:3], (ends, ends[::-1])):
        yield [np.where(weights > 0, high, low).astype(layer.input.dtype)[None, None]]


# Of 20 bits, 31 of the largest products fit. Of 40 bits, 511 do.
LIMITS = [
    *product(["int8", "uint8"], ["int8"], [16, 31, 32, 33, 64, 400]),
    *product(["int16"], ["int16"], [511, 512, 513]),
]


def layer_at_the_limit(x_type, weight_type, depth):
    low, high = integer_range(weight_type)
    weights = np.random.default_rng(depth).choice([low, high], (16, depth)).astype(weight_type)
    weights[0], weights[1] = low, high
    shift = (depth * low * low).bit_length() - 7
    return dense_layer(weights, x_type, shift, "int8")


def test_sums_that_could_saturate_take_a_wider_form():
    def loops(*limit):
        offers = vector_offers(layer_at_the_limit(*limit))
        return {(offer.variant.kind, offer.variant.lane_bytes) for offer in offers}

    assert ("run", 1) in loops("int8", "int8", 31)
    assert loops("int8", "int8", 64) == {("carried", 1), ("runs", 2), ("packed", 2)}
    assert loops("int16", "int16", 400) == {("runs", 2)}
    assert loops("int16", "int16", 600) == set()


@needs_assembler
@pytest.mark.slow
@pytest.mark.parametrize("limit", LIMITS, ids=str)
def test_no_lane_saturates_on_the_worst_inputs(s3, limit):
    layer = layer_at_the_limit(*limit)
    for offer in vector_offers(layer):
        assert_exact_on(s3, layer, offer.call(), worst_inputs(layer))


def chosen(layer):
    return compile_graph(Graph.of_layer(layer), S3).steps[0].call.kernel


def test_a_gate_with_a_coarse_residual_stays_on_the_vector_unit():
    layer = dense_layer(draw_values(np.random.default_rng(0), "int8", (128, 128)), "int16", 12)
    for dtype, exponent in [("int8", 8), ("uint8", 8), ("int16", 0), ("int16", 7)]:
        inputs = [layer.input, TensorType((1, 128), dtype, exponent)]
        gate = replace(layer, node=replace(layer.node, inputs=["x", "residual"]), inputs=inputs)
        assert chosen(gate) == "pie_conv"


def test_a_long_strided_filter_of_sound_stays_on_the_vector_unit():
    layer = dense_layer(np.ones((64, 256), np.int8), "int8", 8, "int8")
    params = layer.node.params | {"weights": np.full((64, 1, 256, 1), 99, np.int8)}
    attrs = {"strides": [1, 128], "dilations": [1, 1], "pads": [0] * 4, "groups": 1}
    node = Node("conv", "conv", ["x"], ["y"], attrs, params)
    layer = Layer(node, [TensorType((1, 1, 640, 1), "int8")], [TensorType((1, 1, 4, 64), "int8")])
    call = compile_graph(Graph.of_layer(layer), S3).steps[0].call
    assert call.kernel == "pie_conv"
    assert call.constants[0].nbytes < 1.1 * 64 * 256
    assert_exact_and_contained(layer, call, draw_inputs(np.random.default_rng(0), layer))


def test_a_mean_of_one_channel_compiles():
    x = TensorType((1, 6, 6, 1), "int8")
    pool = OPERATORS["average_pool"].case(np.random.default_rng(0), [x], "int8", 0, kernel=[2, 2])
    assert chosen(replace(pool, rounding="half_up")) == "pie_conv"


@needs_assembler
@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_a_window_of_state_may_start_at_any_element(s3, dtype):
    b = Builder()
    window = b.add("slide", "next", [b.value("window", (30, 5)), b.input("x", (1, 5))], axis=0)
    b.output("y", b.add("add", "y", [window, window]))
    b.output("z", b.add("reduce_sum", "z", [window], axes=[0]))
    graph = quantized(b, {"window": window}, dtype)
    image, x = compile_graph(graph, S3), steps_for(graph, 20)
    assert [step.call.kernel for step in image.steps] == ["slide", "pie_map", "pie_mean"]
    (room,) = (buffer.size for buffer in image.buffers if buffer.name == "window")
    assert room > graph.types["window"].nbytes
    expected = ClosedLoop(graph, exact=True).run({"x": x})
    s3.load(image)
    for step, fresh in enumerate(x):
        s3.infer([fresh])
        for name, actual in zip("yz", s3.outputs(), strict=True):
            assert np.array_equal(actual, expected[name][step])
