"""Holds each layer of a graph on a device against the reference, or against stored values."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from edgedl.compiler import Image, compile_graph
from edgedl.compiler.room import describe_plan, require_stated_ram
from edgedl.compiler.schedule import Step
from edgedl.core.graph import Graph, Node
from edgedl.core.numerics import Array, dequantize_values
from edgedl.core.targets import Board, Target
from edgedl.devices import Device, OutOfMemory
from edgedl.devices.device_run import samples_of
from edgedl.errors import InputError
from edgedl.ops import operator_of
from edgedl.ops.base import Call
from edgedl.ops.custom import CustomOperator
from edgedl.ops.reference import Batches, trace
from edgedl.verifier.cases import EXAMPLES, GraphCase
from edgedl.verifier.check_state import check_initial_state, check_steps
from edgedl.verifier.compare import Mismatch, expect_close, expect_digest
from edgedl.verifier.report import Verification

_SAMPLES_AT_ONCE = 16  # bounds the reference's memory
_FLOAT_TOLERANCE = 1e-5  # of the largest value in the layer's output
_EXAMPLE_TOLERANCES = {"int16": 1, "float32": 0.001}  # as ESP-DL's own test allows; others 0
_PLACEMENTS = {
    "embedded": "The model is embedded in the firmware, and ran from flash.",
    "flash": "The model was uploaded to flash, and ran whole.",
    "ram": "The model was uploaded to RAM, and ran whole.",
}


class _Place(NamedTuple):
    number: int
    step: Step
    output: int


class _Run:
    """A loaded image, and the digests that it gave for a batch."""

    def __init__(self, device: Device, graph: Graph, image: Image, inputs: Batches) -> None:
        self._device = device
        self.samples = samples_of(graph, inputs)
        self._digests = [device.infer(sample, digests=True).digests for sample in self.samples]
        self.places: dict[str, list[_Place]] = {}  # by value: where it, or a part, is written
        for number, step in enumerate(image.steps):
            for output, piece in enumerate(step.results):
                self.places.setdefault(piece.value, []).append(_Place(number, step, output))

    def digest(self, sample: int, place: _Place) -> int:
        return self._digests[sample][place.number][place.output]

    def fetch(self, sample: int, place: _Place) -> Array:
        return self._device.layer_outputs(self.samples[sample], place.number)[place.output]


class GraphCheck:
    """Raises Mismatch at the first wrong layer. With `layer`, only that one runs on the device.

    `call` takes the place of the compiler's choice for the last layer, and `skew` moves the inputs
    off their alignment by so many elements.
    """

    def __init__(
        self,
        device: Device,
        target: Target,
        case: GraphCase,
        report: Verification,
        layer: str | None = None,
        call: Call | None = None,
        skew: int = 0,
    ) -> None:
        self._device, self._target, self._case, self._report = device, target, case, report
        self._graph, self._layer, self._skew = case.graph, layer, skew
        self._calls = {case.graph.nodes[-1].name: call} if call else {}
        self._first_sample = 0
        self._stored: Mapping[str, Array] = {}
        self._whole: _Run | None = None

    def run(self) -> None:
        image = None if self._layer else self._load_whole()
        if image:
            check_initial_state(self._device, self._graph, self._comparing)
        for start in range(0, self._case.samples, _SAMPLES_AT_ONCE):
            part = self._case.part(start, start + _SAMPLES_AT_ONCE)
            self._first_sample, self._stored = start, part.expected
            self._whole = self._infer(self._graph, image, part.inputs) if image else None
            outputs = {}
            for value, batch in trace(self._graph, part.inputs, self._check_node):
                if self._case.name == EXAMPLES:
                    self._check_example(value, batch)
                if self._graph.is_output(value):
                    outputs[value] = batch[0]
            if self._whole and start == 0 and (self._case.is_model or not self._whole.places):
                self._check_outputs(self._whole.samples[0], {**self._graph.constants, **outputs})
        if image and self._graph.states:
            steps = check_steps(self._device, self._graph, self._case.inputs, self._comparing)
            if self._case.is_model:
                self._report.note(f"The device then kept the state by itself for {steps:,} steps.")

    def _load_whole(self) -> Image | None:
        image = compile_graph(self._graph, self._target, self._calls, self._skew)
        if self._case.is_model:
            require_stated_ram(image)
            for line in describe_plan(image):
                self._report.note(line)
        try:
            placement = self._load(image)
        except OutOfMemory as error:
            if not self._case.is_model:
                raise
            self._report.placement = "layer by layer"
            self._report.note(
                f"The model does not fit on the device ({error}), so it was checked layer by "
                "layer. That leaves its memory plan unchecked."
            )
            return None
        if self._case.is_model:
            self._report.placement = placement
            self._report.note(_PLACEMENTS[placement])
            if self._device.greeting.embedded_crc not in (None, image.crc):
                self._report.note("The firmware embeds another model, which was not checked.")
        return image

    def _load(self, image: Image) -> str:
        try:
            return self._device.load(image)
        except OutOfMemory:
            raise
        except InputError as error:
            raise Mismatch(f"the device refused the image: {error}") from error

    def _infer(self, graph: Graph, image: Image, inputs: Batches) -> _Run:
        try:
            return _Run(self._device, graph, image, inputs)
        except InputError as error:
            for _ in trace(graph, inputs, self._reference):
                pass  # if the reference refuses these inputs too, they are at fault
            raise Mismatch(f"the device refused to run: {error}") from error

    def _run_alone(self, node: Node, inputs: list[Array]) -> _Run:
        graph = replace(Graph.of_layer(self._graph.layer(node)), statistics=self._graph.statistics)
        image = compile_graph(graph, self._target.on(Board()))
        try:
            self._load(image)
        except OutOfMemory as error:
            raise InputError(f"layer '{node.name}' is too large even alone: {error}") from error
        return self._infer(graph, image, dict(zip(node.inputs, inputs, strict=True)))

    def _reference(self, node: Node, inputs: list[Array]) -> list[Array]:
        return operator_of(node).exact(self._graph.layer(node), inputs)

    def _check_node(self, node: Node, inputs: list[Array]) -> list[Array]:
        """The values that the next layers are held to."""
        stored = self._stored
        expected = [stored[v] for v in node.outputs] if stored else self._reference(node, inputs)
        if self._layer not in (None, node.name):
            return expected
        run = self._whole or self._run_alone(node, inputs)
        return [
            self._check_value(run, node, value, batch) if value in run.places else batch
            for value, batch in zip(node.outputs, expected, strict=True)
        ]

    def _check_value(self, run: _Run, node: Node, value: str, expected: Array) -> Array:
        tolerant = node.op == "custom" and expected.dtype == np.float32
        if isinstance(node.plugin, CustomOperator):
            reference = "the vector file" if self._stored else node.plugin.reference_name
            within = f", within {_FLOAT_TOLERANCE:g} of its largest value" if tolerant else ""
            self._report.note(f"Layer '{node.name}' was held against {reference}{within}.")
        accepted = expected.copy() if tolerant else expected
        for place in run.places[value]:
            where = self._describe(node, value, place)
            for sample, wanted in enumerate(place.step.result(place.output, expected)):
                with self._comparing(node.name, where, sample):
                    fetch = partial(run.fetch, sample, place)
                    if tolerant:
                        accepted[sample] = fetch()
                        largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
                        expect_close(accepted[sample], wanted, _FLOAT_TOLERANCE * largest)
                    else:
                        expect_digest(run.digest(sample, place), fetch, wanted)
        if tolerant and not np.array_equal(accepted, expected):
            self._stored = {}  # what follows no longer has the stored inputs
        return accepted

    def _describe(self, node: Node, value: str, place: _Place) -> str:
        if not self._case.is_model:
            return f"the {place.step.call.kernel} kernel" + ", on unaligned input" * bool(
                self._skew
            )
        where = f"output '{value}'" if len(node.outputs) > 1 else f"the {node.op} layer"
        shape, start = self._graph.types[value].shape, place.step.results[place.output].start
        if place.step.layer.outputs[place.output].shape == shape:
            return where
        return f"{where}'s part from {[int(i) for i in np.unravel_index(start, shape)]} on"

    def _check_outputs(self, sample: list[Array], expected: Mapping[str, Array]) -> None:
        """One plain run, as users' firmware makes it, shows that the outputs last to its end."""
        self._device.infer(sample)
        for port, actual in zip(self._graph.outputs, self._device.outputs(), strict=True):
            with self._comparing(f"output {port.name}", "after a whole run", 0):
                expect_close(actual, expected[port.value])

    def _check_example(self, value: str, batch: Array) -> None:
        """`batch` is what the device has just been shown to compute."""
        example, producer = self._graph.examples.get(value), self._graph.producer(value)
        if example is None or producer is None or self._layer not in (None, producer.name):
            return
        kind = self._graph.types[value]
        actual = dequantize_values(batch, kind.exponent) if example.dtype.kind == "f" else batch
        tolerance = _EXAMPLE_TOLERANCES.get(example.dtype.name, 0)
        within = f"within {tolerance}" if tolerance else "exactly"
        self._report.note(f"The file's own test value for '{value}' had to match {within}.")
        with self._comparing(f"test value {value}", "the file's own", 0):
            expect_close(actual[0], example.reshape(kind.shape), tolerance)

    @contextmanager
    def _comparing(self, name: str, where: str, sample: int) -> Iterator[None]:
        """Counts one comparison, and says where it failed."""
        name = name if self._case.is_model else self._case.name
        self._report.tally[name] += 1
        try:
            yield
        except Mismatch as mismatch:
            failure = mismatch.failure
            failure.name, failure.sample = name, self._first_sample + sample
            if self._case.is_model:
                which = f"sample {failure.sample}" if self._case.name != EXAMPLES else "test input"
                where = f"{where}, {which}"
            failure.problem = f"{where}: {failure.problem}"
            raise
