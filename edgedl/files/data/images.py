"""Reads a picture as one sample of an input."""

import io
import re
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from edgedl.core.frames import (
    PADDING,
    Size,
    camera_of,
    canvas_size,
    encode,
    photo_placement,
    picture_layout,
)
from edgedl.core.graph import Port
from edgedl.core.numerics import Array
from edgedl.errors import AccuracyWarning, InputError

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".webp", ".tif", ".tiff", ".pgm", ".ppm")
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "WEBP", "TIFF", "PPM")
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_DEEPEST_SENSOR = 1 << 14  # sensors of 10 to 14 bits save 16-bit files too
_LEAST_CONTRAST = 32


def parse_image(content: bytes, path: Path, port: Port) -> Array:
    """Upright and fitted to the input: a camera's frame, or pixels of 0 to 255 in its layout."""
    size, layout = canvas_size(port), picture_layout(port)
    if camera := camera_of(port):
        pixels = np.asarray(_fitted(open_picture(content, path, "RGB"), port, size))
        return encode(pixels, camera.format)[None]
    assert layout
    image = _fitted(open_picture(content, path, _MODES[layout.channels]), port, size)
    pixels = np.asarray(image).reshape(layout[:3])
    return (pixels.transpose(2, 0, 1) if layout.channels_first else pixels).reshape(1, *port.shape)


def _fitted(photo: Image.Image, port: Port, size: Size) -> Image.Image:
    placement = photo_placement(port, photo.size)
    (left, top, width, height), target = placement.source, placement.target
    part = photo.resize(
        target[2:], Image.Resampling.BILINEAR, (left, top, left + width, top + height)
    )
    canvas = Image.new("RGB", size, (PADDING,) * 3).convert(photo.mode)
    canvas.paste(part, target[:2])
    return canvas


def open_picture(content: bytes, path: Path, mode: str) -> Image.Image:
    """Upright and in one of Pillow's 8-bit modes, unless that would lose what it shows."""
    try:
        stored = Image.open(io.BytesIO(content), formats=_FORMATS)
    except UnidentifiedImageError as error:
        raise InputError(f"it is not a picture in one of {', '.join(_FORMATS)}") from error
    # Pillow keeps only the high bytes of 16-bit colours, and nothing but its decoder tells.
    is_cut = any(re.search(r";16[BLN]|65535", str(tile[3])) for tile in stored.tile)
    if stored.format != "MPO" and getattr(stored, "is_animated", False):  # MPO adds a preview
        message = f"{path} has several frames or pages, and only the first is read"
        warnings.warn(message, AccuracyWarning, stacklevel=2)
    image = ImageOps.exif_transpose(stored)
    if image.mode == "F":
        raise InputError("its pixels are floats of an unknown range: save them with numpy.save")
    if image.mode.startswith("I"):
        image = Image.fromarray(_grey_bytes(np.asarray(image)))
    elif is_cut and np.asarray(image.convert("RGB")).max() < _DEEPEST_SENSOR >> 8:
        raise _unknown_white(f"stay below {_DEEPEST_SENSOR:,}")
    if image.has_transparency_data:
        image = image.convert("RGBA")
        if mode != "RGBA":
            _refuse_hidden_drawing(np.asarray(image))
    return image.convert(mode)


def _grey_bytes(levels: Array) -> Array:
    low, high = int(levels.min()), int(levels.max())
    if low >= 0 and high < 256:
        return levels.astype(np.uint8)
    were_bytes = not np.any(levels % 257) or not np.any(levels % 256)
    if low < 0 or high >= 1 << 16 or (high < _DEEPEST_SENSOR and not were_bytes):
        raise _unknown_white(f"are from {low:,} to {high:,}")
    return (levels >> 8).astype(np.uint8)


def _unknown_white(span: str) -> InputError:
    return InputError(
        f"its pixels have 16 bits or more but {span}, so it is not clear which value is white: "
        "save it with 8 bits, or save the values that the model takes with numpy.save"
    )


def _refuse_hidden_drawing(pixels: Array) -> None:
    """Such as black ink, where the transparent pixels are black too."""
    colours, alpha = pixels[..., :3].astype(np.int16), pixels[..., 3]
    is_clear = alpha < alpha.max() / 2
    if is_clear.any():
        contrast = np.abs(colours[~is_clear] - np.median(colours[is_clear], axis=0)).max(axis=1)
        if np.median(contrast) < _LEAST_CONTRAST:
            raise InputError(
                "it is drawn on a transparent background, and is blank without its alpha channel: "
                "save it on the background that the model was trained with"
            )
