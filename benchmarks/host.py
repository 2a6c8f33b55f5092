"""`Model.run` beside onnxruntime's int8, in many short turns within one run.

python -m benchmarks.host [MODEL.onnx MODEL.edl SAMPLES.npy] adds a model of your own.
"""

import logging
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from itertools import cycle
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from onnxruntime import quantization

import edgedl
from benchmarks.models import load_samples, onnx_path
from edgedl.cli.output import print_table
from edgedl.core.numerics import Array

MODELS = ("kws", "resnet8", "vww", "ad01")


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, name: str, samples: Array) -> None:
        self._feeds = iter([{name: sample[None]} for sample in samples])

    def get_next(self) -> dict[str, Array] | None:
        return next(self._feeds, None)


def rival(source: Path, input_name: str, calibration: Array) -> onnxruntime.InferenceSession:
    """QDQ with uint8 activations and int8 weights, its quickest form on x86, on one thread."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 3
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "int8.onnx")
        reader = Calibration(input_name, calibration)
        unsigned = quantization.QuantType.QUInt8
        quantization.quantize_static(source, path, reader, activation_type=unsigned)
        return onnxruntime.InferenceSession(path, options)


def median_seconds(
    calls: Sequence[Callable[[], object]], repeats: int, turns: int, clock: Callable[[], float]
) -> list[float]:
    seconds = np.empty((turns, len(calls)))
    for turn, index in np.ndindex(seconds.shape):
        calls[index]()  # so that each starts with its own data in the cache
        start = clock()
        for _ in range(repeats):
            calls[index]()
        seconds[turn, index] = (clock() - start) / repeats
    return list(np.median(seconds, axis=0))


def measure(source: Path, model: edgedl.Model, samples: Array) -> tuple[float, ...]:
    """Each call takes the next sample, since our time depends a little on the data."""
    name = model.inputs[0].name
    session = rival(source, name, samples[:16])
    own, other = (cycle([sample[None] for sample in samples[:16]]) for _ in range(2))
    calls = [lambda: model.run(next(own)), lambda: session.run(None, {name: next(other)})]
    (once,) = median_seconds(calls[:1], 1, 5, time.perf_counter)
    ours, theirs = median_seconds(calls, ceil(0.001 / once), 100, time.thread_time)
    batch = samples.take(range(ceil(0.1 / ours)), axis=0, mode="wrap")
    calls = [lambda: model.run(batch), lambda: model.run(batch, threads=2)]
    one, two = median_seconds(calls, 1, 3, time.perf_counter)
    return ours * 1e6, theirs * 1e6, theirs / ours, one / two


def main() -> None:
    logging.disable(logging.WARNING)  # onnxruntime's advice
    rows: dict[str, Sequence[Any]] = {}
    for name in MODELS:
        model = edgedl.quantize_model(onnx_path(name), load_samples(name, "calib"))
        rows[name] = measure(onnx_path(name), model, load_samples(name, "eval"))
    means = [statistics.geometric_mean(row[column] for row in rows.values()) for column in (2, 3)]
    rows["geometric mean"] = None, None, *means
    if sys.argv[1:]:
        source, quantized, samples = map(Path, sys.argv[1:])
        rows[source.stem] = measure(source, edgedl.load(quantized), np.load(samples).astype("f4"))
    print_table(
        ("model", "edgedl, µs", "onnxruntime int8, µs", "times as fast", "two threads over one"),
        [(name, *row[:2], f"{row[2]:.2f}", f"{row[3]:.2f}") for name, row in rows.items()],
    )


if __name__ == "__main__":
    main()
