"""Which of a table's columns are the features, and which is the label."""

import json

import numpy as np
import pytest
from onnx import helper

import edgedl
from edgedl.core.graph import Port
from edgedl.errors import InputError
from edgedl.files.data import Stated, read_data
from tests.support.onnx_files import normal, write_onnx

READINGS = {"a": [5, 1, 4, 2], "b": [7, 9, 6, 8], "c": [1, 0, 2, 1]}
FEATURES = np.transpose([*READINGS.values()]).tolist()
KINDS = [1, 0, 0, 1]
OTHERS = {
    "seconds": [0.0, 0.5, 1.0, 1.5],
    "epoch": [1714564800 + step for step in range(4)],
    "iso": [f"2024-05-01T12:00:0{step}Z" for step in range(4)],
    "clock": [f"Wed May 1 12:00:0{step}" for step in range(4)],
    "kind": KINDS,
    "word": ["up", "down", "down", "up"],
    "sparse": ["", "moved", "", ""],
}


@pytest.fixture
def read(tmp_path):
    def read(header, order=None, kept=None, **stated):
        """`order` gives the columns' contents, where the header does not."""
        cells = [(READINGS | OTHERS)[name] for name in (order or header).split(",")]
        rows = [",".join(map(str, row)) for row in zip(*cells, strict=True)]
        (tmp_path / "t.csv").write_text("\n".join([header, *rows]), "utf-8")
        port = Port("x", "x", (1, 3), columns=kept and tuple(kept))
        return read_data(tmp_path / "t.csv", [port], Stated(**stated))

    return read


@pytest.mark.parametrize(
    ("header", "order", "given", "labels"),
    [
        ("c,a,b", None, {"kept": "abc"}, None),
        (" C ,A,B", "c,a,b", {"kept": "abc"}, None),
        ("# c,a,b", "c,a,b", {"kept": "abc"}, None),
        ("Log\nc,a,b\nm,s,g", "c,a,b", {"kept": "abc"}, None),
        ("b,epoch,c,word,a,sparse", None, {"kept": "abc"}, KINDS),
        ("x,y,x", "a,b,c", {"kept": "xyx"}, None),
        ("class,b,a", "c,b,a", {"kept": ["a", "b", "class"]}, None),
        ("", "a,b,c", {"kept": "abc"}, None),
        (",0,1,2", "epoch,a,b,c", {"kept": "abc"}, None),
        ("2,0,1,label", "c,a,b,kind", {"kept": "012"}, KINDS),
        ("Time (s),a,b,c", "seconds,a,b,c", {}, None),
        ("id,time_ms,a,b,c", "kind,epoch,a,b,c", {}, None),
        ("a,b,c,timestamp", "a,b,c,epoch", {}, None),
        ("a,b,c,label,Time", "a,b,c,kind,seconds", {}, KINDS),
        ("a,b,c,iso", None, {}, None),
        ("", "a,b,c,iso", {}, None),
        ("", "word,a,b,c,clock", {}, KINDS),
        ("seconds,a,b,c", None, {"columns": ["a", "b", "c"]}, None),
        ("c,kind,b,a", None, {"columns": ["a", "b", "c"], "label": "KIND"}, KINDS),
        ("a,kind,b,c", None, {"label": "kind"}, KINDS),
        ("r,q,p", "c,b,a", {"kept": "abc", "columns": ["p", "q", "r"]}, None),
        ("", "seconds,a,b,c,kind", {"columns": ["2-4"], "label": "5"}, KINDS),
        ("", "c,a,b", {"columns": ["2", "3", "1"]}, None),
        ("", "c,a,b", {"kept": "abc", "columns": ["c", "a", "b"]}, None),
        ("", "kind,a,b,c", {"columns": ["a", "b", "c"], "label": "1"}, KINDS),
    ],
)
def test_the_features_are_found(read, header, order, given, labels):
    data = read(header, order, **given)
    assert data.inputs["x"][:, 0].tolist() == FEATURES
    assert (None if data.labels is None else data.labels.tolist()) == labels


@pytest.mark.parametrize(
    ("header", "order", "given", "cause"),
    [
        ("seconds,a,b,c", None, {}, "spare among the columns 'seconds', 'a'.*--columns.*--label"),
        ("", "seconds,a,b,c", {}, "spare among the columns 1, 2, 3, 4"),
        ("t,w,x,y", "seconds,a,b,c", {}, "which is spare"),
        ("t,a,b,label,c", "seconds,a,b,kind,c", {}, "which is spare"),
        ("a,b,d", "a,b,c", {"kept": "abc"}, "no column is named 'c'.*--columns"),
        ("a,b,c,a", None, {"kept": "abc"}, "'a' is needed once, but heads 2"),
        ("c,a,b", "epoch,c,a,b", {"kept": "abc"}, "header has 3 names, but line 2 has 4"),
        ("c a b", "c,a,b", {"kept": "abc"}, "header has 1 names"),
        ("a,b,c,label,class", "a,b,c,kind,word", {}, "could each be the label: give --label"),
        ("a,b,c", None, {"kept": "abc", "columns": [*"cab"]}, "in the model's order"),
        ("a,b,c", None, {"columns": [*"abd"]}, "no column is named 'd'"),
        ("a,b,c", None, {"columns": [*"aab"]}, "twice"),
        ("a,b,c", None, {"columns": ["0-2"]}, "no column 0-2.*from 1 to 3"),
        ("a,b,c", None, {"columns": [*"abc"], "label": "c"}, "both the label and a feature"),
        ("a,b,c", None, {"columns": [1, 2, 3]}, "list of strings"),
        ("", "a,b,c,kind", {"label": "kind"}, "no header, so --label takes numbers"),
        ("", "a,b,c,kind", {"columns": [*"abc"]}, "must name all its 4 columns"),
    ],
)
def test_what_is_not_certain_is_refused_with_the_way_to_state_it(read, header, order, given, cause):
    with pytest.raises(InputError, match=cause):
        read(header, order, **given)


def test_whole_readings_beside_a_clock_are_no_label(tmp_path):
    (tmp_path / "t.csv").write_text("t,a,b\n0.1,2.5,1\n0.2,1.5,0\n0.3,3.5,1\n")
    with pytest.raises(InputError, match="which is spare"):
        read_data(tmp_path / "t.csv", [Port("x", "x", (1, 2))])


def test_units_and_titles_are_not_taken_for_names(read):
    assert read("Log,May,Lab\n\np,q,r\nm,s,g", "a,b,c").columns == {"x": ("p", "q", "r")}


def test_a_folder_s_files_follow_the_first_header(tmp_path):
    (tmp_path / "1.csv").write_text("time,x,y\n0,1,2\n1,3,4\n")
    (tmp_path / "2.csv").write_text("y,x\n6,5\n8,7\n")
    data = read_data(tmp_path, [Port("in", "in", (1, 2, 2))])
    assert data.inputs["in"].ravel().tolist() == [1, 2, 3, 4, 5, 6, 7, 8]
    assert data.columns == {"in": ("x", "y")}


NAMES = ("a, b", "*/ #error \\", "°C\n#error")
X = normal(0, 200, 3)
Y = X.argmax(1)


def write_table(path, order, names=NAMES):
    columns = [np.arange(len(X)) / 2, *X.T[order], Y]
    header = ",".join(f'"{name}"' for name in ["t", *(names[i] for i in order), "kind"])
    np.savetxt(
        path, np.transpose(columns), "%.9g", ",", header=header, comments="", encoding="utf-8"
    )
    return path


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    path, node = tmp_path_factory.mktemp("net") / "net.onnx", helper.make_node("MatMul", "xw", "y")
    return write_onnx(path, [node], {"x": X[:1]}, ["y"], w=np.eye(3, dtype=np.float32))


def test_every_command_matches_by_name(cli, tmp_path, network):
    model, data = tmp_path / "m.edl", write_table(tmp_path / "d.csv", [2, 0, 1])
    calibration = write_table(tmp_path / "c.csv", [0, 1, 2])
    refusal = cli("quantize", network, "--calib", calibration, "-o", model)
    assert (refusal.exit_code, "--columns" in refusal.output) == (2, True)
    made = cli("quantize", network, "--calib", calibration, "-o", model, "--columns", "2-4")
    assert "'a, b'" in made.output
    assert "'a, b'" in cli("inspect", model).output
    assert json.loads(cli("inspect", model, "--json").stdout)["inputs"][0]["columns"] == [*NAMES]
    assert edgedl.load(model).inputs[0].columns == NAMES

    renamed = write_table(tmp_path / "r.csv", [1, 2, 0], ("p,q", "r", "s"))
    np.save(tmp_path / "x.npy", X)
    sources = [[tmp_path / "x.npy"], [data], [renamed, "--columns", '"p,q",r,s']]
    results = []
    for source in sources:
        assert cli("run", model, *source, "-o", tmp_path / "y.npy").exit_code == 0
        assert cli("export", model, "--data", *source, "-o", tmp_path / "lib").exit_code == 0
        assert cli("vectors", model, "--data", *source, "-o", tmp_path / "v.edl").exit_code == 0
        assert cli("profile", model, "--data", *source).exit_code == 0
        assert cli("verify", model, "--data", *source).exit_code == 0
        written = [tmp_path / "y.npy", tmp_path / "v.edl", *sorted(tmp_path.glob("lib/src/m_*"))]
        results.append([path.read_bytes() for path in written])
    assert results[0] == results[1] == results[2]
    assert cli("run", model, renamed, "-o", tmp_path / "y.npy").exit_code == 2
    assert (
        json.loads(cli("eval", model, "--data", data, "--label=kind", "--json").stdout)["top1"]
        > 0.95
    )

    header = next(tmp_path.glob("lib/**/m_model.h")).read_text()
    mentions = [line for line in header.splitlines() if "#error" in line]
    assert len(mentions) == 2
    assert all(line.startswith("//") and not line.endswith("\\") for line in mentions)


def test_python_takes_the_same_choices(tmp_path, network):
    table = write_table(tmp_path / "c.csv", [2, 0, 1])
    model = edgedl.quantize_model(network, table, columns=NAMES, label="kind")
    data = edgedl.read_data(write_table(tmp_path / "d.csv", [1, 0, 2]), model, label="kind")
    assert np.array_equal(model.run(data.inputs), model.run(X))
    assert np.array_equal(data.labels, Y)
    with pytest.raises(InputError, match="CSV"):
        edgedl.quantize_model(network, X, columns=NAMES)


class Frame:
    """As much of a data frame as pandas and Polars share."""

    def __init__(self, **columns):
        self.columns, self._cells = list(columns), np.array([*columns.values()], object).T

    def __array__(self, dtype=None, copy=None):
        return self._cells


def test_data_frames_are_matched_by_name(network):
    a, b, c = X.T.tolist()
    model = edgedl.quantize_model(network, Frame(a=a, b=b, c=c))
    assert np.array_equal(model.run(Frame(c=c, note=["-"] * len(a), a=a, b=b)), model.run(X))
    with pytest.raises(InputError, match="no column is named 'c'"):
        model.run(Frame(a=a, b=b, d=c))
