"""The features of TFLite Micro's micro front end, on which small speech models are trained.

Its 16-bit arithmetic shows in the features, so these operators round, and wrap, just where it does.
"""

from collections.abc import Iterator

import numpy as np

from edgedl.core.graph import Layer, Node, Shape, TensorType
from edgedl.core.limits import MAX_ELEMENTS
from edgedl.core.numerics import Array
from edgedl.errors import require
from edgedl.ops.attributes import expect, parameter, whole
from edgedl.ops.bands import (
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
from edgedl.ops.base import Call, Operator
from edgedl.ops.sampling import between

WEIGHT_BITS = 12  # after the point, in the window and the gains
LEVELS_EXPONENT = -7
FFT_SIZE = 512
_FULL_SCALE = 32767  # of a twiddle factor
_LOUDEST_BAND = (1 << 21) - 1  # no sound under a Hann window gets there
_NOISE_BITS, _RATE_BITS = 10, 14
_NOISE_RATES = (409, 983)  # 0.025 for even bands and 0.06 for odd ones
_LEAST_KEPT = 819  # 0.05 of a band, however loud the noise
_LN_2 = 45426  # times 2^16


def _narrowed(products: Array) -> Array:
    return products + (1 << 14) >> 15


def _divided(values: Array, divisor: int) -> Array:
    return _narrowed(values * (_FULL_SCALE // divisor))


def _turned(values: Array, turns: Array) -> Array:
    """Clockwise. In all complex values here, the first axis has the real and imaginary parts."""
    angles, (real, imaginary) = -2 * np.pi * turns, values
    cos, sin = np.floor(0.5 + _FULL_SCALE * np.array([np.cos(angles), np.sin(angles)])).astype("i8")
    return _narrowed(np.array([real * cos - imaginary * sin, real * sin + imaginary * cos]))


def _transformed(values: Array) -> Array:
    """The Fourier transform along the last axis, divided by its length."""
    length = values.shape[-1]
    if length == 1:
        return values
    quarters = _transformed(np.stack([values[..., start::4] for start in range(4)], -2))
    turns = np.outer(np.arange(4), np.arange(length // 4)) / length
    a, b, c, d = np.moveaxis(_turned(_divided(quarters, 4), turns), -2, 0)
    across = np.array([b[1] - d[1], d[0] - b[0]])
    sums = [a + c + b + d, a - c + across, a + c - b - d, a - c - across]
    return np.concatenate(sums, -1).astype(np.int16).astype(np.int64)


def _energies(frames: Array) -> Array:
    """Of each bin, by a transform of half the size on pairs of samples."""
    half = frames.shape[-1] // 2
    pairs, bins = (
        _transformed(np.array([frames[..., ::2], frames[..., 1::2]])),
        np.arange(half // 2 + 1),
    )
    own, mirrored = pairs[..., bins], pairs[..., -bins]
    own, mirrored = _divided(own, 2), _divided(np.array([mirrored[0], -mirrored[1]]), 2)
    even, odd = own + mirrored, _turned(own - mirrored, bins / (2 * half) + 1 / 4)
    low = np.square(even + odd >> 1).sum(0)
    high = np.square(even[0] - odd[0] >> 1) + np.square(odd[1] - even[1] >> 1)
    return np.concatenate([low[..., :-1], high[..., ::-1]], -1)


def _fft_tables() -> list[Array]:
    """The constants that micro_bands.cpp describes."""

    def unit(angles: Array) -> list[Array]:
        return [np.floor(_FULL_SCALE * part(-angles) + 0.5) for part in (np.cos, np.sin)]

    half, held, passes = FFT_SIZE // 2, np.zeros(1, np.int64), []
    while len(held) < half:  # `held` has the bin at each place of a partial transform
        angles = np.outer([1, 2, 3], np.resize(held, half // 4)) * (np.pi / 2 / len(held))
        passes.append(np.stack(unit(angles), -1))
        held = np.add.outer(held, len(held) * np.arange(4)).ravel()
    places, bins = 2 * np.argsort(held), np.arange(half // 2 + 1)
    pairs = np.stack([places[bins], places[-bins], *unit(np.pi * (bins / half + 0.5))], -1)
    return [np.array(passes, np.int16), pairs.astype(np.int16)]


def hann_window(length: int) -> Array:
    """With the original's float32 steps, which decide how a few of the weights round."""
    angles = np.float32(2 * np.pi / length) * (np.arange(length, dtype=np.float32) + 0.5)
    weights = 0.5 - 0.5 * np.cos(angles, dtype=np.float64).astype(np.float32)
    return np.floor(weights * 2**WEIGHT_BITS + 0.5).astype(np.int16)


class MicroBands(Operator):
    """The root of the energy in each band of each frame, by a 16-bit FFT of 512, divided by 512.

    attrs: `frames`; `hop`, the samples between them.
    params: `window`, int16; `spans` and `gains`, as in bands.py. The window is divided by 2^12.
    It takes int16 [1, samples], and gives int32 [frames, bands].
    """

    name = "micro_bands"

    def shapes(self, node: Node, inputs: list[Shape]) -> list[Shape]:
        expect(node, inputs, 1, "frames", "hop")
        frames, hop = (whole(node, key, 1, MAX_ELEMENTS) for key in ("frames", "hop"))
        length = window_length(node, inputs[0], "int16", FFT_SIZE)
        require((frames - 1) * hop + length <= inputs[0][1], "its frames take more samples")
        window = node.params["window"]
        in_range = window.min() >= 0 and window.max() <= 1 << WEIGHT_BITS
        require(in_range, f"'window' must be from 0 to 2^{WEIGHT_BITS}")
        bands = band_count(node, FFT_SIZE, WEIGHT_BITS)
        require(gain_matrix(node, FFT_SIZE).sum(0).max() <= 1 << 16, "a band's gains pass 2^16")
        return [(frames, bands)]

    def real(self, node: Node, inputs: list[Array]) -> list[Array]:
        frames = frames_of(node, inputs[0]) * node.params["window"] / 2**WEIGHT_BITS
        energies = np.abs(np.fft.rfft(frames, FFT_SIZE) / FFT_SIZE) ** 2
        return [np.sqrt(energies @ gain_matrix(node, FFT_SIZE)).astype(np.float32)]

    def exact(self, layer: Layer, inputs: list[Array]) -> list[Array]:
        node = layer.node
        frames = frames_of(node, inputs[0]) * node.params["window"] >> WEIGHT_BITS
        headroom = (15 - bit_length(np.abs(frames).max(-1, keepdims=True))).clip(0)
        sums = _energies(zero_filled(frames << headroom, FFT_SIZE)) @ gain_matrix(node, FFT_SIZE)
        roots = square_root(sums)
        return [(roots + (sums - roots**2 > roots) >> headroom).astype(np.int32)]

    def lower(self, layer: Layer) -> Call:
        types = [(kind.dtype, kind.exponent) for kind in (layer.input, layer.output)]
        require(types == [("int16", 0), ("int32", 0)], "it takes int16 and gives int32")
        own = [layer.node.params[key] for key in ("window", "spans", "gains")]
        return Call(
            "micro_bands", [layer.node.attrs["hop"]], own + _fft_tables(), 4 * FFT_SIZE + 16
        )

    def multiplies(self, layer: Layer) -> int:
        return multiplies_of(layer.node, FFT_SIZE)

    def cases(self, rng: np.random.Generator) -> Iterator[Layer]:
        # Loud frames, which fill the FFT, and then quiet ones. Its tables make each case large.
        for window in (hann_window(480), hann_window(29) >> between(rng, 1, 10)):
            bins = np.arange(FFT_SIZE // 2 + 1)
            gains = rng.integers(1 << WEIGHT_BITS, size=len(bins))
            params = {"window": window, **bank(gains * (bins // 16 == np.arange(17)[:, None]))}
            x = TensorType((1, len(window) + 9), "int16")
            yield self.case(rng, [x], "int32", 0, params, frames=3, hop=4)


def level_tables() -> dict[str, Array]:
    """The params of `micro_levels`."""
    starts = np.r_[0, 1 << np.arange(31)]  # of the noise levels of each bit length
    noise = np.outer([1, 1.5, 2], starts) / 2**7
    gains = np.minimum(np.floor(2**21 * (noise + 80) ** -np.float32(0.95) + 0.5), _FULL_SCALE)
    middle, end = gains[1:] - gains[0]
    parabolas = np.stack([gains[0], 4 * middle - end, 2 * end - 4 * middle], -1)
    fractions = np.arange(129) / 128
    logs = np.rint(2**16 * (np.log2(1 + fractions) - fractions))
    return {"parabolas": parabolas.astype(np.int16), "logs": logs.astype(np.int16)}


def _fraction(values: Array, bits: int) -> Array:
    """The bits after the leading one."""
    return values << bits >> (bit_length(values) - 1).clip(0) & (1 << bits) - 1


def _gains(parabolas: Array, noise: Array) -> Array:
    start, slope, bend = np.moveaxis(parabolas.astype(np.int64)[bit_length(noise)], -1, 0)
    fraction = _fraction(noise, 10)
    return start + _narrowed(((bend * fraction >> 5) + (slope << 5)) * fraction)


def _logarithm(logs: Array, values: Array) -> Array:
    """64 times the natural one, and 0 for 0."""
    fraction = _fraction(values, 16)
    piece, logs = fraction >> 9, logs.astype(np.int64)
    # The original divides by 2^16 here, though a piece is 2^9 long.
    between = (logs[piece + 1] - logs[piece]) * (fraction & 511) >> 16
    octaves = (bit_length(values) - 1 << 16) + fraction + logs[piece] + between
    return np.where(values > 0, (octaves * _LN_2 + (1 << 15) >> 16) + (1 << 9) >> 10, 0)


class MicroLevels(Operator):
    """Noise reduction, gain control (PCAN) and a logarithm, on the result of `micro_bands`.

    An optional second input and output, int32 [bands], have the noise before and after the frames.
    params: `parabolas`, the gain over each octave of noise, and `logs`, of log2(1 + x) - x.
    It gives int16 at the exponent -7. This arithmetic is its definition, so `real` does the same.
    """

    name = "micro_levels"

    def shapes(self, node: Node, inputs: list[Shape]) -> list[Shape]:
        expect(node, inputs, 2 if len(inputs) > 1 else 1)
        fits = len(inputs[0]) == 2 and all(noise == inputs[0][1:] for noise in inputs[1:])
        require(fits, f"it takes [frames, bands] and [bands], not {inputs}")
        parameter(node, "parabolas", "int16", (32, 3))
        parameter(node, "logs", "int16", (129,))
        return inputs

    def real(self, node: Node, inputs: list[Array]) -> list[Array]:
        levels, *noise = self._computed(node, inputs)
        return [x.astype(np.float32) for x in (np.ldexp(levels, LEVELS_EXPONENT), *noise)]

    def exact(self, layer: Layer, inputs: list[Array]) -> list[Array]:
        results = zip(self._computed(layer.node, inputs), layer.outputs, strict=True)
        return [values.astype(kind.dtype) for values, kind in results]

    def _computed(self, node: Node, inputs: list[Array]) -> list[Array]:
        bands = inputs[0].astype(np.int64).clip(0, _LOUDEST_BAND)
        scaled, noise = bands << _NOISE_BITS, np.empty_like(bands)
        last = inputs[1].astype(np.int64).clip(0) if len(inputs) > 1 else np.zeros_like(bands[:, 0])
        rates = np.resize(_NOISE_RATES, bands.shape[-1])
        for frame in range(bands.shape[1]):
            noise[:, frame] = last = last + ((scaled[:, frame] - last) * rates >> _RATE_BITS)
        signal = np.maximum(scaled - noise >> _NOISE_BITS, bands * _LEAST_KEPT >> _RATE_BITS)
        ratio = signal * _gains(node.params["parabolas"], noise).clip(0, _FULL_SCALE) >> 6
        shrunk = np.where(ratio < 2 << 12, ratio * ratio >> 20, (ratio >> 6) - 64)
        # Models take the original's results divided by 25.6, which is 2^7 / 5.
        return [5 * _logarithm(node.params["logs"], shrunk << 3), last][: len(inputs)]

    def lower(self, layer: Layer) -> Call:
        levels, *noise = ((kind.dtype, kind.exponent) for kind in layer.outputs)
        others = {*noise, *((kind.dtype, kind.exponent) for kind in layer.inputs)}
        suits = levels == ("int16", LEVELS_EXPONENT) and others == {("int32", 0)}
        require(suits, f"it takes int32, and gives int16 at the exponent {LEVELS_EXPONENT}")
        return Call("micro_levels", [], [layer.node.params[key] for key in ("parabolas", "logs")])

    def cases(self, rng: np.random.Generator) -> Iterator[Layer]:
        bands, noise = TensorType((5, 7), "int32"), TensorType((7,), "int32")
        yield (fresh := self.case(rng, [bands], "int16", LEVELS_EXPONENT, level_tables()))
        node = Node(self.name, self.name, ["x0", "x1"], ["y", "noise"], {}, level_tables())
        yield Layer(node, [bands, noise], [fresh.output, noise])


OPERATORS = [MicroBands(), MicroLevels()]
