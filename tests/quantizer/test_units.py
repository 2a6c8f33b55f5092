"""Features in unlike units keep their precision: at the ports, and inside the graph."""

import numpy as np
import pytest

from edgedl import AccuracyWarning
from edgedl.passes.simplify import simplify
from tests.quantizer.nets import Net, quantized, run_float, worst_column

MEAN = np.array([101325, 22, 45, 0, 0, 1])
DEVIATION = np.array([600, 4, 12, 0.05, 0.05, 0.05])


def noise(samples, seed, shape=(6,)):
    return np.random.default_rng(seed).standard_normal((samples, *shape)).astype("f4")


def readings(samples, seed, shape=(6,)):
    """Windows have a level of their own."""
    level = noise(samples, seed + 9, (*[1] * (len(shape) - 1), 6))
    return ((noise(samples, seed, shape) + level) * DEVIATION + MEAN).astype("f4")


def standardised(net, x):
    return net.affine(x, 1 / DEVIATION, -MEAN / DEVIATION)


def classifier(net):
    return net.head(standardised(net, net.x))


def limited(net):
    x = net.add("convert", "relu", [net.x], min=0.0)
    for op, limit in (("max", MEAN - 2 * DEVIATION), ("min", MEAN + DEVIATION)):
        x = net.add(op, op, [x, net.constant("limit", limit[None])])
    return net.head(standardised(net, x))


def autoencoder(net):
    return net.affine(net.head(standardised(net, net.x), 6), DEVIATION, MEAN)


def forecast(net):
    change = net.affine(net.head(standardised(net, net.x), 6), DEVIATION, 0)
    return net.add("add", "next", [net.x, change])


def anomaly_score(net):
    error = net.affine(net.add("sub", "error", [autoencoder(net), net.x]), 1 / DEVIATION, 0)
    return net.add("reduce_mean", "score", [net.table(error, "square")], axes=[1])


def logarithms(net):
    logs = net.table(net.affine(net.x, 1, np.array([0, 50, 100, 1, 1, 0])), "log")
    return net.head(net.affine(logs, [170, 18, 12, 20, 20, 20], [-1959, -77, -60, 0, 0, 0]))


def statistics(net):
    mean, deviation = net.moments(net.x)
    joined = net.add("concat", "joined", [mean, deviation], axis=2)
    scale, offset = np.tile(1 / DEVIATION, 2), np.append(-MEAN / DEVIATION, -np.ones(6))
    return net.head(net.affine(joined, scale, offset))


def standardised_window(net):
    mean, deviation = net.moments(net.x)
    return net.head(net.add("div", "scores", [net.add("sub", "less", [net.x, mean]), deviation]))


def forecast_of_each_channel(net):
    """Time runs along the last axis, and the window is normalised by itself."""
    x = net.add("transpose", "by_channel", [net.x], perm=[0, 2, 1])
    params = {"scale": np.ones(24, "f4"), "bias": np.zeros(24, "f4")}
    shape = net.dense(net.add("layer_norm", "norm", [x], params, axis=2, epsilon=1e-5), 2)
    mean, deviation = (
        net.add("transpose", "by_channel", [value], perm=[0, 2, 1]) for value in net.moments(net.x)
    )
    return net.add("add", "next", [net.add("mul", "swing", [shape, deviation]), mean])


def linear_forecast(net):
    return net.dense(net.add("transpose", "by_channel", [net.x], perm=[0, 2, 1]), 2)


def targets(net):
    return net.affine(net.head(net.x, 6), DEVIATION, MEAN)


def targets_after_relu(net):
    return net.add("convert", "relu", [targets(net)], min=0.0)


def targets_after_exp(net):
    return net.table(net.affine(net.head(net.x, 3), 0.2, [12, 0, -5]), "exp")


def scores_beside_sizes(net):
    sizes = net.affine(net.head(net.x, 2), 300, 5000)
    return net.add("concat", "joined", [sizes, net.table(net.head(net.x, 2), "sigmoid")], axis=1)


def inner_join(net):
    return net.head(
        net.affine(scores_beside_sizes(net), [1 / 300, 1 / 300, 5, 5], [-16, -16, 0, 0])
    )


@pytest.mark.parametrize(("bits", "least"), [(8, 25), (16, 40)])
@pytest.mark.parametrize(
    ("body", "data", "shape"),
    [
        *((b, readings, (6,)) for b in (classifier, autoencoder, forecast, anomaly_score)),
        *((body, readings, (6,)) for body in (logarithms, limited)),
        *((body, readings, (24, 6)) for body in (statistics, standardised_window)),
        *((body, readings, (24, 6)) for body in (forecast_of_each_channel, linear_forecast)),
        *((body, noise, (6,)) for body in (targets, targets_after_relu, targets_after_exp)),
        *((body, noise, (6,)) for body in (scores_beside_sizes, inner_join)),
    ],
)
def test_every_column_keeps_its_variation(body, data, shape, bits, least):
    net = Net(*shape)
    source = simplify(net.finish(body(net)))
    graph = quantized(source, data(256, 1, shape), bits=bits)
    assert worst_column(source, graph, data(128, 2, shape)) > least


@pytest.mark.parametrize("raised", [range(0, 200, 35), [3, 150], [11, 12, 90]])
def test_a_rare_flag_beside_large_readings_counts(raised):
    net, deviation = Net(3), np.float32([1e4, 1, 1e4])
    source = simplify(net.finish(net.head(net.affine(net.x, 1 / deviation, 0))))
    seen, unseen = (noise(samples, samples, (3,)) * deviation for samples in (200, 64))
    seen[:, 1], unseen[:, 1] = np.isin(np.arange(200), raised), 1
    assert worst_column(source, quantized(source, seen), unseen) > 25


def test_a_target_in_a_small_unit_counts_though_it_is_mostly_zero():
    net = Net(6)
    amounts = net.affine(net.dense(net.x, 3), [1000, 1000, 0.01], [500, 500, -0.018])
    source = simplify(net.finish(net.add("convert", "relu", [amounts], min=0.0)))
    seen = noise(256, 1)
    assert 0.03 < np.mean(run_float(source, seen)[0][..., 2] > 0) < 0.25
    assert worst_column(source, quantized(source, seen), noise(128, 2)) > 20


@pytest.mark.parametrize("unit", [0.3, 0.001])
def test_one_small_target_among_many_is_kept(unit):
    net = Net(6)
    source = simplify(net.finish(net.affine(net.head(net.x, 200), [100] * 199 + [unit], 0)))
    assert worst_column(source, quantized(source, noise(150, 1)), noise(64, 2)) > 25


def test_a_close_reconstruction_keeps_its_one_small_feature():
    net, deviation = Net(3), np.float32([1000, 800, 0.01])
    change = net.affine(net.head(net.affine(net.x, 1 / deviation, 0), 3), 0.1 * deviation, 0)
    source = simplify(net.finish(net.add("add", "denoised", [net.x, change])))
    graph = quantized(source, noise(128, 1, (3,)) * deviation)
    assert worst_column(source, graph, noise(64, 2, (3,)) * deviation) > 25


@pytest.mark.filterwarnings("ignore::edgedl.AccuracyWarning")
def test_ports_get_units_only_where_they_need_them():
    def ports(body, data, **options):
        net = Net(6)
        graph = quantized(simplify(net.finish(body(net))), data(64, 1), **options)
        return bool(graph.inputs[0].scale), bool(graph.outputs[0].scale)

    assert ports(classifier, readings) == (True, False)
    assert ports(targets, noise) == (False, True)
    assert ports(inner_join, noise) == (False, False)
    assert ports(autoencoder, readings, plain_io=True, force=True) == (False, False)


def test_a_sample_that_is_left_out_sets_no_unit():
    net = Net(6)
    source, x = simplify(net.finish(autoencoder(net))), readings(200, 0)
    clean = quantized(source, x).outputs[0]
    x[7, 3] = -9999
    with pytest.warns(AccuracyWarning, match="left out"):
        graph = quantized(source, x)
    np.testing.assert_allclose(graph.outputs[0].scale, clean.scale, rtol=0.2)
    assert worst_column(source, graph, readings(200, 1)) > 25
