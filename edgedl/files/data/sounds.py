"""Reads a recording as the int16 samples that a model's microphone would give."""

import io
import warnings
from pathlib import Path

import numpy as np

from edgedl.core.graph import Port
from edgedl.core.numerics import Array, quantize_values
from edgedl.core.sound import RATES, microphone_of
from edgedl.errors import AccuracyWarning, InputError, require
from edgedl.files.data.dataset import MAX_DATA_BYTES

SOUND_SUFFIXES = (".wav", ".flac", ".ogg", ".mp3")
NEEDS_FRONT_END = "a model takes sound only if it is quantized with --frontend"
_LOUDEST = 16  # times full scale: mixing may leave floats above it, but not this far


def parse_sound(content: bytes, path: Path, port: Port) -> Array:
    """Channels are averaged, and another rate is converted."""
    import soundfile
    import soxr

    if not (microphone := microphone_of(port)):
        raise InputError(NEEDS_FRONT_END)
    try:
        with soundfile.SoundFile(io.BytesIO(content)) as file:
            rate = file.samplerate
            require(rate in RATES, f"its header gives {rate:,} samples a second")
            size = 4 * file.frames * max(file.channels, microphone.rate / rate)
            require(size <= MAX_DATA_BYTES, f"its samples take over {MAX_DATA_BYTES:,} bytes")
            channels = file.read(file.frames, "float32", always_2d=True)
    except soundfile.LibsndfileError as error:
        raise InputError(f"it is no sound file that can be read: {error.error_string}") from error
    require(channels.size, "it has no samples, by its header: did the recorder close it?")
    peak = np.abs(channels).max()
    require(peak <= _LOUDEST, f"its samples reach {peak:g}, and floats in it must be from -1 to 1")
    sound = channels.mean(1)
    if rate < microphone.rate:
        message = f"{path} has {rate:,} samples a second, and the model hears {microphone.rate:,}"
        warnings.warn(f"{message}: its highest bands are empty", AccuracyWarning, stacklevel=2)
    if rate != microphone.rate:
        sound = soxr.resample(sound, rate, microphone.rate)
    return microphone.cut(quantize_values(sound, "int16", -15))
