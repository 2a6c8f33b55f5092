"""From a YOLO export to boxes, through every command."""

import json
import subprocess

import numpy as np
import onnxruntime
import pytest
from PIL import Image

import edgedl
from edgedl.model import graph_of
from edgedl.reports.boxes import Boxes, boxes_in
from edgedl.reports.evaluation.detection import average_precisions
from edgedl.support.sources import FIRMWARE
from tests.vision.yolo_nets import HEIGHT, WIDTH, Net, write_data_set, write_yolo

NAMES = ['say "??/ \\', "grün */ %s <b>"]
SUPPORT = FIRMWARE.parent / "tests/support"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_data_set(tmp_path_factory.mktemp("patches"), 18)


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    path = tmp_path_factory.mktemp("yolo") / "yolo.onnx"
    return write_yolo(path, author="Ultralytics", names=str(dict(enumerate(NAMES))))


@pytest.fixture(scope="module")
def model_path(network, data):
    """Its frames are squarer than the network's picture, so that it letterboxes."""
    model = edgedl.quantize_model(network, data, detect="yolo", camera="rgb565:96x96", max_iou=0.1)
    model.save(network.with_suffix(".edl"))
    return network.with_suffix(".edl")


def overlap(a, b):
    common = np.prod((np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0))
    return common / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - common)


def expected_rows(network, picture, max_iou):
    """Of corners, score and class: onnxruntime's table, suppressed in the plainest way."""
    (table,) = onnxruntime.InferenceSession(network).run(None, {"images": picture[None]})
    kept = []
    for row in sorted(table[0].T, key=lambda row: -row[4:].max()):
        box, kind = np.r_[row[:2] - row[2:4] / 2, row[:2] + row[2:4] / 2], row[4:].argmax()
        rivals = [other[:4] for other in kept if other[5] == kind]
        if row[4 + kind] > 0.25 and all(overlap(box, rival) <= max_iou for rival in rivals):
            kept.append(np.r_[box, row[4 + kind], kind])
    return np.reshape(kept, (-1, 6)).clip(0, [WIDTH, HEIGHT, WIDTH, HEIGHT, 1, np.inf])


@pytest.mark.parametrize(
    ("ending", "bins", "classes"),
    [
        *[("stock", 4, 2), ("stock", 1, 4), ("raw", 1, 2), ("raw", 4, 3)],
        *[("normalised", 4, 2), ("picks", 1, 2), ("shifted", 1, 2)],
    ],
)
def test_the_boxes_are_the_float_models(ending, bins, classes, data, tmp_path):
    path = write_yolo(tmp_path / "net.onnx", ending, bins, classes)
    model = edgedl.quantize_model(path, data, detect="yolo", std=255, max_iou=0.1)
    # Only decoding that is not Ultralytics' stays in the network.
    assert any(node.op == "sub" for node in graph_of(model).nodes) == (ending == "shifted")
    stock = write_yolo(
        tmp_path / "stock.onnx", ending if ending == "shifted" else "", bins, classes
    )
    pictures, total = edgedl.read_data(data, model).inputs["images"], 0
    results = model.run(pictures)
    for picture, found in zip(pictures, boxes_in(results), strict=True):
        wanted = expected_rows(stock, picture[0].astype("f4") / 255, 0.1)
        assert len(found.scores) == len(wanted)
        assert np.all(np.diff(found.scores) <= 0)
        for row in np.c_[found.corners, found.scores, found.classes]:
            assert (np.abs(wanted - row) <= [0.4] * 4 + [0.03, 0]).all(1).any()
        total += len(wanted)
    assert total == results["count"].sum() >= 18
    absent = np.arange(results["scores"].shape[1]) >= results["count"].reshape(-1, 1)
    assert not any(results[name][absent].any() for name in ("boxes", "scores", "classes"))


def test_boxes_are_in_the_frames_pixels(model_path):
    frame = np.zeros((96, 96, 2), np.uint8)
    frame[32:64, 16:48] = 0x07, 0xE0  # on a coarse cell: the picture is half as large, with borders
    results = edgedl.load(model_path).run(frame)
    (found,) = boxes_in(results)
    assert found.classes.tolist() == [1]
    assert found.corners[0] == pytest.approx([12, 28, 52, 68], abs=1.5)


def test_eval_gives_map_and_names(model_path, network, data, cli, tmp_path):
    arguments = "eval", model_path, "--data", data, "--reference", network
    report = json.loads(cli(*arguments, "--json").stdout)
    assert [row["name"] for row in report["precisions"]] == NAMES
    assert sum(row["objects"] for row in report["precisions"]) == 18
    assert report["map"] == pytest.approx(report["reference_map"], abs=0.02)
    assert report["agreement"] > 0.8  # cells of one patch tie
    assert "mAP50-95" in cli(*arguments, "--report", tmp_path / "r.html").stdout
    assert "&lt;b&gt;" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_boxes_meet_the_labels_and_the_photos(network, data, cli, tmp_path):
    path = tmp_path / "m.edl"
    options = "--detect", "yolo", "--camera", "yuv422:128x96", "--max-iou", 0.1
    assert cli("quantize", network, "--calib", data, *options, "-o", path).exit_code == 0
    report = json.loads(cli("eval", path, "--data", data / "images", "--json").stdout)
    assert report["map50"] == 1 > report["map"]
    assert "Drew 18 boxes" in cli("run", path, data, "--draw", tmp_path / "drawn").stdout
    for number in range(3):
        photo = np.asarray(Image.open(data / f"images/{number}.png"))
        drawn = np.asarray(Image.open(tmp_path / f"drawn/{number}.boxes.png"))
        assert (photo != drawn).any() == bool(number)
    assert "join the data" in cli("run", path, data, "--draw", data / "images/drawn").output


def test_frames_are_drawn_too(model_path, cli, tmp_path):
    (tmp_path / "frames.bin").write_bytes(b"\x00\x1f" * 96 * 96 * 2)
    assert cli("run", model_path, tmp_path / "frames.bin", "--draw", tmp_path).exit_code == 0
    assert Image.open(tmp_path / "frames_1.boxes.png").getpixel((5, 5)) == (0, 0, 248)


def test_average_precision_by_hand():
    def boxes(*lefts):
        corners = np.array([[left, 0, left + 10, 10] for left in lefts])
        return Boxes(corners, -np.arange(len(lefts)), np.zeros(len(lefts), int))

    # A hit, the same object again, a miss, and a hit with an overlap of 2/3. One is never found.
    (found,) = average_precisions([boxes(0, 0, 50, 22)], [boxes(0, 20, 80)]).values()
    assert found == pytest.approx([(34 + 33 / 2) / 101] * 4 + [34 / 101] * 6)


def test_yolov5s_objectness_counts(tmp_path):
    net, rows = Net(), 3 * (16 + 4 + 1)
    weights = np.random.default_rng(0).normal(0, 2, (3, rows * 7))
    means = net("Flatten", net("GlobalAveragePool", "images"))
    shares = net("Sigmoid", net("Reshape", net("MatMul", means, weights), [1, rows, 7]))
    table = net("Mul", shares, [32.0, 32, 8, 8, 1, 1, 1])
    path = net.save(tmp_path / "v5.onnx", {"images": (1, 3, 32, 32)}, {"output0": table})
    x = np.random.default_rng(1).random((20, 3, 1, 1), "f4") * np.ones((32, 32), "f4")
    model = edgedl.quantize_model(path, x, 16, detect="yolo", max_iou=1, min_score=0)
    wanted = onnxruntime.InferenceSession(path).run(None, {"images": x[:1]})[0][0]
    scores = np.sort(wanted[:, 4] * wanted[:, 5:].max(1))[::-1]
    assert model.run(x[:1])["scores"][0] == pytest.approx(scores, abs=0.01)


@pytest.mark.parametrize(
    ("ending", "options", "message"),
    [
        ("pose", {}, "does not hold boxes and probabilities"),
        ("stock", {"classes": ["one"]}, "name 1 classes .* has 2"),
        ("stock", {"min_score": 25}, "from 0 to 1"),
        ("stock", {"detect": None, "max_boxes": 5}, "need --detect"),
    ],
)
def test_refusals(ending, options, message, data, tmp_path):
    with pytest.raises(edgedl.InputError, match=message):
        path = write_yolo(tmp_path / "net.onnx", ending)
        edgedl.quantize_model(path, data, **{"detect": "yolo"} | options)


@pytest.mark.parametrize(("height", "stride"), [(256, 32), (240, 32), (200, 32), (96, 24)])
def test_a_stride_is_found_though_its_last_cell_is_cut_short(tmp_path, height, stride):
    net = Net()
    means = net(
        "AveragePool", "images", kernel_shape=[stride] * 2, strides=[stride] * 2, ceil_mode=1
    )
    heads = {
        "box": net("Conv", means, np.zeros((4, 3, 1, 1)), np.full(4, 0.25)),
        "score": net("Conv", means, np.full((1, 3, 1, 1), 3.0), [-6.0]),
    }
    path = net.save(tmp_path / "raw.onnx", {"images": (1, 3, height, 96)}, heads)
    pictures = np.random.default_rng(0).random((16, 3, 1, 1), "f4") * np.ones((height, 96), "f4")
    model = edgedl.quantize_model(path, pictures, detect="yolo")
    picture = np.zeros((1, 3, height, 96), "f4")
    picture[..., 3 * stride : 4 * stride, :stride] = 1
    (found,) = boxes_in(model.run(picture))
    assert found.corners.ravel() == pytest.approx(np.array([1, 13, 3, 15]) * stride / 4, abs=0.5)


def test_bytes_without_a_std_are_warned_of(data, tmp_path):
    with pytest.warns(edgedl.AccuracyWarning, match="--std 255"):
        edgedl.quantize_model(write_yolo(tmp_path / "n.onnx", "raw"), data, detect="yolo")


@pytest.mark.slow
@pytest.mark.parametrize("target", ["esp32c3", "esp32s3"])
def test_it_is_exact_on_the_chips(target, model_path, data, cli):
    options = "--device", "emu", "--target", target, "--samples", 3
    result = cli("verify", model_path, "--data", data, *options)
    assert result.exit_code == 0, result.output


@pytest.mark.slow
def test_the_camera_sketch_prints_the_boxes(model_path, data, cli, tmp_path):
    model = edgedl.load(model_path)
    frame = edgedl.read_data(data / "images/2.png", model).inputs["images"]
    assert cli("export", model_path, "-o", tmp_path / "lib", "--name", "yolo").exit_code == 0
    sources = [
        *tmp_path.glob("lib/src/**/*.cpp"),
        "-xc++",
        tmp_path / "lib/examples/Camera/Camera.ino",
    ]
    folders = f"-I{SUPPORT}/arduino", f"-I{SUPPORT}/camera", f"-I{tmp_path}/lib/src"
    command = ["g++", "-std=c++11", "-Wall", "-Wextra", "-Werror", *folders, *sources]
    subprocess.run([*command, "-o", tmp_path / "sketch"], check=True)
    printed = subprocess.check_output(tmp_path / "sketch", input=frame.tobytes()).decode()
    (found,) = boxes_in(model.run(frame))
    numbers = np.floor(np.c_[found.scores * 100, found.corners] + 0.5).astype(int)
    assert len(numbers) and printed.splitlines() == [
        "{} {}%: from {},{} to {},{}".format(NAMES[kind], *row)
        for kind, row in zip(found.classes, numbers, strict=True)
    ]
