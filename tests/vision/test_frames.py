"""From a camera's bytes, or a photo, to what the network is given."""

import numpy as np
import pytest
from PIL import Image

import edgedl
from edgedl.compiler import compile_graph
from edgedl.core.frames import PIXEL_BYTES, Camera, encode, place
from edgedl.core.graph import Graph, Port
from edgedl.core.targets import PORTABLE
from edgedl.ops.frame import Frame
from edgedl.stages import Stages


def stage_model(camera, shape, perm=None, **options):
    stage = Stages(camera, **options).front(Graph([Port("x", "x", shape, perm)]), "half_up")
    return edgedl.Model(stage), stage


def picture_of(frame, format, size, channels=3, **options):
    height, width = frame.shape[:2]
    model, _ = stage_model(f"{format}:{width}x{height}", (1, *size[::-1], channels), **options)
    return model.run(frame)[0]


@pytest.mark.parametrize(
    ("format", "stored", "colours"),
    [
        ("rgb565", [[0xF8, 0x00], [0x00, 0x1F]], [[248, 0, 0], [0, 0, 248]]),
        ("rgb565", [[0x07, 0xE0], [0x12, 0x34]], [[0, 252, 0], [16, 68, 160]]),
        ("rgb888", [[1, 2, 3], [255, 0, 0]], [[3, 2, 1], [0, 0, 255]]),
        ("grayscale", [[7], [255]], [[7, 7, 7], [255, 255, 255]]),
        ("yuv422", [[16, 128], [235, 128]], [[0, 0, 0], [255, 255, 255]]),
        ("yuv422", [[81, 90], [81, 240]], [[254, 0, 0]] * 2),
        ("yuv422", [[145, 54], [145, 34]], [[0, 255, 1]] * 2),
    ],
)
def test_bytes_mean_what_esp32_camera_says(format, stored, colours):
    frame = np.array([stored] * 2, np.uint8)
    assert picture_of(frame, format, (2, 2))[0].tolist() == colours
    assert picture_of(frame, format, (2, 2), bgr=True)[0, :, ::-1].tolist() == colours


@pytest.mark.parametrize(("format", "error"), [*zip(PIXEL_BYTES, [7, 2, 0, 0], strict=True)])
def test_a_photo_comes_back_from_its_frame(format, error):
    photo = np.random.default_rng(0).integers(256, size=(20, 10, 3), dtype=np.uint8).repeat(2, 1)
    gray = np.asarray(Image.fromarray(photo).convert("L"))[..., None]
    frame, expected = encode(photo, format), gray if format == "grayscale" else photo
    assert np.abs(picture_of(frame, format, (20, 20)) - expected).max() <= max(error, 1)
    assert np.abs(picture_of(frame, format, (20, 20), 1) - gray).max() <= max(error, 1)


@pytest.mark.parametrize("size", [(60, 48), (57, 43), (24, 19), (7, 5), (2, 2)])
def test_shrinking_is_pillows_box_filter(size):
    photo = np.random.default_rng(1).integers(256, size=(48, 60, 3), dtype=np.uint8)
    planes = [Image.fromarray(photo[..., c].astype("f4")) for c in range(3)]
    expected = np.dstack([plane.resize(size, Image.Resampling.BOX) for plane in planes])
    found = picture_of(encode(photo, "rgb888"), "rgb888", size, fit="stretch")
    assert np.abs(found - expected).max() <= 0.501


@pytest.mark.parametrize("format", PIXEL_BYTES)
@pytest.mark.parametrize("channels", [1, 3])
def test_the_kernel_is_exact_at_every_ratio(format, channels):
    """Runs of single pixels start on either half of a YUV pair."""
    frame = np.random.default_rng(3).integers(256, size=(1, 7, 26, PIXEL_BYTES[format]), dtype="u1")
    for width in range(8, 30):
        fit = ("stretch", "crop")[width % 3 == 0]
        model, stage = stage_model(f"{format}:26x7", (1, 6, width, channels), fit=fit)
        (layer,) = map(stage.layer, stage.nodes)
        assert np.array_equal(model.run(frame), Frame().exact(layer, [frame])[0][:, 0]), width


def test_crop_and_letterbox_keep_proportions():
    frame = np.arange(8, dtype=np.uint8)[None, :, None].repeat(4, 0) * 10
    assert picture_of(frame, "grayscale", (4, 4), 1)[..., 0].tolist() == [[20, 30, 40, 50]] * 4
    boxed = picture_of(frame, "grayscale", (4, 4), 1, fit="letterbox")[..., 0]
    assert boxed.tolist() == [[114] * 4, [5, 25, 45, 65], [5, 25, 45, 65], [114] * 4]
    placement = place((320, 240), (224, 224), "letterbox").reversed()
    assert placement.move(np.array([0, 28, 224, 196])) == pytest.approx([0, 0, 320, 240])


@pytest.mark.parametrize(
    ("shape", "perm"),
    [((1, 3, 5, 6), (0, 2, 3, 1)), ((1, 3, 5, 6), None), ((1, 3, 5, 6), (0, 3, 2, 1))],
)
def test_the_picture_is_stored_as_the_network_wants_it(shape, perm):
    photo = np.random.default_rng(2).integers(256, size=(5, 6, 3), dtype=np.uint8)
    model, _ = stage_model("rgb888:6x5", shape, perm)
    assert np.array_equal(model.run(photo[..., ::-1])[0], photo.transpose(2, 0, 1))


def test_the_frame_takes_no_room_in_the_arena():
    image = compile_graph(stage_model("rgb565:240x240", (1, 16, 16, 3))[1], PORTABLE)
    assert (image.arena_bytes, image.frame_bytes) == (16 * 16 * 3, 240 * 240 * 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rgb565", "FORMAT:WxH"),
        ("jpeg:96x96", "raw frames"),
        ("yuv422:95x96", "pairs"),
        ("rgb565:0x96", "from 1 to"),
    ],
)
def test_a_faulty_camera_is_refused(text, message):
    with pytest.raises(edgedl.InputError, match=message):
        Camera.parse(text)


def test_a_frame_is_bytes():
    model, _ = stage_model("grayscale:4x4", (1, 2, 2, 1))
    with pytest.raises(edgedl.InputError, match="whole numbers"):
        model.run(np.full((4, 4, 1), 0.5))
