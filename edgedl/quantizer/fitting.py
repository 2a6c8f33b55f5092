"""Quantizes layer after layer, each on the outputs of the quantized layers before it."""

from dataclasses import dataclass, replace

import numpy as np

from edgedl.core.graph import Graph, Layer, Node
from edgedl.core.numerics import (
    QUANTIZED_DTYPES,
    Array,
    dequantize_values,
    integer_range,
    quantize_values,
    sqnr,
)
from edgedl.errors import InputError
from edgedl.ops import operator_of
from edgedl.ops.base import clamp_real
from edgedl.ops.reference import Batches, trace_real
from edgedl.quantizer.rewriting import has_weights
from edgedl.quantizer.samples import broadcast, chunks, count
from edgedl.quantizer.study import Study, Widths
from edgedl.quantizer.weights import fit_layer, products, round_blind
from edgedl.support.progress import Progress, track


@dataclass(frozen=True)
class Fit:
    graph: Graph
    # By output value, on the samples: what the float and the quantized model give.
    expected: dict[str, Array]
    actual: dict[str, Array]

    def sqnr(self, first_sample: int = 0) -> float:
        """Of the worst output. Indices count only if the model gives nothing else."""
        indices = {name for name in self.actual if self.graph.types[name].dtype == "int32"}
        return min(
            sqnr(self.expected[name][first_sample:], self.actual[name][first_sample:])
            for name in self.actual.keys() - indices or indices
        )


def round_without_data(study: Study, widths: Widths) -> Graph:
    graph = _typed_graph(study, widths)
    graph.nodes = [_round_node(graph.layer(node), widths) for node in study.folded.nodes]
    return graph


def fit(
    study: Study, widths: Widths, batches: Batches, held_out: int, progress: Progress | None
) -> Fit:
    """The last `held_out` samples only ride along, to be measured."""
    source, graph, total = study.source, _typed_graph(study, widths), count(batches)
    # What an input's type cuts off is gone, and weights that try to restore it spoil the rest.
    cut = _saturated_inputs(graph, batches)
    real = {**broadcast(source.constants, total), **batches, **cut}
    stored = broadcast(graph.constants, total) | _stored(graph, batches)
    last_reader = {name: node for node in source.nodes for name in node.inputs}
    pairs = list(zip(source.nodes, study.folded.nodes, strict=True))
    for node, folded in track(pairs, "rounding weights", progress):
        layer = graph.layer(folded)
        real_inputs, inputs = ([side[name] for name in node.inputs] for side in (real, stored))
        if has_weights(node):
            (output,) = node.outputs
            sums = sum(real_inputs[1:], products(node, real_inputs[0]) + node.params["bias"])
            real[output] = clamp_real(node, sums)
            wanted, dtype = study.to_folded(output, sums), _weight_dtype(node, widths)
            quantized, stored[output] = fit_layer(layer, dtype, inputs, wanted, total - held_out)
        else:
            quantized = _round_node(layer, widths)
            real.update(zip(node.outputs, operator_of(node).real(node, real_inputs), strict=True))
            results = _run_exact(replace(layer, node=quantized), inputs)
            stored.update(zip(node.outputs, results, strict=True))
        graph.nodes.append(quantized)
        for name in set(node.inputs):
            if last_reader[name] is node and not graph.is_output(name):
                del real[name], stored[name]
    outputs = [port.value for port in graph.outputs]
    actual = {name: dequantize_values(stored[name], graph.types[name].exponent) for name in outputs}
    if cut:
        real = {name: batch for name, batch in trace_real(source, batches) if name in outputs}
    return Fit(graph, {name: real[name] for name in outputs}, actual)


def _saturated_inputs(graph: Graph, batches: Batches) -> dict[str, Array]:
    """The inputs that pass their type's range by over a step, as that range leaves them."""
    cut = {}
    for name, batch in batches.items():
        kind, step = graph.types[name], 2.0 ** graph.types[name].exponent
        if kind.dtype in QUANTIZED_DTYPES:
            low, high = (end * step for end in integer_range(kind.dtype))
            if batch.min() < low - step or batch.max() > high + step:
                cut[name] = batch.clip(low, high)
    return cut


def _typed_graph(study: Study, widths: Widths) -> Graph:
    """The quantized graph, but for its nodes."""
    source, types = study.source, study.types(widths)
    statistics = {
        name: study.ranges[name].statistics(kind.exponent)
        for name, kind in types.items()
        if kind.dtype in QUANTIZED_DTYPES and name not in source.constants
    }
    graph = replace(source, nodes=[], types=types, statistics=statistics, scales=study.scales)
    graph.constants = _stored(graph, source.constants)
    return graph


def _stored(graph: Graph, arrays: Batches) -> dict[str, Array]:
    kinds = graph.types
    return {
        name: quantize_values(array, kinds[name].dtype, kinds[name].exponent, graph.rounding)
        for name, array in arrays.items()
    }


def _weight_dtype(node: Node, widths: Widths) -> str:
    return "int16" if node.name in widths.weights else "int8"


def _round_node(layer: Layer, widths: Widths) -> Node:
    node = layer.node
    if has_weights(node):
        return round_blind(layer, _weight_dtype(node, widths))
    try:
        return operator_of(node).quantize(layer)
    except InputError as error:
        raise InputError(f"layer '{node.name}' ({node.op}): {error}") from error


def _run_exact(layer: Layer, inputs: list[Array]) -> list[Array]:
    size = max(kind.size for kind in layer.inputs + layer.outputs)
    parts = [
        operator_of(layer.node).exact(layer, [batch[part] for batch in inputs])
        for part in chunks(len(inputs[0]), size)
    ]
    return [np.concatenate(results) for results in zip(*parts, strict=True)]
