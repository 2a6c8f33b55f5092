"""The outside models and samples that the benchmarks measure."""

from pathlib import Path

import numpy as np

from edgedl.core.numerics import Array

DATA = Path(__file__).parent.parent.parent / "shared" / "data"
# Each model's sample files, and what their values are divided by.
SAMPLES = {
    "kws": ("kws", 1),
    "resnet8": ("cifar10", 1),
    "vww": ("vww", 255),
    "mnist": ("mnist", 255),
    "ad01": ("ad01", 1),
}


def onnx_path(model: str) -> Path:
    return DATA / "models" / f"{model}.onnx"


def load_samples(model: str, split: str) -> Array:
    """The "calib" or "eval" inputs, as the model takes them."""
    stem, divisor = SAMPLES[model]
    return np.load(DATA / "samples" / f"{stem}_{split}.npz")["x"].astype(np.float32) / divisor


def load_labels(model: str, split: str) -> Array:
    return np.load(DATA / "samples" / f"{SAMPLES[model][0]}_{split}.npz")["y"]
