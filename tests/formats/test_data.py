import io
import struct
import zipfile
import zlib

import numpy as np
import pytest
from PIL import Image

from edgedl.core.graph import Port
from edgedl.errors import AccuracyWarning, InputError
from edgedl.files import container
from edgedl.files.data import read_array, read_data

X = np.random.default_rng(0).normal(size=(5, 4, 6, 3)).astype(np.float32)
PORTS = [Port("image", "value", (1, 4, 6, 3))]
PAIR = [Port("a", "a", (1, 2)), Port("y", "y", (1, 3))]


@pytest.mark.parametrize(
    "array", [X, X.astype(">f8"), np.asfortranarray(X), X.astype(np.int16), X[0], X[:, None]]
)
def test_arrays_of_any_type_and_order_keep_their_values(tmp_path, array):
    np.save(tmp_path / "x.npy", array)
    assert np.array_equal(read_array(tmp_path / "x.npy"), array)
    samples = read_data(tmp_path / "x.npy", PORTS).inputs["image"]
    assert np.array_equal(samples, array.reshape(-1, 1, 4, 6, 3))
    assert samples.dtype == array.dtype.newbyteorder("=")


def test_channels_on_the_wrong_axis_get_both_shapes_and_the_fix(tmp_path):
    np.save(tmp_path / "x.npy", X.transpose(0, 3, 1, 2))
    with pytest.raises(InputError, match=r"N, 4, 6, 3.*5, 3, 4, 6.*transpose\(0, 2, 3, 1\)"):
        read_data(tmp_path / "x.npy", PORTS)


@pytest.mark.parametrize("key", ["x", "image", "arr_0"])
@pytest.mark.parametrize(
    "y", [np.array([2, 0, 1, 1, 0]), np.eye(3)[[2, 0, 1, 1, 0]], np.array(list("cabba"))]
)
def test_archives_have_labels(tmp_path, key, y):
    np.savez_compressed(tmp_path / "d.npz", y=y, **{key: X})
    data = read_data(tmp_path / "d.npz", PORTS)
    assert data.labels.tolist() == [2, 0, 1, 1, 0]
    assert (len(data), len(data.head(2)), data.head(2).labels.tolist()) == (5, 2, [2, 0])


def test_several_inputs_come_by_name(tmp_path):
    arrays = {"y": np.ones((4, 3)), "a": np.zeros((4, 2))}
    np.savez(tmp_path / "d.npz", **arrays)
    (tmp_path / "folder").mkdir()
    for name, array in arrays.items():
        np.save(tmp_path / "folder" / name, array)
    for source in ("d.npz", "folder"):
        data = read_data(tmp_path / source, PAIR)
        assert [a.shape for a in data.inputs.values()] == [(4, 1, 2), (4, 1, 3)]
        assert data.labels is None


@pytest.mark.parametrize(
    ("arrays", "ports", "cause"),
    [
        ({"p": X, "q": X}, PORTS, "name the data x"),
        ({"x": X, "y": np.arange(4)}, PORTS, "5 samples, but the labels"),
        ({"x": np.array([{}])}, PORTS, "pickled"),
        ({"x": X[:0]}, PORTS, "empty"),
        ({"x": X.astype(complex)}, PORTS, "not real numbers"),
        ({"a": np.ones((4, 2))}, PAIR, "has the inputs"),
        ({"a": np.ones((4, 2)), "y": np.ones((5, 3))}, PAIR, "different numbers"),
    ],
)
def test_unusable_archives_are_refused(tmp_path, arrays, ports, cause):
    np.savez(tmp_path / "d.npz", **arrays)
    with pytest.raises(InputError, match=cause):
        read_data(tmp_path / "d.npz", ports)


def test_an_unused_object_array_is_not_in_the_way(tmp_path):
    np.savez(tmp_path / "d.npz", x=X, sources=np.array([{}]))
    assert len(read_data(tmp_path / "d.npz", PORTS)) == 5


def test_a_header_that_promises_terabytes_is_refused(tmp_path):
    header = io.BytesIO()
    fields = {"descr": "<f4", "fortran_order": False, "shape": (1 << 20, 1 << 20)}
    np.lib.format.write_array_header_1_0(header, fields)
    (tmp_path / "x.npy").write_bytes(header.getvalue())
    with zipfile.ZipFile(tmp_path / "x.npz", "w") as archive:
        archive.writestr("x.npy", header.getvalue())
    for name in ("x.npy", "x.npz"):
        with pytest.raises(InputError, match=r"promises.*but 0 follow"):
            read_array(tmp_path / name)


def test_a_tensor_file_gives_real_values(tmp_path):
    container.save(tmp_path / "t.edl", "tensor", {"exponent": -2}, {"values": np.int8([1, -6])})
    assert read_data(tmp_path / "t.edl", PAIR[:1]).inputs["a"].tolist() == [[[0.25, -1.5]]]


PIXELS = np.random.default_rng(1).integers(0, 256, (4, 4, 6, 3), np.uint8)


@pytest.mark.parametrize(
    ("name", "array"),
    [
        ("x.bin", X),
        ("x.bin", PIXELS.astype(np.float32)),
        ("x.bin", PIXELS[:1] // 2),
        ("x.uint8.bin", PIXELS),
        ("x_int8.bin", PIXELS.view(np.int8)),
        ("x-float64.raw", X.astype(np.float64)),
    ],
)
def test_raw_files_whose_type_is_settled(tmp_path, name, array):
    array.tofile(tmp_path / name)
    assert np.array_equal(read_data(tmp_path / name, PORTS).inputs["image"][:, 0], array)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int32", "float64"])
@pytest.mark.parametrize("count", [1, 4])
def test_raw_files_of_another_type_are_never_taken_for_float32(tmp_path, dtype, count):
    PIXELS[:count].astype(dtype).tofile(tmp_path / "x.bin")
    with pytest.raises(InputError, match=f"could be.*{dtype}.*file's name"):
        read_data(tmp_path / "x.bin", PORTS)


def test_a_raw_file_must_hold_whole_samples(tmp_path):
    (tmp_path / "x.bin").write_bytes(X.tobytes()[:-4])
    with pytest.raises(InputError, match="whole number of samples"):
        read_data(tmp_path / "x.bin", PORTS)


def test_a_folder_is_read_in_natural_order_without_hidden_files(tmp_path):
    for number, sample in zip((1, 2, 10, 11, 100), X, strict=True):
        np.save(tmp_path / f"take{number}.npy", sample)
    for name in ("._take1.npy", "README.txt", "Thumbs.db", "photo.heic"):
        (tmp_path / name).write_text("no data")
    with pytest.warns(AccuracyWarning, match="kind: 'README.txt', 'photo.heic'$"):
        assert np.array_equal(read_data(tmp_path, PORTS).inputs["image"][:, 0], X)


def test_text_files_are_samples_unless_they_are_notes(tmp_path):
    np.save(tmp_path / "1.npy", [1, 2])
    texts = {"2.txt": "3 4", "3.csv": "5,6", "4.TXT": "p,q\n7,8", "about.txt": "Version 2"}
    for name, text in (texts | {"labels.txt": "0\n1\n", "5": "9,9", "6.json": "[9, 9]"}).items():
        (tmp_path / name).write_text(text)
    with pytest.warns(AccuracyWarning, match="'5', '6.json', 'about.txt', 'labels.txt'"):
        data = read_data(tmp_path, PAIR[:1])
        assert data.inputs["a"].ravel().tolist() == [1, 2, 3, 4, 5, 6, 7, 8]
        (tmp_path / "2.txt").write_text("3 4\n5 x")
        with pytest.raises(InputError, match=r"2\.txt: line 2, column 2"):
            read_data(tmp_path, PAIR[:1])


def paint(path, mode="RGB", colour=(10, 20, 30)):
    path.parent.mkdir(exist_ok=True, parents=True)
    Image.new(mode, (20, 10), colour).save(path)


def test_subfolders_are_classes_even_when_empty(tmp_path):
    paint(tmp_path / "dog" / "b.png", "RGBA", (1, 2, 3, 128))
    paint(tmp_path / "dog" / "more" / "c.PNG", "I;16", 0x4080)
    paint(tmp_path / "ant" / "a.bmp", "L", 7)
    paint(tmp_path / ".cache" / "a.png")
    (tmp_path / "cat").mkdir()
    (tmp_path / "split.txt").write_text("1 2 3")
    with pytest.warns(AccuracyWarning, match="'.cache', 'split.txt'"):
        data = read_data(tmp_path, PORTS)
    assert (data.classes, data.labels.tolist()) == (["ant", "cat", "dog"], [0, 2, 2])
    assert data.inputs["image"][:, 0, 0, 0].tolist() == [[7, 7, 7], [1, 2, 3], [64, 64, 64]]


def test_numbered_subfolders_are_their_own_index(tmp_path):
    for name in ("10", "2"):
        paint(tmp_path / name / "a.png")
    assert read_data(tmp_path, PORTS).labels.tolist() == [2, 10]


@pytest.mark.parametrize(
    ("shape", "expected"),
    [((1, 3, 5, 7), [10] * 35 + [20] * 35 + [30] * 35), ((1, 5, 7), [18] * 35)],
)
def test_pictures_take_the_inputs_layout(tmp_path, shape, expected):
    paint(tmp_path / "a.png")
    assert read_data(tmp_path, [Port("x", "x", shape)]).inputs["x"].ravel().tolist() == expected


def test_photos_are_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # the camera was turned a quarter clockwise
    Image.fromarray(np.rot90(PIXELS[0])).save(tmp_path / "a.png", exif=exif)
    assert np.array_equal(read_data(tmp_path, PORTS).inputs["image"][0, 0], PIXELS[0])


def test_unusable_folders_are_refused(tmp_path):
    with pytest.raises(InputError, match="no data files"):
        read_data(tmp_path, PORTS)
    with pytest.raises(InputError, match="cannot read"):
        read_data(tmp_path / "absent", PORTS)
    paint(tmp_path / "cat" / "a.png")
    with pytest.raises(InputError, match="it is a picture, but"):
        read_data(tmp_path, PAIR[:1])
    (tmp_path / "cat" / "b.jpg").write_text("<html>")
    with pytest.raises(InputError, match=r"b\.jpg: it is not a picture"):
        read_data(tmp_path, PORTS)
    paint(tmp_path / "stray.png")
    with pytest.raises(InputError, match="both data"):
        read_data(tmp_path, PORTS)


def test_a_picture_s_annotations_are_no_samples(tmp_path):
    paint(tmp_path / "a.png")
    (tmp_path / "a.txt").write_text("0 0.5 0.5 0.2 0.2")
    with pytest.warns(AccuracyWarning, match="'a.txt'"):
        assert len(read_data(tmp_path, PORTS)) == 1


def pixels_of(path, channels=1):
    return read_data(path, [Port("x", "x", (1, 4, 6, channels))]).inputs["x"][0, 0]


GREY = PIXELS[0, :, :, 0].astype(np.uint16)


@pytest.mark.parametrize("suffix", ["png", "tif", "pgm"])
def test_deep_grey_pictures_keep_their_levels_or_are_refused(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    for stored, levels in [(GREY, GREY), (GREY * 256 + 99, GREY), (GREY // 8 * 257, GREY // 8)]:
        Image.fromarray(stored).save(path)
        assert np.array_equal(pixels_of(path)[..., 0], levels)
    Image.fromarray(GREY * 16 + 1).save(path)
    with pytest.raises(InputError, match="not clear which value is white"):
        pixels_of(path)


def write_deep_colour(path, pixels):
    """Pillow cannot."""
    if path.suffix == ".ppm":
        return path.write_bytes(b"P6 6 4 65535\n" + pixels.astype(">u2").tobytes())
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels)
    chunks = [b"IHDR" + struct.pack(">IIBB3x", 6, 4, 16, 2), b"IDAT" + zlib.compress(rows), b"IEND"]
    framed = (struct.pack(f">I{len(c)}sI", len(c) - 4, c, zlib.crc32(c)) for c in chunks)
    return path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))


@pytest.mark.parametrize("name", ["a.png", "a.ppm"])
def test_deep_colours_are_never_read_as_black(tmp_path, name):
    write_deep_colour(tmp_path / name, PIXELS[0].astype(np.uint16) * 257)
    assert np.array_equal(pixels_of(tmp_path / name, 3), PIXELS[0])
    write_deep_colour(tmp_path / name, PIXELS[0])
    with pytest.raises(InputError, match="16 bits"):
        pixels_of(tmp_path / name, 3)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
@pytest.mark.parametrize("ink", [0, 255])
def test_a_drawing_in_the_alpha_channel_is_refused(tmp_path, mode, ink):
    drawing = np.dstack([np.full((4, 6, 3), ink), (GREY > 160) * 255]).astype(np.uint8)
    Image.fromarray(drawing).convert(mode).save(tmp_path / "a.png")
    with pytest.raises(InputError, match="transparent background"):
        pixels_of(tmp_path / "a.png")
    assert np.array_equal(pixels_of(tmp_path / "a.png", 4)[..., 3], drawing[..., 3])


def test_a_drawing_that_shows_without_its_alpha_is_read(tmp_path):
    drawing = np.dstack([(GREY > 160) * 255] * 4).astype(np.uint8)
    Image.fromarray(drawing).save(tmp_path / "a.png")
    assert np.array_equal(pixels_of(tmp_path / "a.png", 3), drawing[..., :3])


def test_unread_frames_are_mentioned(tmp_path):
    first, *others = map(Image.fromarray, PIXELS)
    first.save(tmp_path / "a.tif", save_all=True, append_images=others)
    with pytest.warns(AccuracyWarning, match="only the first"):
        assert np.array_equal(pixels_of(tmp_path / "a.tif", 3), PIXELS[0])
