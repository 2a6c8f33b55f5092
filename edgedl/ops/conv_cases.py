"""Small convolutions and dense layers that between them reach every kernel."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from edgedl.core.graph import Layer, Node, Shape, TensorType
from edgedl.core.numerics import Rounding
from edgedl.ops.base import Operator
from edgedl.ops.conv_weights import round_to_nearest

_EXPONENTS = {"uint8": -7, "int8": -6, "int16": -14}  # each type reaches 2


@dataclass(frozen=True)
class Case:
    weights: Shape  # [O, KH, KW, C / groups], or [O, C] for a dense layer
    input: str = "uint8"
    output: str = "uint8"
    residual: str | None = None
    groups: int = 1
    stride: int = 1
    dilation: int = 1
    fill: bool = False
    rounding: Rounding = "half_up"
    outlier: bool = False  # one channel's weights are too large for any fast kernel
    wide: bool = False  # int16 weights, which int16 in and out always get
    residual_exponent: int = 0  # relative to its type's usual one

    def layer(self, operator: Operator, rng: np.random.Generator, x: Shape, **attrs: Any) -> Layer:
        params = {
            "weights": rng.normal(0, 0.7 / np.prod(self.weights[1:]) ** 0.5, self.weights),
            "bias": rng.normal(0, 0.3, self.weights[0]),
        }
        if self.outlier:
            params["weights"][0] *= 2.0**60
        if self.fill:
            params["fill"] = rng.uniform(0.1, 1.9, x[-1])
        if rng.random() < 0.3:
            attrs |= {"min": 0.1, "max": 1.5}
        inputs = [TensorType(x, self.input, _EXPONENTS[self.input])]
        if self.residual:
            (y,) = operator.shapes(Node(operator.name, "", [], [], attrs, params), [x])
            exponent = _EXPONENTS[self.residual] + self.residual_exponent
            inputs.append(TensorType(y, self.residual, exponent))
        layer = operator.case(rng, inputs, self.output, _EXPONENTS[self.output], params, **attrs)
        if self.wide:
            real = replace(layer, node=replace(layer.node, params=params))
            layer = replace(layer, node=round_to_nearest(real, "int16"))
        return replace(layer, rounding=self.rounding)


_CONVOLUTIONS = [
    # The plain kernel
    Case((4, 2, 3, 2), "int8", "int16", groups=2, fill=True, outlier=True),
    # Tiles
    Case((8, 3, 3, 3), stride=2, fill=True),
    Case((6, 3, 2, 1), "int16", "int8", residual="int8"),
    Case((6, 2, 3, 2), "int8", "int16", groups=2, dilation=2, rounding="half_even"),
    Case((5, 1, 3, 3), "int16", "int16", residual="int16"),
    # Skipping zeros
    Case((16, 1, 1, 10), residual="uint8"),
    Case((16, 3, 3, 8), residual="int8"),
    Case((32, 3, 3, 8), stride=2),
    Case((29, 1, 3, 21), output="int16", rounding="half_even"),
    Case((8, 2, 2, 9), output="int8"),
    Case((16, 1, 3, 12), output="int16", residual="int16", wide=True),
    # Depthwise
    Case((5, 3, 3, 1), groups=5),
    Case((4, 3, 3, 1), groups=4, stride=2),
    Case((3, 3, 3, 1), "int8", "int8", groups=3),
    Case((4, 3, 3, 1), "int8", groups=4, stride=2),
    Case((9, 5, 5, 1), groups=9, residual="uint8"),
    Case((10, 1, 4, 1), "int8", "int16", groups=10, dilation=2, rounding="half_even"),
    Case((8, 2, 2, 1), "int16", groups=8),
    Case((9, 3, 3, 1), "int16", "int16", groups=9),
]

_DENSE_LAYERS = [
    Case((18, 21), "int16"),
    Case((2, 33), "int8", "int16"),
    Case((16, 12), output="int8", residual="int16", residual_exponent=-6),
    Case((32, 70)),
    Case((7, 19), "int16", "int16", rounding="half_even"),
]


def conv_cases(operator: Operator, rng: np.random.Generator) -> Iterator[Layer]:
    for case in _CONVOLUTIONS:
        reaches = [(taps - 1) * case.dilation for taps in case.weights[1:3]]
        height, width = (reach + int(rng.integers(2, 7)) for reach in reaches)
        yield case.layer(
            operator,
            rng,
            (1, height, width, case.weights[3] * case.groups),
            strides=[case.stride] * 2,
            dilations=[case.dilation] * 2,
            pads=[int(rng.integers(case.fill, (reach + 3) // 2)) for reach in reaches * 2],
            groups=case.groups,
        )


def dense_cases(operator: Operator, rng: np.random.Generator) -> Iterator[Layer]:
    for case in _DENSE_LAYERS:
        for rows in (1, int(rng.integers(2, 7))):
            yield case.layer(operator, rng, (rows, case.weights[1]))
