"""The ESP32's kernels. The host runs their twins, and `emu` their assembly."""

import shutil
from collections import Counter
from dataclasses import replace
from itertools import product

import numpy as np
import pytest

import edgedl
from benchmarks.sweep import LIMITS, trials
from edgedl.compiler import compile_graph
from edgedl.compiler.kernels import esp32
from edgedl.compiler.kernels.esp32 import depthwise, matmul
from edgedl.compiler.kernels.offer import Hints
from edgedl.core.graph import Graph, Layer, Node, TensorType
from edgedl.core.numerics import QUANTIZED_DTYPES
from edgedl.core.targets import CHIPS
from edgedl.devices.emu import EmuDevice
from edgedl.ops import all_operators, operator_of
from edgedl.ops.conv_cases import Case
from edgedl.ops.sampling import between, pick, random_output, random_type, reach
from edgedl.support.sources import FIRMWARE
from edgedl.verifier.suite import operator_cases
from edgedl.verifier.trials import Trials
from tests.kernels.guarded import assert_exact_and_contained, forged_outcome
from tests.kernels.layers import CONV, FAMILIES, draw_inputs, draw_layer
from tests.kernels.test_convolution import dense_layer
from tests.support.xtensa import needs_assembler

ESP32 = CHIPS["esp32"]
MATMUL = all_operators()["matmul"]
WIDTHS = 1, 2
ROUTINES = {
    *product(["3x3", "any window", "many"], QUANTIZED_DTYPES, WIDTHS),
    *product(["single", "many", "matmul"], [None], WIDTHS),
}


def offers_for(layer):
    return list(esp32.offers(layer, Hints(ESP32)))


def conv_layer(case, rng):
    lists = {name: [*getattr(case, name)] for name in ("strides", "dilations", "pads")}
    return case.layer(CONV, rng, groups=case.groups, **lists)


def draw_depthwise(rng):
    """With any window, multiplier and fill, and with windows of padding alone."""
    taps = pick(rng, [(3, 3), (between(rng, 1, 7), between(rng, 1, 7))])
    strides, dilations = (rng.choice([1, 1, 1, 2, 3, 5], 2).tolist() for _ in range(2))
    pads = rng.choice([0, 0, 1, 2, 9], 4)
    least = np.maximum(np.subtract(taps, 1) * dilations + 1 - pads[:2] - pads[2:], 1)
    pixels = between(rng, 1, 2), *(least + rng.integers(0, 14, 2)).tolist()
    groups, multiplier = between(rng, 1, 5), pick(rng, [1, 1, 2, 3])
    x, y = (pick(rng, QUANTIZED_DTYPES) for _ in range(2))
    case = Case((groups * multiplier, *taps, 1), pixels, x, y, None, groups, strides, dilations)
    return conv_layer(replace(case, pads=pads.tolist(), fill=rng.random() < 0.4), rng)


def draw_matmul(rng):
    stack = [between(rng, 1, 3) for _ in range(between(rng, 0, 2))]
    rows, depth, columns = (between(rng, 1, most) for most in (12, 30, 12))
    a, b = (
        random_type(rng, (*(pick(rng, [1, size, size]) for size in stack), *matrix))
        for matrix in ((rows, depth), (depth, columns))
    )
    layer = MATMUL.case(rng, [a, b], *random_output(rng, reach(a) + reach(b) + 1))
    return replace(layer, rounding="half_up")


def drawn(draw, seeds):
    """Each offer for each layer. Most get so little room that they take several tiles or blocks."""
    for rng in map(np.random.default_rng, seeds):
        layer = draw(rng)
        with pytest.MonkeyPatch.context() as patch:
            if rng.random() < 0.7:
                patch.setattr(depthwise, "_PLANE_WORDS", between(rng, 1, 150))
                patch.setattr(depthwise, "_FREE_LAG_BYTES", between(rng, 1, 500))
                patch.setattr(matmul, "STRIP_BYTES", between(rng, 200, 600))
            offers = [offer for offer in offers_for(layer) if offer.kernel != "mac16_conv"]
        yield from ((offer, layer, rng) for offer in offers)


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
    """With the type that it tells apart, and the bytes of an output."""
    if offer.kernel == "mac16_depthwise":
        return "3x3" if offer.is_3x3 else "any window", layer.input.dtype, layer.output.itemsize
    if offer.kernel == "mac16_matmul":
        return "matmul", None, layer.output.itemsize
    residual = layer.inputs[1].dtype if len(layer.inputs) == 2 else None
    return "single" if offer.variant == "SINGLE" else "many", residual, layer.output.itemsize


@pytest.mark.parametrize("draw", [draw_depthwise, draw_matmul])
def test_a_twin_equals_the_reference(draw):
    found = list(drawn(draw, range(120)))
    assert len(found) >= 80
    for offer, layer, rng in found:
        assert_exact_and_contained(layer, offer.call(), draw_inputs(rng, layer))


@pytest.mark.parametrize("draw", [draw_depthwise, draw_matmul])
def test_a_forged_layer_is_refused_or_stays_in_its_buffers(draw):
    outcomes = set()
    for offer, layer, rng in drawn(draw, range(20)):
        for _ in range(8):
            outcomes.add(forged_outcome(rng, layer, offer.call()))
    assert outcomes == {"ran", "refused"}


@pytest.mark.parametrize(
    "case",
    [
        Case((96, 3, 3, 1), (1, 32, 32), groups=96, dilations=(2, 2), pads=(2,) * 4),
        Case((16, 1, 3, 1), (1, 1, 4000), groups=16, dilations=(1, 4), pads=(0, 8, 0, 0)),
        Case((8, 5, 5, 1), (1, 20, 640), groups=8, pads=(2,) * 4),
    ],
    ids=["dilated", "long", "wide"],
)
def test_a_large_depthwise_layer_mostly_overwrites_its_input(case):
    layer = conv_layer(case, np.random.default_rng(0))
    call = next(offer for offer in offers_for(layer) if offer.kernel == "mac16_depthwise").call()
    assert call.scratch_bytes < 3100
    assert call.overlaps[0] < layer.input.nbytes / 3


@pytest.mark.parametrize("seed", range(2))
def test_the_verifiers_suite_runs_each_way_to_stage_and_to_slide(seed):
    chooser, reached = Trials(ESP32), set()
    for case in operator_cases(seed):
        if case.graph.nodes[-1].op in ("conv", "matmul"):
            layer = case.graph.layer(case.graph.nodes[-1])
            kernels = {call.kernel for call in chooser.calls(case)}
            reached |= {routine_of(o, layer) for o in offers_for(layer) if o.kernel in kernels}
    windows = "3x3", "any window"
    slides = {(name, width) for name, _, width in reached}
    assert slides >= {*product([*windows, "matmul"], WIDTHS)}
    assert {dtype for name, dtype, _ in reached if name in windows} == {*QUANTIZED_DTYPES}


@needs_assembler
@pytest.mark.slow
def test_every_routine_equals_the_reference(chip):
    runs = Counter()
    for seed, family in product(range(250), FAMILIES):
        layer = draw_layer(rng := np.random.default_rng(seed), family)
        for offer in offers_for(layer) if CONV.multiplies(layer) < 200_000 else ():
            if runs[routine := routine_of(offer, layer)] < 30:
                assert_exact_on(chip, layer, offer.call(), draw_inputs(rng, layer))
                runs[routine] += 1
    for draw in (draw_depthwise, draw_matmul):
        for offer, layer, rng in drawn(draw, range(150)):
            assert_exact_on(chip, layer, offer.call(), draw_inputs(rng, layer))
            runs[routine_of(offer, layer)] += 1
    assert set(runs) == ROUTINES


@needs_assembler
@pytest.mark.slow
def test_no_layer_of_products_is_slow(chip):
    chosen = [trial for trial in trials() if trial.kind in ("product", "16-bit", "depthwise")]
    chosen = [trial for trial in chosen if trial.layer.node.op != "recurrent"]  # MAC16 has none
    assert {trial.layer.node.op for trial in chosen} == {"conv", "dense", "matmul"}
    shares = {t.name: t.measure(chip)[1] / t.work / LIMITS[t.kind] for t in chosen}
    # With one row, each element of the other matrix would be staged for a single product.
    known = {"matmul of one query, uint8": 1.45, "matmul of one query, int8": 1.95}
    assert not {name: share for name, share in shares.items() if share > known.get(name, 1)}


# Of the largest products, 40 bits hold 511 with either type of weights.
@needs_assembler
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


@needs_assembler
@pytest.mark.slow
def test_so_may_those_of_a_matmul(chip):
    def layer_of(depth, shift):
        inputs = [TensorType((2, depth), "int16"), TensorType((depth, 2), "int16")]
        node = Node("matmul", "matmul", ["a", "b"], ["y"])
        return Layer(node, inputs, [TensorType((2, 2), "int16", shift)])

    for depth, shift in [(512, 24), (511, 7), (64, 33), (1, -1)]:
        assert not offers_for(layer_of(depth, shift))
    ends = np.int16([-32768, 32767])
    for depth, shift in [(511, 8), (511, 24), (500, 32), (1, 0)]:
        (offer,) = offers_for(layer := layer_of(depth, shift))
        columns = np.tile(ends, (1, depth, 1))
        inputs = [columns.swapaxes(1, 2).copy(), columns]
        assert_exact_on(chip, layer, offer.call(), inputs)
        assert_exact_and_contained(layer, offer.call(), inputs)


@needs_assembler
@pytest.mark.slow
def test_a_twin_takes_over_from_faulty_assembly(tmp_path):
    firmware = shutil.copytree(FIRMWARE, tmp_path / "firmware", ignore=shutil.ignore_patterns(".*"))
    path = firmware / "src" / "kernels" / "esp32" / "mac16_sums.inc"
    path.write_text(path.read_text().replace("wsr.acclo bias", "wsr.acclo head"))
    with EmuDevice(target="esp32", firmware=firmware) as device:
        assert edgedl.verify(device, only="op/conv").passed
        assert edgedl.verify(device, only="op/matmul").passed
        assert set(device.replaced_kernels) == {"mac16_conv", "mac16_depthwise", "mac16_matmul"}
