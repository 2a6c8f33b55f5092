"""Convolutions, dense layers and matmul on the ESP32's 16-bit multiply-accumulate unit (MAC16)."""

from collections.abc import Iterator

from edgedl.compiler.kernels.esp32.depthwise import depthwise_offers
from edgedl.compiler.kernels.esp32.matmul import matmul_offers
from edgedl.compiler.kernels.esp32.strips import strip_offers
from edgedl.compiler.kernels.esp32.sums import Sums
from edgedl.compiler.kernels.offer import Hints, Offer
from edgedl.compiler.kernels.sliding import as_one_row
from edgedl.core.graph import Layer
from edgedl.ops import operator_of
from edgedl.ops.conv import convolution_of
from edgedl.ops.matmul import MatMul


def offers(layer: Layer, hints: Hints) -> Iterator[Offer]:
    if (conv := convolution_of(layer)) and (sums := Sums.of(as_one_row(conv))):
        yield from depthwise_offers(sums)
        yield from strip_offers(sums)
    elif isinstance(operator_of(layer.node), MatMul):
        yield from matmul_offers(layer, hints.target)
