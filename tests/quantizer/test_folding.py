"""Folded scales and normalisation leave the network's function as it was."""

import numpy as np
import pytest

from edgedl import InputError
from edgedl.core.numerics import sqnr
from edgedl.passes.simplify import simplify
from edgedl.quantizer.normalisation import fold_normalisation
from tests.quantizer.nets import Net, quantized, run_float, run_quantized, unseen_sqnr

WINDOW = {"kernel": [2, 2], "strides": [1, 1], "dilations": [1, 1], "pads": [0] * 4, "ceil_mode": 0}
GAINS = np.array([1, 3, 0.3, 2, 0.5, 1])


def padded(axis, value):
    before = np.eye(4, dtype=int)[axis].tolist()
    return "pad", {"before": before, "after": before, "mode": "constant", "value": value}


BETWEEN = [
    ("max_pool", WINDOW),
    ("reduce_mean", {"axes": [1]}),
    ("reduce_sum", {"axes": [3]}),
    ("reshape", {"shape": [1, 6, 3, 12]}),
    ("reshape", {"shape": [1, 6, 9, 4]}),
    ("transpose", {"perm": [0, 2, 1, 3]}),
    ("transpose", {"perm": [0, 3, 2, 1]}),
    ("slice", {"starts": [0, 0, 0, 3], "steps": [1] * 4, "shape": [1, 6, 6, 3]}),
    ("slice", {"starts": [0, 0, 0, 5], "steps": [1, 1, 1, -1], "shape": [1, 6, 6, 6]}),
    ("gather", {"axis": 3, "indices": [1, 0, 2, 3, 5, 4]}),
    padded(1, 0.0),
    padded(3, 0.0),
    padded(1, 2.0),
    ("convert", {"min": 0.0, "max": 1.5}),
    ("convert", {"min": -0.5, "max": 2.0}),
    ("convert", {"min": 0.5}),
    ("table", {"steps": [["leaky_relu", 0.1]]}),
    ("table", {"steps": [["tanh"]]}),
]


@pytest.mark.parametrize(("op", "attrs"), BETWEEN)
def test_whatever_lies_between_two_layers_keeps_its_meaning(op, attrs):
    net = Net(6, 6, 3)
    x = net.add(op, "between", [net.conv(net.x, 6, gains=GAINS)], **attrs)
    source = net.finish(net.conv(x, 4))
    assert unseen_sqnr(source, quantized(source)) > 27
    assert unseen_sqnr(source, quantized(source, bits=16)) > 60


def test_residuals_and_joins_share_their_scales_and_outputs_have_none():
    net = Net(6, 6, 3)
    first = net.conv(net.x, 6, gains=GAINS, min=0.0)
    second = net.conv(first, 6, first, min=0.0)
    joined = net.add("concat", "concat", [second, net.conv(net.x, 12)], axis=3)
    exposed = net.conv(joined, 6, gains=GAINS, min=0.0)
    source = net.finish(exposed, net.conv(exposed, 2))
    graph = quantized(source, bits=16)
    assert np.ptp(graph.scales[first]) > 0
    assert np.array_equal(graph.scales[first], graph.scales[second])
    assert exposed not in graph.scales
    assert unseen_sqnr(source, graph) > 60


@pytest.mark.parametrize("clamps", [{"min": 0.0}, {"min": 0.0, "max": 6.0}])
def test_channels_of_very_different_sizes_keep_their_precision(clamps):
    net, gains = Net(12, 12, 3), np.geomspace(0.03, 3, 16)
    x = net.conv(net.conv(net.x, 16, gains=gains, **clamps), 16, groups=16, gains=1 / gains)
    source = net.finish(net.conv(x, 4))
    assert unseen_sqnr(source, quantized(source)) > 30


def convolving(net):
    return net.conv(net.x, 4)


def flattening(net):
    return net.dense(net.flatten(net.x), 4)


def pooling_first(net):
    return net.conv(net.add("max_pool", "pool", [net.x], **WINDOW), 4)


def adding_the_input(net):
    return net.conv(net.x, 3, net.x)


@pytest.mark.parametrize("body", [convolving, flattening, pooling_first, adding_the_input])
def test_a_normalised_model_takes_raw_bytes_and_pads_as_its_source_does(body):
    net, mean, std = Net(4, 4, 3), [123.7, 116.3, 50.5], [58.4, 30.1, 57.4]
    source = net.finish(body(net))
    calibration, raw = np.random.default_rng(0).integers(0, 256, (2, 64, 4, 4, 3), np.uint8)
    (wanted,) = run_float(source, (raw - np.array(mean)) / std)
    assert sqnr(wanted, run_float(fold_normalisation(source, mean, std), raw)[0]) > 100
    graph = quantized(source, calibration, mean=mean, std=std)
    assert (graph.types["x"].dtype, graph.types["x"].exponent) == ("uint8", 0)
    assert graph.inputs[0].mean == tuple(mean)
    assert sqnr(wanted, run_quantized(graph, raw)[0]) > 33


def test_dark_calibration_pictures_leave_room_for_bright_ones():
    net = Net(4, 4, 3)
    dark = np.random.default_rng(0).integers(0, 30, (32, 4, 4, 3))
    assert quantized(net.finish(convolving(net)), dark, std=255).types["x"].exponent == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mean": [1, 2]}, "2 numbers"),
        ({"std": 0}, "positive"),
        ({"std": np.inf}, "finite"),
        ({"mean": "red"}, "numbers"),
        ({"mean": {"image": 1}}, "'image'"),
    ],
)
def test_a_wrong_normalisation_is_refused(options, message):
    net = Net(4, 4, 3)
    with pytest.raises(InputError, match=message):
        quantized(net.finish(convolving(net)), **options)


def excited_block(function):
    """Channels a hundred times apart, through two activations and a squeeze-and-excitation gate."""
    net, gains = Net(12, 12, 4), np.geomspace(0.3, 30, 16)
    x = net.table(net.conv(net.x, 16, gains=gains), function)
    x = net.table(net.conv(x, 16, groups=16, gains=1 / gains), function)
    pooled = net.add("reduce_mean", "pool", [x], axes=[1, 2])
    gate = net.table(net.affine(net.conv(pooled, 16, taps=1), 1, -np.log(gains * 4)), "sigmoid")
    y = net.conv(net.add("mul", "gated", [x, gate]), 4, taps=1)
    net.graph.nodes[-1].params["weights"] *= gains.astype("f4")
    return simplify(net.finish(y))


@pytest.mark.parametrize("function", ["silu", "hard_swish"])
def test_scales_pass_through_smooth_activations_and_gates(function):
    source = excited_block(function)
    graph = quantized(source, layers={"*": 8})
    assert unseen_sqnr(source, graph) > 21  # 17 with one scale for all channels
    assert unseen_sqnr(source, quantized(source, bits=16)) > 48
