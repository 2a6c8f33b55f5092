"""An input that takes a microphone's samples."""

from dataclasses import dataclass

import numpy as np

from edgedl.core.graph import Port
from edgedl.core.numerics import Array
from edgedl.errors import require

RATES = range(1000, 768_001)  # samples a second


@dataclass(frozen=True)
class Microphone:
    rate: int
    samples: int  # that one run takes
    streams: bool  # each run goes on from the last, where otherwise it has a clip of its own

    def cut(self, sound: Array) -> Array:
        """A recording, shaped [runs, samples]. Silence fills a stream's last step or a short clip.

        A longer recording's last clip ends with it, and may overlap the one before.
        """
        if not self.streams and len(sound) > self.samples:
            last = (len(sound) - 1) // self.samples * self.samples
            sound = np.concatenate([sound[:last], sound[-self.samples :]])
        return np.pad(sound, (0, -len(sound) % self.samples)).reshape(-1, self.samples)


def microphone_of(port: Port) -> Microphone | None:
    if not port.stage or port.stage["kind"] != "sound":
        return None
    rate, streams = port.stage.get("rate"), port.stage.get("streams")
    usable = type(rate) is int and rate in RATES and type(streams) is bool and len(port.shape) == 2
    require(usable, f"'{port.name}' takes sound in an unknown way")
    return Microphone(port.stage["rate"], port.shape[1], port.stage["streams"])


def require_samples(array: Array, subject: str) -> None:
    """Sound from -1 to 1 would otherwise round to silence."""
    if array.dtype != np.int16:
        are_samples = array.dtype.kind in "iuf" and np.all(
            (array >= -32768) & (array <= 32767) & (array == np.floor(array))
        )
        require(
            are_samples,
            f"{subject} takes int16 samples: whole numbers from -32768 to 32767. "
            "Multiply sound from -1 to 1 by 32767, and round it",
        )
