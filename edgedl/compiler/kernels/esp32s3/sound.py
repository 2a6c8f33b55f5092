"""The micro front end's window and FFT (pie_bands.cpp), which take the portable kernel's tables."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from edgedl.compiler.costs import Work
from edgedl.compiler.kernels.offer import Offer
from edgedl.core.graph import Layer
from edgedl.ops import operator_of
from edgedl.ops.base import Call
from edgedl.ops.micro_frontend import MicroBands


@dataclass
class Bands(Offer):
    layer: Layer

    kernel = "pie_bands"

    def work(self) -> Work:
        return Work(self.kernel, {"frames": self.layer.output.shape[0]})

    def call(self) -> Call:
        portable = operator_of(self.layer.node).lower(self.layer)
        assert portable
        return replace(portable, kernel=self.kernel)


def sound_offers(layer: Layer) -> Iterator[Bands]:
    if isinstance(operator_of(layer.node), MicroBands):
        yield Bands(layer)
