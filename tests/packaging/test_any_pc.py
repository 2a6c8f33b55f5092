"""A user's first steps, on a PC with no compiler and awkward paths. Every wheel runs this file."""

import json
import os
import shutil
import sys

import numpy as np
import pytest
from PIL import Image

import edgedl
from edgedl import demo
from edgedl.host.plugins import host_compiler
from edgedl.support import shell

NAME = "Zoë's 模型 (2)"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    home = tmp_path / NAME
    home.mkdir()
    monkeypatch.chdir(home)
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("EDGEDL_CACHE", str(home / "cache"))
    return home


@pytest.fixture
def run(cli):
    def passes(*arguments):
        result = cli(*arguments)
        assert result.exit_code == 0, result.output
        return result.stdout

    return passes


def test_the_demo_passes(run, home):
    assert "PASS on native" in run("demo", "--device", "native", "-o", home / NAME)


def test_paths_change_no_result(run, home, demo_model, demo_samples):
    onnx, calibration, samples, model, results, page, junit = (
        home / f"{NAME}{end}"
        for end in (".onnx", " c.npz", ".npz", ".edl", ".npy", ".html", ".xml")
    )
    for given, copy in zip(
        (demo.MODEL, demo.CALIBRATION, demo.EVALUATION), (onnx, calibration, samples), strict=True
    ):
        shutil.copy(given, copy)
    run("quantize", onnx, "--calib", calibration, "-o", model)
    run("run", model, samples, "-o", results)
    assert np.array_equal(np.load(results), demo_model.run(demo_samples))
    run("eval", model, "--data", samples, "--reference", onnx, "--report", page)
    assert "<html" in page.read_text("utf-8")
    assert "PASS" in run("verify", model, "--device", "native", "--junit", junit)
    assert "testsuite" in junit.read_text("utf-8")
    for _ in ("new", "replaced"):
        name = json.loads(run("export", model, "-o", home / NAME, "--json"))["name"]
        assert (home / NAME / "src" / f"{name}.h").is_file()
    assert name.isascii() and name.isidentifier()


def test_pictures_are_read_from_such_folders(run, home, demo_model):
    demo_model.save("shapes.edl")
    pixels = 255 * np.eye(16, dtype=np.uint8)
    (home / NAME).mkdir()
    Image.fromarray(pixels).save(home / NAME / f"{NAME}.png")
    run("run", "shapes.edl", home / NAME, "-o", "out.npy")
    assert np.array_equal(np.load("out.npy"), edgedl.load("shapes.edl").run(pixels[None, None]))


def test_every_operator_and_tensor_method_is_exact_on_this_pc(run):
    assert "PASS on native" in run("verify", "--device", "native")


def test_a_compiler_may_live_in_such_a_folder(home, monkeypatch):
    compiler = home / "cc.exe"
    compiler.touch(0o755)
    monkeypatch.setenv("CC", os.fspath(compiler))
    assert host_compiler(".c") == [str(compiler)]
    monkeypatch.setenv("CC", shell.join([str(compiler), "-g"]))
    assert host_compiler(".c") == [str(compiler), "-g"]


def test_the_doctor_accepts_such_a_cache(run):
    findings = json.loads(run("doctor", "--json"))["findings"]
    assert next(finding["ok"] for finding in findings if finding["subject"] == "cache")


def test_commands_are_written_and_read_as_on_windows(monkeypatch):
    words = [r"C:\Jo Smith\Zoë's\cc.exe", r"-IC:\include"]
    line = r""""C:\Jo Smith\Zoë's\cc.exe" -IC:\include"""
    monkeypatch.setattr(sys, "platform", "win32")
    assert (shell.join(words), shell.split(line)) == (line, words)
