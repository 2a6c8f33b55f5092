"""Targets, containers and refusals of .espdl files, and ESP-DL's own files."""

import json
import struct

import numpy as np
import pytest

import edgedl
from edgedl.errors import InputError
from edgedl.model import graph_of
from edgedl.ops.reference import trace_exact
from tests.formats.espdl_writer import Espdl, convolution


def rounding(m, folder, target=None):
    return graph_of(edgedl.load(m.save(folder), target=target)).rounding


def test_the_layout_or_the_metadata_tell_the_target(tmp_path):
    plain, per_channel = convolution("esp32"), convolution("esp32p4", per_channel=True)
    named = convolution("esp32p4")
    named.metadata.append({0: "target", 1: "esp32p4"})
    for m, expected in ((plain, "half_up"), (per_channel, "half_even"), (named, "half_even")):
        m.has_test_values = False
        assert rounding(m, tmp_path) == expected
        with pytest.raises(InputError, match="not made for the esp32s3"):
            rounding(m, tmp_path, "esp32s3")


@pytest.mark.parametrize(("target", "expected"), [("esp32s3", "half_up"), ("esp32p4", "half_even")])
def test_test_values_tell_the_s3_from_the_p4_or_else_the_user_must(tmp_path, target, expected):
    m = convolution(target)
    assert rounding(m, tmp_path) == expected
    m.has_test_values = False
    with pytest.raises(InputError, match="give --target esp32s3 or --target esp32p4"):
        rounding(m, tmp_path)
    with pytest.raises(InputError, match="not made for the esp32c3, as its weights are in blocks"):
        rounding(m, tmp_path, "esp32c3")


PLAIN = convolution("esp32").content()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not an .espdl file"),
        (PLAIN[:4] + b"\1" + PLAIN[5:], "encrypted"),
        (PLAIN[:-9], "cut short"),
        (b"PDL2" + struct.pack("<I", 3), "a pack of 3 models"),
        (b"PDL3" + bytes(52) + struct.pack("<I", 2), "a pack of 2 models"),
    ],
    ids=range(5),
)
def test_other_containers_are_refused_with_the_cause(tmp_path, content, cause):
    (tmp_path / "m.espdl").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        edgedl.load(tmp_path / "m.espdl")


def test_a_pack_of_one_model_is_that_model(tmp_path):
    header = struct.pack("<4s4I12s", b"PDL2", 1, 32, 20, 5, b"model")
    (tmp_path / "m.espdl").write_bytes(header + PLAIN)
    assert edgedl.load(tmp_path / "m.espdl").outputs[0].shape == (1, 3, 8, 21)


def test_all_that_cannot_run_is_listed_at_once(tmp_path):
    m = Espdl()
    x, real = m.random((1, 4)), np.zeros((1, 4), np.float32)
    m.op("Exp", [m.input(real, 0)], real, 0)
    m.op("Gemm", [m.input(x, 0), m.constant(m.random((1, 1, 4, 4)))], x, 0, alpha=2.0)
    m.op("LSTM", [m.op("Relu", [m.outputs[0]], x, 0)], x, 0)
    with pytest.raises(InputError) as refusal:
        rounding(m, tmp_path, "esp32")
    heading, exp, gemm, lstm = str(refusal.value).splitlines()
    assert "3 of its nodes" in heading
    assert "'/Exp_0' (Exp): it computes in float32" in exp
    assert "alpha must be 1" in gemm
    assert "(LSTM): this operator is not supported" in lstm


def test_test_values_survive_saving(tmp_path):
    m = convolution("esp32")
    edgedl.load(m.save(tmp_path)).save(tmp_path / "m.edl")
    graph = graph_of(edgedl.load(tmp_path / "m.edl"))
    assert np.array_equal(graph.examples[graph.outputs[0].value][0], m.values[m.outputs[0]][0])


def espdl_files(shared):
    """Each file with its model, and by how much its test values differ from exact arithmetic."""
    folder = shared / "espdl"
    index = {entry["file"]: entry for entry in json.loads((folder / "index.json").read_text())}
    paths = sorted(folder.glob("*/*.espdl"))
    assert len(paths) >= len(index) > 0
    for path in paths:
        entry = index.get(f"{path.parent.name}/{path.name}", {"test_values": True})
        target = {"c": "esp32c3", "s3": "esp32s3", "p4": "esp32p4"}[path.parent.name]
        yield path, edgedl.load(path, target=target), entry


def test_esp_dls_files_reproduce_their_test_values(shared):
    for path, model, entry in espdl_files(shared):
        graph = graph_of(model)
        assert bool(graph.examples) == entry["test_values"], path
        if not graph.examples:
            continue
        values = dict(trace_exact(graph, {p.value: graph.examples[p.value] for p in graph.inputs}))
        for port in graph.outputs:
            actual, expected = values[port.value].astype(float), graph.examples[port.value]
            if expected.dtype == np.float32:
                actual, tolerance = np.ldexp(actual, graph.types[port.value].exponent), 0.001
            else:
                tolerance = entry.get("max_abs_diff", 0)
            assert np.abs(actual - expected).max() <= tolerance, path


@pytest.mark.slow
def test_esp_dls_files_verify_on_the_emulator(shared):
    pytest.importorskip("unicorn")
    with edgedl.connect("emu") as device:
        for path, model, _ in espdl_files(shared):
            assert edgedl.verify(device, model, samples=1).passed, path
