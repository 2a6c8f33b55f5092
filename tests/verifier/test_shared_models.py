"""The whole path on real models and samples."""

import json

import numpy as np
import pytest

import edgedl
from benchmarks.models import SAMPLES, load_labels, load_samples, onnx_path

pytestmark = pytest.mark.slow

SERIAL_BUDGET = 30 * 115200 // 10


def report_of(cli, *arguments):
    result = cli(*arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.mark.parametrize("name", SAMPLES)
def test_it_verifies_and_runs_alike(cli, shared, needs_emu, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    calibration, x = load_samples(name, "calib")[:16], load_samples(name, "eval")[:3]
    model = edgedl.quantize_model(onnx_path(name), calibration)
    model.save("m.edl")
    np.save("x.npy", x)
    for device, inputs in (("native", ["--samples", 4]), ("emu", ["--data", "x.npy"])):
        report = report_of(cli, "verify", "m.edl", "--device", device, *inputs)
        assert report["passed"]
        assert report["placement"] != "layer by layer"
    report_of(cli, "run", "m.edl", "x.npy", "-o", "y.npy", "--device", "emu")
    np.testing.assert_array_equal(np.load("y.npy"), model.run(x), strict=True)


def test_kws_meets_its_targets(cli, shared, needs_emu, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    source, path = onnx_path("kws"), tmp_path / "kws.edl"
    calibration, data = (shared / "samples" / f"kws_{part}.npz" for part in ("calib", "eval"))
    assert cli("quantize", source, "--calib", calibration, "-o", path).exit_code == 0
    on_emu = (path, "--device", "emu", "--data", data)
    assert report_of(cli, "verify", *on_emu)["bytes_moved"] < SERIAL_BUDGET
    assert report_of(cli, "profile", *on_emu)["instructions"] <= 12_000_000

    x, labels = load_samples("kws", "eval"), load_labels("kws", "eval")
    session = onnxruntime.InferenceSession(source)
    (real,) = session.run(None, {session.get_inputs()[0].name: x})
    float_top1, top1 = (np.mean(y.argmax(1) == labels) for y in (real, edgedl.load(path).run(x)))
    assert top1 >= float_top1 - 0.01
