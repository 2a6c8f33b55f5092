"""Runs images on this machine, with the firmware's own runtime."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext

import numpy as np

from edgedl._runtime import HAS_AVX2, LayerError, Program
from edgedl.compiler import Image, compile_graph
from edgedl.core.batches import in_model_units, in_real_units, refuse_nan
from edgedl.core.graph import Graph
from edgedl.core.numerics import QUANTIZED_DTYPES, ROUNDINGS, Array, quantize_values
from edgedl.core.targets import AVX2, PORTABLE
from edgedl.errors import InputError
from edgedl.ops.custom import CustomOperator
from edgedl.ops.reference import Batches

HOST = AVX2 if HAS_AVX2 else PORTABLE
_LARGEST_SHARE = 256  # in samples: Ctrl-C is heard between shares
_SHARES_PER_THREAD = 16  # so that the threads finish together


class Runner:
    """Any number of threads may share one: each call borrows an arena."""

    def __init__(self, graph: Graph, image: Image | None = None) -> None:
        self._graph = graph
        self._image = image or compile_graph(graph, HOST)
        plugins = (node.plugin for node in graph.nodes)
        self._plugin_addresses = {
            p.plugin_address for p in plugins if isinstance(p, CustomOperator)
        }
        self._output_types = [graph.types[port.value] for port in graph.outputs]
        self._rounding = ROUNDINGS.index(graph.rounding)
        self._idle: list[Program] = []

    def run(
        self, batches: Batches, threads: int = 1, real: bool = False, arena: Program | None = None
    ) -> list[Array]:
        """A batch for each output, from one for each input's value: all stored, or all `real`.

        With state, the samples are steps. They go on from where `arena` is, or else start afresh.
        """
        samples = len(batches[self._graph.inputs[0].value])
        batches = in_model_units(self._graph, batches) if real else batches
        outputs = [
            np.empty((samples, *kind.shape), "f4" if real and not kind.is_integer else kind.dtype)
            for kind in self._output_types
        ]

        def run_apart(share: slice) -> None:
            with self._borrowed() as program:
                self._run(program, batches, outputs, real, share)

        if threads == 1 or self._graph.states:
            if arena:
                refuse_nan(self._graph, batches)  # before the state has moved
            with nullcontext(arena) if arena else self._borrowed() as program:
                for start in range(0, samples, _LARGEST_SHARE):
                    self._run(program, batches, outputs, real, slice(start, start + _LARGEST_SHARE))
        else:
            size = min(samples // (_SHARES_PER_THREAD * threads) + 1, _LARGEST_SHARE)
            shares = (slice(start, start + size) for start in range(0, samples, size))
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(run_apart, shares))
        return list(map(in_real_units, self._graph.outputs, outputs)) if real else outputs

    def new_arena(self) -> Program:
        with self._naming_layers():
            return Program(self._image.data, self._plugin_addresses)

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
            inputs.append(np.ascontiguousarray(part))
        with self._naming_layers():
            finished = program.run(inputs, [batch[share] for batch in outputs], self._rounding)
        if not finished:
            refuse_nan(self._graph, batches)

    @contextmanager
    def _naming_layers(self) -> Iterator[None]:
        try:
            yield
        except LayerError as error:
            message, layer = error.args
            where = f"layer '{self._image.steps[layer].layer.node.name}': " if layer >= 0 else ""
            raise InputError(where + message) from None

    @contextmanager
    def _borrowed(self) -> Iterator[Program]:
        try:
            program = self._idle.pop()
        except IndexError:
            program = self.new_arena()
        program.reset()
        yield program
        self._idle.append(program)
