"""A port's scale and offset mean the same in Python, on a device and in an export."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest

import edgedl
from edgedl.core.graph import Graph, Layer, Node, TensorType
from edgedl.devices.device_run import run_on_device
from edgedl.model import Model, graph_of
from tests.deploy.test_export import build

PROGRAM = """
#include <stdio.h>
#include "m_model.h"
int main() {
  if (!m_model::begin() || !m_model::self_test()) return 1;
  static float x[m_model::input::size], y[m_model::output::size];
  while (fread(x, sizeof x, 1, stdin)) {
    fprintf(stderr, "%d ", m_model::input::set(x));
    if (!m_model::run()) return 1;
    m_model::output::get(y);
    fwrite(y, sizeof y, 1, stdout);
  }
}
"""
SCALE, OFFSET = np.array([[600.1], [0.03], [7.0]]), np.array([[101325.0], [1.0], [-3.3]])


def scaled_model(**changes):
    """It changes the units of the three rows of its input to those of two columns."""
    kind = TensorType((1, 3, 2), "int16", -13)
    graph = Graph.of_layer(Layer(Node("convert", "copy", ["x"], ["y"]), [kind], [kind]))
    given = {"scale": tuple(SCALE.flat), "offset": tuple(OFFSET.flat), "feature_axis": 1}
    graph.inputs = [replace(graph.inputs[0], **given | changes)]
    graph.outputs = [replace(graph.outputs[0], scale=(0.7, 90), offset=(0.1, 5e3), feature_axis=2)]
    return Model(graph)


@pytest.fixture
def x():
    return (np.random.default_rng(0).uniform(-1, 1, (50, 3, 2)) * SCALE + OFFSET).astype("f4")


def test_the_file_and_a_device_keep_the_units(tmp_path, x, cli):
    scaled_model().save(tmp_path / "m.edl")
    model = edgedl.load(tmp_path / "m.edl")
    error = model.run(x) - ((x - OFFSET) / SCALE * [0.7, 90] + [0.1, 5e3])
    assert np.abs(error / [0.7, 90]).max() < 2**-13
    with edgedl.connect("native") as device:
        assert np.array_equal(run_on_device(device, graph_of(model), x)["y"], model.run(x))
    assert "101325, 1, -3.3" in cli("inspect", tmp_path / "m.edl").stdout


def test_a_tensor_cannot_hold_the_units(x):
    with pytest.raises(edgedl.InputError, match="'x' has a scale"):
        scaled_model().run(edgedl.quantize(x, "int16", -13))


@pytest.mark.parametrize(
    "damage", [{"scale": (1, 0, 1)}, {"offset": (1,)}, {"feature_axis": 3}, {"scale": None}]
)
def test_damaged_units_are_refused(tmp_path, damage):
    scaled_model(**damage).save(tmp_path / "m.edl")
    with pytest.raises(edgedl.InputError, match="scale and offset"):
        edgedl.load(tmp_path / "m.edl")


def test_an_export_gives_the_same_bits_and_counts_what_it_clips(cli, tmp_path, x):
    model = scaled_model()
    model.save(tmp_path / "m.edl")
    assert cli("export", tmp_path / "m.edl", "-o", tmp_path / "m").exit_code == 0
    x[1, 0], x[2, 2, 1] = 0, np.inf
    with_nan = np.concatenate([x, np.full_like(x[:1], np.nan)])
    program = build(tmp_path, PROGRAM, tmp_path / "m")
    done = subprocess.run(program, input=with_nan.tobytes(), capture_output=True, check=True)
    assert np.array_equal(np.frombuffer(done.stdout, "f4")[: x.size], model.run(x).ravel())
    assert list(map(int, done.stderr.split())) == [0, 2, 1, *[0] * 47, 6]
    with pytest.raises(subprocess.CalledProcessError):
        build(tmp_path, PROGRAM.replace("set(x)", "data()[0]"), tmp_path / "m")
