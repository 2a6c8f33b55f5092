"""The figures are against the imported model, so that a faulty rewrite cannot hide in them."""

import numpy as np
import pytest

import edgedl
from edgedl.files.data import Dataset
from edgedl.model import graph_of
from edgedl.quantizer import carrying
from edgedl.reports.evaluation import evaluate, import_reference
from tests.importers.onnx_nets import Net

UNLIKE = np.float32([1000, 0.01, 1, 30])
ENDINGS = {
    "scores": lambda net, y: y,
    "indices": lambda net, y: net.ArgMax(net.Reshape(y, [1, 2, 3]), axis=2),
    "decisions": lambda net, y: net.Greater(y, np.float32(0.2)),
}


def spoil_weights(monkeypatch):
    """From now on, weights absorb the wrong units."""
    absorb = carrying._absorb
    monkeypatch.setattr(carrying, "_absorb", lambda node, units: absorb(node, units * [[2], [1]]))


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("is_folded", [False, True], ids=["unlike units", "mean and std"])
def test_a_faulty_rewrite_is_refused(tmp_path, monkeypatch, ending, is_folded):
    net, std = Net(tmp_path), np.ones(4, "f4") if is_folded else UNLIKE
    y = net.MatMul(net.input(1, 4), net.random(4, 6) / std[:, None])
    source, given = net.save(ENDINGS[ending](net, y)), net.random(100, 4) * std
    raw, options = (given * 7 + 3, {"mean": 3, "std": 7}) if is_folded else (given, {})
    edgedl.quantize_model(source, raw, min_sqnr=30, **options)
    spoil_weights(monkeypatch)
    with pytest.raises(edgedl.InputError, match="not sound"):
        edgedl.quantize_model(source, raw, **options)


def test_what_a_decision_reads_is_judged_in_its_new_units(tmp_path, monkeypatch):
    net = Net(tmp_path)
    mean = net.ReduceMean(net.input(1, 5, 4), axes=[1])
    source = net.save(net.Greater(mean, np.float32(0.2)))
    raw = net.random(100, 5, 4) * 7 + 30
    edgedl.quantize_model(source, raw, min_sqnr=30, mean=30, std=7)
    monkeypatch.setattr(
        carrying._Carrier, "_found_by_trial", lambda self, node: carrying.Units.of(1, 2, (1, 1, 4))
    )
    with pytest.raises(edgedl.InputError, match="not sound"):
        edgedl.quantize_model(source, raw, mean=30, std=7)


def test_a_fault_that_only_reaches_the_state_is_refused(tmp_path, monkeypatch):
    net = Net(tmp_path)
    x, old = net.input(1, 4), net.input(1, 3)
    new = net.Add(net.MatMul(x, net.random(4, 3)), net.Mul(old, np.float32(0.5)))
    source, raw = net.save(net.Neg(old), new), net.random(200, 4) * 7 + 3
    options = {"state": {old: new}, "mean": 3, "std": 7}
    edgedl.quantize_model(source, raw, min_sqnr=30, **options)
    spoil_weights(monkeypatch)
    with pytest.raises(edgedl.InputError, match="not sound"):
        edgedl.quantize_model(source, raw, **options)


@pytest.mark.filterwarnings("ignore:.*not sound")
def test_eval_shows_a_faulty_normalisation(tmp_path, monkeypatch):
    net = Net(tmp_path)
    source = net.save(net.MatMul(net.input(1, 4), net.random(4, 6)))
    raw = net.random(100, 4) * 7 + 3

    def evaluated():
        graph = graph_of(edgedl.quantize_model(source, raw, mean=3, std=7, force=True))
        data = Dataset({graph.inputs[0].name: raw[:, None]}, None, None)
        return evaluate(graph, data, import_reference(source, graph, {}))

    sound = evaluated()
    assert min(min(layer.sqnr_db, layer.own_sqnr_db) for layer in sound.layers) > 30
    spoil_weights(monkeypatch)
    assert evaluated().sqnr_db < 5 < 30 < sound.sqnr_db
