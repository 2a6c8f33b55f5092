"""`Model.run` beside onnxruntime's int8, in turns within one run."""

import logging
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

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


def rival(name: str, input_name: str, calibration: Array) -> onnxruntime.InferenceSession:
    """QDQ with uint8 activations and int8 weights, its quickest form on x86, on one thread."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "int8.onnx")
        reader = Calibration(input_name, calibration)
        unsigned = quantization.QuantType.QUInt8
        quantization.quantize_static(onnx_path(name), path, reader, activation_type=unsigned)
        return onnxruntime.InferenceSession(path, options)


def best_seconds(calls: Sequence[Callable[[], object]], repeats: int) -> list[float]:
    """For each call, its mean time in the best of seven turns."""
    best = [float("inf")] * len(calls)
    for _ in range(7):
        for index, call in enumerate(calls):
            start = time.perf_counter()
            for _ in range(repeats):
                call()
            best[index] = min(best[index], (time.perf_counter() - start) / repeats)
    return best


def measure(name: str) -> tuple[str, float, float, float, float]:
    calibration, samples = load_samples(name, "calib"), load_samples(name, "eval")
    model = edgedl.quantize_model(onnx_path(name), calibration)
    input_name = model.inputs[0].name
    session = rival(name, input_name, calibration)
    x = samples[:1]
    ours, theirs = best_seconds(
        [lambda: model.run(x), lambda: session.run(None, {input_name: x})], 200
    )
    batch = samples.take(range(int(0.3 / ours)), axis=0, mode="wrap")
    one, two = best_seconds([lambda: model.run(batch), lambda: model.run(batch, threads=2)], 1)
    return name, ours * 1e6, theirs * 1e6, theirs / ours, one / two


def main() -> None:
    logging.disable(logging.WARNING)  # onnxruntime's advice
    rows = [measure(name) for name in MODELS]
    means = [statistics.geometric_mean(row[column] for row in rows) for column in (3, 4)]
    print_table(
        ("model", "edgedl, µs", "onnxruntime int8, µs", "times as fast", "two threads over one"),
        [
            (*row[:3], f"{row[3]:.2f}", f"{row[4]:.2f}")
            for row in [*rows, ("geometric mean", None, None, *means)]
        ],
    )


if __name__ == "__main__":
    main()
