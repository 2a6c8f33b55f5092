"""A camera's frames, and where one picture lands when it is fitted into another."""

import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edgedl.core.batches import sample_shape
from edgedl.core.graph import Port
from edgedl.core.numerics import Array
from edgedl.errors import InputError, require

# esp32-camera's formats, in the order of frame.cpp's table.
PIXEL_BYTES = {"rgb565": 2, "yuv422": 2, "rgb888": 3, "grayscale": 1}
FITS = ("crop", "letterbox", "stretch")
PADDING = 114  # the grey that YOLO models are trained to find around a picture
LONGEST_SIDE = 4096
_CHANNELS = (1, 3, 4)

# ITU-R BT.601, with Y from 16 to 235 as esp32-camera reads it.
LUMA = np.array([0.299, 0.587, 0.114])
YUV_ZERO = np.array([16, 128, 128])
_RED, _BLUE = np.eye(3)[[0, 2]]
RGB_TO_YUV = np.array([219 * LUMA, 112 * (_BLUE - LUMA) / 0.886, 112 * (_RED - LUMA) / 0.701]) / 255
YUV_TO_RGB = np.linalg.inv(RGB_TO_YUV)

Size = tuple[int, int]  # width and height


@dataclass(frozen=True)
class Camera:
    format: str
    width: int
    height: int

    def __post_init__(self) -> None:
        known = ", ".join(PIXEL_BYTES)
        hint = ": have the camera give raw frames" if self.format == "jpeg" else ""
        require(self.format in PIXEL_BYTES, f"the formats are {known}, not {self.format!r}{hint}")
        fits = all(1 <= side <= LONGEST_SIDE for side in self.size)
        require(fits, f"a frame's sides must be from 1 to {LONGEST_SIDE} pixels, not {self}")
        is_split = self.format == "yuv422" and self.width % 2
        require(not is_split, f"yuv422 pixels come in pairs, so the width cannot be {self.width}")

    def __str__(self) -> str:
        return f"{self.format}:{self.width}x{self.height}"

    @classmethod
    def parse(cls, text: object) -> "Camera":
        found = re.fullmatch(r"(\w+):(\d{1,9})x(\d{1,9})", str(text).strip().lower())
        if not found:
            raise InputError(f"the camera must be FORMAT:WxH, like rgb565:240x240, not {text!r}")
        return cls(found[1], int(found[2]), int(found[3]))

    @property
    def size(self) -> Size:
        return self.width, self.height

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, PIXEL_BYTES[self.format]


def encode(pixels: Array, format: str) -> Array:
    """RGB bytes [..., height, width, 3] as the frames that a camera would give."""
    if format == "rgb888":
        return pixels[..., ::-1]
    if format == "grayscale":
        return np.rint(pixels @ LUMA).astype(np.uint8)[..., None]
    if format == "rgb565":
        red, green, blue = np.moveaxis(pixels, -1, 0)
        return np.stack([red & 0xF8 | green >> 5, green >> 2 << 5 | blue >> 3], -1)
    yuv = pixels @ RGB_TO_YUV.T + YUV_ZERO
    shared = (yuv[..., ::2, 1:] + yuv[..., 1::2, 1:]) / 2
    return np.rint(np.stack([yuv[..., 0], shared.reshape(yuv.shape[:-1])], -1)).astype(np.uint8)


def components(frames: Array, format: str) -> Array:
    """Each pixel's R, G and B, or for yuv422 its Y, U and V."""
    if format == "rgb888":
        return frames[..., ::-1]
    if format == "grayscale":
        return frames.repeat(3, -1)
    first, second = frames[..., 0], frames[..., 1]
    if format == "rgb565":
        return np.stack([first & 0xF8, first << 5 | second >> 5 << 2, second << 3], -1)
    return np.stack([first, *(second[..., start::2].repeat(2, -1) for start in (0, 1))], -1)


def to_rgb(parts: Array, format: str) -> Array:
    """Components as real colours from 0 to 255."""
    return ((parts - YUV_ZERO) @ YUV_TO_RGB.T).clip(0, 255) if format == "yuv422" else parts


class Area(NamedTuple):
    left: int
    top: int
    width: int
    height: int


@dataclass(frozen=True)
class Placement:
    """The area `source` of one picture fills the area `target` of another."""

    source: Area
    target: Area

    def reversed(self) -> "Placement":
        return Placement(self.target, self.source)

    def mapping(self) -> tuple[Array, Array]:
        """A source's box x1, y1, x2, y2 times the first, plus the second, is the target's."""
        scale = np.divide(self.target[2:], self.source[2:])
        return np.tile(scale, 2), np.tile(self.target[:2] - scale * self.source[:2], 2)

    def move(self, boxes: Array) -> Array:
        scale, offset = self.mapping()
        return boxes * scale + offset


def place(source: Size, target: Size, fit: str, seen: Size | None = None) -> Placement:
    """Centres one picture on another. A crop only has to cover the part that is `seen`."""
    ratios = np.divide(seen if seen and fit == "crop" else target, source)
    scales = {"crop": ratios.max(), "letterbox": ratios.min(), "stretch": ratios}[fit]

    def centred(size: Array, within: Size) -> Area:
        sides = np.rint(size).clip(1, within).astype(int)
        return Area(*((within - sides) // 2).tolist(), *sides.tolist())

    taken, filled = np.divide(target, scales), np.multiply(source, scales)
    return Placement(centred(taken, source), centred(filled, target))


class PictureLayout(NamedTuple):
    height: int
    width: int
    channels: int
    channels_first: bool

    @property
    def size(self) -> Size:
        return self.width, self.height


def picture_layout(port: Port) -> PictureLayout | None:
    """In the source model, if the port can hold a picture."""
    match sample_shape(port):
        case (height, width):
            return PictureLayout(height, width, 1, False)
        case (first, height, width) if first in _CHANNELS and (port.perm or width not in _CHANNELS):
            return PictureLayout(height, width, first, True)
        case (height, width, last) if last in _CHANNELS:
            return PictureLayout(height, width, last, False)
    return None


def camera_of(port: Port) -> Camera | None:
    """The camera whose frames the input takes."""
    if not port.stage or port.stage["kind"] != "camera":
        return None
    return Camera(port.stage["format"], port.shape[1], port.shape[0])


def canvas_size(port: Port) -> Size:
    """Of the frames or the pictures that an input takes."""
    if canvas := camera_of(port) or picture_layout(port):
        return canvas.size
    raise InputError(
        f"it is a picture, but the input '{port.name}' has the shape {port.shape}, "
        "not a height and a width with 1, 3 or 4 channels"
    )


def photo_placement(port: Port, photo: Size) -> Placement:
    """Where a photo lands in an input. It is fitted as the model fits a frame."""
    canvas, fit = canvas_size(port), (port.stage or {}).get("fit", "stretch")
    seen = place(canvas, canvas_size(port.feeds), fit).source[2:] if port.feeds else None
    return place(photo, canvas, fit, seen)
