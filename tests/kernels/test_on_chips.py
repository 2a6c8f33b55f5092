"""The kernels as the chips' compilers build them. Counts are exact, so tests guard them."""

from statistics import mean

import numpy as np
import pytest

import edgedl
from benchmarks import xtensa
from benchmarks.chip import BEST_RIVAL, Subject, built_by_gcc, code_bytes, measure
from edgedl.compiler import compile_graph
from edgedl.core.graph import Graph
from edgedl.core.targets import CHIPS, DEFAULT_CHIP
from edgedl.devices.emu import EmuDevice
from edgedl.model import graph_of
from edgedl.support.sources import ANY, kernel_table
from tests.kernels.guarded import lowered_to
from tests.kernels.layers import CONV, FAMILIES, draw_inputs, draw_layer, every_call
from tests.support import qemu
from tests.support.xtensa import needs_assembler

pytestmark = pytest.mark.slow
needs_gcc = pytest.mark.skipif(bool(qemu.missing("rv32")), reason=str(qemu.missing("rv32")))

LIMITS = {  # instructions, arena bytes, image bytes
    "kws": (4_800_000, 12_500, 36_000),
    "resnet8": (16_700_000, 38_000, 98_000),
    "vww": (11_000_000, 48_000, 270_000),
    "ad01": (600_000, 3_000, 320_000),
}
S3_LIMITS = {
    "kws": (900_000, 14_000, 40_000),
    "resnet8": (2_800_000, 42_000, 105_000),
    "vww": (3_000_000, 52_000, 290_000),
    "ad01": (70_000, 3_500, 320_000),
}
ESP32_INSTRUCTIONS = {"kws": 4_800_000, "resnet8": 16_700_000, "vww": 11_000_000, "ad01": 620_000}
S3_TRIAL_INSTRUCTIONS = 960_000  # 4 ms at 240 MHz, if each took a cycle
STACK_BYTES = 2048


@pytest.fixture(scope="module")
def emu():
    with EmuDevice() as device:
        yield device


@pytest.fixture(scope="module", params=LIMITS)
def model(request, shared):
    return request.param, Subject.named(request.param)


def test_a_default_model_is_within_its_limits(model, emu):
    name, subject = model
    figures, (instructions, arena_bytes, image_bytes) = measure(subject, emu), LIMITS[name]
    assert figures.instructions <= instructions
    assert figures.arena_bytes <= arena_bytes
    assert figures.image_bytes <= image_bytes
    assert figures.stack_bytes < STACK_BYTES
    assert figures.hostile_instructions <= figures.saturated_instructions < BEST_RIVAL[name]
    assert 0.75 < figures.saturated_instructions / figures.most_instructions <= 1


@needs_assembler
def test_a_default_model_is_within_its_limits_on_the_s3(model):
    name, subject = model
    instructions, arena_bytes, image_bytes = S3_LIMITS[name]
    image = compile_graph(subject.graph, CHIPS["esp32s3"])
    assert image.arena_bytes <= arena_bytes
    assert len(image.data) <= image_bytes
    with EmuDevice(target="esp32s3") as device:
        processor = device._machine._cpu
        start = processor.instructions
        device.load(image)
        tried = processor.instructions
        device.load(image)  # which tries nothing again
        assert 0 < (tried - start) - (processor.instructions - tried) < S3_TRIAL_INSTRUCTIONS

        cost = max(subject.costs(device) + subject.hostile().costs(device))
        assert cost <= instructions
        assert device.stalls[0] < cost / 10
        assert device.stack_bytes < STACK_BYTES
        assert not device.replaced_kernels


@needs_assembler
def test_a_default_model_is_within_its_limits_on_the_esp32(model):
    name, subject = model
    with EmuDevice(target="esp32") as device:
        figures = xtensa.measure(subject, device)
        assert device.stack_bytes < STACK_BYTES
        assert not device.replaced_kernels
    assert figures.instructions <= ESP32_INSTRUCTIONS[name]
    assert figures.stalls < figures.instructions / 5
    assert figures.arena_bytes <= LIMITS[name][1]
    assert figures.image_bytes <= LIMITS[name][2]


@pytest.mark.parametrize("name", ["okay_nabu", "hey_jarvis"])
def test_a_wake_word_runs_on_the_s3s_vector_unit(shared, name):
    features = np.random.default_rng(0).uniform(0, 26, (64, 3, 40)).astype(np.float32)
    model = edgedl.quantize_model(shared / "audio" / f"{name}.tflite", features)
    steps = compile_graph(graph_of(model), CHIPS["esp32s3"]).steps
    weighted = {step.call.kernel for step in steps if "weights" in step.layer.node.params}
    assert weighted == {"pie_conv", "pie_depthwise"}


@needs_gcc
def test_gcc_is_within_a_quarter_of_clang(model, emu):
    _, whole = model
    subject = Subject(whole.graph, whole.inputs[:2], whole.outputs[:2])
    with built_by_gcc("rv32") as device:
        assert mean(subject.costs(device)) <= 1.25 * mean(subject.costs(emu))


@needs_gcc
@pytest.mark.parametrize("model", ["kws"], indirect=True)
def test_an_export_links_little_code(model):
    assert 10_000 < code_bytes(model[1].graph) < 32_000


def test_every_kernel_is_exact_and_aligned_on_a_small_stack():
    with EmuDevice(check_alignment=True) as device:
        for family in FAMILIES:
            for rng in map(np.random.default_rng, range(12)):
                layer = draw_layer(rng, family)
                if CONV.multiplies(layer) > 30_000:
                    continue
                inputs = draw_inputs(rng, layer)
                (expected,) = CONV.exact(layer, inputs)
                for call in every_call(layer):
                    if kernel_table()[call.kernel].feature != ANY:
                        continue  # the C3's build lacks it
                    with lowered_to(call):
                        device.load(compile_graph(Graph.of_layer(layer), DEFAULT_CHIP))
                    device.infer([array[0] for array in inputs])
                    assert np.array_equal(device.outputs()[0], expected[0]), call.kernel
                    assert device.stack_bytes < STACK_BYTES
