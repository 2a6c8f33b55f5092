"""For kernels that compute a convolution's output pixels in order."""

from dataclasses import replace
from math import lcm, prod

import numpy as np

from edgedl.ops.conv_layer import Convolution

_ALIGNMENT = 16  # to which the planner rounds a lead up


def as_one_row(conv: Convolution) -> Convolution:
    """A pointwise layer has no use for rows, and runs better without their ends."""
    if conv.weights.shape[1:3] != (1, 1) or conv.strides != (1, 1) or any(conv.pads):
        return conv
    row = (1, 1, prod(conv.input_shape[:3]))
    shapes = (*row, conv.input_shape[3]), (*row, conv.output_shape[3])
    return replace(conv, input_shape=shapes[0], output_shape=shapes[1], dilations=(1, 1))


def lead_of(conv: Convolution, lag: int = 0) -> int:
    """How many bytes before the input the output has to start, to overwrite it safely.

    The last `lag` pixels that were written still have inputs to read.
    """
    batch, height, width, channels = conv.input_shape
    rows, columns = (
        np.maximum(np.arange(count) * stride - pad, 0)
        for count, stride, pad in zip(
            conv.output_shape[1:3], conv.strides, conv.pads[:2], strict=True
        )
    )
    corners = ((np.arange(batch)[:, None] * height + rows)[..., None] * width + columns).ravel()
    still_needed = np.minimum.accumulate(corners[::-1])[::-1]  # by the first unread pixel
    written = np.minimum(np.arange(len(corners)) + lag, len(corners)) * conv.output_shape[3]
    ahead = written * conv.layer.output.itemsize
    return int((ahead - still_needed * channels * conv.layer.input.itemsize).max(initial=0))


def lead_by_channel(conv: Convolution, pixels: int) -> int:
    """The same for a depthwise layer whose channels take turns at up to this many pixels."""
    layer = conv.layer
    if (layer.input.itemsize, conv.input_shape[3]) != (layer.output.itemsize, conv.output_shape[3]):
        return lead_of(conv, lag=pixels)
    # Each may only overwrite itself, so the lead is whole pixels.
    step = lcm(layer.input.shape[-1] * layer.input.itemsize, _ALIGNMENT)
    return -(-lead_of(conv) // step) * step
