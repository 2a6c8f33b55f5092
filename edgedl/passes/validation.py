"""Checks a quantized graph that came from a file, so that later stages can trust it."""

from collections.abc import Iterable

from edgedl.core.frames import FITS, camera_of
from edgedl.core.graph import Graph, Node, Port, State, TensorType
from edgedl.core.limits import MAX_EXPONENT, MAX_NODES
from edgedl.core.numerics import DTYPES, ROUNDINGS, Array
from edgedl.core.sound import microphone_of
from edgedl.errors import InputError, require
from edgedl.ops import operator_of
from edgedl.ops.attributes import is_finite
from edgedl.passes.builder import check_shape

_DETECTOR_OUTPUTS = ["boxes", "scores", "classes", "count"]


def check_graph(graph: Graph) -> None:
    require(graph.rounding in ROUNDINGS, f"unknown rounding '{graph.rounding}'")
    require(len(graph.nodes) <= MAX_NODES, f"the model has over {MAX_NODES:,} nodes")
    require(graph.inputs and graph.outputs, "the model needs an input and an output")
    for name, kind in graph.types.items():
        check_shape(kind.shape)
        require(kind.dtype in DTYPES[:-1], f"'{name}' has the unknown type {kind.dtype}")
        in_range = type(kind.exponent) is int and abs(kind.exponent) <= MAX_EXPONENT
        require(in_range, f"'{name}' has an exponent beyond {MAX_EXPONENT}")
    for name, array in graph.constants.items():
        _check_constant(name, array, graph.types[name])
    for name, array in graph.examples.items():
        require(array.size == graph.types[name].size, f"the test value '{name}' is misshapen")
    known: set[str] = set()
    _define(known, [*graph.constants, *(port.value for port in graph.inputs)])
    _define(known, (state.input for state in graph.states))
    for node in graph.nodes:
        try:
            require(node.inputs and known.issuperset(node.inputs), "it reads an undefined value")
            _check_node(graph, node)
        except InputError as error:
            raise InputError(f"layer '{node.name}' ({node.op}): {error}") from error
        _define(known, node.outputs)
    for ports in (graph.inputs, graph.outputs):
        _define(set(), (port.name for port in ports))
        for port in ports:
            require(port.value in known, f"nothing computes '{port.name}'")
            _check_port(port, graph.types[port.value])
            _check_stage(graph, port, known)
    _define(set(), (state.name for state in graph.states))
    for state in graph.states:
        require(state.output in known, f"nothing computes the state '{state.name}'")
        _check_state(state, graph.types[state.input], graph.types[state.output])


def _define(known: set[str], names: Iterable[str]) -> None:
    for name in names:
        require(isinstance(name, str) and name not in known, f"'{name}' is defined twice")
        known.add(name)


def _check_constant(name: str, array: Array, kind: TensorType) -> None:
    matches = (array.shape, array.dtype.name) == (kind.shape, kind.dtype)
    require(matches, f"the constant '{name}' does not have its declared shape and type")


def _check_state(state: State, old: TensorType, new: TensorType) -> None:
    _check_constant(state.name, state.initial, old)
    alike = (old.size, old.dtype, old.exponent) == (new.size, new.dtype, new.exponent)
    require(alike, f"the state '{state.name}' changes its size, type or exponent in a step")


def _check_node(graph: Graph, node: Node) -> None:
    operator, layer = operator_of(node), graph.layer(node)
    require(isinstance(node.name, str), "its name is not text")
    shapes = operator.shapes(node, [kind.shape for kind in layer.inputs])
    require(shapes == [kind.shape for kind in layer.outputs], f"its outputs should be {shapes}")
    if operator.keeps_type:
        formats = {(kind.dtype, kind.exponent) for kind in (layer.input, *layer.outputs)}
        require(len(formats) == 1, "its output must have its input's type and exponent")


def _check_stage(graph: Graph, port: Port, known: set[str]) -> None:
    names, stage = port.classes or (), port.stage or {"kind": ""}
    require(all(isinstance(name, str) for name in names), "the classes' names are not text")
    require(isinstance(stage["kind"], str), f"'{port.name}' has a stage of no kind")
    require(stage.get("fit", FITS[0]) in FITS, f"'{port.name}' is fitted in an unknown way")
    if stage["kind"] == "yolo":
        is_whole = [output.name for output in graph.outputs] == _DETECTOR_OUTPUTS
        is_whole &= any("fit" in (given.stage or ()) for given in graph.inputs)
        heads = stage["heads"]
        require(
            is_whole and len(heads) > 1 and known.issuperset(heads), "its detector is not whole"
        )
    if camera := camera_of(port):
        require(port.shape == camera.shape and port.feeds, f"'{port.name}' is no frame of {camera}")
    require(not microphone_of(port) or port.feeds, f"'{port.name}' takes sound for nothing")
    if fed := port.feeds:
        require(fed.value in known and not fed.feeds, f"'{port.name}' feeds nothing")
        _check_port(fed, graph.types[fed.value])


def _check_port(port: Port, kind: TensorType) -> None:
    check_shape(port.shape or (1,))
    axes = list(range(len(port.shape)))
    fits = TensorType(port.shape).size == kind.size and sorted(port.perm or axes) == axes
    require(fits, f"'{port.name}' does not have the shape of its value")
    if (names := port.columns) is not None:
        are_text = isinstance(names, tuple) and all(isinstance(name, str) for name in names)
        require(are_text, f"the columns of '{port.name}' must be a list of names")
    if (port.scale, port.offset, port.feature_axis) != (None, None, None):
        axis, numbers = port.feature_axis, (port.scale or (), port.offset or ())
        usable = (
            type(axis) is int
            and 0 <= axis < len(kind.shape)
            and all(len(row) == kind.shape[axis] and all(map(is_finite, row)) for row in numbers)
            and all(numbers[0])
        )
        require(usable, f"'{port.name}' needs a finite scale and offset for each feature")
