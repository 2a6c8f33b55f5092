import json
from pathlib import Path

import numpy as np
import pytest

from edgedl.compiler import compile_graph
from edgedl.core.targets import DEFAULT_CHIP
from edgedl.model import graph_of


@pytest.mark.parametrize("device", [[], ["--device", "native"], ["--device", "emu"]])
def test_run_equals_model_run(cli, files, make_model, data, device, request):
    if "emu" in device:
        request.getfixturevalue("needs_emu")
    both = make_model(index=True)
    both.save("both.edl")
    assert cli("run", "both.edl", "x.npy", "-o", "y.npz", *device).exit_code == 0
    with np.load("y.npz") as written:
        assert list(written) == ["y", "file"]
        for name, expected in both.run(data).items():
            np.testing.assert_array_equal(written[name], expected, strict=True)


def test_run_refuses_data_outside_the_range_unless_told(cli, files, model, data):
    np.save("raw.npy", data * 255)
    run = ("run", "m.edl", "raw.npy", "-o", "y.npy")
    assert "far outside its calibrated range" in cli(*run).stderr
    assert cli(*run, "--saturate").exit_code == 0
    np.testing.assert_array_equal(np.load("y.npy"), model.run(data * 255), strict=True)


def test_profile_counts_instructions_on_emu(cli, files, model, needs_emu):
    command = ("profile", "m.edl", "--data", "x.npy", "--device", "emu", "--samples", 2)
    report, image = (
        json.loads(cli(*command, "--json").stdout),
        compile_graph(graph_of(model), DEFAULT_CHIP),
    )
    assert (report["arena_bytes"], report["image_bytes"]) == (image.arena_bytes, len(image.data))
    costs = {layer["name"]: layer["instructions"] for layer in report["layers"]}
    assert list(costs) == ["first", "second", "scores", "chances"]
    assert max(costs, key=costs.get) == "second"
    assert report["instructions"] == pytest.approx(sum(costs.values()), rel=0.01)
    text = cli(*command).stdout
    assert [item["name"] for item in report["advice"] if item["change"] in text] != []
    assert "instructions, not cycles" in text
    assert "No board" in text


def test_profile_claims_no_instructions_on_native(cli, files):
    report = json.loads(cli("profile", "m.edl", "--data", "x.npy", "--json").stdout)
    assert report["instructions"] is None
    assert report["nanoseconds"] > 0


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("verify absent.edl --junit out.xml", "cannot read absent.edl"),
        ("verify cut.edl", "cut.edl is damaged or cut short"),
        ("verify x.npy", "not an .edl file"),
        ("verify v.edl", "a model file is needed"),
        ("verify --vectors m.edl", "a vectors file is needed"),
        ("verify --vectors cut.edl", "cut short"),
        ("verify both.edl --vectors v.edl", "not made for a model with these layers"),
        ("verify m.edl --vectors v.edl --data x.npy", "has its own inputs"),
        ("verify m.edl --data wide.npy --junit out.xml", "(N, 6, 6, 3)"),
        ("verify m.edl --only third", "no layer is named 'third'"),
        ("verify m.edl --samples 1000000000", "ask for fewer"),
        ("verify m.edl --junit m.edl", "would replace an input"),
        ("verify --data x.npy", "for a model"),
        ("verify --samples 2", "for a model"),
        ("vectors m.edl -o m.edl", "would replace an input"),
        ("vectors m.edl --data wide.npy -o out.h", "(N, 6, 6, 3)"),
        ("vectors -o absent/out.edl", "does not exist"),
        ("run m.edl wide.npy -o out.npy", "(N, 6, 6, 3)"),
        ("run m.edl x.npy -o x.npy", "would replace an input"),
        ("run m.edl x.npy -o out.txt", "must end in .npy or .npz"),
        ("run both.edl x.npy -o out.npy", "must end in .npz"),
        ("run cut.edl x.npy -o out.npy", "cut short"),
        ("profile m.edl --data wide.npy", "(N, 6, 6, 3)"),
        ("profile m.edl --data absent.npy", "cannot read absent.npy"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(cli, spoiled, command, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = cli(*command.split())
    assert (result.exit_code, result.stdout) == (2, "")
    (line,) = result.stderr.splitlines()
    assert message in line
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.fixture(scope="module")
def two_outputs(make_model):
    return make_model(index=True)


@pytest.fixture
def spoiled(cli, files, two_outputs):
    Path("cut.edl").write_bytes(Path("m.edl").read_bytes()[:-9])
    np.save("wide.npy", np.zeros((2, 6, 7, 3)))
    two_outputs.save("both.edl")
    cli("vectors", "m.edl", "--samples", 1, "-o", "v.edl")
