"""Picks the kernel for a convolution by estimating what each one would cost on the chip."""

import numpy as np

from edgedl.ops.base import Call, Hints
from edgedl.ops.conv_kernels.depthwise import depthwise_options
from edgedl.ops.conv_kernels.option import Option
from edgedl.ops.conv_kernels.problem import Problem
from edgedl.ops.conv_kernels.sparse import sparse_options
from edgedl.ops.conv_kernels.tile import tile_options
from edgedl.ops.conv_layer import Convolution


def options(conv: Convolution, hints: Hints) -> list[Option]:
    """Every fast way to compute the layer."""
    problem = Problem.of(conv, hints)
    if problem is None:
        return []
    return [*depthwise_options(problem), *sparse_options(problem), *tile_options(problem)]


def plain_call(conv: Convolution) -> Call:
    shifts = np.stack([conv.shifts, conv.residual_shifts], 1).clip(-127, 127).astype(np.int8)
    return Call("conv", conv.geometry(), [conv.weights, conv.bias, shifts, conv.fill])


def best_call(conv: Convolution, hints: Hints) -> Call:
    fast = options(conv, hints)
    return min(fast, key=Option.rank).call() if fast else plain_call(conv)
