"""The seeded cases for every tensor method and operator."""

import zlib
from collections.abc import Iterator

import numpy as np

from edgedl.core.graph import Graph
from edgedl.ops import all_operators
from edgedl.verifier.cases import Case, GraphCase
from edgedl.verifier.method_cases import method_cases
from edgedl.verifier.trials import drawn_input

_ENOUGH_RESULTS = 24  # from so many on, a second sample is not worth its time on a serial link


def suite(seed: int) -> list[Case]:
    return [*method_cases(np.random.default_rng(seed)), *operator_cases(seed)]


def operator_cases(seed: int) -> Iterator[GraphCase]:
    for name, operator in sorted(all_operators().items()):
        rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
        for number, layer in enumerate(list(operator.cases(rng))):
            graph = Graph.of_layer(layer)
            samples = 1 if layer.output.size >= _ENOUGH_RESULTS else 2
            inputs = {
                p.value: drawn_input(rng, graph.types[p.value], samples) for p in graph.inputs
            }
            yield GraphCase(f"op/{name}/{layer.input.dtype}/{number}", graph, inputs)
