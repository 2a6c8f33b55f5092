"""Recurrences, whose products with h go to the 40-bit sum (pie_recurrent.cpp)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from edgedl.compiler.costs import Work
from edgedl.compiler.kernels.offer import Offer
from edgedl.compiler.planner import aligned
from edgedl.core.graph import Layer
from edgedl.ops import operator_of
from edgedl.ops.base import Call
from edgedl.ops.recurrent import Recurrent

_LEAST_UNITS = 4  # with fewer, the portable loop is as quick


@dataclass
class Recurrence(Offer):
    layer: Layer

    kernel = "pie_recurrent"

    def __post_init__(self) -> None:
        self.variant = self.layer.node.params["weights"].itemsize
        self._units = self.layer.output.shape[-1]

    def work(self) -> Work:
        rows, outputs = self.layer.input.size, self.layer.output.size
        counts = {
            "calls": 1,
            "rows": rows,
            "outputs": outputs,
            "products": rows * aligned(self._units),
        }
        return Work(self.kernel, counts)

    def call(self) -> Call:
        """The portable one, with rows and vectors filled up to a multiple of 16."""
        portable, pitch = operator_of(self.layer.node).lower(self.layer), aligned(self._units)
        assert portable
        weights, *others = portable.constants
        constants = [np.pad(weights, [(0, 0), (0, pitch - self._units)]), *others]
        scratch_bytes = portable.scratch_bytes // self._units * pitch
        return replace(
            portable, kernel=self.kernel, constants=constants, scratch_bytes=scratch_bytes
        )


def recurrence_offers(layer: Layer) -> Iterator[Recurrence]:
    if isinstance(operator_of(layer.node), Recurrent) and layer.output.shape[-1] >= _LEAST_UNITS:
        magnitudes = np.abs(layer.node.params["weights"].astype(np.int64))
        if magnitudes.sum(1).max() << 15 < 1 << 39:  # so that no int16 h saturates the sum
            yield Recurrence(layer)
