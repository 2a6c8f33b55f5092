"""A stand-in for a trained YOLO model: it finds red and green discs, with weights set by hand."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from PIL import Image, ImageDraw

import edgedl

_SIDE, _STRIDE, _RADIUS = 96, 8, 10  # in the network's pixels
_COLOURS = {"red disc": (230, 30, 30), "green disc": (30, 230, 30)}


def write_network(path: str) -> None:
    """Raw heads. Each cell sees how much colour is around it, and to which side that lies."""
    window = 5 * _STRIDE
    y, x = np.indices((window, window)) + 0.5 - window / 2
    full = np.pi * _RADIUS**2 * 200 / 255  # what a whole disc adds up to
    tint = np.array([1, 1, -2])[:, None, None] / full  # either colour; grey cancels
    sides = np.array([-x, -y, x, y])[:, None] * tint / _STRIDE
    is_near = np.hypot(x, y) < _RADIUS
    scores = np.array([[1, -1, 0], [-1, 1, 0]])[..., None, None] * is_near * 14 / full
    heads = {"box0": (sides, [_RADIUS / _STRIDE] * 4), "score0": (scores, [-7, -7])}
    nodes, constants = [], []
    for name, arrays in heads.items():
        names = [f"{name}/weights", f"{name}/bias"]
        constants += map(numpy_helper.from_array, map(np.float32, arrays), names)
        geometry = {"strides": [_STRIDE] * 2, "pads": [2 * _STRIDE] * 4}
        nodes.append(helper.make_node("Conv", ["images", *names], [name], **geometry))
    image = helper.make_tensor_value_info("images", onnx.TensorProto.FLOAT, (1, 3, _SIDE, _SIDE))
    outputs = [onnx.ValueInfoProto(name=name) for name in heads]
    graph = helper.make_graph(nodes, "toy", [image], outputs, constants)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)


def write_data_set(folder: Path) -> None:
    """In YOLO's format, with photos of 320x240."""
    rng, size, radius = np.random.default_rng(0), (320, 240), _RADIUS * 320 / _SIDE
    for part, count in (("train", 48), ("val", 24)):
        for kind in ("images", "labels"):
            (folder / kind / part).mkdir(parents=True)
        for number in range(count):
            shades = rng.integers(40, 220, (6, 8), np.uint8)
            photo, lines = Image.fromarray(shades).resize(size).convert("RGB"), ""
            for left in rng.permutation([45, 215])[: rng.integers(1, 3)]:
                centre, index = rng.uniform((left, 40), (left + 60, 200)), rng.integers(2)
                colour = list(_COLOURS.values())[index]
                ImageDraw.Draw(photo).ellipse([*centre - radius, *centre + radius], colour)
                shares = np.r_[centre, 2 * radius, 2 * radius] / (size * 2)
                lines += f"{index} {' '.join(map(str, shares))}\n"
            photo.save(folder / "images" / part / f"{number}.png")
            (folder / "labels" / part / f"{number}.txt").write_text(lines)
    (folder / "classes.txt").write_text("\n".join(_COLOURS))


if __name__ == "__main__":  # writes the quantized model, for trying an export
    with tempfile.TemporaryDirectory() as scratch:
        write_network(network := f"{scratch}/toy.onnx")
        write_data_set(Path(scratch))
        options = {"camera": "rgb565:320x240", "detect": "yolo", "classes": list(_COLOURS)}
        model = edgedl.quantize_model(network, f"{scratch}/images/train", std=255, **options)
    model.save(sys.argv[1])
