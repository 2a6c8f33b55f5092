"""Turns a camera's frame into a network's picture."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from edgedl.core import frames
from edgedl.core.frames import LONGEST_SIDE, PIXEL_BYTES, Area, Camera, Placement
from edgedl.core.graph import Layer, Node, Shape, TensorType
from edgedl.core.numerics import Array, quantize_values, shift_round
from edgedl.errors import require
from edgedl.ops.attributes import expect, whole, wholes
from edgedl.ops.base import Call, Operator
from edgedl.ops.sampling import between, pick

COLOURS = {"rgb": 3, "bgr": 3, "gray": 1}  # with their channels, in the order of frame.cpp's enum
_WEIGHT_BITS = 14  # of the colour conversions' factors
_MOST_AVERAGED = 1 << 22


def frame_attributes(
    format: str, placement: Placement, size: frames.Size, colours: str
) -> dict[str, Any]:
    areas = {"source": list(placement.source), "target": list(placement.target)}
    return {"format": format, **areas, "size": list(size), "colours": colours}


def _edges(node: Node, axis: int) -> Array:
    """Along x (0) or y (1): each result's first pixel, and the end of the last one's."""
    first, length = node.attrs["source"][axis::2]
    count = node.attrs["target"][2 + axis]
    if count > length:
        return first + np.append((2 * np.arange(count) + 1) * length // (2 * count), length)
    return first + (2 * np.arange(count + 1) * length + count) // (2 * count)


def _borders(node: Node, axis: int) -> Array:
    """The same for the references, by looking up where results lie among the pixels."""
    first, length = node.attrs["source"][axis::2]
    count = node.attrs["target"][2 + axis]
    # Both have an end at each even index, and a centre at each odd one.
    pixels, results = np.arange(2 * length + 1) * count, np.arange(2 * count + 1) * length
    if count > length:
        return first + np.append(np.searchsorted(pixels[2::2], results[1::2], "right"), length)
    return first + np.searchsorted(pixels[1::2], results[::2], "right")


def _sums(node: Node, frame: Array) -> tuple[Array, Array]:
    """Each result's components added up, and how many pixels they come from."""
    sums = frames.components(frame.astype(np.uint8), node.attrs["format"])
    columns, rows = _borders(node, 0), _borders(node, 1)
    sums = np.add.reduceat(sums[:, : rows[-1]], rows[:-1], 1, np.int32)
    sums = np.add.reduceat(sums[:, :, : columns[-1]], columns[:-1], 2, np.int64)
    return sums, np.outer(np.diff(rows).clip(1), np.diff(columns).clip(1))[..., None]


def _framed(node: Node, pixels: Array) -> Array:
    """The batch of outputs, from that of their target areas."""
    (width, height), area = node.attrs["size"], Area(*node.attrs["target"])
    result = np.full((len(pixels), 1, height, width, pixels.shape[-1]), node.attrs["fill"], "f4")
    ordered = pixels[..., ::-1] if node.attrs["colours"] == "bgr" else pixels
    result[:, 0, area.top : area.top + area.height, area.left : area.left + area.width] = ordered
    return result


def _conversion(node: Node) -> tuple[Array, Array]:
    """The colours are the first times what the components exceed the second by."""
    is_gray = node.attrs["colours"] == "gray"
    if node.attrs["format"] == "yuv422":
        return frames.YUV_TO_RGB[:1] * [1, 0, 0] if is_gray else frames.YUV_TO_RGB, frames.YUV_ZERO
    return frames.LUMA[None] if is_gray else np.eye(3), np.zeros(3, int)


class Frame(Operator):
    """Crops, resizes, converts and pads a frame [H, W, bytes] into a picture [1, h, w, channels].

    attrs: `format`, esp32-camera's; `size`, the picture's width and height; `colours`: rgb, bgr or
    gray; `source` and `target`, each a left, top, width and height: that area of the frame fills
    this one of the picture, and the rest is `fill`. Both sides are uint8 with the exponent 0.

    A result is the mean of the pixels whose centres lie in it, or else the nearest pixel. The mean
    is rounded, and so is the converted colour. Ties go up.
    """

    name = "frame"
    reads_in_place = True

    def shapes(self, node: Node, inputs: list[Shape]) -> list[Shape]:
        expect(node, inputs, 1, "format", "size", "colours", "source", "target", "fill")
        (shape,), colours = inputs, str(node.attrs.get("colours"))
        require(len(shape) == 3, f"a frame is [height, width, bytes], not {shape}")
        camera = Camera(str(node.attrs.get("format")), shape[1], shape[0])
        require(shape == camera.shape, f"a frame of {camera} is {camera.shape}, not {shape}")
        require(colours in COLOURS, f"'colours' must be one of {', '.join(COLOURS)}")
        whole(node, "fill", 0, 255)
        width, height = wholes(node, "size", 2, 1, LONGEST_SIDE)
        for name, size in (("source", camera.size), ("target", (width, height))):
            area = np.reshape(wholes(node, name, 4, 0), (2, 2))
            require(area[1].all() and (area.sum(0) <= size).all(), f"'{name}' must lie in {size}")
        averaged = np.diff(_edges(node, 0)).max() * np.diff(_edges(node, 1)).max()
        require(averaged <= _MOST_AVERAGED, f"it would average {averaged:,} pixels into one")
        return [(1, height, width, COLOURS[colours])]

    def real(self, node: Node, inputs: list[Array]) -> list[Array]:
        (sums, counts), (weights, zero) = _sums(node, inputs[0]), _conversion(node)
        return [_framed(node, ((sums / counts - zero) @ weights.T).clip(0, 255))]

    def exact(self, layer: Layer, inputs: list[Array]) -> list[Array]:
        (sums, counts), (weights, zero) = _sums(layer.node, inputs[0]), _conversion(layer.node)
        # By a reciprocal, which divides exactly up to 4,096 pixels.
        means = (sums + counts // 2) * -(-(1 << 32) // counts) >> 32
        products = (means - zero) @ quantize_values(weights.T, "int32", -_WEIGHT_BITS)
        colours = shift_round(products, _WEIGHT_BITS, "half_up").clip(0, 255)
        return [_framed(layer.node, colours).astype(np.uint8)]

    def lower(self, layer: Layer) -> Call:
        kinds = {(kind.dtype, kind.exponent) for kind in (layer.input, layer.output)}
        require(kinds == {("uint8", 0)}, "a frame and its picture are uint8 with the exponent 0")
        node, attrs = layer.node, layer.node.attrs
        choices = list(PIXEL_BYTES).index(attrs["format"]), list(COLOURS).index(attrs["colours"])
        edges = _edges(node, 0) * layer.input.shape[2], _edges(node, 1)
        params = [*choices, *attrs["target"][:2], attrs["fill"]]
        return Call("frame", params, [along.astype(np.int32) for along in edges])

    def never_negative(self, node: Node, inputs: list[bool]) -> bool:
        return True

    def cases(self, rng: np.random.Generator) -> Iterator[Layer]:
        for format in PIXEL_BYTES:
            for colours in COLOURS:
                # Slightly shrunk, so that runs of pixels stand alone, from even and odd columns.
                yield self._case(rng, Camera(format, 20, 3), (17, 2), "stretch", colours)
                for shortest, longest in ((2, 4), (14, 30)):  # enlarged, and shrunk far
                    width, height = (between(rng, shortest, longest) for _ in "xy")
                    camera = Camera(format, width + width % 2, height)
                    size = between(rng, 6, 8), between(rng, 6, 8)
                    yield self._case(rng, camera, size, pick(rng, frames.FITS), colours)
        yield self._case(rng, Camera("rgb565", 4, 9), (4, 3), "stretch", "rgb")  # only rows shrink

    def _case(
        self, rng: np.random.Generator, camera: Camera, size: frames.Size, fit: str, colours: str
    ) -> Layer:
        attrs = frame_attributes(camera.format, frames.place(camera.size, size, fit), size, colours)
        x, fill = TensorType(camera.shape, "uint8"), between(rng, 0, 255)
        return self.case(rng, [x], "uint8", 0, None, fill=fill, **attrs)


OPERATORS = [Frame()]
