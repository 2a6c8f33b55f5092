"""A small trained network that tells four drawn shapes apart. scripts/make_demo.py makes it."""

from pathlib import Path

MODEL, CALIBRATION, EVALUATION = (
    Path(__file__).with_name(name)
    for name in ("shapes.onnx", "shapes_calib.npz", "shapes_eval.npz")
)
