"""The kernels for the ESP32-S3's vector unit (firmware/src/kernels/esp32s3)."""

from collections.abc import Iterator

from edgedl.compiler.kernels.esp32s3.maps import map_offers
from edgedl.compiler.kernels.esp32s3.means import mean_offers
from edgedl.compiler.kernels.esp32s3.recurrence import recurrence_offers
from edgedl.compiler.kernels.esp32s3.sound import sound_offers
from edgedl.compiler.kernels.esp32s3.windows import window_offers
from edgedl.compiler.kernels.offer import Hints, Offer
from edgedl.core.graph import Layer


def offers(layer: Layer, hints: Hints) -> Iterator[Offer]:
    for family in (window_offers, map_offers, mean_offers, recurrence_offers, sound_offers):
        yield from family(layer)
