"""Tries to make each kernel take more instructions than its bound."""

import json

import numpy as np
import pytest

from benchmarks.sweep import trials
from edgedl.compiler import compile_graph
from edgedl.compiler.bound import most_for_call, most_instructions
from edgedl.compiler.kernels import offers
from edgedl.compiler.kernels.offer import Hints
from edgedl.core.graph import Graph, TensorType
from edgedl.core.numerics import integer_range
from edgedl.core.targets import CHIPS, DEFAULT_CHIP
from edgedl.devices.emu import EmuDevice
from edgedl.model import Model
from edgedl.ops import all_operators, operator_of
from edgedl.ops.sampling import edge_values
from edgedl.support.sources import kernels_for
from tests.kernels.layers import CONV, FAMILIES, draw_layer


@pytest.fixture(scope="module")
def emu():
    with EmuDevice() as device:
        yield device


def hostile(kind, rng):
    """No zeros, saturated outputs, a new maximum or minimum at each step, and noise."""
    low, high = (-1e30, 1e30) if kind.dtype == "float32" else integer_range(kind.dtype)
    ramp = np.linspace(low, high, kind.size).reshape(kind.shape)
    styles = [high, low, ramp, ramp.ravel()[::-1].reshape(kind.shape), edge_values(rng, kind, 1)[0]]
    return [np.broadcast_to(style, kind.shape).astype(kind.dtype) for style in styles]


def calls_of(layer):
    found = [offer.call() for offer in offers(layer, Hints(DEFAULT_CHIP))]
    return [*found, *filter(None, [operator_of(layer.node).lower(layer)])]


def share_of_bound(emu, layer, call, styles=slice(None)):
    """Of the costliest input that was tried."""
    emu.load(compile_graph(Graph.of_layer(layer), DEFAULT_CHIP, {layer.node.name: call}))
    rng = np.random.default_rng(0)
    samples = list(zip(*(hostile(kind, rng) for kind in layer.inputs), strict=True))[styles]
    return max(emu.infer(sample).cost for sample in samples) / most_for_call(layer, call)


def test_every_portable_kernel_has_a_bound():
    bounded = {
        call.kernel
        for operator in all_operators().values()
        for layer in operator.cases(np.random.default_rng(0))
        for call in calls_of(layer)
        if most_for_call(layer, call)
    }
    assert bounded == set(kernels_for(())) - {"custom"}


def test_other_instruction_sets_have_none():
    graph = Graph.of_layer(draw_layer(np.random.default_rng(0), "pointwise"))
    assert most_instructions(compile_graph(graph, CHIPS["esp32s3"])) == [None]


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(set(all_operators()) - {"conv", "dense"}))
def test_no_case_exceeds_its_bound(name, emu):
    for layer in all_operators()[name].cases(np.random.default_rng(0)):
        for call in calls_of(layer):
            assert share_of_bound(emu, layer, call) <= 1, (call.kernel, call.params)


@pytest.mark.slow
@pytest.mark.parametrize("exponent", [-64, -30, -15, 2])
def test_nor_does_a_long_softmax_of_nearly_equal_values(exponent, emu):
    softmax, x = all_operators()["softmax"], TensorType((1, 1000), "int8", -24)
    layer = softmax.case(np.random.default_rng(0), [x], "int16", exponent, axis=1)
    assert share_of_bound(emu, layer, softmax.lower(layer)) <= 1


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_no_convolution_exceeds_its_bound(family, emu):
    layers = [draw_layer(np.random.default_rng(seed), family) for seed in range(100, 114)]
    for layer in (layer for layer in layers if CONV.multiplies(layer) < 20_000):
        for call in calls_of(layer):
            share = share_of_bound(emu, layer, call, slice(None, None, 4))
            assert share <= 1, (call.kernel, call.params)


@pytest.mark.slow
def test_the_sweep_stays_within_bounds_that_are_close_for_convolutions(emu):
    for trial in trials():
        (step,) = compile_graph(trial.graph(), DEFAULT_CHIP).steps
        share = share_of_bound(emu, trial.layer, step.call, slice(None, None, 2))
        is_convolution = operator_of(trial.layer.node).weighted and trial.kind != "call"
        assert 0.6 * is_convolution < share <= 1, trial.name


@pytest.mark.slow
def test_inspect_and_profile_give_the_bound(cli, tmp_path):
    layer = draw_layer(np.random.default_rng(1), "depthwise")
    Model(Graph.of_layer(layer)).save(model := tmp_path / "model.edl")
    np.save(data := tmp_path / "data.npy", np.ones((2, *layer.input.shape), np.float32))
    measured = json.loads(cli("profile", model, "--data", data, "--device", "emu", "--json").stdout)
    assert measured["highest"] <= measured["most_instructions"]
    assert (
        f"more than {measured['most_instructions']:,} instructions" in cli("inspect", model).stdout
    )
    assert "more than" not in cli("inspect", model, "--target", "esp32").stdout
