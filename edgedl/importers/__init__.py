"""Reads trained networks into graphs."""

from collections.abc import Container, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from edgedl.core.graph import Graph, Shape
from edgedl.errors import InputError, require
from edgedl.files.disk import PathLike
from edgedl.importers.state_ports import pair_states, proposal
from edgedl.ops.custom import CustomOperator
from edgedl.passes.histories import regroup_states
from edgedl.passes.simplify import simplify
from edgedl.passes.state import closed, opened


def import_float(
    path: PathLike,
    input_shapes: Mapping[str, Shape] | None = None,
    custom: Mapping[str, CustomOperator] | None = None,
    state: Mapping[str, str] | None = None,
    constants: Mapping[str, ArrayLike] | None = None,
) -> Graph:
    """The simplified float graph of a model file.

    `custom` holds operators by ONNX op_type, `state` the output that feeds each of some inputs, and
    `constants` the values of inputs that never change.
    """
    graph = _reader(path).read(path, input_shapes, custom, constants)
    graph = regroup_states(pair_states(graph, state) if state else graph)
    return closed(simplify(opened(graph)), graph.states)


def advise_on_inputs(path: PathLike, named: Container[str]) -> str:
    """What a file's inputs may be if they are not data, apart from the ports already `named`."""
    try:
        sides = _reader(path).declared_ports(path)
    except InputError:
        return ""
    return proposal(*([port for port in side if port.name not in named] for side in sides))


def _reader(path: PathLike) -> Any:
    """It is imported on use, since each brings a large library."""
    suffix = Path(path).suffix.lower()
    known = suffix in (".onnx", ".tflite")
    require(known, f"{path} is not a float model: its name must end in .onnx or .tflite")
    return import_module(__name__ + suffix)
