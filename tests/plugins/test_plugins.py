import json
import runpy

import numpy as np
import onnxruntime
import pytest
from onnx import helper

import edgedl
from edgedl.core.numerics import sqnr
from edgedl.support.sources import FIRMWARE
from tests.support.onnx_files import normal, write_onnx

EXAMPLES = FIRMWARE / "examples" / "plugins"
ADD, POOL, TWIN = (EXAMPLES / n for n in ("custom_add.c", "bev_pool_v2.c", "bev_pool_v2.py"))
LISTS = ("ranks_depth", "ranks_feat", "ranks_bev", "interval_starts", "interval_lengths")
SAMPLES, POINTS, INTERVALS = 24, 300, 60


def pool_inputs(index_type):
    rng = np.random.default_rng(0)
    cuts = np.sort([rng.choice(POINTS, INTERVALS, replace=False) for _ in range(SAMPLES)])
    lists = [rng.integers(limit, size=(SAMPLES, POINTS)) for limit in (5 * 48, 48, 256)]
    lists += [cuts, np.diff(cuts, append=POINTS)]
    return {
        "image": normal(1, SAMPLES, 3, 6, 8),
        "depth": rng.random((SAMPLES, 5, 6, 8), np.float32),
        **{name: array.astype(index_type) for name, array in zip(LISTS, lists, strict=True)},
    }


def pool_model(folder, index_type):
    """A convolution that feeds bev_pool_v2: its path, its data, and the float results."""
    data, weights = pool_inputs(index_type), normal(2, 8, 3, 3, 3)
    features = [
        helper.make_node("Conv", ["image", "w"], ["c"], pads=[1] * 4),
        helper.make_node("Transpose", ["c"], ["feat"], perm=[0, 2, 3, 1]),
    ]
    grid = {"out_height": 16, "out_width": 16}
    pool = helper.make_node("bev_pool_v2", ["depth", "feat", *LISTS], ["bev"], domain="x", **grid)
    examples = {name: x[0] if name in LISTS else x[:1] for name, x in data.items()}
    path = write_onnx(folder / "bev.onnx", [*features, pool], examples, ["bev"], w=weights)

    image = {"image": examples["image"]}
    head = write_onnx(folder / "head.onnx", features, image, ["feat"], w=weights)
    session, expected = onnxruntime.InferenceSession(head), np.zeros((SAMPLES, 256, 8))
    for n in range(SAMPLES):
        rows = session.run(None, {"image": data["image"][n : n + 1]})[0].reshape(-1, 8)
        depths, feats, cells, starts, lengths = (data[name][n].astype(int) for name in LISTS)
        for start, length in zip(starts, lengths, strict=True):
            for j in range(start, start + length):
                expected[n, cells[start]] += data["depth"][n].flat[depths[j]] * rows[feats[j]]
    return path, data, expected.reshape(SAMPLES, 16, 16, 8)


@pytest.fixture(scope="module")
def pooled(tmp_path_factory):
    """A folder with the quantized model and its data."""
    folder = tmp_path_factory.mktemp("bev")
    path, data, _ = pool_model(folder, np.int64)
    edgedl.quantize_model(path, data, plugins=[POOL]).save(folder / "m.edl")
    np.savez(folder / "data.npz", **data)
    return folder


@pytest.mark.parametrize("index_type", [np.int32, np.int64, np.float32])
def test_pooling_equals_the_oracle(tmp_path, index_type):
    path, data, expected = pool_model(tmp_path, index_type)
    model = edgedl.quantize_model(path, data, plugins=[POOL])
    assert {port.dtype.name for port in model.inputs if port.name in LISTS} == {"int32"}
    assert sqnr(expected, model.run(data)) > 30


@pytest.mark.parametrize("device", ["native", "emu"])
@pytest.mark.parametrize(("twin", "named"), [([], "host build"), (["--plugin", TWIN], "twin")])
def test_pooling_verifies(cli, pooled, device, twin, named):
    arguments = ["--device", device, "--data", pooled / "data.npz", "--samples", 2, *twin]
    result = cli("verify", pooled / "m.edl", "--plugin", POOL, *arguments)
    assert result.exit_code == 0, result.output
    assert named in result.stdout


def test_a_wrong_twin_fails_the_layer(cli, pooled, tmp_path):
    wrong = tmp_path / "wrong.py"
    wrong.write_text(TWIN.read_text().replace("+=", "-="))
    arguments = ["--plugin", POOL, "--plugin", wrong, "--data", pooled / "data.npz", "--json"]
    result = cli("verify", pooled / "m.edl", *arguments)
    assert result.exit_code == 1
    assert "bev_pool_v2" in json.dumps(json.loads(result.stdout)["failures"][0])


def test_indices_are_not_invented(cli, pooled):
    result = cli("verify", pooled / "m.edl", "--plugin", POOL)
    assert result.exit_code == 2
    assert "--data" in result.stderr


def test_a_missing_plugin_is_named(pooled):
    with pytest.raises(edgedl.Error, match=r"bev_pool_v2.*--plugin"):
        edgedl.load(pooled / "m.edl", plugins=[ADD])


@pytest.mark.parametrize("name", LISTS)
@pytest.mark.parametrize("index", [-1, 10_000])
def test_an_index_out_of_range_is_an_error(pooled, name, index):
    data = pool_inputs(np.int32)
    data[name][:] = index
    with pytest.raises(edgedl.Error, match=rf"{name}\[\d+\] is out of range"):
        edgedl.load(pooled / "m.edl", plugins=[POOL]).run(data)


@pytest.mark.parametrize("name", ["native", "emu"])
def test_a_device_calls_plugin_operators(name):
    data = {key: x[0].astype(np.float32) for key, x in pool_inputs(np.int32).items()}
    data["feat"], names = normal(3, 6, 8, 4), ["depth", "feat", *LISTS]
    with edgedl.connect(name, plugins=[ADD, POOL]) as device:
        for key in names:
            device.put(key, edgedl.Tensor(data[key]))
        device.call("custom", ["feat", "feat"], ["sum"], label="twice", shape=[6, 8, 4], rank=3)
        np.testing.assert_array_equal(device.get("sum").numpy(), 2 * data["feat"])
        with pytest.raises(edgedl.Error, match="unknown attribute 'height'"):
            device.call("bev_pool_v2", names, ["bev"], height=16)
        device.call("bev_pool_v2", names, ["bev"], out_height=16, out_width=16)
        lists = [data[key].astype(int) for key in LISTS]
        twin = runpy.run_path(TWIN)["bev_pool_v2"]
        expected = twin(data["depth"], data["feat"], *lists, out_height=16, out_width=16)
        np.testing.assert_allclose(device.get("bev").numpy(), expected, atol=1e-5)


def sum_model(folder, **attributes):
    nodes = [
        helper.make_node("Tanh", ["x"], ["t"]),
        helper.make_node("custom", ["t", "k"], ["s"], domain="mine", **attributes),
        helper.make_node("Relu", ["s"], ["y"]),
    ]
    return write_onnx(folder / "sum.onnx", nodes, {"x": normal(0, 1, 6)}, ["y"], k=normal(1, 1, 6))


def test_the_quantizer_converts_around_a_float_operator(tmp_path):
    x = normal(2, 64, 6)
    model = edgedl.quantize_model(sum_model(tmp_path, shape=[1, 6], label="a"), x, plugins=[ADD])
    assert sqnr(np.maximum(np.tanh(x) + normal(1, 1, 6), 0), model.run(x)) > 30
    with edgedl.connect("emu") as device:
        assert edgedl.verify(device, model, x[:2]).passed


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"rank": 3, "label": "mine"}, "mine: the rank is 2, not 3"),
        ({"rank": "two"}, "'rank' must be int32"),
        ({"rank": [2, 2]}, "'rank' must be one number"),
        ({"rank": 2**40}, "32-bit"),
    ],
)
def test_a_shape_function_can_refuse(tmp_path, attributes, message):
    with pytest.raises(edgedl.Error, match=message):
        edgedl.quantize_model(sum_model(tmp_path, **attributes), normal(2, 64, 6), plugins=[ADD])


SPLIT_SIGNS = """
#include <cmath>
#include "edgedl/checks.hpp"
#include "edgedl/plugin.h"

static const char* shape(edgedl_call* call) {
  EDGEDL_CHECK_EQUAL(call->output_count, 2);
  EDGEDL_CHECK_RANK(call->inputs[0], 2);
  call->outputs[0] = call->outputs[1] = call->inputs[0];
  return nullptr;
}
static const char* compute(edgedl_call* call) {
  for (int i = 0; i < call->inputs[0].size; ++i) {
    const float x = static_cast<const float*>(call->inputs[0].data)[i];
    static_cast<float*>(call->outputs[x < 0].data)[i] = std::exp(x) * edgedl_float(call, "gain", 1);
  }
  return nullptr;
}
static const edgedl_operator operators[] = {{"SplitSigns", shape, compute, 0, "gain"}};
EDGEDL_PLUGIN(operators);
"""


def test_a_cpp_plugin_with_two_outputs_as_windows_saves_it(tmp_path):
    plugin = tmp_path / "split signs.cpp"
    plugin.write_text(SPLIT_SIGNS, "utf-8-sig", newline="\r\n")
    node = helper.make_node("SplitSigns", ["x"], ["up", "down"], domain="mine", gain=0.5)
    x = normal(0, 64, 9)
    path = write_onnx(tmp_path / "m.onnx", [node], {"x": x[:1]}, ["up", "down"])
    model = edgedl.quantize_model(path, x, plugins=[plugin])
    assert sqnr(np.exp(x) * (x < 0) / 2, model.run(x)["down"]) > 25
    with edgedl.connect("emu") as device:
        assert edgedl.verify(device, model, x[:2]).passed


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("broken.c", "int x = ;", r"broken\.c:1:"),
        ("empty.c", "int x;", "registers nothing"),
        ("notes.txt", "", "is no plugin"),
        ("again.c", ADD.read_text() + "\n", "twice: custom"),
        ("twin.py", "def other(): pass", "no Python function is named after"),
    ],
)
def test_a_bad_plugin_is_explained(pooled, tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(edgedl.Error, match=message):
        edgedl.load(pooled / "m.edl", plugins=[ADD, tmp_path / name])
