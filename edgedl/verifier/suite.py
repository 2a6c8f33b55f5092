"""The seeded cases: for every tensor method and operator, or for one model."""

import zlib
from collections.abc import Iterator

import numpy as np

from edgedl.graph import Graph, Port
from edgedl.limits import MAX_MODEL_BYTES
from edgedl.numerics import Array, integer_range, quantize_values
from edgedl.ops import all_operators
from edgedl.ops.base import require
from edgedl.ops.sampling import edge_values
from edgedl.verifier.cases import EXAMPLES, Case, GraphCase
from edgedl.verifier.method_cases import method_cases

_EXTREME_EVERY = 4  # one in this many invented samples leaves the calibrated range


def suite(seed: int) -> list[Case]:
    return [*method_cases(np.random.default_rng(seed)), *_operator_cases(seed)]


def _operator_cases(seed: int) -> Iterator[GraphCase]:
    for name, operator in sorted(all_operators().items()):
        rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
        for number, layer in enumerate(list(operator.cases(rng))):
            graph = Graph.of_layer(layer)
            inputs = {p.value: edge_values(rng, graph.types[p.value], 1) for p in graph.inputs}
            yield GraphCase(f"op/{name}/{layer.input.dtype}/{number}", graph, inputs)


def example_cases(graph: Graph) -> Iterator[GraphCase]:
    """The case for the test values that came with the model, if any did."""
    if all(port.value in graph.examples for port in graph.inputs):
        inputs = {}
        for port in graph.inputs:
            kind, example = graph.types[port.value], graph.examples[port.value]
            exponent = kind.exponent if example.dtype.kind == "f" else 0
            stored = quantize_values(example, kind.dtype, exponent, graph.rounding)
            inputs[port.value] = stored.reshape(1, *kind.shape)
        yield GraphCase(EXAMPLES, graph, inputs)


def invent_inputs(graph: Graph, samples: int, seed: int) -> dict[str, Array]:
    size = samples * sum(graph.types[port.value].nbytes for port in graph.inputs)
    require(
        size <= MAX_MODEL_BYTES, f"{samples:,} samples would take {size:,} bytes: ask for fewer"
    )
    return {
        port.value: np.stack([_invent(graph, port, seed, sample) for sample in range(samples)])
        for port in graph.inputs
    }


def _invent(graph: Graph, port: Port, seed: int, sample: int) -> Array:
    """A sample is the same however many are asked for, so that a failure can be rerun."""
    kind, seen = graph.types[port.value], graph.statistics.get(port.value)
    converted = [node.outputs[0] for node in graph.consumers(port.value) if node.op == "convert"]
    is_index = any(graph.types[value].dtype == "int32" for value in (port.value, *converted))
    require(not is_index, f"'{port.name}' holds indices, which cannot be invented: give --data")
    rng = np.random.default_rng([seed, sample, graph.inputs.index(port)])
    if kind.dtype != "float32" and (sample + 1) % _EXTREME_EVERY == 0:
        return edge_values(rng, kind, 1)[0]
    span = (-1, 1) if kind.dtype == "float32" else integer_range(kind.dtype)
    low, high = (seen.low, seen.high) if seen else np.multiply(span, 2.0**kind.exponent)
    real = rng.triangular(low, np.clip(0, low, high), high, kind.shape) if low < high else low
    return quantize_values(np.broadcast_to(real, kind.shape), kind.dtype, kind.exponent)
