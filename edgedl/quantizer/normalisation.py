"""Folds `(raw - mean) / std` into a float graph, which then takes raw data."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from edgedl.core.graph import Graph, Node, Port
from edgedl.core.numerics import Array
from edgedl.errors import InputError, require
from edgedl.passes.builder import Builder
from edgedl.quantizer.options import PerInput
from edgedl.quantizer.rewriting import along_weights, editable_copy, has_weights


def fold_normalisation(graph: Graph, mean: PerInput, std: PerInput) -> Graph:
    graph = editable_copy(graph)
    means, stds = _by_input(graph, mean, "mean"), _by_input(graph, std, "std")
    for index, port in enumerate(graph.inputs):
        if port.name not in means and port.name not in stds:
            continue
        port = replace(port, mean=means.get(port.name, (0.0,)), std=stds.get(port.name, (1.0,)))
        assert port.mean and port.std
        require(min(port.std) > 0, f"std must be positive, not {min(port.std):g}")
        graph.inputs[index] = port
        graph.statistics = {}  # the source's ranges describe normalised data
        readers = _weighted_readers(graph, port.value, max(len(port.mean), len(port.std)))
        for node in readers or [_insert_identity(graph, port)]:
            channels = graph.types[node.inputs[0]].shape[-1]
            _fold_into(node, np.resize(port.mean, channels), np.resize(port.std, channels))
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


def _weighted_readers(graph: Graph, value: str, period: int) -> list[Node] | None:
    """The layers that multiply the value by weights, or None if anything else needs it."""
    if graph.is_output(value) or graph.types[value].shape[-1] % period:
        return None
    readers = []
    for node in graph.consumers(value):
        if has_weights(node) and value not in node.inputs[1:]:
            readers.append(node)
        elif node.op == "reshape" and (more := _weighted_readers(graph, node.outputs[0], period)):
            readers += more
        else:
            return None
    return readers


def _insert_identity(graph: Graph, port: Port) -> Node:
    """A depthwise convolution by 1, between the input and everything that reads it."""
    builder = Builder(graph)
    rest, graph.nodes = graph.nodes, []
    shape = builder.shape(port.value)
    channels = shape[-1]
    image = [1, 1, graph.types[port.value].size // channels, channels]
    params = {"weights": np.ones((channels, 1, 1, 1)), "bias": np.zeros(channels)}
    window = {"strides": [1, 1], "dilations": [1, 1], "pads": [0] * 4, "groups": channels}
    value = builder.add("reshape", f"{port.name}/pixels", [port.value], shape=image)
    value = builder.add("conv", f"{port.name}/normalise", [value], params, **window)
    identity = graph.nodes[-1]
    value = builder.add("reshape", f"{port.name}/normalised", [value], shape=list(shape))
    for node in rest:
        node.inputs = [value if name == port.value else name for name in node.inputs]
    graph.outputs = [replace(p, value=value) if p.value == port.value else p for p in graph.outputs]
    graph.nodes += rest
    return identity


def _fold_into(node: Node, mean: Array, std: Array) -> None:
    params = node.params
    weights = params["weights"] / along_weights(node, std)
    offsets = (weights * along_weights(node, mean)).reshape(len(weights), -1).sum(1)
    params["weights"] = weights.astype(np.float32)
    params["bias"] = (params["bias"] - offsets).astype(np.float32)
    # The source pads with a normalised zero, which is the mean in raw units.
    fill = mean + std * params.get("fill", 0)
    if any(node.attrs.get("pads", ())) and fill.any():
        params["fill"] = fill.astype(np.float32)
