"""Patches, PSRAM and two cores change where and when a layer runs, and never a bit of it."""

import numpy as np
import pytest

from edgedl.compiler import compile_graph
from edgedl.compiler.room import shortage
from edgedl.core.graph import Layer, TensorType
from edgedl.core.targets import CHIPS, Board
from edgedl.devices import connect
from edgedl.model import Model
from edgedl.ops import all_operators, operator_of
from edgedl.ops.sampling import edge_values
from edgedl.verifier.plan import make_plan
from edgedl.verifier.session import run_plan
from tests.memory.networks import Network, mobile_net, tangled_net

S3 = CHIPS["esp32s3"]
ROOMY = Board(ram=1 << 24)


def multiplies(image):
    return sum(operator_of(step.layer.node).multiplies(step.layer) for step in image.steps)


def assert_verifies(graph, target, device="native"):
    with connect(device, target=target.name, ram=target.board.ram) as link:
        report = run_plan(link, make_plan(Model(graph), None, (), samples=2), target)
    assert report.passed and report.placement != "layer by layer", report


@pytest.mark.parametrize("name", all_operators())
def test_a_part_is_those_entries_of_the_whole(name):
    operator, rng = all_operators()[name], np.random.default_rng(0)
    for layer in operator.cases(rng):
        inputs, whole = [edge_values(rng, kind, 1) for kind in layer.inputs], None
        for axis, size in enumerate(layer.output.shape):
            span = range(*sorted(rng.choice(size + 1, 2, replace=False).tolist()))
            if not (part := operator.part(layer, axis, span)):
                continue
            whole = operator.exact(layer, inputs)[0] if whole is None else whole
            wanted = whole.take(span, axis + 1)
            pieces = [x.take(read, axis + 1) for x, read in zip(inputs, part.reads, strict=True)]
            *kinds, output = (
                TensorType(x.shape[1:], kind.dtype, kind.exponent)
                for x, kind in zip([*pieces, wanted], layer.inputs + layer.outputs, strict=True)
            )
            assert operator.shapes(part.node, [kind.shape for kind in kinds]) == [output.shape]
            (actual,) = operator.exact(Layer(part.node, kinds, [output], layer.rounding), pieces)
            np.testing.assert_array_equal(actual, wanted)


@pytest.mark.parametrize("seed", range(12))
def test_any_network_gives_the_same_bits_in_less_ram(seed):
    graph, chip = tangled_net(seed), CHIPS[("esp32p4", "esp32s3", "esp32")[seed % 3]]
    whole = compile_graph(graph, chip.on(ROOMY)).arena_bytes
    least = compile_graph(graph, chip.on(Board(ram=1))).least_arena_bytes
    assert least < whole
    cores = 1 + seed % 2
    for board in (
        Board(ram=least),
        Board(ram=(least + whole) // 2, cores=2),
        Board(ram=whole // 2, psram=True, cores=cores),
    ):
        assert shortage(compile_graph(graph, chip.on(board))) is None
        assert_verifies(graph, chip.on(board))


@pytest.mark.parametrize("chip", ["esp32c3", "esp32s3"])
def test_patches_cost_little_work_and_little_flash(chip):
    graph = mobile_net(96)
    whole = compile_graph(graph, CHIPS[chip].on(ROOMY))
    patched = compile_graph(graph, CHIPS[chip].on(Board(ram=whole.arena_bytes * 2 // 5)))
    assert patched.arena_bytes <= whole.arena_bytes * 2 // 5
    assert multiplies(whole) < multiplies(patched) < 1.2 * multiplies(whole)
    for node in graph.nodes:
        calls = [step.call for step in patched.steps if step.source is node]
        assert len({(call.kernel, *(a.tobytes() for a in call.constants)) for call in calls}) == 1


def test_a_model_that_fits_runs_whole():
    graph = mobile_net()
    assert len(compile_graph(graph, S3).steps) == len(graph.nodes)


def test_the_busiest_buffers_stay_out_of_psram():
    net = Network(0, (1, 32, 32, 16))
    busy = net.conv(net.input, 16)
    graph = net.finish(net.add("add", [net.conv(busy, 16, 5), net.input]))
    image = compile_graph(graph, CHIPS["esp32p4"].on(Board(ram=24_000, psram=True)))
    outside = {image.buffers[index].name for index in image.layout.in_psram}
    assert "x" in outside and busy not in outside
    assert image.arena_bytes <= 24_000 and image.psram_bytes >= 16_384


def test_a_second_core_gives_way_if_its_scratch_does_not_fit():
    net = Network(0, (1, 32, 32, 16))
    graph = net.finish(net.conv(net.input, 16, 3))
    least = compile_graph(graph, S3.on(Board(ram=1, psram=True))).arena_bytes
    assert shortage(compile_graph(graph, S3.on(Board(least, psram=True, cores=2)))) is None


def test_two_cores_share_convolutions_and_dense_layers_evenly():
    net = Network(0, (1, 32, 32, 8))
    y = net.add("reshape", [net.conv(net.input, 4, 3)], shape=[1, 4096])
    graph = net.finish(net.dense(y, 64))
    image = compile_graph(graph, S3.on(Board(cores=2)))
    assert [step.is_second for step in image.steps] == [False, True] * 2
    assert [step.layer.output.shape for step in image.steps[::2]] == [(1, 16, 32, 4), (1, 32)]
    assert_verifies(graph, S3.on(Board(cores=2)))


@pytest.mark.slow
@pytest.mark.parametrize("chip", ["esp32c3", "esp32s3", "esp32"])
def test_plans_on_emu(chip):
    for graph in (mobile_net(), tangled_net(1), tangled_net(2)):
        least = compile_graph(graph, CHIPS[chip].on(Board(ram=1))).least_arena_bytes
        assert_verifies(graph, CHIPS[chip].on(Board(ram=least)), "emu")
        if CHIPS[chip].psram_bytes:
            assert_verifies(graph, CHIPS[chip].on(Board(least, psram=True, cores=2)), "emu")
