"""Log-mel spectra in 32-bit arithmetic, which is about as close to the truth as float32."""

import math
from collections.abc import Iterator
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np

from edgedl.core.graph import Layer, Node, Shape, TensorType
from edgedl.core.limits import MAX_ELEMENTS
from edgedl.core.numerics import Array, shift_round
from edgedl.errors import require
from edgedl.ops.attributes import expect, number, whole
from edgedl.ops.bands import (
    GAIN_BITS,
    MAX_SIZE,
    band_count,
    bank,
    bit_length,
    frames_of,
    gain_matrix,
    multiplies_of,
    square_root,
    window_length,
    zero_filled,
)
from edgedl.ops.base import Call, Operator, clamp_real, clamp_stored, stored_bounds
from edgedl.ops.functions import OCTAVES
from edgedl.ops.log_sum import logarithm

EDGES = ("constant", "reflect", "symmetric")  # NumPy's names, in the order of the kernel's enum
WINDOW_BITS = 30  # after the point
_FLAGS = ("remove_mean", "peak")
_SETTINGS = ("frames", "hop", "size", "lead", "edges", "preemphasis", "power", "scale")
_SAMPLE_BITS = 28  # of a sample at full scale, which leaves room for its mean and pre-emphasis
_SUM_BITS = 29  # of a frame's magnitudes together, which no sum in its FFT can pass
_LOG_BITS = 24  # after the point
_NOTHING = -(1 << 20)  # the exponent of 0


def _framed(node: Node, samples: Array) -> Array:
    lead, hop, frames = (node.attrs[key] for key in ("lead", "hop", "frames"))
    after = (frames - 1) * hop + node.params["window"].size - lead - samples.shape[-1]
    padded = np.pad(samples, [(0, 0), (0, 0), (max(lead, 0), max(after, 0))], node.attrs["edges"])
    return frames_of(node, padded[..., max(-lead, 0) :])


def _earlier(frames: Array) -> Array:
    return np.concatenate([frames[..., :1], frames[..., :-1]], -1)


def _peak(samples: Array) -> Array:
    return np.abs(samples.astype(np.int64)).max(-1, keepdims=True).clip(1)


def _turned(values: Array, steps: Array, size: int) -> Array:
    """By steps / size of a turn, clockwise. The first axis has the real and imaginary parts."""
    steps, (real, imaginary) = steps % size, values
    angles = -2 * np.pi * steps / size
    cos, sin = np.rint((2**31 - 1) * np.array([np.cos(angles), np.sin(angles)])).astype(np.int64)
    parts = (
        (real * cos >> 32) - (imaginary * sin >> 32),
        (real * sin >> 32) + (imaginary * cos >> 32),
    )
    return np.where(steps == 0, values, 2 * np.array(parts))


def _transformed(values: Array, size: int) -> Array:
    """The Fourier transform along the last axis, whose length divides `size`."""
    length = values.shape[-1]
    if length == 1:
        return values
    radix = next(n for n in (4, *range(2, length + 1)) if length % n == 0)
    parts = _transformed(np.stack([values[..., n::radix] for n in range(radix)], -2), size)
    steps = np.outer(np.arange(radix), np.arange(length)) * (size // length)
    if radix != 4:
        terms = (_turned(np.tile(parts[..., n, :], radix), steps[n], size) for n in range(radix))
        return reduce(np.add, terms)
    a, b, c, d = np.moveaxis(_turned(parts, steps[:, : length // 4], size), -2, 0)
    across = np.array([b[1] - d[1], d[0] - b[0]])
    return np.concatenate([a + c + b + d, a - c + across, a + c - b - d, a - c - across], -1)


def _doubled_spectra(frames: Array) -> Array:
    """An even size takes a transform of half that, on pairs of samples."""
    size = frames.shape[-1]
    bins = np.arange(size // 2 + 1)
    if size % 2:
        return 2 * _transformed(np.array([frames, 0 * frames]), size)[..., bins]
    pairs = _transformed(np.array([frames[..., ::2], frames[..., 1::2]]), size)
    low = np.minimum(bins, size // 2 - bins)  # a bin above the middle comes with its mirror image
    own, mirrored = pairs[..., low], pairs[..., -low]
    even = np.array([own[0] + mirrored[0], own[1] - mirrored[1]])
    odd = _turned(np.array([own[1] + mirrored[1], mirrored[0] - own[0]]), low, size)
    return np.where(bins == low, even + odd, even - odd)


def _normalised(values: Array, exponents: Array) -> tuple[Array, Array]:
    """As a mantissa of 31 bits, and its exponent."""
    excess = bit_length(values) - 31
    mantissas = values >> excess.clip(0) << (-excess).clip(0)
    return mantissas, np.where(values > 0, exponents + excess, _NOTHING)


class LogMel(Operator):
    """`unit` * log2(`offset` + each band's sum of |FFT|^`power`), for each frame of int16 samples.

    attrs: `frames`; `hop`, the samples between them; `size`, of the FFT; `lead`, how far before
    the samples the first frame starts, and `edges`, one of EDGES, for what it finds there. `peak`
    scales the samples until the largest is 32768. Each frame then loses its mean if `remove_mean`,
    and `preemphasis` times the sample before. `min` and `max` bound the result.
    params: `window`, int32 times 2^-30; `spans` and `gains` as in bands.py, times 2^`scale`.
    It takes [1, samples], and gives int16 [frames, bands].
    """

    name = "log_mel"
    clamps = True

    def shapes(self, node: Node, inputs: list[Shape]) -> list[Shape]:
        expect(node, inputs, 1, *_SETTINGS, *_FLAGS, "offset", "unit", "min", "max")
        frames, hop = (whole(node, key, 1, MAX_ELEMENTS) for key in ("frames", "hop"))
        size, lead = whole(node, "size", 2, MAX_SIZE), whole(node, "lead", -MAX_SIZE, MAX_SIZE)
        length, samples = window_length(node, inputs[0], "int32", size), inputs[0][-1]
        beyond = max(lead, (frames - 1) * hop + length - lead - samples)
        require(beyond < samples and -lead < samples, "its frames reach too far beyond the samples")
        require(node.attrs.get("edges") in EDGES, f"'edges' must be one of {EDGES}")
        window = node.params["window"].astype(np.int64)
        require(np.abs(window).max() <= 1 << WINDOW_BITS, "'window' must be from -1 to 1")
        whole(node, "power", 1, 2), whole(node, "scale", -128, 128)
        for flag in _FLAGS:
            whole(node, flag, 0, 1)
        for key, highest in (("preemphasis", 1), ("unit", 16), ("offset", 2**OCTAVES)):
            require(0 <= number(node, key) <= highest, f"'{key}' must be from 0 to {highest}")
        return [(frames, band_count(node, size, GAIN_BITS))]

    def real(self, node: Node, inputs: list[Array]) -> list[Array]:
        attrs, samples = node.attrs, inputs[0]
        frames = _framed(node, samples) * (32768 / _peak(samples) if attrs["peak"] else 1.0)
        frames -= frames.mean(-1, keepdims=True) * attrs["remove_mean"]
        frames -= _earlier(frames) * attrs["preemphasis"]
        spectra = np.fft.rfft(frames * node.params["window"] / 2**WINDOW_BITS, attrs["size"])
        sums = np.abs(spectra) ** attrs["power"] @ gain_matrix(node, attrs["size"])
        totals = np.ldexp(sums, attrs["scale"]) + attrs["offset"]
        return [clamp_real(node, attrs["unit"] * np.log2(totals.clip(2.0**-OCTAVES, 2.0**OCTAVES)))]

    def exact(self, layer: Layer, inputs: list[Array]) -> list[Array]:
        node, attrs = layer.node, layer.node.attrs
        frames, exponents = self._windowed(node, inputs[0])
        levels = np.square(_doubled_spectra(zero_filled(frames, attrs["size"]))).sum(0)
        if attrs["power"] == 1:
            levels = square_root(levels)
        gains = gain_matrix(node, attrs["size"])
        low = (levels & 0xFFFFFFFF).astype(np.uint64) @ gains.astype(np.uint64)
        high = (levels >> 32) @ gains + (low >> np.uint64(32)).astype(np.int64)
        is_long = high >= 1 << 31
        sums = np.where(is_long, high, high << 32 | low.astype(np.uint32))
        exponents = attrs["power"] * (exponents - 1) + attrs["scale"] + 32 * is_long

        mantissas, exponents = _normalised(sums, exponents)
        fraction, power = np.frexp(attrs["offset"])
        added, added_exponent = _normalised(np.array(fraction * 2**53, np.int64), power - 53)
        top = np.maximum(exponents, added_exponent)
        total = (mantissas >> (top - exponents).clip(0, 32)) + (
            added >> (top - added_exponent).clip(0, 32)
        )
        octaves = logarithm(total.clip(1)) + (top << _LOG_BITS)
        octaves = octaves.clip(-OCTAVES << _LOG_BITS, OCTAVES << _LOG_BITS)
        unit = math.floor(Fraction(attrs["unit"]) * 2**_LOG_BITS)
        shift = 2 * _LOG_BITS + layer.output.exponent
        return [clamp_stored(layer, shift_round(octaves * unit, shift, layer.rounding))]

    def _windowed(self, node: Node, samples: Array) -> tuple[Array, Array]:
        """Frames that are as large as their FFT allows, and the exponent of each."""
        attrs = node.attrs
        peak = _peak(samples) if attrs["peak"] else 1 << 15
        frames = _framed(node, samples) * ((1 << _SAMPLE_BITS) // peak)
        if attrs["remove_mean"]:
            sums = frames.sum(-1, keepdims=True)
            frames -= np.sign(sums) * (np.abs(sums) // frames.shape[-1])
        frames -= 4 * (_earlier(frames) * math.floor(attrs["preemphasis"] * 2**30) >> 32)
        frames = frames * node.params["window"] >> 32
        excess = bit_length(np.abs(frames).sum(-1, keepdims=True)) - _SUM_BITS
        exponents = excess + 15 - _SAMPLE_BITS + 32 - WINDOW_BITS
        return frames >> excess.clip(0) << (-excess).clip(0), exponents

    def lower(self, layer: Layer) -> Call:
        attrs, params, size = layer.node.attrs, layer.node.params, layer.node.attrs["size"]
        types = layer.input.dtype, layer.input.exponent, layer.output.dtype
        require(types == ("int16", 0, "int16"), "it takes int16 samples, and gives int16")
        fraction, exponent = math.frexp(attrs["offset"])
        settings = [
            *(attrs[key] for key in ("hop", "lead", *_FLAGS, "power", "scale")),
            EDGES.index(attrs["edges"]),
            int(attrs["preemphasis"] * 2**30),
            int(fraction * 2**31),
            exponent - 31 if fraction else _NOTHING,
            int(attrs["unit"] * 2**_LOG_BITS),
            *stored_bounds(layer),
        ]
        angles = -2 * np.pi * np.arange(size) / size
        turns = np.rint(np.stack([np.cos(angles), np.sin(angles)], -1) * (2**31 - 1))
        constants = [params["window"], params["spans"], params["gains"], turns.astype(np.int32)]
        points = size if size % 2 else size // 2
        return Call("log_mel", settings, constants, 16 * (points + 1))

    def multiplies(self, layer: Layer) -> int:
        return multiplies_of(layer.node, layer.node.attrs["size"])

    def cases(self, rng: np.random.Generator) -> Iterator[Layer]:
        plain: dict[str, Any] = {
            "frames": 4,
            "hop": 5,
            "lead": 0,
            "edges": "constant",
            "power": 2,
            "scale": -50,
        }
        plain |= {"preemphasis": 0.0, "remove_mean": 0, "peak": 0, "offset": 0.0, "unit": 1.0}
        variants: list[dict[str, Any]] = [
            {"size": 64, "power": 1, "offset": 1e-5, "unit": math.log(2), "lead": -2},
            {"size": 36, "lead": 9, "edges": "reflect", "remove_mean": 1, "preemphasis": 0.97},
            {"size": 15, "lead": 7, "edges": "symmetric", "peak": 1, "min": -3.0, "max": 1.0},
            {"size": 16, "lead": 12, "unit": 3.01, "scale": -20, "min": -20.0},
            {"size": 8, "offset": 1.0},  # above some of its bands
            # So few samples may well lack the extremes, which leave the peak nothing to do.
            *[{"size": 4, "frames": 1, "peak": 1}] * 2,
        ]
        for changes in variants:
            bins = np.arange(changes["size"] // 2 + 1)
            near = np.abs(bins - np.linspace(0, bins[-1], 6)[:, None]) <= 2
            params = bank(rng.integers(1 << GAIN_BITS, size=near.shape) * near)
            window = rng.uniform(0.1, 1, changes["size"] - changes["size"] // 24)
            params["window"] = (window * 2**WINDOW_BITS).astype(np.int32)
            x = TensorType((1, len(window) + 2 * ((plain | changes)["frames"] - 1)), "int16")
            yield self.case(rng, [x], "int16", -8, params, **plain | changes)


OPERATORS = [LogMel()]
