"""`edgedl quantize` and `edgedl eval`, as users type them."""

import json

import numpy as np
import pytest
from onnx import helper

import edgedl
from tests.support.onnx_files import normal, two_way_model, write_onnx


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Has net.onnx, a channels-first classifier, and data.npz with bytes and labels for it."""
    monkeypatch.chdir(tmp_path)
    nodes = [
        helper.make_node("Conv", ["x", "w"], ["c"], pads=[1, 1, 1, 1]),
        helper.make_node("Relu", ["c"], ["r"]),
        helper.make_node("Flatten", ["r"], ["f"]),
        helper.make_node("MatMul", ["f", "m"], ["y"]),
    ]
    weights = {"w": normal(0, 16, 3, 3, 3), "m": normal(1, 1600, 3)}
    write_onnx("net.onnx", nodes, {"x": normal(0, 1, 3, 10, 10)}, ["y"], **weights)
    x = np.random.default_rng(0).integers(0, 256, (40, 3, 10, 10), np.uint8)
    np.savez("data.npz", x=x, y=np.arange(40) % 3)
    np.save("data.npy", x)
    return tmp_path


QUANTIZE = ("quantize", "net.onnx", "--calib", "data.npy", "-o", "net.edl")


def test_a_normalised_model_and_its_reference_both_take_raw_data(cli, folder):
    result = cli(*QUANTIZE, "--mean", "120,110,100", "--std", "60")
    assert "input x: uint8 [1, 3, 10, 10], exponent 0, raw" in result.stdout
    assert result.stderr == ""
    arguments = ("eval", "net.edl", "--data", "data.npz", "--reference", "net.onnx")
    report = json.loads(cli(*arguments, "--json", "--report", "net.html").stdout)
    assert report["sqnr_db"] > 33
    assert np.sum(report["confusion"]) == report["samples"] == 40
    assert "Error per layer" in (folder / "net.html").read_text()
    text = cli(*arguments).stdout
    assert all(words in text for words in ("Worst layers", "Confusion matrix", "agreement: "))


def test_a_minimum_sqnr_reports_what_it_cost(cli, folder):
    plain = json.loads(cli(*QUANTIZE, "--json").stdout)
    wider = json.loads(cli(*QUANTIZE, "--json", "--min-sqnr", 60).stdout)
    assert plain["sqnr_db"] < 60 <= wider["sqnr_db"]
    for size in ("image_bytes", "arena_bytes"):
        growth = wider[size] - plain[size]
        assert wider["widening"][f"extra_{size}"] == pytest.approx(growth, rel=0.05)
    assert "bytes of flash and +" in cli(*QUANTIZE, "--min-sqnr", 60).stdout


def test_several_inputs_and_outputs(cli, folder):
    _, data = two_way_model("two.onnx")
    np.savez("two.npz", **data)
    arguments = ("quantize", "two.onnx", "--calib", "two.npz", "-o", "two.edl")
    assert "by name" in cli(*arguments, "--std", "2").stderr
    assert cli(*arguments, "--std", "level=2", "--layer", "image=16").exit_code == 0
    assert edgedl.load("two.edl").inputs[0].dtype == np.int16
    result = cli("eval", "two.edl", "--data", "two.npz", "--reference", "two.onnx", "--json")
    outputs = json.loads(result.stdout)["outputs"]
    assert list(outputs) == ["map", "score"]
    assert min(outputs.values()) > 33
    result = cli("eval", "two.edl", "--data", "two.npz", "--reference", "net.onnx")
    assert (result.exit_code, "the inputs of net.onnx" in result.stderr) == (2, True)


def test_an_array_becomes_a_tensor(cli, folder):
    result = cli("quantize", "data.npy", "-o", "t.edl", "--dtype", "uint8", "--json")
    assert json.loads(result.stdout)["exponent"] == 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("quantize", "net.onnx", "-o", "net.edl"), "--calib"),
        ((*QUANTIZE[:-1], "net.onnx"), "would replace an input"),
        ((*QUANTIZE[:-1], "net.h"), "in .edl"),
        ((*QUANTIZE, "--dtype", "int8"), "--dtype is for an array"),
        (("quantize", "data.npy", "-o", "net.edl", "--std", "2"), "--std is for an .onnx"),
        (("quantize", "data.npy", "-o", "t.edl", "--dtype", "int8", "--bits", 16), "only one"),
        (("eval", "net.edl", "--data", "data.npz", "--report", "other.onnx"), ".html"),
        ((*QUANTIZE, "--layer", "16"), "conv1=16"),
        ((*QUANTIZE, "--mean", "1", "--mean", "2"), "A,B,C"),
        ((*QUANTIZE, "--input-shape", "x=big"), "should look like"),
        ((*QUANTIZE, "--input-shape", "x=1,3,9,9"), "--input-shape gives"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(cli, folder, arguments, words):
    before = sorted(folder.iterdir())
    result = cli(*arguments)
    assert result.exit_code == 2
    assert words in result.stderr
    assert sorted(folder.iterdir()) == before


def test_eval_needs_labels_or_a_reference(cli, folder):
    cli(*QUANTIZE)
    assert "top-1: " in cli("eval", "net.edl", "--data", "data.npz").stdout
    assert "nothing to measure" in cli("eval", "net.edl", "--data", "data.npy").stderr
