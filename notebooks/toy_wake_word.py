"""A made-up wake word, three whistled notes that rise, and a streaming model that hears it."""

import sys
import tempfile
from itertools import permutations
from pathlib import Path

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from onnx import helper, numpy_helper

import edgedl

RATE, STEP = 16_000, 480
_NOTES = (700, 1100, 1700)  # in hertz
_NOTE, _SLOT = 5 * STEP, 35 * STEP  # samples of a note, and from one tune to the next
_FRAMES, _BANDS = 60, 40  # that the model sees at once


def recording(seed: int, tunes: int = 8) -> tuple[np.ndarray, np.ndarray]:
    """int16 samples of the notes in any order, over noise, and the samples at which words end."""
    rng, orders = np.random.default_rng(seed), list(permutations(_NOTES))
    sound, ends = rng.normal(0, 100, (tunes + 1) * _SLOT), []
    for index in range(tunes):
        order = orders[rng.integers(1, len(orders)) if rng.random() < 0.6 else 0]
        pitches = np.repeat(order, _NOTE) * rng.uniform(0.97, 1.03)
        start = index * _SLOT + _SLOT // 2 + rng.integers(4 * STEP)
        tune = np.sin(2 * np.pi * np.cumsum(pitches) / RATE) * rng.uniform(1500, 9000)
        sound[start : start + len(tune)] += tune
        ends += [start + len(tune)] if order == _NOTES else []
    return sound.astype(np.int16), np.array(ends)


def write_model(path: Path | str) -> None:
    """Fits a logistic regression to the very features that the chip will compute."""
    sound, ends = recording(0, tunes=60)
    features = edgedl.features(sound, "microwakeword")
    windows = sliding_window_view(features, (_FRAMES, _BANDS))[::3].reshape(-1, _FRAMES * _BANDS)
    times = (3 * np.arange(len(windows)) + _FRAMES) / 3  # in steps
    distance = np.abs(times[:, None] - ends / STEP).min(1)
    is_clear = (distance < 4) | (distance > 8)
    x, y = np.c_[windows / 26, np.ones(len(windows), "f4")][is_clear], distance[is_clear] < 4
    weights, speed = np.zeros((2, x.shape[1]), np.float32)
    for _ in range(300):
        errors = 0.5 + 0.5 * np.tanh(x @ weights / 2) - y
        speed = 0.97 * speed - 0.5 * (errors @ x) / len(x)
        weights += speed

    nodes = [
        helper.make_node("Concat", ["history", "frames"], ["window"], axis=1),
        helper.make_node("Slice", ["window", "first", "last", "time"], ["next_history"]),
        helper.make_node("Flatten", ["window"], ["flat"]),
        helper.make_node("Gemm", ["flat", "weights", "bias"], ["logit"]),
        helper.make_node("Sigmoid", ["logit"], ["score"]),
    ]
    constants = {"first": [3], "last": [_FRAMES], "time": [1]}
    constants |= {"weights": weights[:-1, None] / 26, "bias": weights[-1:]}
    history = (1, _FRAMES - 3, _BANDS)
    inputs, outputs = (
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name, shape in side]
        for side in (
            [("frames", (1, 3, _BANDS)), ("history", history)],
            [("score", (1, 1)), ("next_history", history)],
        )
    )
    arrays = [numpy_helper.from_array(np.array(value), name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "toy_wake_word", inputs, outputs, arrays)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)


def quantized() -> edgedl.Model:
    with tempfile.TemporaryDirectory() as folder:
        write_model(path := Path(folder, "word.onnx"))
        state = {"history": "next_history"}
        return edgedl.quantize_model(path, recording(1)[0], frontend="microwakeword", state=state)


if __name__ == "__main__":
    quantized().save(sys.argv[1])
