"""The accuracy promised for the outside models and graphs, on data that calibration never saw."""

import numpy as np
import onnxruntime
import pytest

import edgedl
from benchmarks.accuracy import float_outputs
from benchmarks.models import load_labels, load_samples, onnx_path
from edgedl.core.numerics import sqnr

pytestmark = pytest.mark.filterwarnings("error::edgedl.AccuracyWarning")
SLOW = pytest.mark.slow


@pytest.mark.parametrize(
    ("name", "target"),
    [
        pytest.param("kws", 30, marks=SLOW),
        pytest.param("resnet8", 29, marks=SLOW),
        pytest.param("vww", 33, marks=SLOW),
        ("mnist", 42),
        ("ad01", 44),
    ],
)
def test_the_reference_models(shared, name, target):
    x, labels = load_samples(name, "eval"), load_labels(name, "eval")
    calibration, expected = load_samples(name, "calib"), float_outputs(name, x)
    model = edgedl.quantize_model(onnx_path(name), calibration, labels=load_labels(name, "calib"))
    actual = model.run(x)
    assert sqnr(expected, actual) >= target
    if name in ("kws", "resnet8", "mnist"):
        lost = np.mean(expected.argmax(1) == labels) - np.mean(actual.argmax(1) == labels)
        assert abs(lost) <= 0.005
    wide = edgedl.quantize_model(onnx_path(name), calibration, bits=16)
    assert sqnr(expected, wide.run(x)) >= 60


@SLOW
def test_an_input_that_saturates_does_not_spoil_the_weights(shared):
    x = load_samples("kws", "eval")
    model = edgedl.quantize_model(onnx_path("kws"), load_samples("kws", "calib"), io_bits=8)
    (port,), expected = model.inputs, float_outputs("kws", x)
    assert x.min() < -128 * 2.0**port.exponent
    rounded = edgedl.quantize(x, port.dtype, port.exponent).dequantize()
    assert sqnr(expected, model.run(x)) > sqnr(expected, float_outputs("kws", rounded)) - 1.5


@SLOW
def test_photos_that_were_not_divided_by_255_are_noticed(shared):
    x, labels = load_samples("vww", "calib") * 255, load_labels("vww", "calib")
    with pytest.warns(edgedl.AccuracyWarning) as caught:
        edgedl.quantize_model(onnx_path("vww"), x, labels=labels)
    assert "--std 255" in str(caught[0].message)


@SLOW
@pytest.mark.parametrize(("bits", "target"), [(8, 25), (16, 50)])
def test_the_exported_graphs(shared, bits, target):
    paths = sorted(shared.glob("graphs/*.onnx"))
    assert paths
    for path in paths:
        session = onnxruntime.InferenceSession(path)
        (port,) = session.get_inputs()
        calibration, x = np.random.default_rng(0).standard_normal((2, 32, *port.shape[1:]), "f4")
        expected = np.concatenate([session.run(None, {port.name: s[None]})[0] for s in x])
        actual = edgedl.quantize_model(path, calibration, bits).run(x)
        assert sqnr(expected, actual) >= target, path.name
