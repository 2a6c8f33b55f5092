"""Reads a picture as one sample of an input."""

import io

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from edgedl.core.batches import sample_shape
from edgedl.core.graph import Port
from edgedl.core.numerics import Array
from edgedl.errors import InputError

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".webp", ".tif", ".tiff", ".pgm", ".ppm")
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "WEBP", "TIFF", "PPM")
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}


def parse_image(content: bytes, port: Port) -> Array:
    """Pixels of 0 to 255, upright, stretched to the input's size and in its layout."""
    height, width, channels, channels_first = _layout(port)
    try:
        image = ImageOps.exif_transpose(Image.open(io.BytesIO(content), formats=_FORMATS))
    except UnidentifiedImageError as error:
        raise InputError(f"it is not a picture in one of {', '.join(_FORMATS)}") from error
    if image.mode == "F":
        raise InputError("its pixels are floats of an unknown range: save them with numpy.save")
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.mode == "P":  # a palette may hold transparency
        image = image.convert("RGBA")
    image = image.convert(_MODES[channels]).resize((width, height), Image.Resampling.BILINEAR)
    pixels = np.asarray(image).reshape(height, width, channels)
    return (pixels.transpose(2, 0, 1) if channels_first else pixels).reshape(1, *port.shape)


def _layout(port: Port) -> tuple[int, int, int, bool]:
    match sample_shape(port):
        case (height, width):
            return height, width, 1, False
        case (first, height, width) if first in _MODES and (port.perm or width not in _MODES):
            return height, width, first, True
        case (height, width, last) if last in _MODES:
            return height, width, last, False
    raise InputError(
        f"it is a picture, but the input '{port.name}' has the shape {port.shape}, "
        "not a height and a width with 1, 3 or 4 channels"
    )
