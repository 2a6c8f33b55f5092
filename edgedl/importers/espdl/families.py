"""ESP-DL's chip families, which differ in rounding and in the order of weights."""

from dataclasses import dataclass

import numpy as np

from edgedl.core.numerics import Array, Rounding
from edgedl.core.targets import Target
from edgedl.errors import InputError
from edgedl.importers.espdl.parser import EspdlFile

_VECTOR_BYTES = 16
_PLAIN_LAYOUTS = ("NHWC", "HWCN", "NWC", "WCN")


@dataclass(frozen=True)
class Family:
    target: str  # one of its chips
    rounding: Rounding
    is_blocked: bool

    def weight_places(self, channels: int, taps: int, itemsize: int, is_depthwise: bool) -> Array:
        """Where the file keeps each weight: [channels, taps]."""
        block = _VECTOR_BYTES // itemsize
        blocked = channels // block * block if self.is_blocked else 0
        head, tail = np.split(np.arange(channels * taps), [blocked * taps])
        head = head.reshape(-1, taps, block).transpose(0, 2, 1).reshape(-1, taps)
        tail = tail.reshape(taps, -1).T if is_depthwise else tail.reshape(-1, taps)
        return np.concatenate([head, tail])


_PLAIN = Family("esp32c3", "half_up", False)
_S3 = Family("esp32s3", "half_up", True)
_P4 = Family("esp32p4", "half_even", True)
_FAMILY_OF = {"esp32s3": _S3, "esp32p4": _P4, "esp32s31": _P4}
_FAMILY_OF |= dict.fromkeys(("c", "esp32", "esp32s2", "esp32c2", "esp32c3", "esp32c5"), _PLAIN)
_FAMILY_OF |= {"esp32c6": _PLAIN}


def possible_families(file: EspdlFile, chip: Target | None) -> list[Family]:
    """The chip's family, or without one, each that the file could have been made for."""
    families, reason = _evident_families(file)
    if chip is None:
        return families
    if _FAMILY_OF[chip.name] not in families:
        raise InputError(
            f"it was not made for the {chip.name}, as {reason}: use {target_choices(families)}"
        )
    return [_FAMILY_OF[chip.name]]


def target_choices(families: list[Family]) -> str:
    return " or ".join(f"--target {family.target}" for family in families)


def _evident_families(file: EspdlFile) -> tuple[list[Family], str]:
    if file.target in _FAMILY_OF:
        return [_FAMILY_OF[file.target]], f"it names the target '{file.target}'"
    layouts = {constant.layout for constant in file.constants.values()}
    if any("WC16" in layout or "WC8" in layout for layout in layouts):
        if any(len(constant.exponents) > 1 for constant in file.constants.values()):
            return [_P4], "its weights have an exponent per channel"
        return [_S3, _P4], "its weights are in blocks for SIMD"
    if layouts.intersection(_PLAIN_LAYOUTS):
        return [_PLAIN], "its weights are in the order of the chips without SIMD"
    return [_PLAIN, _S3, _P4], ""
