"""Runs a batch on a device, which takes one sample at a time."""

import numpy as np

from edgedl.compiler import compile_graph
from edgedl.core.batches import Data, from_chip, to_real, to_stored
from edgedl.core.graph import Graph
from edgedl.core.numerics import Array
from edgedl.devices import Device
from edgedl.ops.reference import Batches


def samples_of(graph: Graph, inputs: Batches) -> list[list[Array]]:
    """What `Device.infer` takes, for each sample.

    Where `inputs` lacks a model's state, the first sample brings the initial one.
    """
    batches = [inputs[value] for value in graph.sources if value in inputs]
    samples = [list(sample) for sample in zip(*batches, strict=True)]
    samples[0] += [state.initial for state in graph.states if state.input not in inputs]
    return samples


def run_on_device(device: Device, graph: Graph, data: Data) -> dict[str, Array]:
    """The outputs by name, as `Model.run` gives them."""
    samples = samples_of(graph, to_stored(graph, data))
    device.load(compile_graph(graph, device.greeting.target))
    by_sample = []
    for sample in samples:
        device.infer(sample)
        by_sample.append(device.outputs())
    results = {}
    for port, arrays in zip(graph.outputs, zip(*by_sample, strict=True), strict=True):
        results[port.name] = from_chip(port, to_real(graph, port, np.stack(arrays)))
    return results
