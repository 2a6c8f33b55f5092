"""`eval`'s figures, against ones worked out apart from it, and its page."""

from html.parser import HTMLParser

import numpy as np
import pytest
from onnx import helper

from edgedl import AccuracyWarning, quantize_model
from edgedl.core.numerics import sqnr
from edgedl.core.targets import DEFAULT_CHIP
from edgedl.files.data import Dataset
from edgedl.model import graph_of
from edgedl.quantizer import Options
from edgedl.quantizer.recipe import quantize
from edgedl.reports.evaluation import evaluate, import_reference
from edgedl.reports.evaluation.report import render
from tests.quantizer.nets import Net, draw, quantized, run_float, run_quantized, small_cnn
from tests.support.onnx_files import normal, write_onnx


def dataset(x, labels=None, classes=None):
    return Dataset({"x": x[:, None]}, labels, classes)


def test_the_figures_are_those_of_running_both_models():
    source = small_cnn()
    graph, x = (
        quantized(source, io_bits=8, plain_io=True, force=True),
        draw(source, 150, 3) * np.linspace(0.1, 1, 16)[:, None],
    )
    labels = np.arange(150) % 5
    (expected,), (actual,) = run_float(source, x), run_quantized(graph, x)
    wanted, found = expected.argmax(2).ravel(), actual.argmax(2).ravel()
    result = evaluate(graph, dataset(x, labels), source)
    assert result.top1 == np.mean(found == labels)
    assert result.reference_top1 == np.mean(wanted == labels)
    assert result.agreement == np.mean(wanted == found)
    assert result.confusion[2] == np.bincount(found[labels == 2], minlength=5).tolist()
    assert result.sqnr_db == pytest.approx(sqnr(expected, actual), abs=0.01)
    names = [layer.name for layer in result.layers]
    assert names == ["x", "conv", "conv_1", "conv_2", "pool", "dense"]
    assert result.layers[-1].sqnr_db == pytest.approx(result.sqnr_db)
    assert min(layer.sqnr_db for layer in result.layers) > 25  # so folded scales were undone


def test_a_large_column_hides_no_error_of_a_small_one(tmp_path):
    weights, bias = normal(0, 8, 2) * np.float32([500, 0.001]), np.float32([9e4, 0])
    x, node = normal(1, 100, 8), helper.make_node("Gemm", ["x", "w", "b"], ["y"])
    path = write_onnx(tmp_path / "m.onnx", [node], {"x": x[:1]}, ["y"], w=weights, b=bias)
    model = quantize_model(path, normal(2, 100, 8) * 1.5)
    graph, expected = graph_of(model), x @ weights + bias
    result = evaluate(graph, dataset(x), import_reference(path, graph, {}))
    columns = 10 * np.log10(expected.var(0) / np.mean((expected - model.run(x)) ** 2, 0))
    assert result.column_sqnr_db == pytest.approx(columns.min(), abs=0.1)
    assert result.column == f"'y', column {columns.argmin()}"
    assert result.layers[-1].sqnr_db < columns.max() + 10 < result.sqnr_db
    assert result.agreement is None


@pytest.mark.parametrize(
    ("outputs", "ending", "labels", "is_shown"),
    [
        (1, None, None, False),
        (3, None, None, False),
        (3, "sigmoid", None, False),
        (8, "sigmoid", np.arange(64) % 2, False),  # an autoencoder, with anomalies marked
        (3, None, np.arange(64) % 3, True),
        (1, "sigmoid", None, True),
        (3, "softmax", None, True),
    ],
)
@pytest.mark.filterwarnings("ignore:.*near chance")
def test_only_a_classifier_is_shown_with_an_agreement(outputs, ending, labels, is_shown):
    net = Net(8)
    y = net.dense(net.x, outputs)
    if ending:
        y = net.add("softmax", "p", [y], axis=1) if ending == "softmax" else net.table(y, ending)
    source = net.finish(y)
    x = draw(source, 64, 0)
    result = quantize(source, x, Options(), labels, None)
    assert ("agreement" in str(result.accuracy)) == is_shown
    shown = dict(evaluate(result.graph, dataset(x, labels), source).headlines())
    assert ("agreement" in shown) == is_shown
    assert ("top-1" in shown) == (is_shown and labels is not None)


def test_the_one_narrow_layer_is_the_worst():
    source = small_cnn()
    graph = quantized(source, bits=16, layers={"conv_1": 8})
    result = evaluate(graph, dataset(draw(source, 20, 1)), source)
    assert result.worst[0].layer == "conv_1"
    assert "--layer conv_1=16" in result.worst[0].remedy
    after = next(layer for layer in result.layers if layer.name == "conv_2")
    assert after.own_sqnr_db > after.sqnr_db + 15


def test_saturation_is_counted_but_a_clamp_is_none():
    net = Net(10)
    source = net.finish(net.add("convert", "relu6", [net.x], min=0.0, max=1.0))
    graph, x = quantized(source, bits=16), draw(source, 50, 4)
    x[:10, 0] = 100
    with pytest.warns(AccuracyWarning, match="far outside"):
        result = evaluate(graph, dataset(x), source, saturate=True)
    assert [layer.saturated for layer in result.layers] == [10 / 500, 0]
    assert "2.0% of its values saturate" in result.worst[0].problem


@pytest.mark.parametrize("steps", [[["sigmoid"]], [["tanh"]]])
def test_a_single_score_is_a_choice_between_two_classes(steps):
    net = Net(1)
    source = net.finish(net.add("table", "score", [net.x], steps=steps))
    x = np.array([[-2.0], [-0.3], [0.3], [2.0]])
    assert evaluate(quantized(source), dataset(x, np.array([0, 0, 1, 1]))).top1 == 1


def test_labels_beyond_the_classes_are_not_scored():
    source = small_cnn()
    with pytest.warns(AccuracyWarning, match="up to 5, but the model has 5 classes"):
        assert evaluate(quantized(source), dataset(draw(source, 6, 0), np.arange(6))).top1 is None


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("with_reference", [True, False])
def test_the_page_stands_alone_and_names_stay_text(with_reference):
    name = '"><script src=x onload=y></script>{{ 1 }}'
    net = Net(4)
    params = {"weights": np.eye(2, 4, dtype="f4"), "bias": np.zeros(2, "f4")}
    source = net.finish(net.add("dense", name, [net.x], params))
    graph, data = quantized(source), dataset(draw(source, 4, 0), np.arange(4) % 2, [name, "b"])
    result = evaluate(graph, data, source if with_reference else None)
    page = Page(render(name, graph, result, DEFAULT_CHIP))
    assert name in page.text
    assert {"svg", "rect", "table"} <= page.tags
    assert not page.tags & {"script", "link", "img"}
    assert not page.attributes & {"src", "href", "onload"}
    assert ("Activation ranges" in page.text) == with_reference
