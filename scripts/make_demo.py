"""Trains the demo's small network on drawn shapes, and writes it with its samples.

Run it from the project's root. It needs only NumPy and onnx.
"""

from pathlib import Path

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from onnx import helper, numpy_helper

from edgedl.core.numerics import Array

FOLDER = Path("edgedl/demo")
SIDE = 16
SHAPES = ("disc", "ring", "cross", "frame")
CHANNELS = (1, 8, 16, 32)
STEPS, BATCH = 1500, 64


def draw(rng: np.random.Generator, count: int) -> tuple[Array, Array]:
    """Noisy 8-bit pictures [count, SIDE, SIDE, 1] of a turned shape, and which shape each is."""
    labels = rng.integers(len(SHAPES), size=count)
    low, high = [6, 6, 3.5, 0, 90], [9, 9, 5.5, np.pi, 200]
    top, left, radius, turn, ink = rng.uniform(low, high, (count, 5)).T[..., None, None]
    rows, columns = np.mgrid[:SIDE, :SIDE]
    point = (columns - left + 1j * (rows - top)) * np.exp(1j * turn)
    sides = np.abs([point.real, point.imag])
    distances = np.stack(
        [
            np.abs(point) - radius,
            np.abs(np.abs(point) - radius) - 0.8,
            np.maximum(sides.min(0) - 0.8, sides.max(0) - radius),
            np.abs(sides.max(0) - 0.9 * radius) - 0.8,
        ]
    )[labels, np.arange(count)]
    pictures = 30 + ink * np.clip(0.5 - distances, 0, 1) + rng.normal(0, 15, distances.shape)
    return pictures.clip(0, 255).astype(np.uint8)[..., None], labels


def patches(x: Array) -> Array:
    """The 3x3 windows at stride 2, as [N, H/2, W/2, C * 9]."""
    padded = np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)])
    windows = sliding_window_view(padded, (3, 3), axis=(1, 2))[:, ::2, ::2]
    return windows.reshape(*windows.shape[:3], -1)


def scatter(gradient: Array) -> Array:
    """The transpose of `patches`."""
    count, side = gradient.shape[0], 2 * gradient.shape[1]
    taps = gradient.reshape(*gradient.shape[:3], -1, 3, 3)
    padded = np.zeros((count, side + 2, side + 2, taps.shape[3]))
    for y, x in np.ndindex(3, 3):
        padded[:, y : y + side : 2, x : x + side : 2] += taps[..., y, x]
    return padded[:, 1:-1, 1:-1]


def gradients(weights: list[Array], biases: list[Array], x: Array, labels: Array) -> list[Array]:
    """Of the cross-entropy, for the weights and then the biases."""
    read, active = [], []
    for weight, bias in zip(weights[:-1], biases[:-1], strict=True):
        read.append(patches(x))
        x = np.maximum(read[-1] @ weight + bias, 0)
        active.append(x > 0)
    pooled = x.mean((1, 2))
    odds = np.exp(pooled @ weights[-1] + biases[-1])
    error = (odds / odds.sum(1, keepdims=True) - np.eye(len(SHAPES))[labels]) / len(x)
    by_weight, by_bias = [pooled.T @ error], [error.sum(0)]
    error = (error @ weights[-1].T)[:, None, None] / x[0, ..., 0].size
    for layer in reversed(range(len(read))):
        error = error * active[layer]
        by_weight.insert(0, np.tensordot(read[layer], error, ((0, 1, 2), (0, 1, 2))))
        by_bias.insert(0, error.sum((0, 1, 2)))
        error = scatter(error @ weights[layer].T)
    return by_weight + by_bias


def train(rng: np.random.Generator) -> tuple[list[Array], list[Array]]:
    fan_ins, fan_outs = (
        [*(9 * c for c in CHANNELS[:-1]), CHANNELS[-1]],
        [*CHANNELS[1:], len(SHAPES)],
    )
    weights = [
        rng.normal(0, (2 / i) ** 0.5, (i, o)) for i, o in zip(fan_ins, fan_outs, strict=True)
    ]
    biases = [np.zeros(size) for size in fan_outs]
    moments = [np.zeros((2, *array.shape)) for array in weights + biases]
    for step in range(STEPS):
        pictures, labels = draw(rng, BATCH)
        slopes = gradients(weights, biases, pictures / 255, labels)
        for array, slope, moment in zip(weights + biases, slopes, moments, strict=True):  # Adam
            moment[0] += 0.1 * (slope - moment[0])
            moment[1] += 0.01 * (slope**2 - moment[1])
            array -= 0.01 * (1 - step / STEPS) * moment[0] / (np.sqrt(moment[1]) + 1e-8)
    weights[0] /= 255  # the saved model takes the bytes as they are
    return weights, biases


def to_onnx(weights: list[Array], biases: list[Array]) -> onnx.ModelProto:
    nodes, arrays, x = [], {"w": weights[-1], "b": biases[-1]}, "picture"
    for number, (weight, bias) in enumerate(zip(weights[:-1], biases[:-1], strict=True), 1):
        arrays |= {f"w{number}": weight.T.reshape(len(bias), -1, 3, 3), f"b{number}": bias}
        name, inputs = f"conv{number}", [x, f"w{number}", f"b{number}"]
        nodes.append(helper.make_node("Conv", inputs, [name], name, strides=[2, 2], pads=[1] * 4))
        nodes.append(helper.make_node("Relu", [name], [x := f"relu{number}"], x))
    nodes += [
        helper.make_node("GlobalAveragePool", [x], ["pool"], "pool"),
        helper.make_node("Flatten", ["pool"], ["flatten"], "flatten"),
        helper.make_node("Gemm", ["flatten", "w", "b"], ["logits"], "classifier"),
        helper.make_node("Softmax", ["logits"], ["shape"], "softmax"),
    ]
    graph = helper.make_graph(
        nodes,
        "shapes",
        [helper.make_tensor_value_info("picture", onnx.TensorProto.FLOAT, ["N", 1, SIDE, SIDE])],
        [helper.make_tensor_value_info("shape", onnx.TensorProto.FLOAT, ["N", len(SHAPES)])],
        [numpy_helper.from_array(a.astype(np.float32), name) for name, a in arrays.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def main() -> None:
    rng = np.random.default_rng(0)
    onnx.save(to_onnx(*train(rng)), FOLDER / "shapes.onnx")
    for name, count in (("calib", 128), ("eval", 200)):
        pictures, labels = draw(rng, count)
        np.savez_compressed(
            FOLDER / f"shapes_{name}.npz", x=pictures.transpose(0, 3, 1, 2), y=labels
        )


if __name__ == "__main__":
    main()
