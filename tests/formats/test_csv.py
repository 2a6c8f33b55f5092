import numpy as np
import pytest

from edgedl.core.graph import Port
from edgedl.errors import AccuracyWarning, InputError
from edgedl.files.data import read_array, read_data

VALUES = [[0.5, -1.25, 1300.5], [2.0, 4.75, 0.001]]


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "data.csv").write_bytes(text.encode(encoding))
        return tmp_path / "data.csv"

    return save


def samples(path, *shape):
    return read_data(path, [Port("x", "x", (1, *shape))])


@pytest.mark.parametrize(
    "text",
    [
        "0.5,-1.25,1300.5\n2,4.75,0.001\n",
        "\ufeff0.5,-1.25,1300.5\r\n2,4.75,1E-03",
        "0.5,-1.25,1300.5\r2,4.75,.001\r",
        "0,5;-1,25;1300,5\n2;4,75;0,001\n",
        "2024-05-01 export\n0.5,-1.25,1300.5\n2,4.75,0.001\n",
        "index,a,b,c\n0,0.5,-1.25,1300.5\n1,2,4.75,0.001\n",
        "```csv\n0.5,-1.25,1300.5\n2,4.75,0.001\n```\n",
        "0,5;\u22121,25;1.300,5\n2;4,75;0,001\n",
        "0.5;-1.25;1300.5;;\n;;;;\n2;4.75;0.001;;\n",
        "sep=;\n0,5;-1,25;1 300,5\n2;4,75;0,001\n",
        '"0,5","-1,25","1300,5"\n"2","4,75","0,001"\n',
        '0.5,-1.25,"1,300.5"\n2,4.75,0.001\n',
        "0,5\t-1,25\t1300,5\n2\t4,75\t0,001\n",
        "  0.5   -1.25  1300.5\n  2  4.75  0.001  \n",
        "Export; 3 May, 2024\n\na,b,c\n0.5, -1.25, 1300.5,\n\n2, +4.75, 0.001,\n\n",
        "Rate,100\n1x1,1x2,last\nm/s,m/s,m/s\n0.5,-1.25,1300.5\n2,4.75,0.001\n",
        "# a,b,c\n0.5,-1.25,1300.5\n# paused, 2 s\n2,4.75,0.001\n",
        ",0,1,2\n0,0.5,-1.25,1300.5\n1,2,4.75,0.001\n",
        ",,\n,a,b,c\n,0.5,-1.25,1300.5\n,2,4.75,0.001\n",
    ],
)
def test_every_way_of_saving_gives_the_same_values(saved, text):
    assert read_array(saved(text)).tolist() == VALUES
    data = samples(saved(text), 3)
    assert data.inputs["x"][:, 0].tolist() == VALUES
    assert data.labels is None


def test_a_header_in_a_windows_code_page_is_no_obstacle(saved):
    assert read_array(saved("Größe;°C\n1;2\n", "cp1252")).tolist() == [[1, 2]]


def test_integers_stay_integers(saved):
    array = read_array(saved("0,1,2\n3,4,5\n"))
    assert array.dtype == np.int64
    assert array.tolist() == [[0, 1, 2], [3, 4, 5]]


def test_a_lone_column_may_have_decimal_commas(saved):
    assert read_array(saved("volts\n1,05\n2\n3,5\n")).tolist() == [[1.05], [2], [3.5]]


@pytest.mark.parametrize(
    ("text", "labels", "classes"),
    [
        ("a,b,label\n1,2,7\n3,4,0\n", [7, 0], None),
        ("Label,1x1,1x2\n7,1,2\n0,3,4\n", [7, 0], None),
        ("a,b,y\n1,2,7.0\n3,4,0.0\n", [7, 0], None),
        ("0,1,label\n1,2,7\n3,4,0\n", [7, 0], None),
        ("1,2,yes\n3,4,no\n", [1, 0], ["no", "yes"]),
        ("yes;1;2\nno;3;4\n", [1, 0], ["no", "yes"]),
        ("id,a,b,class\n10,1,2,yes\n11,3,4,no\n", [1, 0], ["no", "yes"]),
        ("a,b,target\n1,2,0.5\n3,4,0.7\n", None, None),
    ],
)
def test_a_label_column_is_set_apart(saved, text, labels, classes):
    data = samples(saved(text), 2)
    assert data.inputs["x"][:, 0].tolist() == [[1, 2], [3, 4]]
    assert (None if data.labels is None else data.labels.tolist()) == labels
    assert data.classes == classes


def test_an_outer_column_that_alone_is_whole_is_the_label(saved):
    assert samples(saved("0.5,2.5,1\n3,4,0\n1,2,1\n"), 2).labels.tolist() == [1, 0, 1]
    assert samples(saved("1,2.5,0.5\n0,4,3\n1,2,1\n"), 2).labels.tolist() == [1, 0, 1]


def test_rows_may_be_time_steps(saved):
    text = "timestamp,x,y,label\n" + "".join(f"{t},{t},-{t},{t // 3}\n" for t in range(6))
    data = samples(saved(text), 3, 2)
    assert data.inputs["x"][1, 0].tolist() == [[3, -3], [4, -4], [5, -5]]
    assert data.labels.tolist() == [0, 1]


def test_file_names_beside_a_named_label_are_dropped(saved):
    data = samples(saved("file,a,b,label\na.wav,1,2,7\nb.wav,3,4,5\n"), 2)
    assert (data.inputs["x"].tolist(), data.labels.tolist()) == ([[[1, 2]], [[3, 4]]], [7, 5])


def test_an_accent_may_be_composed_or_not(saved):
    assert samples(saved("1,2,caf\u00e9\n3,4,cafe\u0301\n"), 2).classes == ["caf\u00e9"]


def test_pairs_that_could_be_decimals_are_warned_of(saved):
    with pytest.warns(AccuracyWarning, match="'1,5' on line 2 is read as two integers"):
        assert read_array(saved("volts\n1,5\n-2,25\n")).tolist() == [[1, 5], [-2, 25]]


def test_an_axis_called_y_is_no_label(saved):
    assert samples(saved("x,y\n1,2\n"), 2).inputs["x"].tolist() == [[[1, 2]]]


def test_an_order_that_training_tools_do_not_share_is_warned_of(saved):
    with pytest.warns(AccuracyWarning, match="Keras"):
        assert samples(saved("1,2,c10\n3,4,c2\n"), 2).classes == ["c2", "c10"]


@pytest.mark.parametrize(
    ("text", "shape", "cause"),
    [
        ("", (2,), "no rows"),
        ("a,b\n", (2,), "no rows"),
        ("1,x2\n3,4\n", (2,), "line 1, column 2: 'x2' is not a number"),
        ("n/a,n/a\n3,4\n", (2,), "line 1, column 1: 'n/a'"),
        ("1.2x\n3\n", (1,), "line 1, column 1"),
        ("1,,3\n4,5,6\n", (3,), "line 1, column 2: the cell is empty"),
        ("a,b\n1,2\n\n3\n4,5\n", (2,), "line 2 has 2 cells, but line 4 has 1"),
        ("1,2\n3,4\n5\n", (2,), "line 1 has 2 cells, but line 3 has 1"),
        ("1,2\n3,4\nTotal,6\n", (2,), "line 3: 'Total'"),
        ("a,b\n1,2\n3,-inf\n", (2,), "line 3, column 2: '-inf' is not a finite"),
        ("1,NaN\n", (2,), "line 1, column 2: 'NaN' is not a finite"),
        ("1e999,2\n", (2,), "line 1, column 1: '1e999' is not a finite"),
        ("1,234;2\n3;4\n", (2,), "line 1, column 1: '1,234' could have decimals or thousands"),
        ("1;2\n3;4.500\n", (2,), "line 2, column 2: '4.500' could have"),
        ("0,5;2\n0.5;0.25\n", (2,), "another decimal mark"),
        ("0,1,2\n0.5,3,4\n", (3,), "line 1 counts"),
        ("1,2,3\n4,5,6\n", (2,), "not clear which is spare"),
        ("0,2,0.5\n1,5,0.5\n2,5,1\n", (2,), "not clear which is spare"),
        ("-1,5\n2,5\n", (1,), "not clear which is spare"),
        ("1,2,3,4,5\n", (3,), r"\(3,\), but the data has 1 rows of 5"),
        ("1,2\n3,4\n5,6\n", (2, 3), "swap its rows and columns"),
        ("a,b,label\n1,2,0\n3,4,1\n", (2, 2), "line 3: the label changes"),
        ("cat,1,2\ndog,3,4\nTotal,4,6\n", (2,), "line 3: 'Total' looks like a summary"),
        ("0,5\n2\n1,25\n", (1,), "if these are decimal commas"),
        ("1,2,cat\n3,4,Cat\n", (2,), "one class or two"),
        ("a,b,c\n1,2\n", (2,), "header has 3 names"),
    ],
)
def test_doubtful_sheets_are_refused_with_the_cause(saved, text, shape, cause):
    with pytest.raises(InputError, match=cause):
        samples(saved(text), *shape)


def test_utf_16_is_refused_with_the_fix(saved):
    with pytest.raises(InputError, match="CSV UTF-8"):
        read_array(saved("1,2\n", "utf-16"))
