"""The ESP32's assembly on `emu`. test_convolution.py runs the twins on the host."""

import shutil
from collections import Counter
from itertools import product

import numpy as np
import pytest

import edgedl
from edgedl.compiler import compile_graph
from edgedl.compiler.kernels import esp32
from edgedl.compiler.kernels.offer import Hints
from edgedl.core.graph import Graph
from edgedl.core.numerics import QUANTIZED_DTYPES
from edgedl.core.targets import CHIPS
from edgedl.devices.emu import EmuDevice
from edgedl.ops import operator_of
from edgedl.support.sources import FIRMWARE
from tests.kernels.guarded import assert_exact_and_contained
from tests.kernels.layers import CONV, FAMILIES, draw_inputs, draw_layer
from tests.kernels.test_convolution import dense_layer
from tests.support.xtensa import needs_assembler

ESP32 = CHIPS["esp32"]
pytestmark = needs_assembler


def offers_for(layer):
    return list(esp32.offers(layer, Hints(ESP32)))


@pytest.fixture(scope="module")
def chip():
    with EmuDevice(target="esp32") as device:
        yield device


def assert_exact_on(device, layer, call, inputs):
    device.load(compile_graph(Graph.of_layer(layer), ESP32, {layer.node.name: call}))
    assert not device.replaced_kernels
    device.infer([array[0] for array in inputs])
    (expected,) = operator_of(layer.node).exact(layer, inputs)
    assert np.array_equal(device.outputs()[0], expected[0]), (call.kernel, call.params)


def routine_of(offer, layer):
    if offer.kernel == "mac16_depthwise":
        return "depthwise", layer.input.dtype, layer.output.itemsize
    residual = layer.inputs[1].dtype if len(layer.inputs) == 2 else None
    return "single" if offer.variant == "SINGLE" else "many", residual, layer.output.itemsize


@pytest.mark.slow
def test_every_routine_equals_the_reference(chip):
    runs = Counter()
    for seed, family in product(range(250), FAMILIES):
        layer = draw_layer(rng := np.random.default_rng(seed), family)
        for offer in offers_for(layer) if CONV.multiplies(layer) < 200_000 else ():
            if runs[routine := routine_of(offer, layer)] < 30:
                assert_exact_on(chip, layer, offer.call(), draw_inputs(rng, layer))
                runs[routine] += 1
    assert set(runs) == {
        *product(["depthwise", "many"], QUANTIZED_DTYPES, (1, 2)),
        *product(["single", "many"], [None], (1, 2)),
    }


# Of the largest products, 40 bits hold 511 with either type of weights.
@pytest.mark.slow
@pytest.mark.parametrize("weight_type", ["int8", "int16"])
def test_sums_may_fill_40_bits_but_no_more(chip, weight_type):
    def layer_of(depth, shift):
        ends = np.iinfo(weight_type).min, np.iinfo(weight_type).max
        weights = np.repeat(np.array(ends, weight_type)[:, None], depth, 1)
        return dense_layer(weights, "int16", shift - 8 * (weight_type == "int8"))

    assert not offers_for(layer_of(512, 24)) + offers_for(layer_of(64, 33))
    assert not offers_for(layer_of(511, 7))  # which leaves more than 32 bits
    for layer in (layer_of(511, 8), layer_of(511, 24), layer_of(500, 32)):
        assert offers_for(layer)
        for offer, value in product(offers_for(layer), (-32768, 32767)):
            inputs = [np.full((1, *layer.input.shape), value, np.int16)]
            assert_exact_on(chip, layer, offer.call(), inputs)
            assert_exact_and_contained(layer, offer.call(), inputs)


@pytest.mark.slow
def test_a_twin_takes_over_from_faulty_assembly(tmp_path):
    firmware = shutil.copytree(FIRMWARE, tmp_path / "firmware", ignore=shutil.ignore_patterns(".*"))
    path = firmware / "src" / "kernels" / "esp32" / "mac16_sums.inc"
    path.write_text(path.read_text().replace("wsr.acclo bias", "wsr.acclo head"))
    with EmuDevice(target="esp32", firmware=firmware) as device:
        assert edgedl.verify(device, only="op/conv").passed
        assert set(device.replaced_kernels) == {"mac16_conv", "mac16_depthwise"}
