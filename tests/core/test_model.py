import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest

import edgedl
from edgedl import demo
from edgedl.core.batches import to_stored
from edgedl.core.numerics import sqnr
from edgedl.files import container
from edgedl.model import graph_of
from edgedl.ops.reference import trace_exact
from tests.memory.networks import Network
from tests.support.onnx_files import two_way_model


@pytest.fixture(scope="module")
def two_way(tmp_path_factory):
    path, data = two_way_model(tmp_path_factory.mktemp("two_way") / "m.onnx")
    return path, edgedl.quantize_model(path, data), data


def test_run_equals_the_reference(demo_model, demo_samples):
    graph = graph_of(demo_model)
    stored = dict(trace_exact(graph, to_stored(graph, demo_samples)))[graph.outputs[0].value]
    y = demo_model.run(demo_samples)
    assert y.dtype == np.float32
    np.testing.assert_array_equal(y, stored[:, 0] * 2.0 ** demo_model.outputs[0].exponent)


def test_several_inputs_and_outputs_keep_the_source_layout_and_order(two_way):
    path, model, data = two_way
    results = model.run(data)
    assert list(results) == ["map", "score"]
    assert [(p.name, p.shape) for p in model.inputs] == [("image", (1, 3, 6, 5)), ("level", (1, 4))]
    expected = onnxruntime.InferenceSession(path).run(None, {k: v[7:8] for k, v in data.items()})
    for wanted, result in zip(expected, results.values(), strict=True):
        assert result.shape == (40, *wanted.shape[1:])
        assert sqnr(wanted, result[7:8]) > 25


def test_tensors_go_in_and_come_out(two_way):
    _, model, data = two_way
    tensors = {p.name: edgedl.quantize(data[p.name], p.dtype, p.exponent) for p in model.inputs}
    for name, tensor in model.run(tensors).items():
        np.testing.assert_array_equal(tensor.dequantize(), model.run(data)[name])
    with pytest.raises(edgedl.Error, match="every input as a Tensor"):
        model.run({**tensors, "level": data["level"]})
    tensors["level"].set_exponent(30)
    with pytest.raises(edgedl.Error, match="exponent 30"):
        model.run(tensors)


def test_any_spelling_of_the_data_gives_one_result(demo_model, demo_samples):
    x = demo_samples[:5]
    y = demo_model.run(x.astype(np.float32))
    for same in (x, x.astype(">f8"), np.asfortranarray(x), x.tolist(), x.astype(np.float16)):
        np.testing.assert_array_equal(demo_model.run(same), y)
    np.testing.assert_array_equal(demo_model.run(x[0]), y[:1])


@pytest.mark.parametrize("channels", [3, 6])
def test_a_plain_array_gives_what_a_list_gives(channels):
    """Arrays of floats take a short cut, which has to turn the axes and scale the outputs too."""
    net = Network(0, (1, 5, 4, channels))
    graph = net.finish(net.conv(net.input, 2, taps=3), net.conv(net.input, 3))
    turned = {"perm": (0, 2, 3, 1)}
    graph.inputs[0] = replace(graph.inputs[0], shape=(1, channels, 5, 4), **turned)
    graph.outputs[0] = replace(graph.outputs[0], shape=(1, 2, 5, 4), **turned)
    graph.outputs[1] = replace(graph.outputs[1], scale=(2, 3, 4), offset=(1, 0, 5), feature_axis=3)
    model, x = edgedl.Model(graph), net.rng.normal(size=(3, channels, 5, 8))[..., ::2]
    for given in (x, x.astype(np.float32)):
        np.testing.assert_equal(model.run(given), model.run(given.tolist()))


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.zeros((2, 16, 16, 1)), r"\(N, 1, 16, 16\).*\(2, 16, 16, 1\).*transpose\(0, 3, 1, 2\)"),
        (np.zeros((2, 16, 16)), r"reshape\(-1, 1, 16, 16\)"),
        (np.zeros((0, 1, 16, 16)), "empty"),
        (np.full((3, 1, 16, 16), [[[[0]]], [[[np.nan]]], [[[0]]]]), "sample 1 .*NaN"),
        ("text", "not real numbers"),
        ({"other": np.zeros(3)}, "has the inputs"),
    ],
)
def test_bad_data_is_named(demo_model, x, message):
    with pytest.raises(edgedl.Error, match=message):
        demo_model.run(x)


def test_threads_share_a_model(demo_model, demo_samples):
    expected = demo_model.run(demo_samples)
    with ThreadPoolExecutor(4) as pool:
        for y in pool.map(lambda n: demo_model.run(demo_samples, threads=n), [1, 2, 3, 7] * 3):
            np.testing.assert_array_equal(y, expected)


def test_a_model_can_go_to_another_process(demo_model, demo_samples):
    expected = demo_model.run(demo_samples, threads=np.int64(2))
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(demo_model)).run(demo_samples), expected
    )


def test_a_connection_says_why_it_cannot_be_copied():
    with (
        edgedl.connect("native") as device,
        pytest.raises(edgedl.InputError, match="connect again"),
    ):
        pickle.dumps(device)


def test_python_takes_the_data_that_the_command_line_takes(demo_model, demo_samples):
    model = edgedl.quantize_model(demo.MODEL, demo.CALIBRATION)
    np.testing.assert_array_equal(model.run(np.load(demo.EVALUATION)), demo_model.run(demo_samples))
    with pytest.raises(edgedl.Error, match=r"unknown options \['bitz'\]"):
        edgedl.quantize_model(demo.MODEL, demo.CALIBRATION, bitz=4)


def test_a_saved_model_loads_whole(two_way, tmp_path):
    _, model, data = two_way
    model.save(tmp_path / "a.edl")
    loaded = edgedl.load(tmp_path / "a.edl")
    loaded.save(tmp_path / "b.edl")
    assert (tmp_path / "a.edl").read_bytes() == (tmp_path / "b.edl").read_bytes()
    np.testing.assert_equal(loaded.run(data), model.run(data))


def test_bad_files_get_one_message(cli, demo_model, tmp_path, monkeypatch):
    demo_model.save(tmp_path / "m.edl")
    (tmp_path / "cut.edl").write_bytes((tmp_path / "m.edl").read_bytes()[:-9])
    (tmp_path / "text.edl").write_text("hello")
    with monkeypatch.context() as patch:
        patch.setattr(container, "FORMAT_VERSION", container.FORMAT_VERSION + 1)
        demo_model.save(tmp_path / "newer.edl")
    for path, message in [
        (tmp_path / "absent.edl", "No such file"),
        (tmp_path / "cut.edl", "cut short"),
        (tmp_path / "text.edl", "not an .edl file"),
        (tmp_path / "newer.edl", "newer format"),
        (tmp_path, "cannot read"),
        (demo.MODEL, "not quantized yet"),
    ]:
        result = cli("inspect", path)
        assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
        assert message in result.stderr


def test_inspect_adds_up(cli, demo_model, tmp_path):
    demo_model.save(tmp_path / "m.edl")
    report = json.loads(cli("inspect", tmp_path / "m.edl", "--json").stdout)
    assert report["multiplies"] == 8 * 8 * 8 * 9 + 4 * 4 * 16 * 72 + 2 * 2 * 32 * 144 + 32 * 4
    assert sum(layer["flash_bytes"] for layer in report["layers"]) < report["image_bytes"]
    assert f"{report['arena_bytes']:,} bytes of RAM" in cli("inspect", tmp_path / "m.edl").stdout


def test_the_demo_runs_the_whole_flow(cli, tmp_path):
    result = cli("demo", "-o", tmp_path / "kept")
    assert result.exit_code == 0, result.output
    assert "no board" in result.stdout.lower()
    assert edgedl.load(tmp_path / "kept" / "shapes.edl").outputs[0].shape == (1, 4)
    assert cli("demo", "--device", tmp_path / "no-port").exit_code == 3
