"""Reads trained networks into graphs."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from edgedl.core.graph import Graph, Shape
from edgedl.errors import InputError, require
from edgedl.files.container import reading
from edgedl.files.disk import PathLike
from edgedl.files.suffixes import TRAINED_MODEL
from edgedl.importers.state_ports import likely_pairs, pair_states, proposal, with_state_shapes
from edgedl.ops.custom import CustomOperator
from edgedl.passes.feedback import refine_loops
from edgedl.passes.histories import regroup_states
from edgedl.passes.simplify import name_layers, simplify
from edgedl.passes.state import closed, opened


def import_float(
    path: PathLike,
    input_shapes: Mapping[str, Shape] | None = None,
    custom: Mapping[str, CustomOperator] | None = None,
    state: Mapping[str, str] | None = None,
    constants: Mapping[str, ArrayLike] | None = None,
    all_boxes: bool = False,
) -> Graph:
    """The simplified float graph of a model file.

    `custom` holds operators by ONNX op_type, `state` the output that feeds each of some inputs, and
    `constants` the values of inputs that never change. With `all_boxes`, a YOLO export that picks
    its own boxes ends before it does.
    """
    given = {"input_shapes": input_shapes, "state": state, "constants": constants}
    for key, by_name in given.items():
        require(isinstance(by_name, Mapping | None), f"{key} must be a dict, by the inputs' names")
    if state:
        input_shapes = with_state_shapes(
            _reader(path).declared_ports(path)[0], state, input_shapes or {}
        )
    graph = _reader(path).read(path, input_shapes, custom, constants, all_boxes)
    graph = pair_states(graph, state) if state else graph
    with reading(path):
        graph = regroup_states(graph)
        graph = closed(simplify(opened(graph)), graph.states)
        refine_loops(graph)
    name_layers(graph)
    graph.reading = {
        key: {name: np.asarray(value).tolist() for name, value in by_name.items()}
        for key, by_name in given.items()
        if by_name
    }
    return graph


@contextmanager
def advising_on_inputs(
    path: PathLike, state: Mapping[str, str] | None, constants: Mapping[str, ArrayLike] | None
) -> Iterator[None]:
    """Adds to a refusal what the file's other inputs may be, if they are not data."""
    try:
        yield
    except InputError as error:
        advice = ""
        with suppress(InputError, TypeError, AttributeError):  # which the refusal is about
            named = {*(state or {}), *(state or {}).values(), *(constants or {})}
            sides = _reader(path).declared_ports(path)
            advice = proposal(*([p for p in side if p.name not in named] for side in sides))
        if advice:
            raise InputError(f"{error}\n{advice}") from error
        raise


def adapt_reading(path: PathLike, reading: Mapping[str, Any], has_state: bool) -> dict[str, Any]:
    """How to read another export of a network, whose ports may have other names."""
    inputs, outputs = _reader(path).declared_ports(path)
    names, real = {port.name for port in inputs}, [port for port in inputs if port.is_real]
    kept = {
        key: {name: value for name, value in reading.get(key, {}).items() if name in names}
        for key in ("input_shapes", "constants")
    }
    return kept | {"state": likely_pairs(real, outputs) if has_state else {}}


def ultralytics_names(path: PathLike) -> object | None:
    """The classes' names, as Ultralytics' exporter notes them. None for other files."""
    is_onnx = Path(path).suffix.lower() == ".onnx"
    return import_module(f"{__name__}.onnx.ultralytics").class_names(path) if is_onnx else None


def _reader(path: PathLike) -> Any:
    """It is imported on use, since each brings a large library."""
    suffix = Path(path).suffix.lower()
    require(
        suffix in TRAINED_MODEL,
        f"{path} is not a trained model: its name must end in .onnx or .tflite, or in .h or .cc "
        "for a .tflite that is kept as a C array",
    )
    return import_module(f"{__name__}.{'onnx' if suffix == '.onnx' else 'tflite'}")
