"""Each model's output SQNR and top-1 on its evaluation samples, against onnxruntime's float."""

import time
from typing import Any

import numpy as np
import onnxruntime

import edgedl
from benchmarks.models import SAMPLES, load_labels, load_samples, onnx_path
from edgedl.cli.output import print_table
from edgedl.core.numerics import Array, sqnr

SETTINGS: dict[str, dict[str, Any]] = {
    "default": {},
    "--io-bits 8": {"io_bits": 8},
    "--bits 16": {"bits": 16},
}


def float_outputs(model: str, samples: Array) -> Array:
    session = onnxruntime.InferenceSession(onnx_path(model))
    name = session.get_inputs()[0].name
    return np.concatenate([session.run(None, {name: sample[None]})[0] for sample in samples])


def percent(predicted: Array, wanted: Array) -> str:
    return f"{100 * np.mean(predicted == wanted):6.2f}"


def main() -> None:
    rows = []
    for name in SAMPLES:
        samples, labels = load_samples(name, "eval"), load_labels(name, "eval")
        expected, classifies = float_outputs(name, samples), labels.any()
        if classifies:
            rows.append((name, "float", None, percent(expected.argmax(1), labels), None, None))
        for setting, options in SETTINGS.items():
            start = time.process_time()
            model = edgedl.quantize_model(onnx_path(name), load_samples(name, "calib"), **options)
            seconds, actual = time.process_time() - start, model.run(samples)
            top1, agreement = (
                percent(actual.argmax(1), wanted) if classifies else None
                for wanted in (labels, expected.argmax(1))
            )
            rows.append((name, setting, sqnr(expected, actual), top1, agreement, seconds))
    print_table(("model", "options", "SQNR dB", "top-1 %", "agreement %", "CPU s"), rows)


if __name__ == "__main__":
    main()
