"""Writes a model for a chip: as a library, or as its image alone."""

from pathlib import Path

from edgedl.compiler import Image, compile_graph
from edgedl.compiler.room import require_room
from edgedl.core.batches import Data
from edgedl.core.targets import Target
from edgedl.deploy.library import render_library
from edgedl.files.disk import write_bytes
from edgedl.files.folders import write_folder
from edgedl.model import Model, graph_of, plugins_of
from edgedl.ops.trial_inputs import stored_inputs


def is_image_file(output: Path) -> bool:
    return output.suffix.lower() == ".bin"


def export(model: Model, chip: Target, output: Path, name: str, data: Data | None) -> Image:
    """The first sample of `data` becomes the library's self-test."""
    graph = graph_of(model)
    image = compile_graph(graph, chip)
    require_room(image)
    if is_image_file(output):
        write_bytes(output, image.data)
    else:
        sample = stored_inputs(graph, data, 1, 0)
        write_folder(output, render_library(name, graph, image, chip, plugins_of(model), sample))
    return image
