"""Classes' names and YOLO's data sets, as people save them."""

import numpy as np
import pytest

import edgedl
from edgedl.files.data.dataset import class_indices
from edgedl.files.data.yolo_folders import pictures_folder, read_objects
from edgedl.files.labels import read_labels

NAMES = ("no", "tabby, cat", "007", "Käse")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "no\ntabby, cat\n007\nKäse"),
        ("a.names", "\ufeffno \r\ntabby, cat\r\n007\r\n\r\nKäse\r\n\r\n"),
        ("a.txt", "0 no\n1  tabby, cat\n3\tKäse\n2: 007\n"),
        ("a.yaml", "nc: 4\nnames:\n  0: no\n  1: tabby, cat\n  2: 007\n  3: Käse  # cheese\n"),
        ("a.yml", "names: [no, 'tabby, cat', 007, Käse]"),
        ("a.json", '{\n\t"0": "no",\n\t"1": "tabby, cat", "2": "007", "3": "K\\u00e4se"}'),
    ],
)
def test_names(name, text, tmp_path):
    (tmp_path / name).write_bytes(text.encode())
    assert read_labels(tmp_path / name) == NAMES


@pytest.mark.parametrize(
    ("text", "names"),
    [("5 cents\n10 cents", ("5 cents", "10 cents")), ("0 a\n2 b", ("a", "1", "b"))],
)
def test_numbers_in_names(text, names, tmp_path):
    (tmp_path / "a.txt").write_text(text)
    assert read_labels(tmp_path / "a.txt") == names


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", b"", "empty"),
        ("a.yaml", b"names: coco.names", "list of texts"),
        ("a.json", b'// note\n["a"]', "not valid JSON"),
        ("a.txt", "cat".encode("utf-16"), "UTF-8"),
        ("a.txt", b"0 a\n0 b", "same number"),
        ("a.txt", b"a\0b", "control character"),
        ("a.yaml", b"path: here", "no list of `names`"),
        ("a.yaml", b"names: [", "not valid"),
        ("a.json", b'{"1": "a"}', "from 0"),
    ],
)
def test_faulty_names(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(edgedl.InputError, match=f"{name}.*{message}"):
        read_labels(tmp_path / name)


def test_a_models_names_number_the_datas_classes():
    labels, names = class_indices(np.array(["ant", "dog"]), None, ["dog", "cat", "ant"])
    assert (labels.tolist(), names) == ([2, 0], ["dog", "cat", "ant"])
    with pytest.raises(edgedl.InputError, match="no class 'Dog'"):
        class_indices(np.array(["ant", "Dog"]), None, ["dog", "cat", "ant"])


def touch(root, *paths, text="0 0.5 0.5 0.5 1"):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(text.encode())


@pytest.mark.parametrize(
    ("picture", "labels", "given"),
    [
        ("images/a.b.jpg", "labels/a.b.txt", ""),
        *[("images/val/a.jpg", "labels/val/a.txt", at) for at in ("", "images", "images/val")],
        *[("valid/images/a.jpg", "valid/labels/a.txt", at) for at in ("", "valid")],
        ("all/a.jpg", "all/a.txt", "all"),
    ],
)
def test_layouts(picture, labels, given, tmp_path):
    touch(tmp_path, picture, labels)
    assert pictures_folder(tmp_path / given) == (tmp_path / picture).parent
    objects = read_objects([tmp_path / picture, tmp_path / "background.jpg"])
    assert [rows.tolist() for rows in objects] == [[[0, 0.25, 0, 0.75, 1]], []]


def test_training_photos_do_not_slip_in(tmp_path):
    touch(
        tmp_path, "images/train/a.jpg", "images/val/b.jpg", "labels/train/a.txt", "labels/val/b.txt"
    )
    with pytest.raises(edgedl.InputError, match=r"name one.*images/val"):
        pictures_folder(tmp_path)


def test_an_outline_is_its_box(tmp_path):
    touch(tmp_path, "a.txt", text="\ufeff3.0\t0.5 0.1 0.9 0.5 0.2 0.7 \r\n\r\n")
    assert read_objects([tmp_path / "a.png"])[0].tolist() == [[3, 0.2, 0.1, 0.9, 0.7]]


@pytest.mark.parametrize(
    "line", ["0 10 10 50 50", "cat .5 .5 .1 .1", "0 .5 .5 .1", "0 0,5 0,5 0,1 0,1", "0 nan 0 0 0"]
)
def test_faulty_objects(line, tmp_path):
    touch(tmp_path, "a.txt", text=f"0 .5 .5 .1 .1\n{line}")
    with pytest.raises(edgedl.InputError, match=r"a\.txt.*line 2"):
        read_objects([tmp_path / "a.png"])
