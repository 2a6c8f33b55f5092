"""What `profile` advises, and the cost model that it asks."""

import numpy as np
import pytest

from benchmarks import costs
from edgedl.compiler import compile_graph
from edgedl.compiler.costs import Work
from edgedl.core.graph import Graph, Node
from edgedl.core.targets import CHIPS
from edgedl.ops import all_operators
from edgedl.reports.advice import advise
from tests.kernels.layers import FAMILIES, draw_layer
from tests.memory.networks import Network


def advice_for(graph, chip):
    steps = compile_graph(graph, CHIPS[chip]).steps
    return advise(graph, [s.layer for s in steps], [s.cost for s in steps], CHIPS[chip])


def test_channels_that_fill_no_vector_are_named():
    net = Network(0, (1, 16, 16, 32))
    y = net.conv(net.conv(net.conv(net.input, 17, taps=3), 32), 32, taps=3)
    worst, *_ = advice_for(net.finish(y), "esp32s3")
    assert (worst["name"], worst["change"]) == ("conv", "give it 32 output channels")
    assert worst["each"] > worst["usual"] and worst["cost_ratio"] < 1


def test_a_models_last_channels_are_not_to_be_changed():
    net = Network(0, (1, 16, 16, 32))
    advice = advice_for(net.finish(net.conv(net.input, 17, taps=3)), "esp32s3")
    assert not any("output channels" in item["change"] for item in advice)


def test_16_bits_are_named_even_if_every_layer_has_them():
    net = Network(0, (1, 8, 8, 32), dtypes=["int16"])
    (only,) = advice_for(net.finish(net.conv(net.input, 32, taps=3)), "esp32s3")
    assert "8 bits" in only["change"]


def test_a_layer_without_weights_is_named():
    net = Network(0, (1, 8, 8, 16))
    y = net.add("softmax", [net.conv(net.input, 16)], axis=3)
    worst, *_ = advice_for(net.finish(y), "esp32s3")
    assert (worst["name"], worst["unit"]) == ("softmax", "element")
    assert "leave it out" in worst["change"]


def test_an_even_model_gets_no_advice():
    net = Network(0, (1, 8, 8, 32))
    assert advice_for(net.finish(net.conv(net.conv(net.input, 32, 3), 32, 3)), "esp32s3") == []


@pytest.mark.parametrize("chip", ["esp32c3", "esp32s3", "esp32"])
def test_any_layer_can_be_advised_on(chip):
    layers = [draw_layer(np.random.default_rng(s), kind) for kind in FAMILIES for s in range(12)]
    layers += [next(op.cases(np.random.default_rng(0))) for op in all_operators().values()]
    for layer in layers:
        graph = Graph.of_layer(layer)
        before = Node("convert", "before", ["x"], layer.node.inputs[:1])
        graph.nodes = [before, layer.node, Node("dense", "after", ["y"], ["z"])]
        assert all(item["change"] for item in advise(graph, [layer], [1000], CHIPS[chip]))


def test_the_fit_finds_the_rates():
    counts = [(1, 10), (1, 1000), (50, 7), (3, 0)]
    samples = [(Work("loop", {"a": a, "b": b}), 200 * a + 3 * b) for a, b in counts]
    assert costs.fit(samples) == {"a": 200, "b": 3}
