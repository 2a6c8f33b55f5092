"""The kernels as the chips' compilers build them. Counts are exact, so tests guard them."""

from statistics import mean

import numpy as np
import pytest

from benchmarks.chip import BEST_RIVAL, Subject, built_by_gcc, code_bytes, measure
from edgedl.compiler import compile_graph
from edgedl.core.graph import Graph
from edgedl.core.targets import DEFAULT_CHIP
from edgedl.devices.emu import EmuDevice
from tests.kernels.guarded import lowered_to
from tests.kernels.layers import CONV, FAMILIES, draw_inputs, draw_layer, every_call
from tests.support import qemu

pytestmark = pytest.mark.slow
needs_gcc = pytest.mark.skipif(bool(qemu.missing("rv32")), reason=str(qemu.missing("rv32")))

LIMITS = {  # instructions, arena bytes, image bytes
    "kws": (6_000_000, 12_500, 36_000),
    "resnet8": (22_600_000, 38_000, 98_000),
    "vww": (13_500_000, 48_000, 270_000),
    "ad01": (700_000, 3_000, 320_000),
}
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
                    with lowered_to(layer, call):
                        device.load(compile_graph(Graph.of_layer(layer), DEFAULT_CHIP))
                    device.infer([array[0] for array in inputs])
                    assert np.array_equal(device.outputs()[0], expected[0]), call.kernel
                    assert device.stack_bytes < STACK_BYTES
