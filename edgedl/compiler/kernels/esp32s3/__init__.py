"""The kernels for the ESP32-S3's vector unit (firmware/src/kernels/esp32s3)."""

from collections.abc import Iterator

from edgedl.compiler.kernels.esp32s3.windows import window_offers
from edgedl.compiler.kernels.offer import Hints, Offer
from edgedl.core.graph import Layer


def offers(layer: Layer, hints: Hints) -> Iterator[Offer]:
    yield from window_offers(layer)
