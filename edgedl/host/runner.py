"""Runs images on this machine, with the firmware's own runtime."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from edgedl._runtime import HAS_AVX2, LayerError, Program
from edgedl.compiler import Image, compile_graph
from edgedl.core.batches import from_chip, in_model_units, in_real_units, refuse_nan, sample_shape
from edgedl.core.graph import Graph, Shape
from edgedl.core.numerics import QUANTIZED_DTYPES, ROUNDINGS, Array, quantize_values
from edgedl.core.targets import AVX2, PORTABLE
from edgedl.errors import InputError
from edgedl.ops.custom import CustomOperator
from edgedl.ops.reference import Batches

HOST = AVX2 if HAS_AVX2 else PORTABLE
_LARGEST_SHARE = 256  # in samples: Ctrl-C is heard between shares
_SHARES_PER_THREAD = 16  # so that the threads finish together
_FLOATS = np.dtype(np.float32), np.dtype(np.float64)
_FEW_CHANNELS = 4


class Runner:
    """Any number of threads may share one: each call borrows an arena."""

    def __init__(self, graph: Graph, image: Image | None = None) -> None:
        self._graph = graph
        self._image = image or compile_graph(graph, HOST)
        plugins = (node.plugin for node in graph.nodes)
        self._plugin_addresses = {
            p.plugin_address for p in plugins if isinstance(p, CustomOperator)
        }
        self._rounding = ROUNDINGS.index(graph.rounding)
        self._idle: list[Program] = []
        self._usual_shape = _usual_shape(graph)
        kinds = [graph.types[port.value] for port in graph.outputs]
        self._stored_outputs = [(kind.shape, np.dtype(kind.dtype)) for kind in kinds]
        self._real_outputs = [(k.shape, np.dtype(k.dtype if k.is_integer else "f4")) for k in kinds]

    def run_usual(self, x: object, arena: Program | None = None) -> dict[str, Array] | None:
        """A short cut for a small array of floats: the user's outputs by name, or else None.

        The general way takes longer than a small model does, but knows all data and its faults.
        """
        if type(x) is not np.ndarray or x.shape[1:] != self._usual_shape or x.dtype not in _FLOATS:
            return None
        # A NaN in a later step would stop a stream whose state has moved.
        if not 0 < (samples := x.ndim and len(x)) <= (1 if arena else _LARGEST_SHARE):
            return None
        if (port := self._graph.inputs[0]).perm:
            x = x.reshape(-1, *port.shape).transpose(0, *(axis + 1 for axis in port.perm))
        outputs = [np.empty((samples, *shape), dtype) for shape, dtype in self._real_outputs]
        program = arena or self._borrow()
        finished = self._call(program, [_dense(x)], outputs)
        if not arena:
            self._idle.append(program)
        if not finished:
            return None
        return {
            port.name: from_chip(port, in_real_units(port, outputs[index]))
            for index, port in enumerate(self._graph.outputs)
        }

    def run(
        self, batches: Batches, threads: int = 1, real: bool = False, arena: Program | None = None
    ) -> list[Array]:
        """A batch for each output, from one for each input's value: all stored, or all `real`.

        With state, the samples are steps. They go on from where `arena` is, or else start afresh.
        """
        samples = len(batches[self._graph.inputs[0].value])
        batches = in_model_units(self._graph, batches) if real else batches
        kinds = self._real_outputs if real else self._stored_outputs
        outputs = [np.empty((samples, *shape), dtype) for shape, dtype in kinds]

        def run_apart(share: slice) -> None:
            program = self._borrow()
            self._run(program, batches, outputs, real, share)
            self._idle.append(program)

        if threads == 1 or self._graph.states:
            if arena:
                refuse_nan(self._graph, batches)  # before the state has moved
            program = arena or self._borrow()
            for start in range(0, samples, _LARGEST_SHARE):
                self._run(program, batches, outputs, real, slice(start, start + _LARGEST_SHARE))
            if not arena:
                self._idle.append(program)
        else:
            size = min(samples // (_SHARES_PER_THREAD * threads) + 1, _LARGEST_SHARE)
            shares = (slice(start, start + size) for start in range(0, samples, size))
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(run_apart, shares))
        return list(map(in_real_units, self._graph.outputs, outputs)) if real else outputs

    def new_arena(self) -> Program:
        try:
            return Program(self._image.data, self._plugin_addresses)
        except LayerError as error:
            raise self._named(error) from None

    def _run(
        self, program: Program, batches: Batches, outputs: list[Array], real: bool, share: slice
    ) -> None:
        inputs = []
        for port in self._graph.inputs:
            part, kind = batches[port.value][share], self._graph.types[port.value]
            if real and kind.dtype not in QUANTIZED_DTYPES:
                if np.isnan(part).any():
                    refuse_nan(self._graph, batches)
                part = quantize_values(part, kind.dtype, kind.exponent, self._graph.rounding)
            elif real and part.dtype != np.float32:
                part = part.astype(np.float32 if part.itemsize < 4 else np.float64)  # either exact
            inputs.append(_dense(part))
        if not self._call(program, inputs, [batch[share] for batch in outputs]):
            refuse_nan(self._graph, batches)

    def _call(self, program: Program, inputs: list[Array], outputs: list[Array]) -> bool:
        """False if it stopped at a NaN."""
        try:
            return bool(program.run(inputs, outputs, self._rounding))
        except LayerError as error:
            raise self._named(error) from None

    def _named(self, error: LayerError) -> InputError:
        message, layer = error.args
        where = f"layer '{self._image.steps[layer].layer.node.name}': " if layer >= 0 else ""
        return InputError(where + message)

    def _borrow(self) -> Program:
        """At the initial state. Give it back to `_idle`, unless it fails."""
        try:
            program = self._idle.pop()
        except IndexError:
            program = self.new_arena()
        program.reset()
        return program


def _usual_shape(graph: Graph) -> Shape | None:
    """A sample's, if the model has one input, of real values that need only be quantized."""
    port, *others = graph.inputs
    is_plain = not (others or port.scale or port.stage)
    return (
        sample_shape(port)
        if is_plain and graph.types[port.value].dtype in QUANTIZED_DTYPES
        else None
    )


def _dense(batch: Array) -> Array:
    if batch.flags.c_contiguous:
        return batch
    if batch.shape[-1] > _FEW_CHANNELS:
        return np.ascontiguousarray(batch)
    dense = np.empty(batch.shape, batch.dtype)
    for channel in range(batch.shape[-1]):  # NumPy is slow at short innermost loops
        dense[..., channel] = batch[..., channel]
    return dense
