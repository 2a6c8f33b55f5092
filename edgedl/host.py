"""Runs images on this machine, with the firmware's own runtime."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from edgedl._runtime import HAS_AVX2, LayerError, Program
from edgedl.compiler import Image, compile_graph
from edgedl.errors import InputError
from edgedl.graph import Graph
from edgedl.numerics import Array
from edgedl.ops.custom import CustomOperator
from edgedl.ports import store
from edgedl.reference import Batches
from edgedl.targets import Isa

HOST_ISA: Isa = "avx2" if HAS_AVX2 else "portable"
_SAMPLES_PER_CALL = 64  # Ctrl-C is heard between calls


class Runner:
    """Any number of threads may share one: each call borrows an arena."""

    def __init__(self, graph: Graph, image: Image | None = None) -> None:
        self._graph = graph
        self._image = image or compile_graph(graph, HOST_ISA)
        plugins = (node.plugin for node in graph.nodes)
        self._plugin_addresses = {
            p.plugin_address for p in plugins if isinstance(p, CustomOperator)
        }
        self._idle: list[Program] = []

    def run(self, batches: Batches, threads: int = 1, real: bool = False) -> list[Array]:
        """A stored batch for each output. `real` inputs are quantized on the way, share by share."""
        graph = self._graph
        samples = len(batches[graph.inputs[0].value])
        kinds = (graph.types[port.value] for port in graph.outputs)
        outputs = [np.empty((samples, *kind.shape), kind.dtype) for kind in kinds]
        share = min(-(-samples // threads), _SAMPLES_PER_CALL)

        def run_share(start: int) -> None:
            inputs = []
            for port in graph.inputs:
                part = batches[port.value][start : start + share]
                inputs.append(
                    store(graph, port, part, start) if real else np.ascontiguousarray(part)
                )
            self._run(inputs, [batch[start : start + share] for batch in outputs])

        if threads == 1:
            for start in range(0, samples, share):
                run_share(start)
        else:
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(run_share, range(0, samples, share)))
        return outputs

    def _run(self, inputs: list[Array], outputs: list[Array]) -> None:
        try:
            program = self._borrow()
            program.run(inputs, outputs)
        except LayerError as error:
            message, layer = error.args
            where = f"layer '{self._image.steps[layer].layer.node.name}': " if layer >= 0 else ""
            raise InputError(where + message) from None
        self._idle.append(program)

    def _borrow(self) -> Program:
        try:
            return self._idle.pop()
        except IndexError:
            return Program(self._image.data, self._plugin_addresses)


def run_image(image: Image, graph: Graph, stored: Batches) -> list[Array]:
    return Runner(graph, image).run(stored)
