"""What calibration happened not to show is no limit."""

import numpy as np
import pytest

from edgedl.passes.simplify import simplify
from tests.quantizer.nets import Net, draw, quantized, run_float, run_quantized

pytestmark = pytest.mark.parametrize("options", [{}, {"bits": 16}, {"io_bits": 8}], ids=str)


def layer(net, x, weights, bias):
    params = {"weights": np.array(weights, "f4"), "bias": np.array(bias, "f4")}
    return net.add("dense", "dense", [x], params)


def results(source, calibration, x, options):
    graph, x = quantized(source, calibration, force=True, **options), np.array(x, "f4")
    return run_quantized(graph, x)[0].ravel(), run_float(source, x)[0].ravel()


@pytest.mark.filterwarnings("ignore::edgedl.AccuracyWarning")
def test_a_sigmoid_that_never_fired_can_fire(options):
    net = Net(8)
    source = net.finish(net.table(layer(net, net.x, [[1] * 8], [-7.5]), "sigmoid"))
    calibration = np.random.default_rng(0).uniform(-1, 1, (256, 8)).astype("f4") * 0.95
    calibration[0, :2] = 1.2, -1.2
    assert run_float(source, calibration)[0].max() < 0.06
    found, wanted = results(source, calibration, [[1.15] * 8], options)
    assert wanted > 0.8
    assert found == pytest.approx(wanted, abs=0.05)


@pytest.mark.filterwarnings("ignore::edgedl.AccuracyWarning")
@pytest.mark.parametrize("as_weights", [False, True])
def test_a_difference_of_values_that_were_close_can_be_large(options, as_weights):
    net = Net(2)
    halves = [
        net.add("slice", "half", [net.x], starts=[0, index], steps=[1, 1], shape=[1, 1])
        for index in (0, 1)
    ]
    y = layer(net, net.x, [[1, -1]], [0]) if as_weights else net.add("sub", "difference", halves)
    rng = np.random.default_rng(0)
    calibration = rng.random((256, 1)) + rng.normal(0, 0.03, (256, 2))
    found, _ = results(simplify(net.finish(y)), calibration.astype("f4"), [[0.9, 0.1]], options)
    assert found == pytest.approx(0.8, abs=0.02)


def test_an_input_that_was_never_negative_may_be(options):
    net = Net(4)
    source = net.finish(net.dense(net.x, 3))
    found, wanted = results(source, np.abs(draw(source, 128, 0)), [[-1, 0.5, -0.5, 1]], options)
    assert found == pytest.approx(wanted, abs=0.1)


@pytest.mark.filterwarnings("ignore::edgedl.AccuracyWarning")
def test_an_anomaly_scores_far_above_all_that_was_normal(options):
    net = Net(8)
    error = net.add("sub", "error", [layer(net, net.x, np.full((8, 8), 1 / 8), [0] * 8), net.x])
    score = net.add("reduce_mean", "score", [net.table(error, "square")], axes=[1])
    rng = np.random.default_rng(0)
    normal = (rng.normal(size=(256, 1)) + rng.normal(0, 0.1, (256, 8))).astype("f4")
    source = simplify(net.finish(score))
    found, wanted = results(source, normal, [[1, -1] * 4], options)
    assert wanted > 30 * run_float(source, normal)[0].max()
    assert found == pytest.approx(wanted, rel=0.05)
