"""The convolution kernels that every chip has."""

from collections.abc import Iterator

from edgedl.compiler.kernels.offer import Hints
from edgedl.compiler.kernels.scalar.dense import dense_options
from edgedl.compiler.kernels.scalar.depthwise import depthwise_options
from edgedl.compiler.kernels.scalar.option import Option
from edgedl.compiler.kernels.scalar.problem import Problem
from edgedl.compiler.kernels.scalar.sparse import sparse_options
from edgedl.compiler.kernels.scalar.tile import tile_options
from edgedl.core.graph import Layer
from edgedl.ops.conv import convolution_of


def offers(layer: Layer, hints: Hints) -> Iterator[Option]:
    if (conv := convolution_of(layer)) and (problem := Problem.of(conv, hints)):
        yield from dense_options(problem)
        yield from depthwise_options(problem)
        yield from sparse_options(problem)
        yield from tile_options(problem)
