"""Nonsense is refused or warned about, and sound data passes in silence."""

import numpy as np
import pytest

from edgedl import AccuracyWarning, InputError
from edgedl.core.batches import to_chip
from edgedl.quantizer import quantize_graph, warn_if_outside_range
from tests.quantizer.nets import Net, draw, quantized, run_float

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def source():
    net = Net(10)
    return net.finish(net.dense(net.dense(net.x, 16, min=0.0), 4))


@pytest.mark.parametrize(
    ("value", "words"), [(np.nan, "NaN"), (-np.inf, "an infinite"), (1e300, "the huge")]
)
def test_a_value_that_is_no_number_is_refused_with_its_sample(source, value, words):
    x = draw(source, 30_000, 0).astype(np.float64)
    x[29_001, 3] = value
    with pytest.raises(InputError, match=f"sample 29001 has {words}"):
        quantized(source, x)


@pytest.mark.parametrize(
    ("x", "words"),
    [
        (np.zeros((0, 10)), "empty"),
        (np.full((20, 10), 3), "constant.*is 3"),
        (np.tile(np.arange(10), (20, 1)), "constant.*equal sample 0"),
    ],
)
def test_empty_and_constant_data_are_refused(source, x, words):
    with pytest.raises(InputError, match=words):
        quantized(source, x)


def test_a_function_outside_its_domain_is_named():
    net = Net(10)
    source = net.finish(net.add("table", "logarithm", [net.x], steps=[["log"]]))
    x = np.abs(draw(source, 20, 0)) + 0.1
    x[7, 2] = -1
    with pytest.raises(InputError, match=r"sample 7.*'logarithm'"):
        quantized(source, x)


@pytest.mark.parametrize("samples", [1, 2, 15])
def test_few_samples_warn_and_still_give_a_model(source, samples):
    with pytest.warns(AccuracyWarning, match="too few"):
        quantized(source, draw(source, samples, 0))


def test_labels_that_the_float_model_misses_warn(source):
    x = draw(source, 200, 0)
    labels = run_float(source, x)[0].argmax(2).ravel()
    quantize_graph(source, x, labels=labels)
    with pytest.warns(AccuracyWarning, match="near chance"):
        quantize_graph(source, x, labels=np.roll(labels, 1))
    with pytest.raises(InputError, match="199 labels"):
        quantize_graph(source, x, labels=labels[1:])


def test_a_poor_result_warns():
    net = Net(10)
    source = net.finish(net.add("sub", "sub", [net.x, net.constant("offset", [[1000.0]])]))
    with pytest.warns(AccuracyWarning, match="under 15 dB"):
        quantized(source, draw(source, 32, 0) + 1000, io_bits=8)


@pytest.mark.parametrize("bits", [8, 16])
def test_data_on_another_scale_warns(source, bits):
    calibration, x = np.random.default_rng(0).random((2, 32, 10))
    graph = quantized(source, calibration, bits=bits)
    warn_if_outside_range(graph, to_chip(graph, x * 1.3))
    for wrong, words in ((x * 255, "outside"), (x * 2 - 1, "outside"), (x / 255, "below")):
        with pytest.warns(AccuracyWarning, match=f"far {words} its calibrated range"):
            warn_if_outside_range(graph, to_chip(graph, wrong))
