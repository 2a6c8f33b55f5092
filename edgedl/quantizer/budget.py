"""What 16-bit values cost on a chip, and how much of that an 8-bit model may spend unasked."""

import numpy as np

from edgedl.core.graph import Graph, Node
from edgedl.core.numerics import Array
from edgedl.ops import operator_of
from edgedl.quantizer.rewriting import has_weights
from edgedl.quantizer.study import Study, Widths
from edgedl.quantizer.weights import exponents_for_32_bits, fitting_exponents

# Rough instructions for each multiply, by the type read: kernels skip the zeros of uint8.
_INSTRUCTIONS = {"uint8": 1.7, "int8": 3.0, "int16": 3.2}
_WITH_64_BIT_SUMS = 9.0
_PER_ELEMENT = 2.0  # to read a 16-bit element, in a layer that does not multiply
_TIME_SHARE = 0.04
_FREE_INSTRUCTIONS = 20_000  # about 0.1 ms
_FREE_BYTES = 2048


class Budget:
    """RAM may grow far below its peak and a little at it, and time by a few percent."""

    def __init__(self, study: Study) -> None:
        self._study, graph = study, study.folded
        narrow = study.types(Widths())
        self._dtypes = {name: kind.dtype for name, kind in narrow.items()}
        self._lifetimes = _lifetimes(graph)
        self._live = np.zeros(len(graph.nodes) + 1)
        for name, steps in self._lifetimes.items():
            self._live[steps] += narrow[name].nbytes
        peak = self._live.max()
        self._allowed = np.maximum(self._live + peak / 16, max(peak * 2 / 3, _FREE_BYTES))
        total = sum(self._multiplies(node) * self._rate(node) for node in graph.nodes)
        self._instructions = max(_TIME_SHARE * total, _FREE_INSTRUCTIONS)

    def instructions(self, root: str) -> float:
        """What widening a group adds to an inference."""
        graph, extra = self._study.folded, 1.0
        for name in self._study.groups[root]:
            for node in graph.consumers(name):
                multiplies = self._multiplies(node)
                if multiplies and (name == node.inputs[0] or not has_weights(node)):
                    rate = _INSTRUCTIONS["int16"] if _sums_fit_32_bits(node) else _WITH_64_BIT_SUMS
                    extra += multiplies * (rate - _INSTRUCTIONS[self._dtypes[name]])
                elif node.op != "reshape":
                    extra += _PER_ELEMENT * graph.types[name].size
        return extra

    def affords(self, root: str) -> bool:
        fits = np.all(self._live + self._extra_bytes(root) <= self._allowed)
        return bool(fits) and self.instructions(root) <= self._instructions

    def spend(self, root: str) -> None:
        self._live += self._extra_bytes(root)
        self._instructions -= self.instructions(root)

    def _extra_bytes(self, root: str) -> Array:
        extra = np.zeros_like(self._live)
        for name in self._lifetimes.keys() & self._study.groups[root]:
            extra[self._lifetimes[name]] += self._study.folded.types[name].size
        return extra

    def _multiplies(self, node: Node) -> int:
        return operator_of(node).multiplies(self._study.folded.layer(node))

    def _rate(self, node: Node) -> float:
        return _INSTRUCTIONS.get(self._dtypes[node.inputs[0]], _WITH_64_BIT_SUMS)


def _lifetimes(graph: Graph) -> dict[str, slice]:
    """The steps at which each buffer holds a value. A reshape has no buffer of its own."""
    buffer = {port.value: port.value for port in graph.inputs}
    lifetimes = {name: slice(0, 1) for name in buffer}

    def keep(value: str, step: int) -> None:
        if value in buffer:
            lifetimes[buffer[value]] = slice(lifetimes[buffer[value]].start, step + 1)

    for step, node in enumerate(graph.nodes):
        for name in node.inputs:
            keep(name, step)
        for name in node.outputs:
            if node.op == "reshape" and node.inputs[0] in buffer:
                buffer[name] = buffer[node.inputs[0]]
            else:
                buffer[name], lifetimes[name] = name, slice(step, step + 1)
    for port in graph.outputs:
        keep(port.value, len(graph.nodes))
    return lifetimes


def _sums_fit_32_bits(node: Node) -> bool:
    if not has_weights(node):
        return False
    weights = node.params["weights"]
    return bool(np.all(exponents_for_32_bits(weights) <= fitting_exponents(weights)))
