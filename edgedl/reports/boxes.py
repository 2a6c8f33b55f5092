"""A detector's results on users' photos, and pictures of them."""

import colorsys
import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from edgedl.core import frames
from edgedl.core.graph import Graph, Port
from edgedl.core.numerics import Array
from edgedl.files.data import Dataset
from edgedl.files.data.dataset import MAX_DATA_BYTES
from edgedl.files.data.images import IMAGE_SUFFIXES, open_picture
from edgedl.files.disk import read_bytes
from edgedl.stages.detection import seen_port

_GOLDEN = 0.618  # a step around the hues that keeps neighbouring classes apart


@dataclass(frozen=True)
class Boxes:
    """Those of one picture, from the best down."""

    corners: Array  # rows of left, top, right and bottom
    scores: Array
    classes: Array

    def on_photo(self, port: Port, size: frames.Size) -> "Boxes":
        """From the input's pixels to those of the photo that was fitted to it."""
        corners = frames.photo_placement(port, size).reversed().move(self.corners)
        return replace(self, corners=corners.clip(0, np.tile(size, 2)))


def boxes_in(results: Mapping[str, Array]) -> list[Boxes]:
    """From a batch of each of a detector's outputs."""
    counts = results["count"].ravel()
    corners = results["boxes"].reshape(len(counts), -1, 4)
    scores, classes = (results[name].reshape(len(counts), -1) for name in ("scores", "classes"))
    return [
        Boxes(corners[at, :count], scores[at, :count], classes[at, :count].astype(int))
        for at, count in enumerate(counts)
    ]


def photo_in(file: Path) -> Image.Image | None:
    if file.suffix.lower() not in IMAGE_SUFFIXES:
        return None
    return open_picture(read_bytes(file, MAX_DATA_BYTES), file, "RGB")


def drawings(
    graph: Graph, data: Dataset, results: Mapping[str, Array]
) -> Iterator[tuple[str, bytes]]:
    """A PNG file for each sample, by name: its photo, or else its frame, with the boxes."""
    port, stems = seen_port(graph), [file.stem for file in data.files]
    if len({stem.casefold() for stem in stems}) < len(stems):
        stems = [f"{stem}_{number}" for number, stem in enumerate(stems)]
    samples = zip(stems, data.files, data.inputs[port.name], boxes_in(results), strict=True)
    for stem, file, sample, boxes in samples:
        if picture := photo_in(file):
            boxes = boxes.on_photo(port, picture.size)
        picture, content = picture or _picture_of(port, sample), io.BytesIO()
        _draw(picture, boxes, graph.classes or ())
        picture.save(content, "PNG", compress_level=1)
        yield f"{stem}.boxes.png", content.getvalue()


def _picture_of(port: Port, sample: Array) -> Image.Image:
    if camera := frames.camera_of(port):
        pixels = frames.components(sample.astype(np.uint8), camera.format)
        return Image.fromarray(np.rint(frames.to_rgb(pixels, camera.format)).astype(np.uint8))
    layout = frames.picture_layout(port)
    assert layout
    if layout.channels_first:
        sample = sample.reshape(layout.channels, -1).T
    pixels = sample.reshape(layout[:3]).astype(np.float64)[..., :3]
    if not port.std:  # normalised in some way that only its range tells
        pixels = (pixels - pixels.min()) * 255 / (np.ptp(pixels) or 1)
    pixels = np.broadcast_to(pixels, (*layout[:2], 3))
    return Image.fromarray(np.rint(pixels).clip(0, 255).astype(np.uint8))


def _draw(picture: Image.Image, boxes: Boxes, names: Sequence[str]) -> None:
    pen, scale = ImageDraw.Draw(picture), max(max(picture.size) // 250, 1)
    font = ImageFont.load_default(6 + 5 * scale)
    rows = list(zip(boxes.corners, boxes.scores, boxes.classes, strict=True))
    for corners, score, kind in reversed(rows):  # the best on top
        left, top, right, bottom = np.rint(corners).astype(int).tolist()
        hue = colorsys.hsv_to_rgb((1 / 3 + kind * _GOLDEN) % 1, 0.8, 1)
        colour = tuple(round(255 * part) for part in hue)
        edges = left, top, max(right - 1, left), max(bottom - 1, top)
        pen.rectangle(edges, outline=colour, width=scale)
        text = f"{names[kind] if kind < len(names) else kind}: {score:.0%}"
        pen.rectangle((left, top, *pen.textbbox((left + scale, top), text, font)[2:]), colour)
        pen.text((left + scale, top), text, "black", font)
