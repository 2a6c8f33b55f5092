import copy
import json
from dataclasses import replace

import numpy as np
import pytest

import edgedl
from edgedl.compiler import compile_graph
from edgedl.core.graph import Graph, Layer, Node, TensorType
from edgedl.core.numerics import dequantize_values
from edgedl.core.targets import DEFAULT_CHIP
from edgedl.devices import Device
from edgedl.devices.native import NativeTransport
from edgedl.host.plugins import load_plugins
from edgedl.model import Model, graph_of
from edgedl.ops.trial_inputs import stored_inputs
from edgedl.passes.builder import Builder
from edgedl.quantizer import quantize_graph
from edgedl.support.sources import FIRMWARE

LAYERS = ["first", "second", "scores", "chances"]


def test_each_layer_is_compared_on_each_sample(native, model, data):
    report = edgedl.verify(native, model, data, samples=19)
    assert report.passed
    assert [report.tally[name] for name in LAYERS] == [19] * 4
    assert (report.tally["output y"], report.placement, report.seed) == (1, "ram", None)
    assert "the data's first 19" in str(report)


def test_only_digests_come_back_when_all_is_well(native, model, monkeypatch):
    monkeypatch.delattr(Device, "layer_outputs")
    assert edgedl.verify(native, model).passed


def test_invented_inputs_keep_to_the_range_but_for_extremes(model):
    graph = copy.deepcopy(graph_of(model))
    (port,) = graph.inputs
    graph.statistics[port.value] = replace(graph.statistics[port.value], low=-0.5, high=1)
    kind, inputs = graph.types[port.value], stored_inputs(graph, None, 4, seed=5)[port.value]
    real = dequantize_values(inputs[:3], kind.exponent)
    assert -0.5 <= real.min() < 0 < real.max() <= 1
    assert (inputs[3].min(), inputs[3].max()) == (
        np.iinfo(kind.dtype).min,
        np.iinfo(kind.dtype).max,
    )
    np.testing.assert_array_equal(stored_inputs(graph, None, 2, seed=5)[port.value], inputs[:2])
    assert not np.array_equal(stored_inputs(graph, None, 4, seed=6)[port.value], inputs)


def test_whole_numbers_are_invented_or_given(native):
    builder = Builder()
    x = builder.input("ranks", (1, 4), "int32")
    builder.output("y", builder.add("reshape", "y", [x], shape=[2, 2]))
    model = Model(builder.graph)
    assert edgedl.verify(native, model).passed
    assert edgedl.verify(native, model, np.arange(4)).tally["output y"] == 1


def small_device(model, share):
    """Its heap holds this share of the model, beside what the app keeps for itself."""
    image = compile_graph(graph_of(model), DEFAULT_CHIP)
    with Device("small", NativeTransport(heap_bytes=1 << 20)) as roomy:
        reserved = (1 << 20) - roomy.greeting.free_bytes
    heap_bytes = reserved + int(share * (len(image.data) + image.arena_bytes))
    return Device("small", NativeTransport(heap_bytes=heap_bytes))


def test_a_model_too_large_is_checked_layer_by_layer(model):
    with small_device(model, 0.9) as device:
        report = edgedl.verify(device, model)
    assert (report.passed, report.placement) == (True, "layer by layer")
    assert [report.tally[name] for name in LAYERS] == [8] * 4
    assert "memory plan unchecked" in str(report)


def test_a_layer_too_large_is_an_error(model):
    with small_device(model, 0.05) as device, pytest.raises(edgedl.Error, match="layer 'first'"):
        edgedl.verify(device, model)


def test_another_embedded_model_is_pointed_out(native, model):
    native.greeting = replace(native.greeting, embedded_crc=1)
    assert "embeds another model, which was not checked" in str(edgedl.verify(native, model))


def test_target_picks_the_image(cli, files, monkeypatch):
    packings, load = [], Device.load
    monkeypatch.setattr(
        Device, "load", lambda self, i: packings.append(i.target.name) or load(self, i)
    )
    assert cli("verify", "m.edl", "--target", "esp32s3").exit_code == 0
    assert packings == ["esp32s3"]


def test_only_runs_one_layer(native, model):
    assert set(edgedl.verify(native, model, only="second").tally) == {"second", "leaks"}
    assert not edgedl.verify(native, model, only="flat").passed  # it has no kernel to compare


@pytest.mark.parametrize(
    ("dtype", "offset", "passes"),
    [
        ("int8", 0, True),
        ("int8", 1, False),
        ("int16", 1, True),
        ("int16", 2, False),
        ("float32", 0.0009, True),
        ("float32", 0.0011, False),
    ],
)
def test_embedded_test_values(native, dtype, offset, passes):
    result = TensorType((1, 4), "int8" if dtype == "int8" else "int16", -4)
    node = Node("convert", "copy", ["x"], ["y"])
    graph = Graph.of_layer(Layer(node, [TensorType((1, 4), "uint8", -4)], [result]))
    x = np.array([[[5, 0, 100, 17]]], np.uint8)
    y = (x / 16 if dtype == "float32" else x).astype(dtype)
    y[0, 0, 2] += offset
    graph.examples = {"x": x, "y": y}
    report = edgedl.verify(native, Model(graph))
    assert report.tally["test value y"] == 1
    failures = [(failure.name, failure.element) for failure in report.failures]
    assert failures == ([] if passes else [("test value y", [0, 2])])


@pytest.mark.parametrize(("error", "passes"), [(3e-6, True), (1e-3, False)])
def test_a_float_layer_has_a_tolerance(cli, tmp_path, error, passes):
    twin = tmp_path / "twin.py"
    twin.write_text(f"def custom(a, b):\n    return (a + b) * (1 + {error})\n")
    paths = [FIRMWARE / "examples" / "plugins" / "custom_add.c", twin]
    plugins, builder = load_plugins(paths), Builder()
    x = builder.input("x", (1, 50))
    node = plugins[0].operators[0].make_node("sum", [x, x], [(1, 50)] * 2, {}, 1)
    builder.output("y", builder.add("softmax", "y", builder.append(node), axis=1))
    real = np.random.default_rng(0).normal(size=(100, 50))
    Model(quantize_graph(builder.graph, real), plugins).save(tmp_path / "m.edl")

    result = cli("verify", tmp_path / "m.edl", "--plugin", paths[0], "--plugin", twin, "--json")

    report = json.loads(result.stdout)
    assert [failure["name"] for failure in report["failures"]] == ([] if passes else ["sum"])
    assert any("its NumPy twin" in note for note in report["notes"])
