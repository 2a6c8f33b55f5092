"""A classifier behind a camera, through every command."""

import json
from dataclasses import replace

import numpy as np
import pytest
from onnx import helper
from PIL import Image

import edgedl
from edgedl.core.frames import PIXEL_BYTES
from edgedl.core.graph import State
from edgedl.core.numerics import sqnr
from edgedl.importers import import_float
from edgedl.model import graph_of
from edgedl.ops.reference import trace_real
from edgedl.passes.validation import check_graph
from edgedl.stages.joining import StageBuilder, join, pass_through, split
from tests.support.onnx_files import normal, write_onnx

MEAN, STD = [120, 110, 100], [60, 50, 70]
NORMALISATION = ["--mean", "120,110,100", "--std", "60,50,70"]


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    nodes = [
        helper.make_node("Conv", ["camera", "w"], ["c"], pads=[1, 1, 1, 1], strides=[2, 2]),
        helper.make_node("Relu", ["c"], ["r"]),
        helper.make_node("Flatten", ["r"], ["f"]),
        helper.make_node("MatMul", ["f", "m"], ["scores"]),
    ]
    path, weights = tmp_path_factory.mktemp("net") / "net.onnx", normal(1, 8, 3, 3, 3)
    inputs = {"camera": normal(0, 1, 3, 12, 12)}
    return write_onnx(path, nodes, inputs, ["scores"], w=weights, m=normal(2, 288, 5))


def float_scores(network, photos, gray):
    pictures = [Image.open(photos / f"{n}.png").crop((8, 0, 56, 48)).reduce(4) for n in range(24)]
    x = np.array([p.convert("L").convert("RGB") if gray else p for p in pictures])
    graph = import_float(network)
    values = dict(trace_real(graph, {"camera": ((x[:, None] - MEAN) / STD).astype("f4")}))
    return values[graph.outputs[0].value][:, 0]


@pytest.mark.parametrize("format", PIXEL_BYTES)
def test_photos_and_frames_give_the_float_scores(format, network, photos, cli, tmp_path):
    path, camera = tmp_path / "m.edl", f"{format}:64x48"
    result = cli(
        "quantize", network, "--calib", photos, "--camera", camera, *NORMALISATION, "-o", path
    )
    assert result.exit_code == 0, result.output
    model = edgedl.load(path)
    (port,) = model.inputs
    assert (port.shape, port.dtype, port.exponent) == ((48, 64, PIXEL_BYTES[format]), "uint8", 0)
    frames = edgedl.read_data(photos, model).inputs["camera"]
    frames.tofile(tmp_path / "frames.bin")
    for data in (photos, tmp_path / "frames.bin"):
        assert cli("run", path, data, "-o", tmp_path / "y.npy").exit_code == 0
        assert np.array_equal(np.load(tmp_path / "y.npy"), model.run(frames))
    assert sqnr(float_scores(network, photos, format == "grayscale"), model.run(frames)) > 24
    report = json.loads(
        cli("eval", path, "--data", photos, "--reference", network, "--json").stdout
    )
    assert report["sqnr_db"] > 30
    for command in ("verify", "profile"):
        assert cli(command, path, "--data", photos, "--samples", 2).exit_code == 0


def test_dark_calibration_leaves_room_for_bright_frames(network):
    frames = np.random.default_rng(0).integers(40, size=(20, 12, 12, 3), dtype=np.uint8)
    graph = graph_of(edgedl.quantize_model(network, frames, camera="rgb888:12x12"))
    kind = graph.types[graph.inputs[0].feeds.value]
    assert (kind.dtype, kind.exponent) == ("uint8", 0)


def test_a_file_of_other_frames_is_refused(network, photos, tmp_path):
    model = edgedl.quantize_model(network, photos, camera="rgb565:64x48")
    (tmp_path / "frame.raw").write_bytes(bytes(64 * 48 * 3))
    with pytest.raises(edgedl.InputError, match="rgb565:64x48 has 6,144"):
        edgedl.read_data(tmp_path / "frame.raw", model)


def test_a_stage_with_state_and_other_types_joins_and_splits(network):
    source = import_float(network)
    builder = StageBuilder(source.inputs[0], "half_up")
    x = builder.start((432,), "int16", -8, {"kind": "sum"})
    last = builder.value("last", (432,))
    builder.graph.types[last] = builder.graph.types[x]
    builder.graph.states.append(State("last", last, x, np.zeros(432, "i2")))
    stage = builder.finish(builder.fixed("add", "r", [x, last], "int16", -7))
    steps = np.round(normal(3, 30, 432) * 128) / 128
    seen = pass_through(stage, source, steps)["camera"]
    sums = (steps + np.vstack([0 * steps[:1], steps[:-1]])).reshape(30, 1, 12, 12, 3)
    assert np.array_equal(seen, sums.transpose(0, 1, 4, 2, 3))
    alone = edgedl.quantize_model(network, seen)
    joined = join(stage, graph_of(alone))
    check_graph(joined)
    assert np.array_equal(edgedl.Model(joined).run(steps), alone.run(seen))
    front, rest = split(joined)
    assert replace(rest, types={}) == replace(graph_of(alone), types={})
    assert np.array_equal(alone.run(pass_through(front, rest, steps)), alone.run(seen))


def test_a_classifiers_names_reach_reports_and_the_library(network, photos, cli, tmp_path):
    names, path = ["ant", "zebra", "bee", "cat", "dog"], tmp_path / "m.edl"
    (tmp_path / "names.txt").write_text("\n".join(names))
    options = "--camera", "rgb888:64x48", *NORMALISATION, "--labels", tmp_path / "names.txt"
    assert cli("quantize", network, "--calib", photos, *options, "-o", path).exit_code == 0
    model = edgedl.load(path)
    assert model.classes == tuple(names)
    for number, scores in enumerate(model.run(edgedl.read_data(photos, model).inputs)):
        (folder := tmp_path / "sorted" / names[scores.argmax()]).mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.png").write_bytes((photos / f"{number}.png").read_bytes())
    report = json.loads(cli("eval", path, "--data", tmp_path / "sorted", "--json").stdout)
    assert (report["top1"], report["classes"]) == (1, names)
    assert "'zebra'" in cli("inspect", path).stdout
    assert cli("export", path, "-o", tmp_path / "lib").exit_code == 0
    assert "label(best)" in (tmp_path / "lib/examples/Camera/Camera.ino").read_text()
    with pytest.raises(edgedl.InputError, match="name 4 classes"):
        edgedl.quantize_model(network, photos, classes=names[1:])
