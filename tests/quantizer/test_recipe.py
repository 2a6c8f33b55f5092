"""What the default recipe and its options make of small networks."""

import tracemalloc

import numpy as np
import pytest

from edgedl import InputError
from edgedl.core.graph import Statistics
from edgedl.core.numerics import sqnr
from edgedl.files import model_file
from edgedl.ops import operator_of
from edgedl.quantizer import Options, quantize_graph
from edgedl.quantizer.recipe import quantize
from edgedl.quantizer.rounding import round_compensating
from tests.quantizer.nets import (
    Net,
    draw,
    dtypes,
    quantized,
    run_float,
    run_quantized,
    small_cnn,
    unseen_sqnr,
    worst_column,
)


def test_big_values_and_weights_stay_narrow_and_the_output_is_wide():
    source = small_cnn()
    levels = draw(source, 64, 5)[:, :1, :1]  # or the pooled vector would hardly vary
    graph = quantized(source, draw(source, 64, 1) + levels)
    outputs, weights = dtypes(graph)
    assert set(weights.values()) == {"int8"}
    assert [outputs[name] for name in ("conv", "conv_1", "conv_2")] == ["uint8"] * 3
    assert outputs["dense"] == "int16"
    assert unseen_sqnr(source, graph) > 45
    assert graph.statistics["conv"].zero_share == pytest.approx(0.5, abs=0.1)


def test_sixteen_bits_are_everywhere_or_wherever_the_options_leave_them():
    source = small_cnn()
    graph = quantized(source, bits=16)
    assert {kind.dtype for kind in graph.types.values()} == {"int16"}
    assert unseen_sqnr(source, graph) > 70
    graph = quantized(source, bits=16, io_bits=8, layers={"conv_1": 8})
    outputs, weights = dtypes(graph)
    assert (graph.types["x"].dtype, outputs["dense"], weights["dense"]) == ("int8", "int8", "int16")
    assert (outputs["conv_1"], weights["conv_1"], weights["conv_2"]) == ("uint8", "int8", "int16")


def test_layers_are_named_by_glob_and_a_wrong_name_gets_the_closest():
    _, weights = dtypes(quantized(small_cnn(), layers={"conv_*": 16}))
    assert weights == {"conv": "int8", "conv_1": "int16", "conv_2": "int16", "dense": "int8"}
    with pytest.raises(InputError, match=r"'dence'.*\['dense'"):
        quantized(small_cnn(), layers={"dence": 16})


@pytest.mark.parametrize(
    "options",
    [{"bits": 4}, {"io_bits": 32}, {"layers": {"a": 9}}, {"min_sqnr": np.nan}, {"rounding": "up"}],
)
def test_absurd_options_are_refused(options):
    with pytest.raises(InputError):
        Options(**options)


def test_the_result_is_deterministic_and_the_source_is_untouched(tmp_path):
    source, x = small_cnn(), draw(small_cnn(), 4, 5)
    for name in "ab":
        model_file.save(tmp_path / name, quantized(source, mean=0.5, rounding="half_even"))
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert np.array_equal(run_float(source, x), run_float(small_cnn(), x))


def noisy_in_the_middle():
    """One layer's output carries a large offset, which the next takes off again."""
    net = Net(12, 12, 8)
    x = net.conv(net.conv(net.x, 24, taps=1), 24, taps=1)
    net.graph.nodes[-1].params["bias"] += 60
    x = net.conv(x, 24, taps=1)
    params = net.graph.nodes[-1].params
    params["bias"] -= 60 * params["weights"].sum((1, 2, 3))
    return net.finish(net.conv(x, 4, taps=1))


def test_the_layer_that_is_to_blame_is_widened_unasked():
    source = noisy_in_the_middle()
    assert unseen_sqnr(source, quantized(source, layers={"conv_1": 8})) < 25
    result = quantize(source, draw(source, 64, 1), Options(), None, None)
    assert "conv_1" in result.widened
    assert dtypes(result.graph)[0]["conv_2"] == "int8"
    assert unseen_sqnr(source, result.graph) > 30


def test_a_minimum_sqnr_widens_no_more_than_it_takes():
    source = noisy_in_the_middle()
    some, more = (quantized(source, min_sqnr=goal) for goal in (36, 60))
    assert 36 < unseen_sqnr(source, some) < 60 < unseen_sqnr(source, more)


def test_a_minimum_sqnr_out_of_reach_is_an_error():
    with pytest.raises(InputError, match=r"150 dB is out of reach.*has \d+\.\d dB"):
        quantized(noisy_in_the_middle(), min_sqnr=150)


def test_rounding_errors_cancel_on_correlated_inputs():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4000, 4)) @ rng.normal(size=(4, 32)) + rng.normal(0, 0.1, (4000, 32))
    weights, lowest = rng.normal(size=(1, 8, 32)), np.full((1, 8), -99)
    stored, exponents = round_compensating(weights, np.cov(x.T)[None], len(x), lowest)
    steps = 2.0 ** exponents[0, :, None]
    nearest = np.round(weights[0] / steps) * steps
    wanted = x @ weights[0].T
    assert sqnr(wanted, x @ (stored[0] * steps).T) > sqnr(wanted, x @ nearest.T) + 6


@pytest.mark.parametrize("bits", [8, 16])
def test_dead_channels_dead_layers_and_extreme_gains_just_work(bits):
    net = Net(6, 6, 4)
    x = net.conv(net.x, 6, gains=np.array([0, 1e-12, 1e6, 1e6, 1e6, 1e6]), min=0.0)
    dead = net.conv(net.conv(x, 4, gains=0, min=0.0), 4, groups=4)
    y = net.conv(x, 4, dead, gains=1e-6)
    net.graph.nodes[-1].params["bias"] *= 0
    source = net.finish(y, net.conv(x, 2, gains=1e-12))
    assert unseen_sqnr(source, quantized(source, bits=bits)) > {8: 30, 16: 60}[bits]


def test_a_layer_too_deep_for_a_covariance_is_rounded_plainly():
    net = Net(3000)
    source = net.finish(net.dense(net.x, 3))
    assert unseen_sqnr(source, quantized(source)) > 30


def test_a_wide_input_keeps_its_readers_sums_within_32_bits():
    for depth in (600, 900, 1300, 2000):
        net = Net(depth)
        graph = quantized(net.finish(net.dense(net.x, 8)))
        (node,) = graph.nodes
        assert operator_of(node).convolution(graph.layer(node)).sum_bounds().max() < 2**31
        assert depth > 600 or graph.types["x"].dtype == "int16"


def test_bounded_values_get_no_headroom_and_others_do():
    net = Net(8)
    logits = net.dense(net.x, 4)
    graph = quantized(net.finish(logits, net.add("softmax", "softmax", [logits], axis=1)))
    assert graph.types["softmax"].exponent == -15
    assert 32767 * 2.0 ** graph.types[logits].exponent >= 4 * graph.statistics[logits].high


@pytest.mark.filterwarnings("ignore:the quantized model is not sound")
def test_padding_beyond_the_datas_range_is_kept():
    net = Net(8)
    attrs = {"before": [0, 1], "after": [0, 0], "mode": "constant", "value": -40.0}
    x = np.abs(draw(net.graph, 32, 0))
    graph = quantized(net.finish(net.add("pad", "pad", [net.x], **attrs)), x, io_bits=8, force=True)
    assert np.all(run_quantized(graph, x)[0][:, 0, 0] == -40)


def test_indices_stay_exact_and_constants_are_quantized():
    net = Net(8)
    scores = net.add("mul", "mul", [net.x, net.constant("gain", np.linspace(-2, 2, 8)[None])])
    index = net.add("argmax", "argmax", [scores], axis=1, last=0)
    source = net.finish(index, net.add("add", "add", [index, net.x]))
    graph, x = quantized(source), draw(source, 64, 3)
    assert graph.types[index].dtype == "int32"
    assert graph.constants["gain"].dtype.kind == "i"
    (wanted, _), (found, total) = run_float(source, x), run_quantized(graph, x)
    assert np.mean(wanted == found) > 0.95
    assert total == pytest.approx(found + x[:, None], abs=0.1)


def test_recorded_ranges_stand_in_for_data():
    source = small_cnn()
    with pytest.raises(InputError, match="--calib"):
        quantize_graph(source, None)
    source.statistics = {"x": Statistics(-4, 4, 1, 0), "conv": Statistics(0, 7, 1, 0.5)}
    assert unseen_sqnr(source, quantize_graph(source, None)) > 33


def test_memory_does_not_grow_with_the_samples():
    net = Net(8, 8, 1)
    source = net.finish(net.dense(net.flatten(net.conv(net.x, 64, min=0.0)), 2))
    peaks = []
    for samples in (1000, 4000):
        x = draw(source, samples, 0)
        tracemalloc.start()
        quantize_graph(source, x)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] * 1.02


def test_progress_is_reported_for_each_long_step():
    steps = set()
    quantize_graph(small_cnn(), draw(small_cnn(), 16, 0), progress=lambda s, *_: steps.add(s))
    assert {"calibrating", "rounding weights"} <= steps


def test_the_reported_figure_is_that_of_unseen_samples():
    """With more weights to a channel than samples, fitting flatters the samples that it saw."""
    net = Net(200)
    source = net.finish(net.dense(net.dense(net.x, 200, min=0.0), 4))
    result = quantize(source, draw(source, 100, 1), Options(layers={"*": 8}), None, None)
    unseen = worst_column(source, result.graph, draw(source, 400, 2))
    assert result.accuracy.sqnr == pytest.approx(unseen, abs=2.5)
