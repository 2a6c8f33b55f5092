"""Front ends by name. A library's settings have the names and defaults that they have there."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from edgedl.core.numerics import Array
from edgedl.core.sound import RATES
from edgedl.errors import InputError, require
from edgedl.ops.bands import MAX_SIZE
from edgedl.stages.sound.filters import WINDOWS, cosines, htk_mel, lifter, mel_spaced, triangles
from edgedl.stages.sound.front_ends import Framing, FrontEnd, Mel, Micro, Spectrum
from edgedl.stages.sound.settings import Settings

_MOST_BANDS = 512
_DECIBELS = 10 * math.log10(2)  # in an octave of power
_UNITS = {"db": _DECIBELS, "amplitude_db": 2 * _DECIBELS, "ln": math.log(2), "log10": math.log10(2)}


def _micro(hop: int, given: Settings) -> Micro:
    """An ESPHome model's .json file has `feature_step_size`."""
    milliseconds = given.whole("feature_step_size", hop, 1, 100)
    return Micro(Framing(16_000, 480, 16 * milliseconds))


def _mlperf_kws(given: Settings) -> Mel:
    gains = _linear_in_mel(16_000, 512, 20, 4000, 40) / 32768
    window, peak = np.hanning(481)[:-1], given.flag("peak", False)
    spectrum = Spectrum(window, 512, gains, power=1, peak=peak, offset=1e-6)
    return Mel(Framing(16_000, 480, 320), (spectrum,), cosines(40, 10, orthonormal=False))


def _librosa(given: Settings) -> Mel:
    rate, size = _rate(given, "sr", 22_050), given.whole("n_fft", 2048, 2, MAX_SIZE)
    length = given.whole("win_length", None, 2, size) or size
    framing = _centred(given, rate, size, length, given.whole("hop_length", 512, 1, MAX_SIZE))
    corners = _corners(given, "fmin", "fmax", rate, given.flag("htk", False))
    gains = _linear_in_hertz(given, "slaney", np.fft.rfftfreq(size, 1 / rate), corners)
    mel = _with_levels(given, framing, size, gains, "window", "constant", "db", 0, 80)
    if terms := given.whole("n_mfcc", None, 1, len(gains)):
        weights = lifter(given.number("lifter", 0, 0, 1000), np.arange(terms) + 1)
        mel = replace(mel, cepstrum=cosines(len(gains), terms) * weights)
    return mel


def _torchaudio(given: Settings) -> Mel:
    rate, size = _rate(given, "sample_rate", 16_000), given.whole("n_fft", 400, 2, MAX_SIZE)
    length = given.whole("win_length", None, 2, size) or size
    hop = given.whole("hop_length", None, 1, MAX_SIZE) or length // 2
    framing = _centred(given, rate, size, length, hop)
    is_htk = given.choice("mel_scale", "htk", ["htk", "slaney"]) == "htk"
    corners = _corners(given, "f_min", "f_max", rate, is_htk)
    gains = _linear_in_hertz(given, "none", np.linspace(0, rate // 2, size // 2 + 1), corners)
    terms = given.whole("n_mfcc", None, 1, len(gains))
    log, offset = ("ln", 1e-6) if given.flag("log_mels", False) else ("db", 0)
    depth = 80 if terms else 0
    mel = _with_levels(given, framing, size, gains, "window_fn", "reflect", log, offset, depth)
    return replace(mel, cepstrum=cosines(len(gains), terms)) if terms else mel


def _kaldi(given: Settings) -> Mel:
    rate = _rate(given, "sample_frequency", 16_000)
    length = int(rate * given.number("frame_length", 25, 2, 1000) / 1000)
    hop = int(rate * given.number("frame_shift", 10, 1, 1000) / 1000)
    size = 1 << (length - 1).bit_length() if given.flag("round_to_power_of_two", True) else length
    require(size <= MAX_SIZE, f"frame_length comes to {length:,} samples, of {MAX_SIZE:,} at most")
    framing = Framing(rate, length, hop)
    if not given.flag("snip_edges", True):
        lead = length // 2 - hop // 2
        framing = replace(framing, lead=lead, trail=length - lead + hop // 2 - hop)
    low, high = (
        given.number("low_freq", 20, 0, rate / 2),
        given.number("high_freq", 0, -rate, rate / 2),
    )
    bands = given.whole("num_mel_bins", 23, 1, _MOST_BANDS)
    gains = _linear_in_mel(rate, size, low, high if high > 0 else rate / 2 + high, bands)
    power, sample = 1 + given.flag("use_power", True), _sample(given, 32768)
    given.number("dither", 0, 0, 0)
    spectrum = Spectrum(
        WINDOWS[given.choice("window_type", "povey", list(WINDOWS))](length),
        size,
        gains * sample**power,
        power,
        edges="symmetric",
        remove_mean=given.flag("remove_dc_offset", True),
        preemphasis=given.number("preemphasis_coefficient", 0.97, 0, 1),
        floor=float(np.finfo(np.float32).eps),
    )
    mel = Mel(framing, (spectrum,))
    if terms := given.whole("num_ceps", None, 1, bands):
        weights = lifter(given.number("cepstral_lifter", 22, 0, 1000), np.arange(terms))
        mel = replace(mel, cepstrum=cosines(bands, terms) * weights)
    return _with_energy(mel, sample) if given.flag("use_energy", bool(terms)) else mel


def _with_energy(mel: Mel, sample: float) -> Mel:
    """Kaldi's raw energy comes before the bands, or in place of the first cepstral term."""
    (spectrum,), bins = mel.spectra, np.arange(mel.spectra[0].size // 2 + 1)
    copies = np.where(2 * bins % spectrum.size == 0, 1, 2)  # of a bin in the whole spectrum
    gains, window = copies[None] * sample**2 / spectrum.size, np.ones(mel.framing.length)
    energy = replace(spectrum, window=window, gains=gains, power=2, preemphasis=0)
    if (cepstrum := mel.cepstrum) is not None:
        cepstrum = np.pad(cepstrum[:, 1:], [(1, 0), (1, 0)])
        cepstrum[0, 0] = 1
    return replace(mel, spectra=(energy, spectrum), cepstrum=cepstrum)


def _rate(given: Settings, key: str, default: int) -> int:
    return int(given.whole(key, default, RATES[0], RATES[-1]))


def _sample(given: Settings, default: float) -> float:
    """What an int16 sample of 1 was in training."""
    return float(given.number("full_scale", default, 2**-10, 32768)) / 32768


def _centred(given: Settings, rate: int, size: int, length: int, hop: int) -> Framing:
    """A window lies in the middle of its FFT, which may in turn be centred on its time."""
    padding, before = size // 2 * given.flag("center", True), (size - length) // 2
    return Framing(rate, length, hop, padding - before, padding - (size - length - before))


def _corners(given: Settings, low_key: str, high_key: str, rate: int, is_htk: bool) -> Array:
    low, high = given.number(low_key, 0, 0, rate / 2), given.number(high_key, None, 0, rate)
    require(low < (high := high or rate / 2), f"{low_key} must be below {high_key}")
    return mel_spaced(low, high, given.whole("n_mels", 128, 1, _MOST_BANDS) + 2, is_htk)


def _linear_in_hertz(given: Settings, norm: str, bins: Array, corners: Array) -> Array:
    has_equal_areas = given.choice("norm", norm, ["slaney", "none"]) == "slaney"
    heights = 2 / (corners[2:] - corners[:-2])[:, None] if has_equal_areas else 1
    return _covering(triangles(bins, corners) * heights)


def _linear_in_mel(rate: int, size: int, low: float, high: float, bands: int) -> Array:
    require(low < high, "low_freq must be below high_freq")
    corners = np.linspace(htk_mel(low), htk_mel(high), bands + 2)
    return _covering(triangles(htk_mel(np.fft.rfftfreq(size, 1 / rate)), corners))


def _covering(gains: Array) -> Array:
    require(gains.any(), "no band holds a frequency of the FFT: make the FFT or the bands larger")
    return gains


def _with_levels(
    given: Settings,
    framing: Framing,
    size: int,
    gains: Array,
    window_key: str,
    edges: str,
    log: str,
    offset: float,
    depth: float,
) -> Mel:
    """What librosa and torchaudio have in common, with the defaults in which they differ."""
    power, log = given.whole("power", 2, 1, 2), given.choice("log", log, list(_UNITS))
    floor = 1e-5 if (given.name, log) == ("librosa", "amplitude_db") else 1e-10
    spectrum = Spectrum(
        WINDOWS[given.choice(window_key, "hann", list(WINDOWS))](framing.length + 1)[:-1],
        size,
        gains * _sample(given, 1) ** power,
        power,
        given.choice("pad_mode", edges, ["constant", "reflect"]),
        peak=given.flag("peak", False),
        unit=_UNITS[log],
        offset=(offset := given.number("offset", offset, 0, 1e9)),
        floor=given.number("amin", 0 if offset else floor, 0, 1e9),
    )
    depth = given.number("top_db", depth, 0, 1000) if log.endswith("db") else 0
    from_highest = given.choice("ref", "1", ["1", "1.0", "max", "np.max"]).endswith("max")
    return Mel(framing, (spectrum,), None, depth, from_highest, bands_first=True)


FRONT_ENDS: dict[str, Callable[[Settings], FrontEnd]] = {
    "microwakeword": partial(_micro, 10),
    "micro_speech": partial(_micro, 20),
    "mlperf_kws": _mlperf_kws,
    "librosa": _librosa,
    "torchaudio": _torchaudio,
    "kaldi": _kaldi,
}


def front_end(given: Settings) -> FrontEnd:
    if given.name not in FRONT_ENDS:
        raise InputError(f"there is no front end '{given.name}': there are {', '.join(FRONT_ENDS)}")
    return FRONT_ENDS[given.name](given)
