"""Finds data that the chip would quietly round or saturate into another index."""

from collections.abc import Iterator

import numpy as np

from edgedl.core.graph import Graph
from edgedl.ops import operator_of
from edgedl.ops.indexing import Integer, Take
from edgedl.ops.reference import Batches


def stray_indices(graph: Graph, batches: Batches) -> Iterator[str]:
    """Describes what is wrong with the whole numbers that come straight from the real inputs."""
    if not any(isinstance(operator_of(node), Take | Integer) for node in graph.nodes):
        return
    samples, exact = len(next(iter(batches.values()))), dict(batches)
    for name, array in graph.constants.items():
        if array.dtype == "int32":
            exact[name] = np.broadcast_to(array, (samples, *array.shape))
    for node in graph.nodes:
        operator = operator_of(node)
        for index, name in enumerate(node.inputs):
            if name not in exact or operator.input_dtype(node, index) != "int32":
                continue
            rows = exact[name].reshape(samples, -1)
            wrong, wanted = rows % 1 != 0, "whole numbers"
            if isinstance(operator, Take):
                size = graph.types[node.inputs[0]].shape[node.attrs["axis"]]
                wrong, wanted = wrong | (rows < -size) | (rows >= size), f"indices 0..{size - 1}"
            for sample, place in np.argwhere(wrong)[:1]:
                found = f"sample {sample} gives it {rows[sample, place]:.10g}"
                yield f"the layer '{node.name}' takes {wanted}, but {found}"
        keeps_exact = operator.moves or isinstance(operator, Integer) or node.op == "convert"
        if keeps_exact and exact.keys() >= set(node.inputs):
            (exact[node.outputs[0]],) = operator.real(node, [exact[name] for name in node.inputs])
