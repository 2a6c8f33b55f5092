"""Folds `(raw - mean) / std` into a float graph, which then takes raw data."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from edgedl.core.graph import Graph
from edgedl.errors import InputError, require
from edgedl.passes.editor import editable_copy
from edgedl.quantizer.carrying import change_units
from edgedl.quantizer.options import PerInput
from edgedl.quantizer.units import Units


def with_normalisation(graph: Graph, mean: PerInput, std: PerInput) -> Graph:
    """Only notes them on the ports. Its layers still take `normalised` data."""
    means, stds = _by_input(graph, mean, "mean"), _by_input(graph, std, "std")
    for numbers in stds.values():
        require(min(numbers) > 0, f"std must be positive, not {min(numbers):g}")
    inputs = [
        replace(port, mean=means.get(port.name, (0.0,)), std=stds.get(port.name, (1.0,)))
        if port.name in means or port.name in stds
        else port
        for port in graph.inputs
    ]
    return replace(graph, inputs=inputs)


def fold_normalisation(graph: Graph, mean: PerInput, std: PerInput) -> Graph:
    given = {*_by_input(graph, mean, "mean"), *_by_input(graph, std, "std")}
    graph, units = editable_copy(with_normalisation(graph, mean, std)), {}
    for port in (port for port in graph.inputs if port.name in given):
        graph.statistics = {}  # the source's ranges describe normalised data
        scale, shape = 1 / np.array(port.std), graph.types[port.value].shape
        units[port.value] = Units.of(scale, -scale * port.mean, shape)
    change_units(graph, units)
    return graph


def _by_input(graph: Graph, given: PerInput, what: str) -> dict[str, tuple[float, ...]]:
    ports = {port.name: port for port in graph.inputs}
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        require(len(ports) == 1, f"the model has the inputs {list(ports)}: give {what} by name")
        given = dict.fromkeys(ports, given)
    result = {}
    for name, numbers in given.items():
        require(name in ports, f"{what} names '{name}', but the inputs are {list(ports)}")
        kind = graph.types[ports[name].value]
        require(kind.dtype == "float32", f"the input '{name}' holds indices, and has no {what}")
        try:
            values = np.asarray(numbers, np.float64).ravel()
        except (TypeError, ValueError) as error:
            raise InputError(f"{what} must be numbers, not {numbers!r}") from error
        require(np.isfinite(values).all(), f"{what} must be finite, not {numbers!r}")
        require(
            len(values) in (1, kind.shape[-1]),
            f"{what} has {len(values)} numbers, but the chip stores '{name}' as {kind.shape}: "
            "give one, or one for each entry of the last axis",
        )
        result[name] = tuple(values.tolist())
    return result
