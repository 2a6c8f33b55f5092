"""Streams samples through the C++ runtime and the float reference, and gathers the figures."""

from dataclasses import replace

import numpy as np

from edgedl.core.batches import from_chip, in_chip_layout, normalised, to_chip, to_real, to_stored
from edgedl.core.graph import Graph, Port
from edgedl.core.numerics import Array, decibels
from edgedl.files.data import Dataset
from edgedl.host.runner import Runner
from edgedl.ops.steps import ClosedLoop
from edgedl.quantizer import samples
from edgedl.quantizer.classes import are_classes, class_count, is_classifier, predicted_classes
from edgedl.quantizer.columns import Columns
from edgedl.quantizer.plausibility import check_range, warn
from edgedl.quantizer.ranges import trace_finite
from edgedl.reports.evaluation.advice import advise
from edgedl.reports.evaluation.detection import float_boxes, score_boxes
from edgedl.reports.evaluation.layers import LayerComparison, Powers
from edgedl.reports.evaluation.results import Evaluation
from edgedl.stages.detection import boxes_port, without_detection
from edgedl.stages.joining import pass_through, split
from edgedl.support.progress import Progress, track

_MOST_CLASSES = 1000  # in a confusion matrix
_FEWEST_SAMPLES = 10  # that show how a column varies
_MOST_KEPT = 2**23  # elements of inputs and outputs, to judge columns by


def evaluate(
    graph: Graph,
    data: Dataset,
    reference: Graph | None = None,
    progress: Progress | None = None,
    saturate: bool = False,
) -> Evaluation:
    """`reference` comes from `import_reference`."""
    stage, network = split(without_detection(graph))
    # The float model is given what the network is.
    seen = replace(data, inputs=pass_through(stage, network, data.inputs)) if stage else data
    result = _of_network(
        network, seen, reference and without_detection(reference), progress, saturate
    )
    if boxes_port(graph):
        inputs = [seen.inputs[port.name] for port in network.inputs]
        score_boxes(
            result, graph, data, float_boxes(reference, inputs, progress) if reference else None
        )
    return result


def _of_network(
    graph: Graph, data: Dataset, reference: Graph | None, progress: Progress | None, saturate: bool
) -> Evaluation:
    batches = to_chip(graph, data.inputs)
    samples.check_finite(graph, batches, "evaluation")
    check_range(graph, batches, saturate)
    comparison = _Comparison(graph, reference, data) if reference else None
    outputs = [port.value for port in graph.outputs]
    watched = list(dict.fromkeys(outputs + (comparison.layers.values if comparison else [])))
    runner = Runner(replace(graph, outputs=[Port(v, v, graph.types[v].shape) for v in watched]))
    arena, predictions = runner.new_arena(), []
    for chunk in track(samples.chunks(len(data), samples.largest_size(graph)), "running", progress):
        stored = to_stored(graph, {name: batch[chunk] for name, batch in data.inputs.items()})
        stored.update(zip(watched, runner.run(stored, arena=arena), strict=True))
        first = to_real(graph, graph.outputs[0], stored[outputs[0]])
        predictions.append(predicted_classes(graph, first))
        if comparison:
            comparison.add(chunk, stored)

    result, predicted = Evaluation(len(data)), _joined(predictions)
    labels = None if predicted is None else _usable_labels(graph, data)
    result.classifies = labels is not None or bool(graph.classes)
    if predicted is not None and labels is not None:
        _score(
            result, predicted, labels, class_count(graph), data.classes or list(graph.classes or ())
        )
    if comparison:
        comparison.report(result, predicted, labels)
    return result


class _Comparison:
    def __init__(self, graph: Graph, reference: Graph, data: Dataset) -> None:
        self._graph, self._reference = graph, reference
        self.layers = LayerComparison(graph, reference)
        inputs = {
            theirs.name: data.inputs[ours.name].reshape(-1, *theirs.shape)
            for ours, theirs in zip(graph.inputs, reference.inputs, strict=True)
        }
        self._batches = to_chip(reference, inputs)
        self._loop = ClosedLoop(reference, exact=False)
        self._outputs = {port.name: Powers() for port in graph.outputs}
        self._predictions: list[Array | None] = []
        self._kept: dict[str, list[Array]] = {
            port.value: [] for port in reference.inputs + reference.outputs
        }
        self._errors: dict[str, list[Array]] = {port.name: [] for port in graph.outputs}

    def add(self, chunk: slice, stored: dict[str, Array]) -> None:
        graph, reference = self._graph, self._reference
        expected = samples.broadcast(reference.constants, samples.count(stored))
        raw = samples.select(reference, self._batches, chunk)
        with np.errstate(all="ignore"):
            given = self._loop.with_state(normalised(reference.inputs, raw))
        expected.update(trace_finite(reference, given, np.arange(chunk.start, chunk.stop)))
        self.layers.add(stored, expected | raw)
        has_room = chunk.start * sum(reference.types[v].size for v in self._kept) < _MOST_KEPT
        for value in self._kept if has_room else ():
            self._kept[value].append(expected[value])
        for ours, theirs in zip(graph.outputs, reference.outputs, strict=True):
            wanted = from_chip(theirs, expected[theirs.value])
            actual = from_chip(ours, to_real(graph, ours, stored[ours.value])).reshape(wanted.shape)
            self._outputs[ours.name].add(wanted, actual)
            if has_room:
                errors = (wanted - actual).reshape(-1, *theirs.shape)
                self._errors[ours.name].append(in_chip_layout(reference, theirs, errors))
        self._predictions.append(predicted_classes(reference, expected[reference.outputs[0].value]))

    def report(self, result: Evaluation, predicted: Array | None, labels: Array | None) -> None:
        result.outputs = {name: powers.sqnr for name, powers in self._outputs.items()}
        result.sqnr_db = min(result.outputs.values())
        if noises := self._column_noises():
            result.column = max(noises, key=noises.__getitem__)
            result.column_sqnr_db = decibels(1, noises[result.column])
        result.layers = self.layers.results()
        result.worst = advise(result.layers)
        if labels is None and self._graph.outputs[0].scale:
            return  # numbers in unlike units are no scores of classes
        if (expected := _joined(self._predictions)) is not None and predicted is not None:
            result.agreement = float(np.mean(expected == predicted))
            result.reference_top1 = None if labels is None else float(np.mean(expected == labels))
            scores = np.concatenate(self._kept[self._reference.outputs[0].value])
            result.classifies |= is_classifier(self._reference, scores)

    def _column_noises(self) -> dict[str, float]:
        """By the name of each real output's worst column, its noise over its signal."""
        expected = {value: np.concatenate(parts) for value, parts in self._kept.items()}
        noises = {}
        for ours, theirs in zip(self._graph.outputs, self._reference.outputs, strict=True):
            wanted = expected[theirs.value]
            if len(wanted) >= _FEWEST_SAMPLES and wanted.dtype.kind == "f":
                columns = Columns.of(self._reference, theirs.value, expected)
                noise = columns.noise(np.concatenate(self._errors[ours.name]))
                name = ", ".join(filter(None, [f"'{ours.name}'", columns.names[noise.argmax()]]))
                noises[name] = float(noise.max())
        return noises


def _joined(predictions: list[Array | None]) -> Array | None:
    parts = [part for part in predictions if part is not None]
    return np.concatenate(parts) if parts else None


def _usable_labels(graph: Graph, data: Dataset) -> Array | None:
    labels, classes = data.labels, class_count(graph)
    if labels is None:
        return None
    if classes is not None and labels.max() >= classes:
        warn(f"the labels go up to {labels.max()}, but the model has {classes} classes: ignored")
        return None
    return labels if are_classes(graph, labels) else None


def _score(
    result: Evaluation,
    predicted: Array,
    labels: Array,
    classes: int | None,
    names: list[str] | None,
) -> None:
    result.top1 = float(np.mean(predicted == labels))
    classes = classes or int(max(predicted.max(), labels.max())) + 1
    if names and len(names) != classes:
        warn(f"the data names {len(names)} classes, but the model has {classes}: check their order")
    if classes <= _MOST_CLASSES and predicted.min() >= 0:
        counts = np.bincount(labels * classes + predicted, minlength=classes**2)
        result.confusion = counts.reshape(classes, classes).tolist()
        result.classes = [*(names or []), *map(str, range(len(names or []), classes))][:classes]
