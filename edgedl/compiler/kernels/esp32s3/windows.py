"""Convolutions, dense layers and pools, as windows that the vector loops slide."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from edgedl.compiler.kernels.esp32s3.bands import Bands
from edgedl.compiler.kernels.esp32s3.bodies import Body, crosswise, depthwise, lanewise
from edgedl.compiler.kernels.esp32s3.loops import LOOPS, Loop
from edgedl.compiler.kernels.esp32s3.means import reduced_sizes
from edgedl.compiler.kernels.esp32s3.staging import Rows, Window
from edgedl.compiler.kernels.esp32s3.sums import Products, Sums
from edgedl.core.graph import Layer
from edgedl.core.numerics import integer_range
from edgedl.ops import operator_of
from edgedl.ops.conv import convolution_of
from edgedl.ops.pooling import AveragePool, MaxPool, sliding_of
from edgedl.ops.reduction import ReduceMax

_MOST_DENSE_CHANNELS = 40  # beyond it, filling pixels up to whole vectors costs less
_MOST_TRIED_SUMS = 1 << 18


def window_offers(layer: Layer) -> list[Bands]:
    offers = list(filter(Bands.is_modest, _all_offers(layer)))
    # Scalar code is so much slower that the leanest offer may double the weights.
    leanest = min(offers, key=Bands.excess_bytes, default=None)
    if leanest and leanest.excess_bytes():
        allowance = min(leanest.excess_bytes(), layer.node.params["weights"].nbytes)
        for offer in offers:
            offer.allowed_bytes = allowance
    return offers


def _all_offers(layer: Layer) -> Iterator[Bands]:
    operator = operator_of(layer.node)
    if (conv := convolution_of(layer)) and (products := Products.of(conv)):
        sliding = conv.weights.shape[1:3], conv.strides, conv.dilations, conv.pads[:2]
        window = Window(conv.input_shape, conv.output_shape, *sliding, conv.fill)
        yield from _summing_offers(window, products)
    elif isinstance(operator, AveragePool) and (products := _averaging(layer)):
        yield from _summing_offers(_pool_window(layer, 0), products)
    elif isinstance(operator, MaxPool):
        yield from _highest_offers(layer, _pool_window(layer, integer_range(layer.input.dtype)[0]))
    elif isinstance(operator, ReduceMax) and (sizes := reduced_sizes(layer)):
        images, pixels, channels = sizes
        shapes = (1, images, pixels, channels), (1, images, 1, channels)
        fill = np.zeros(channels, layer.input.dtype)
        yield from _highest_offers(
            layer, Window(*shapes, (1, pixels), (1, 1), (1, 1), (0, 0), fill)
        )


def _highest_offers(layer: Layer, window: Window) -> Iterator[Bands]:
    for loop in _loops("pie_max_pool", layer):
        rows = Rows(window.upright(), loop.lane_bytes)
        if body := lanewise(loop, rows):
            yield Bands("pie_max_pool", layer, rows, body)


def _loops(kernel: str, layer: Layer) -> list[Loop]:
    widest = max(kind.itemsize for kind in layer.inputs + layer.outputs)
    return [loop for loop in LOOPS[kernel] if loop.lane_bytes >= widest]


def _summing_offers(window: Window, products: Products) -> Iterator[Bands]:
    layer, weights, channels = products.layer, products.weights, window.input_shape[3]
    is_depthwise = weights.shape[3] == 1 and len(weights) == channels > 1
    kernel = "pie_depthwise" if is_depthwise else "pie_conv"
    sums_in = cache(lambda lane_bytes, lift: Sums(products, lane_bytes, lift))

    for loop in _loops(kernel, layer):
        sums = sums_in(loop.lane_bytes, 8 if loop.kind == "packed" else 0)
        if not sums.fit(carried=loop.kind == "carried") or (loop.kind == "carried" and sums.fit()):
            continue
        layouts = [Rows(window.upright(), loop.lane_bytes)]
        if channels % loop.lanes and channels <= min(_MOST_DENSE_CHANNELS, weights.shape[3]):
            dense = Rows(window, loop.lane_bytes, dense=True)
            if loop.kind == "gather" or dense.windows_are_aligned():
                layouts.append(dense)
        elif loop.kind == "gather":
            continue
        for rows in layouts:
            body: Body | None = (depthwise if is_depthwise else crosswise)(
                loop, rows, sums, weights
            )
            if body:
                yield Bands(kernel, layer, rows, body)


def _pool_window(layer: Layer, fill: int) -> Window:
    taps, strides, dilations, pads, _ = sliding_of(layer.node)
    fills = np.full(layer.input.shape[3], fill, layer.input.dtype)
    return Window(layer.input.shape, layer.output.shape, taps, strides, dilations, pads, fills)


def _counts_every_tap(layer: Layer) -> bool:
    taps, strides, dilations, before, after = np.array(sliding_of(layer.node))
    last = (np.array(layer.output.shape[1:3]) - 1) * strides + (taps - 1) * dilations - before
    if layer.node.attrs.get("count_pads"):
        return bool((last - after < layer.input.shape[1:3]).all())
    return not before.any() and bool((last < layer.input.shape[1:3]).all())


def _averaging(layer: Layer) -> Products | None:
    """A weight, a bias and a shift that give the very mean of every sum, if there are any."""
    taps, *_ = sliding_of(layer.node)
    count, (low, high) = taps[0] * taps[1], integer_range(layer.input.dtype)
    drop = layer.output.exponent - layer.input.exponent
    if not _counts_every_tap(layer) or count * (high - low) > _MOST_TRIED_SUMS or abs(drop) > 16:
        return None
    sums = np.arange(count * low, count * high + 1)
    divisor = count << max(drop, 0)
    means, rest = np.divmod((2 * sums << max(-drop, 0)) + divisor, 2 * divisor)
    if layer.rounding == "half_even":
        means -= (rest == 0) & means
    for shift in range(40):
        weight = round(2.0 ** (shift - drop) / count)
        if weight >= 1 << 15:
            break
        biases = (means << shift) - sums * weight  # the least that each sum allows
        if np.ptp(biases) < 1 << shift:
            channels = layer.input.shape[3]
            by_channel = (np.full(channels, number) for number in (0, 0, biases.max(), shift))
            return Products(layer, np.full((channels, *taps, 1), weight, np.int16), *by_channel)
    return None
