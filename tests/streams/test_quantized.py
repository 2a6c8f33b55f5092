"""Models with state, from their files to the commands and the devices."""

import json
import shutil
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnx
import pytest

import edgedl
from benchmarks.streams import MODELS, float_outputs
from edgedl.compiler import compile_graph
from edgedl.core.batches import from_chip, to_chip
from edgedl.core.numerics import sqnr
from edgedl.core.targets import chip_named
from edgedl.devices import Device
from edgedl.model import graph_of
from edgedl.quantizer import streams
from tests.deploy.test_export import build
from tests.docs.test_examples import steps as page_steps
from tests.importers.onnx_nets import Net
from tests.streams.streaming import (
    causal_convolutions,
    packed_gru,
    packed_lstm,
    recurrent,
    shuffled,
)


@dataclass
class Case:
    source: Path
    pairs: dict
    model: edgedl.Model
    unseen: np.ndarray

    def sqnr(self, model=None):
        expected = float_outputs(self.source, self.unseen, self.pairs)
        return sqnr(expected, (model or self.model).run(self.unseen))


@pytest.fixture(scope="module", params=[packed_lstm, packed_gru, causal_convolutions])
def case(request, tmp_path_factory):
    net = Net(tmp_path_factory.mktemp("case"))
    source, pairs = request.param(net)
    calibration, unseen = net.random(2, 200, *net.feeds["x0"].shape[1:])
    return Case(source, pairs, edgedl.quantize_model(source, calibration, state=pairs), unseen)


@pytest.fixture
def files(case, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    case.model.save("m.edl")
    np.save("x.npy", case.unseen)


def test_the_closed_loop_is_accurate(case):
    assert [len(case.model.inputs), len(case.model.outputs)] == [1, 1]
    assert case.sqnr() > 30


def test_the_command_proposes_pairs_and_takes_them(cli, case, files):
    ((old, new),) = case.pairs.items()
    command = "quantize", case.source, "--calib", "x.npy", "-o", "new.edl", "--json"
    assert f"--state {old}={new}" in cli(*command).stderr
    report = json.loads(cli(*command, "--state", f"{old}={new}").stdout)
    assert abs(report["sqnr_db"] - case.sqnr(edgedl.load("new.edl"))) < 8


def test_eval_feeds_both_models_their_own_state(cli, case, files):
    renamed = onnx.compose.add_prefix(onnx.load(case.source), "state_")
    onnx.save(renamed, "other.onnx")
    for source in (case.source, "other.onnx"):
        result = cli("eval", "m.edl", "--data", "x.npy", "--reference", source, "--json")
        assert json.loads(result.stdout)["sqnr_db"] == pytest.approx(case.sqnr(), abs=0.1)
        assert ("was taken to be" in result.stderr) == (source == "other.onnx")


def test_inspect_profile_and_run(cli, case, files):
    assert f"state {next(iter(case.pairs))}: " in cli("inspect", "m.edl").stdout
    assert cli("profile", "m.edl", "--data", "x.npy", "--device", "native").exit_code == 0
    assert cli("run", "m.edl", "x.npy", "-o", "y.npy", "--device", "native").exit_code == 0
    np.testing.assert_array_equal(np.load("y.npy"), case.model.run(case.unseen))


def test_vectors_hold_the_state(cli, case, files):
    assert cli("vectors", "m.edl", "-o", "v.edl").exit_code == 0
    assert cli("verify", "--vectors", "v.edl", "--device", "native").exit_code == 0
    assert cli("vectors", "m.edl", "-o", "v.h").exit_code == 0
    assert f'"{next(iter(case.pairs))}"' in Path("v.h").read_text()


@pytest.mark.parametrize("target", ["esp32c3", "esp32s3", "esp32"])
@pytest.mark.slow
def test_emu_is_exact(cli, case, files, target):
    pytest.importorskip("unicorn")
    pytest.importorskip("ziglang")
    result = cli("verify", "m.edl", "--device", "emu", "--target", target)
    assert result.exit_code == 0, result.output


def test_verify_finds_a_wrong_initial_state(case, monkeypatch):
    graph, load = graph_of(case.model), Device.load
    first, *others = graph.states
    wrong = replace(graph, states=[replace(first, initial=first.initial + 1), *others])
    monkeypatch.setattr(Device, "load", lambda self, i: load(self, compile_graph(wrong, i.target)))
    with edgedl.connect("native") as device:
        (failure,) = edgedl.verify(device, case.model).failures
    assert failure.name == f"state {first.name}"


def test_verify_finds_a_device_that_forgets(case, monkeypatch):
    initial, infer = [state.initial for state in graph_of(case.model).states], Device.infer

    def forgetful(self, inputs, digests=False):
        return infer(self, inputs if len(inputs) > 1 else [*inputs, *initial], digests)

    with edgedl.connect("native") as device:
        assert edgedl.verify(device, case.model, case.unseen).passed
        monkeypatch.setattr(Device, "infer", forgetful)
        (failure,) = edgedl.verify(device, case.model, case.unseen).failures
    assert failure.name.startswith("state ") and "after step 1 of a stream" in failure.problem


@pytest.mark.parametrize("target", ["esp32c3", "esp32s3"])
def test_no_layer_copies_history(tmp_path, target):
    net = Net(tmp_path)
    source, pairs = causal_convolutions(net, length=30)
    model = edgedl.quantize_model(source, net.random(100, 4, 2), state=pairs)
    image = compile_graph(graph_of(model), chip_named(target))
    windows = [step.layer for step in image.steps if step.call.kernel == "slide"]
    sizes = {buffer.name: buffer.size for buffer in image.buffers}
    assert len(windows) == 2 and len(image.steps) == 6
    assert all(sizes[layer.node.inputs[0]] > layer.output.nbytes for layer in windows)


TWO_STREAMS = """
#include <stdio.h>
#include "gate_model.h"
int main() {
  static float x[gate_model::input::size], y[gate_model::output::size];
  if (!gate_model::begin() || !gate_model::self_test()) return 1;
  for (int step = 0; fread(x, sizeof x, 1, stdin); ++step) {
    if (step == 150) gate_model::reset();
    gate_model::input::set(x);
    if (!gate_model::run()) return 1;
    gate_model::output::get(y);
    fwrite(y, sizeof y, 1, stdout);
  }
}
"""


@pytest.mark.slow
def test_an_export_keeps_state_until_it_is_reset(cli, case, tmp_path):
    case.model.save(tmp_path / "gate.edl")
    assert cli("export", tmp_path / "gate.edl", "-o", tmp_path / "gate").exit_code == 0
    program, x = build(tmp_path, TWO_STREAMS, tmp_path / "gate"), case.unseen
    graph = graph_of(case.model)
    (given,), (port,) = to_chip(graph, x).values(), graph.outputs
    done = subprocess.run(program, input=given.tobytes(), capture_output=True, check=True)
    actual = np.frombuffer(done.stdout, np.float32).reshape(-1, *graph.types[port.value].shape)
    expected = np.concatenate([case.model.run(x[:150]), case.model.run(x[150:])])
    np.testing.assert_array_equal(from_chip(port, actual), expected)


def integrator(net, leak=0.98):
    """Its state goes far beyond what any one step gives it."""
    x, old = net.input(1, 4), net.input(1, 4)
    new = net.Add(
        net.Mul(old, leak), net.MatMul(x, np.eye(4, dtype=np.float32) + net.random(4, 4) / 9)
    )
    return net.save(net.MatMul(new, net.random(4, 2)), new), {old: new}


def test_ranges_come_from_the_steps_in_order(tmp_path):
    source, pairs = integrator(net := Net(tmp_path))
    swell = np.sin(np.arange(1000) / 80, dtype=np.float32)[:, None] + net.random(1000, 4) / 4
    model = edgedl.quantize_model(source, swell[:600], state=pairs)
    assert sqnr(float_outputs(source, swell, pairs), model.run(swell)) > 35


def test_a_long_recording_keeps_its_rare_event(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "_MOST_ELEMENTS", 2000)
    source, pairs = integrator(net := Net(tmp_path))
    x = net.random(3000, 4)
    x[2100:2130] += 30
    model = edgedl.quantize_model(source, x, state=pairs)
    assert sqnr(float_outputs(source, x, pairs), model.run(x)) > 35


@pytest.mark.parametrize("steps", [1, 17, 83])
@pytest.mark.filterwarnings("ignore:too few")
def test_a_short_recording_calibrates(case, steps):
    model = edgedl.quantize_model(case.source, case.unseen[:steps], state=case.pairs)
    expected = float_outputs(case.source, case.unseen[:steps], case.pairs)
    assert sqnr(expected, model.run(case.unseen[:steps])) > 25


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(n, marks=pytest.mark.slow) for n in range(4, 24))]
)
def test_any_shuffle_of_state_is_quantized_and_runs_exactly(tmp_path, seed):
    source, pairs = shuffled(net := Net(tmp_path, seed=seed))
    options = [{}, {"bits": 16}, {"io_bits": 8}, {"rounding": "half_even"}][seed % 4]
    x, unseen = net.random(2, 160, 4)
    model = edgedl.quantize_model(source, x, state=pairs, **options)
    assert sqnr(float_outputs(source, unseen, pairs), model.run(unseen)) > 22
    with edgedl.connect("native") as device:
        assert edgedl.verify(device, model).passed


@pytest.mark.parametrize("kind", ["window", "gru"])
def test_sensors_in_unlike_units(tmp_path, kind):
    net = Net(tmp_path)
    mean, std = np.float32([[101_000, 0.002, 20], [300, 0.0005, 4]])
    x, old = net.input(1, 1, 3), net.input(*((1, 4, 3) if kind == "window" else (1, 1, 6)))
    if kind == "window":  # of raw readings
        new = net.Concat(net.Slice(old, [1], [4], [1]), x, axis=1)
        y = net.MatMul(net.Flatten(net.Div(net.Sub(new, mean), std)), net.random(12, 2))
    else:
        _, new = recurrent(net, "GRU", net.Div(net.Sub(x, mean), std), 3, 6, [old])
        y = net.MatMul(new, net.random(6, 2))
    source, (seen, unseen) = net.save(y, new), net.random(2, 300, 1, 3) * std + mean
    model = edgedl.quantize_model(source, seen, state={old: new})
    assert sqnr(float_outputs(source, unseen, {old: new})[4:], model.run(unseen)[4:]) > 25


def test_a_flat_history_of_sensors_in_unlike_units(tmp_path):
    net, std = Net(tmp_path), np.float32([1000, 0.01, 1])
    x, old = net.input(1, 3), net.input(1, 9)
    window = net.Concat(old, x, axis=1)
    new = net.Slice(window, [3], [12], [1])
    y = net.MatMul(window, net.random(12, 2) / np.tile(std, 4)[:, None])
    source, (seen, unseen) = net.save(y, new), net.random(2, 200, 3) * std
    model = edgedl.quantize_model(source, seen, state={old: new})
    assert sqnr(float_outputs(source, unseen, {old: new}), model.run(unseen)) > 30


def test_a_history_of_normalised_data_takes_it_raw(tmp_path):
    source, pairs = causal_convolutions(net := Net(tmp_path))
    normal, (mean, std) = net.random(200, 4, 2), np.float32([[5, 9, 0, -3], [1, 2, 3, 4]])
    raw = normal * std[:, None] + mean[:, None]
    model = edgedl.quantize_model(source, raw, state=pairs, mean=mean, std=std)
    assert sqnr(float_outputs(source, normal, pairs), model.run(raw)) > 30


@pytest.mark.parametrize("is_folded", [False, True], ids=["unlike units", "mean and std"])
@pytest.mark.parametrize("use", ["read before it slides", "an output"])
def test_a_history_keeps_its_meaning_when_the_input_changes_units(tmp_path, use, is_folded):
    net = Net(tmp_path)
    x, old = net.input(1, 1, 3), net.input(1, 4, 3)
    new = net.Concat(net.Slice(old, [1], [4], [1]), x, axis=1)
    std = np.float32([1, 1, 1] if is_folded else [10, 0.1, 1])
    weights = net.random(12, 2) / np.tile(std, 4)[:, None]
    y = net.Identity(new) if use == "an output" else net.MatMul(net.Flatten(old), weights)
    source, given = net.save(y, new), net.random(200, 1, 3) * std
    raw, options = (given * 7 + 100, {"mean": 100, "std": 7}) if is_folded else (given, {})
    model = edgedl.quantize_model(source, raw, state={old: new}, **options)
    assert sqnr(float_outputs(source, given, {old: new}), model.run(raw)) > 30


def test_a_lone_glitch_is_left_out(tmp_path):
    source, pairs = integrator(net := Net(tmp_path))
    x, unseen = net.random(2, 300, 4)
    x[70, 1] = 1e6
    with pytest.warns(edgedl.AccuracyWarning, match="sample 70"):
        model = edgedl.quantize_model(source, x, state=pairs)
    assert sqnr(float_outputs(source, unseen, pairs), model.run(unseen)) > 35


def test_raw_data_that_is_remembered_as_it_came(tmp_path):
    net = Net(tmp_path)
    x, last = net.input(1, 4), net.input(1, 4)
    source = net.save(net.MatMul(net.Sub(x, last), net.random(4, 2)), new := net.Identity(x))
    normal = net.random(200, 4)
    model = edgedl.quantize_model(source, normal * 9 + 50, state={last: new}, mean=50, std=9)
    assert sqnr(float_outputs(source, normal, {last: new}), model.run(normal * 9 + 50)) > 35


def counter(net, spelling):
    """Its c counts the input up and down, and only what lies near zero shows."""
    x, c = net.input(1, 4), net.input(1, 4)
    if spelling == "sum":
        new = net.Add(c, net.MatMul(x, np.eye(4, dtype=np.float32)))
    else:
        new = net.Add(net.Tanh(x), net.Mul(net.Sigmoid(net.Add(x, 15.0)), c))
    return net.save(net.Tanh(new), new), {c: new}


@pytest.mark.parametrize("spelling", ["sum", "gated"])
def test_a_running_sum_counts_far_and_yet_notices_small_steps(tmp_path, spelling):
    source, pairs = counter(net := Net(tmp_path), spelling)
    x = net.random(1500, 4) / 30
    x[:, 0] = 2
    model = edgedl.quantize_model(source, x, state=pairs)
    graph = graph_of(model)
    assert [graph.types[state.input].dtype for state in graph.states] == ["int32"]
    assert sqnr(float_outputs(source, x, pairs)[:, 1:], model.run(x)[:, 1:]) > 28


def test_a_long_run_does_not_drift(case):
    """Sound repeats here, so a model that forgets has to give the same at the end as early on."""
    y = case.model.run(np.tile(case.unseen, (200, *[1] * (case.unseen.ndim - 1))))
    assert sqnr(y[200:400], y[-200:]) > 50


@pytest.mark.slow
@pytest.mark.parametrize(("name", "target"), [("silero", 26), ("dtln", 23), ("gtcrn", 25)])
def test_real_models_reach_their_targets_on_unseen_sound(shared, name, target):
    source = MODELS[name]
    model, unseen = source.quantize(source.steps("speech")), source.steps("words")
    assert sqnr(source.float_outputs(unseen), model.run(unseen)) >= target


@pytest.mark.slow
def test_the_manual_s_example(shared, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(MODELS["silero"].path, tmp_path)
    np.save("steps.npy", MODELS["silero"].steps("speech"))
    (_, arguments), (_, code) = page_steps("docs/streams.md")
    assert cli(*arguments).exit_code == 0
    exec(code, {})
