"""Prepares the float model that a quantized one is held against."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from edgedl.core.graph import Graph, Port
from edgedl.errors import InputError
from edgedl.files.disk import PathLike
from edgedl.importers import adapt_reading, import_float
from edgedl.ops.custom import CustomOperator
from edgedl.quantizer.normalisation import with_normalisation
from edgedl.quantizer.plausibility import warn
from edgedl.stages.detection import boxes_port, ending_like, without_detection
from edgedl.stages.joining import split


def import_reference(path: PathLike, graph: Graph, custom: Mapping[str, CustomOperator]) -> Graph:
    """The float graph, with its ports in the order of `graph`, and with that one's mean and std."""
    whole, detects = graph, bool(boxes_port(graph))
    _, graph = split(without_detection(graph))
    read = partial(import_float, path, custom=custom, all_boxes=detects)
    shapes = {port.name: port.shape for port in graph.inputs}
    reading = graph.reading | {"input_shapes": shapes | graph.reading.get("input_shapes", {})}
    state, constants = reading.get("state"), reading.get("constants")
    try:
        reference = read(reading["input_shapes"], state=state, constants=constants)
    except InputError:  # another export of the network may have other names
        adapted = adapt_reading(path, reading, has_state=bool(graph.states))
        reference = read(**adapted)
    if graph.states and not reference.states:  # a .tflite file's variables may be another's ports
        reference = read(**adapt_reading(path, reading, True))
    if (taken := reference.reading.get("state")) not in (None, state):
        warn(f"the state of {path} was taken to be {taken}")
    inputs = _paired(graph.inputs, reference.inputs, f"the inputs of {path}")
    if detects:
        reference = ending_like(whole, reference)
        _paired(graph.outputs, without_detection(reference).outputs, f"the heads of {path}")
    outputs = _paired(whole.outputs, reference.outputs, f"the outputs of {path}")
    folded = [(p.name, own) for p, own in zip(inputs, graph.inputs, strict=True) if own.std]
    mean = {name: port.mean or 0 for name, port in folded}
    std = {name: port.std or 1 for name, port in folded}
    return with_normalisation(replace(reference, inputs=inputs, outputs=outputs), mean, std)


def _paired(own: Sequence[Port], others: Sequence[Port], what: str) -> list[Port]:
    """By name if the names agree, and else by position."""
    by_name = {port.name: port for port in others}
    same_names = all(port.name in by_name for port in own)
    paired = [by_name[port.name] for port in own] if same_names else list(others)

    def sizes(ports: Sequence[Port]) -> list[list[int]]:
        return [[size for size in port.shape if size > 1] for port in ports]

    if sizes(paired) != sizes(own):
        theirs, ours = ([port.shape for port in ports] for ports in (paired, own))
        raise InputError(f"{what} have the shapes {theirs}, but the quantized model's have {ours}")
    return paired
