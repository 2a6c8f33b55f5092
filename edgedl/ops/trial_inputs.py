"""Inputs to check a model with: the user's, invented ones, and those that came with the model."""

import numpy as np

from edgedl.core.batches import Data, as_samples, by_name, to_stored
from edgedl.core.graph import Graph, Port
from edgedl.core.limits import MAX_MODEL_BYTES
from edgedl.core.numerics import Array, integer_range, quantize_values
from edgedl.core.tensor import Tensor
from edgedl.errors import require
from edgedl.ops.sampling import edge_values

_EXTREME_EVERY = 4  # one in this many invented samples leaves the calibrated range


def stored_inputs(graph: Graph, data: Data | None, samples: int, seed: int) -> dict[str, Array]:
    """A batch for each input's value: the data's first samples, or without data, invented ones."""
    if data is not None:
        given = by_name(graph.inputs, data)
        real = {}
        for port in graph.inputs:
            x = given[port.name]
            x = x.dequantize() if isinstance(x, Tensor) else x
            real[port.name] = as_samples(port, x)[:samples]
        return to_stored(graph, real)
    size = samples * sum(graph.types[port.value].nbytes for port in graph.inputs)
    require(size <= MAX_MODEL_BYTES, f"{samples:,} samples take {size:,} bytes: ask for fewer")
    return {
        port.value: np.stack([_invent(graph, port, seed, sample) for sample in range(samples)])
        for port in graph.inputs
    }


def example_inputs(graph: Graph) -> dict[str, Array] | None:
    """The sample that the model's own test values were computed from, if it has them."""
    inputs = {}
    for port in graph.inputs:
        kind, example = graph.types[port.value], graph.examples.get(port.value)
        if example is None:
            return None
        exponent = kind.exponent if example.dtype.kind == "f" else 0
        stored = quantize_values(example, kind.dtype, exponent, graph.rounding)
        inputs[port.value] = stored.reshape(1, *kind.shape)
    return inputs


def _invent(graph: Graph, port: Port, seed: int, sample: int) -> Array:
    """A sample is the same however many are asked for, so that a failure can be rerun."""
    kind, seen = graph.types[port.value], graph.statistics.get(port.value)
    converted = [node.outputs[0] for node in graph.consumers(port.value) if node.op == "convert"]
    is_index = any(graph.types[value].dtype == "int32" for value in (port.value, *converted))
    has_plugins = any(node.plugin for node in graph.nodes)
    problem = f"'{port.name}' holds a plugin's indices, which cannot be invented: give --data"
    require(not (is_index and has_plugins), problem)
    rng = np.random.default_rng([seed, sample, graph.inputs.index(port)])
    if kind.dtype != "float32" and (sample + 1) % _EXTREME_EVERY == 0:
        return edge_values(rng, kind, 1)[0]
    tables = [(graph.types[n.inputs[0]], n.attrs["axis"]) for n in graph.nodes if n.op == "take"]
    if not seen and (kind.dtype == "int32" or tables):
        # Many are small, as in a mask or a short table, and some reach the longest table's end.
        longest = max([2, *(table.shape[axis] for table, axis in tables)])
        return ((longest + 1) ** rng.random(kind.shape) - 1).astype(int).astype(kind.dtype)
    span = (-1, 1) if kind.dtype == "float32" else integer_range(kind.dtype)
    low, high = (seen.low, seen.high) if seen else np.multiply(span, 2.0**kind.exponent)
    real = rng.triangular(low, np.clip(0, low, high), high, kind.shape) if low < high else low
    return quantize_values(np.broadcast_to(real, kind.shape), kind.dtype, kind.exponent)
