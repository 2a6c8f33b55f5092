"""Quiet samples survive a square, and the logarithm or the division that follows it."""

import numpy as np
import pytest

from edgedl import InputError
from edgedl.core.batches import to_chip
from edgedl.ops.reference import trace_real
from edgedl.passes.editor import editable_copy
from edgedl.passes.simplify import simplify
from edgedl.quantizer import check_range
from tests.quantizer.nets import Net, quantized, worst_column

SHAPE = (1, 32, 8)
FILTERS = np.clip(1 - np.abs(np.arange(8) - np.array([[1], [3], [5.5]])) / 2, 0, 1).astype("f4")


def signals(samples, seed, decades=2):
    rng = np.random.default_rng(seed)
    loudness = 10 ** rng.uniform(-decades, 0, (samples, 1, 1, 1))
    return (rng.standard_normal((samples, *SHAPE)) * loudness).astype("f4")


def powers(samples, seed):
    return signals(samples, seed, 3) ** 2


def log(net, x):
    return net.table(net.affine(x, 1, 1e-8), "log")


def filtered(net, x):
    return net.add("dense", "mel", [x], {"weights": FILTERS, "bias": np.zeros(3, "f4")})


def log_mel(net):
    parts = [net.table(net.dense(net.x, 8, bias=0), "square") for _ in range(2)]
    return log(net, filtered(net, net.add("add", "power", parts)))


def log_energy(net):
    window = {"kernel": [1, 8], "strides": [1, 4], "pads": [0, 2, 0, 2]}
    return log(net, net.add("average_pool", "pool", [net.table(net.x, "square")], **window))


def log_of_moved_squares(net):
    pairs = net.add("reshape", "pairs", [net.table(net.x, "square")], shape=[1, 32, 4, 2])
    return log(net, net.add("reduce_sum", "sum", [pairs], axes=[1, 3]))


def over_deviation(net):
    return net.add("div", "scores", [net.x, net.moments(net.x)[1]])


def over_deviation_from_moments(net):
    mean, of_squares = (
        net.add("reduce_mean", "mean", [x], axes=[2]) for x in (net.x, net.table(net.x, "square"))
    )
    variance = net.add("sub", "variance", [of_squares, net.table(mean, "square")])
    return net.add("mul", "scores", [net.x, net.table(net.affine(variance, 1, 1e-12), "rsqrt")])


def log_of_input(net):
    return log(net, net.x)


def log_mel_of_input(net):
    return log(net, filtered(net, net.x))


def log_of_shares(net):
    total = net.affine(net.add("reduce_sum", "total", [net.x], axes=[3]), 1, 1e-12)
    return net.table(net.affine(net.add("div", "shares", [net.x, total]), 1, 1e-4), "log")


CASES = [
    *((body, signals) for body in (log_mel, log_energy, log_of_moved_squares)),
    *((body, signals) for body in (over_deviation, over_deviation_from_moments)),
    *((body, powers) for body in (log_of_input, log_mel_of_input, log_of_shares)),
]


def network(body):
    net = Net(*SHAPE)
    return net.finish(net.head(body(net)))


@pytest.mark.parametrize(("body", "data"), CASES)
def test_the_rewritten_graph_computes_the_same(body, data):
    source, x = network(body), {"x": data(4, 0)[:, None]}
    wanted, found = (
        dict(trace_real(graph, x))[graph.outputs[0].value]
        for graph in (source, simplify(editable_copy(source)))
    )
    np.testing.assert_allclose(found, wanted, atol=2e-4)


@pytest.mark.parametrize(("bits", "least"), [(8, 24), (16, 33)])
@pytest.mark.parametrize(("body", "data"), CASES)
def test_quiet_and_loud_samples_both_come_through(body, data, bits, least):
    source = simplify(network(body))
    graph = quantized(source, data(128, 1), bits=bits)
    assert worst_column(source, graph, data(64, 2)) > least


def test_one_silent_sample_does_not_set_the_range_of_a_reciprocal():
    source, x = simplify(network(over_deviation_from_moments)), signals(128, 1, decades=1)
    x[5] = 0
    assert worst_column(source, quantized(source, x, bits=16), signals(64, 2, decades=1)) > 40


def test_an_input_stays_float_only_if_sixteen_bits_fail_it():
    source = simplify(network(log_of_input))
    narrow = 1 + np.abs(signals(64, 1, decades=0))
    assert quantized(source, powers(64, 1)).types["x"].dtype == "float32"
    assert quantized(source, narrow).types["x"].dtype != "float32"


def test_logarithms_are_not_taken_for_powers():
    graph = quantized(simplify(network(log_of_input)), powers(64, 1))
    with pytest.raises(InputError, match="far outside its calibrated range"):
        check_range(graph, to_chip(graph, np.log(powers(4, 2))))
