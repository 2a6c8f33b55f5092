"""Quantizes layer after layer, each on the outputs of the quantized layers before it."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from edgedl.core.graph import Graph, Layer, Node
from edgedl.core.numerics import (
    QUANTIZED_DTYPES,
    Array,
    decibels,
    dequantize_values,
    integer_range,
    quantize_values,
)
from edgedl.errors import InputError
from edgedl.ops import operator_of
from edgedl.ops.base import clamp_real
from edgedl.ops.reference import Batches
from edgedl.quantizer.accuracy import Accuracy, judged_values, measure
from edgedl.quantizer.samples import Split, broadcast, in_chunks, select
from edgedl.quantizer.source import Source
from edgedl.quantizer.streams import in_closed_loop
from edgedl.quantizer.study import Study, Widths
from edgedl.quantizer.weighted import has_weights
from edgedl.quantizer.weights import fit_layer, products, round_blind
from edgedl.support.progress import Progress, track

_NAMED_LAYERS = 3
_COMPARED_ELEMENTS = 1 << 16  # of each value, to see where the error enters


@dataclass(frozen=True)
class Fit:
    graph: Graph
    accuracy: Accuracy | None
    noise: dict[str, float]  # by value: its error power over its variance, on held-out samples

    def lossiest(self) -> list[str]:
        """The inputs and layers at which the error grows the most."""
        growth = {f"input '{p.name}'": (self.noise[p.value], 0.0) for p in self.graph.inputs}
        for node in self.graph.nodes:
            before = max(self.noise.get(name, 0) for name in node.inputs)
            growth[f"layer '{node.name}'"] = self.noise[node.outputs[0]], before
        ranked = sorted(growth, key=lambda name: min(growth[name][1], 1) - min(growth[name][0], 1))
        return [
            f"{name} ({decibels(1, growth[name][0]):.1f} dB)" for name in ranked[:_NAMED_LAYERS]
        ]


def round_without_data(study: Study, widths: Widths) -> Graph:
    graph = _typed_graph(study, widths)
    graph.nodes = [_round_node(graph.layer(node), widths) for node in study.folded.nodes]
    return graph


def fit(
    study: Study, widths: Widths, split: Split, imported: Source, progress: Progress | None
) -> Fit:
    """The held-out samples only ride along, to be measured."""
    source, graph = study.source, _typed_graph(study, widths)
    fitted, held_out = split.for_fitting(source)
    samples = np.concatenate([fitted, held_out])
    batches = select(source, split.batches, samples)
    # What an input's type cuts off is gone, and weights that try to restore it spoil the rest.
    real = broadcast(source.constants, len(samples)) | batches | _saturated_inputs(graph, batches)
    folded_batches = {name: study.to_folded(name, batch) for name, batch in batches.items()}
    stored = broadcast(graph.constants, len(samples)) | _stored(graph, folded_batches)
    kept = {*judged_values(source), *(port.value for port in source.inputs + source.outputs)}

    def noise_of(name: str, wanted: Array) -> float:
        count = min(max(len(held_out), 1), _COMPARED_ELEMENTS // wanted[0].size + 2)
        wanted = study.to_folded(name, wanted[-count:].astype(np.float64))
        error = wanted - dequantize_values(stored[name][-count:], graph.types[name].exponent)
        return float(np.mean(error**2) / (wanted.var(0).mean() or np.inf))

    noise = {name: noise_of(name, batch) for name, batch in batches.items()}
    last_reader = {name: node for node in source.nodes for name in node.inputs}
    pairs = list(zip(source.nodes, study.folded.nodes, strict=True))
    for node, folded in track(pairs, "rounding weights", progress):
        layer = graph.layer(folded)
        real_inputs, inputs = ([side[name] for name in node.inputs] for side in (real, stored))
        if has_weights(node):
            (output,) = node.outputs
            sums = products(node, real_inputs[0])
            for term in (node.params["bias"], *real_inputs[1:]):
                sums += term
            real[output] = clamp_real(node, sums)
            sums /= study.scales.get(output, 1)
            dtype = _weight_dtype(node, widths)
            quantized, stored[output] = fit_layer(layer, dtype, inputs, sums, len(fitted))
            del sums
        else:
            quantized, operator = _round_node(layer, widths), operator_of(node)
            results = in_chunks(partial(operator.real, node), real_inputs, layer)
            real.update(zip(node.outputs, results, strict=True))
            results = in_chunks(
                partial(operator.exact, replace(layer, node=quantized)), inputs, layer
            )
            stored.update(zip(node.outputs, results, strict=True))
        graph.nodes.append(quantized)
        noise[node.outputs[0]] = noise_of(node.outputs[0], real[node.outputs[0]])
        for name in set(node.inputs) - kept:
            if last_reader[name] is node:
                del real[name], stored[name]
    if not len(held_out):
        return Fit(graph, None, noise)
    expected = {name: real[name] for name in kept} | imported.expected(source, samples, kept)
    actual = {
        name: dequantize_values(stored[name], graph.types[name].exponent)
        * study.scales.get(name, 1)
        for name in kept
    }
    if split.recording:
        found = in_closed_loop(graph, split.recording, samples, kept - {*source.constants})
        actual |= {name: batch * study.scales.get(name, 1) for name, batch in found.items()}
    return Fit(graph, measure(source, expected, actual, len(held_out)), noise)


def _saturated_inputs(graph: Graph, batches: Batches) -> dict[str, Array]:
    """The inputs that pass their type's range by over a step, as that range leaves them."""
    cut = {}
    for name, batch in ((port.value, batches[port.value]) for port in graph.inputs):
        kind, step = graph.types[name], 2.0 ** graph.types[name].exponent
        if kind.dtype in QUANTIZED_DTYPES:
            low, high = (end * step for end in integer_range(kind.dtype))
            if batch.min() < low - step or batch.max() > high + step:
                cut[name] = batch.clip(low, high)
    return cut


def _typed_graph(study: Study, widths: Widths) -> Graph:
    """The quantized graph, but for its nodes."""
    source, types = study.source, study.types(widths)
    floats = {port.value for port in source.inputs if types[port.value].dtype == "float32"}
    statistics = {
        name: study.reached[name].statistics(kind.exponent)
        for name, kind in types.items()
        if name not in source.constants
        and (kind.dtype in QUANTIZED_DTYPES or kind.exponent or name in floats)
    }
    graph = replace(source, nodes=[], types=types, statistics=statistics, scales=study.scales)
    graph.constants = _stored(graph, source.constants)
    initial = _stored(graph, {state.input: state.initial for state in study.folded.states})
    graph.states = [replace(state, initial=initial[state.input]) for state in source.states]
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
