"""Small convolutions and dense layers that between them reach every kernel and its edges.

`verify` sends each one's weights several times, so a case has many channels only where it must.
"""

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
    pixels: Shape  # the input's shape, without its channels
    input: str = "uint8"
    output: str = "uint8"
    residual: str | None = None
    groups: int = 1
    strides: Shape = (1, 1)
    dilations: Shape = (1, 1)
    pads: Shape = (0, 0, 0, 0)
    fill: bool = False
    rounding: Rounding = "half_up"
    outlier: bool = False  # one channel's weights are too large for any fast kernel
    heavy: bool = False  # every weight is large, so that the sums pass 20 bits
    wide: bool = False  # int16 weights, which int16 in and out always get
    # Both are relative to their type's usual one. A fine residual makes the sums long.
    output_exponent: int = 0
    residual_exponent: int = 0

    def layer(self, operator: Operator, rng: np.random.Generator, **attrs: Any) -> Layer:
        x = (*self.pixels, self.weights[-1] * self.groups)
        params = {
            "weights": rng.normal(0, 0.7 / np.prod(self.weights[1:]) ** 0.5, self.weights),
            "bias": rng.normal(0.7 if self.output == "uint8" else 0, 0.3, self.weights[0]),
        }
        if self.rounding == "half_even":  # so that many results are ties
            params = {name: np.round(array * 8) / 8 for name, array in params.items()}
        if self.heavy:
            params["weights"] = np.sign(params["weights"]) * 0.12
        if self.outlier:
            params["weights"][0] *= 2.0**60
        if self.fill:
            params["fill"] = rng.uniform(0.1, 1.9, x[-1])
        if rng.random() < 0.3:
            attrs |= {"min": 0.1 if self.output == "uint8" else -1.0, "max": 1.5}
        inputs = [TensorType(x, self.input, _EXPONENTS[self.input])]
        if self.residual:
            (y,) = operator.shapes(Node(operator.name, "", [], [], attrs, params), [x])
            exponent = _EXPONENTS[self.residual] + self.residual_exponent
            inputs.append(TensorType(y, self.residual, exponent))
        exponent = _EXPONENTS[self.output] + self.output_exponent
        layer = operator.case(rng, inputs, self.output, exponent, params, **attrs)
        if self.wide:
            real = replace(layer, node=replace(layer.node, params=params))
            layer = replace(layer, node=round_to_nearest(real, "int16"))
        return replace(layer, rounding=self.rounding)


def _depthwise(channels: int, window: Shape, pixels: Shape, *types: Any, **rest: Any) -> Case:
    return replace(Case((channels, *window, 1), pixels, *types, **rest), groups=channels)


_EVEN: dict[str, Any] = {"rounding": "half_even"}
_ALL_ROUND = (1, 1, 1, 1)

_CONVOLUTIONS = [
    # Whole blocks of every width, and then one that is not full
    Case((35, 1, 3, 3), (1, 5, 13), pads=(0, 1, 0, 1)),
    Case((33, 1, 1, 4), (1, 3, 3), "uint8", "int8", "int8"),
    # More pixels than the scratch holds, and more columns than a list does
    Case((2, 3, 2, 9), (2, 4, 21), strides=(2, 1), dilations=(2, 1), pads=(2, 1, 1, 2)),
    Case((1, 3, 3, 5), (1, 3, 61), "int8", strides=(1, 3)),
    Case((3, 1, 2, 1), (1, 2, 131), "int8", "int8", strides=(1, 3), pads=(0, 2, 0, 0)),
    Case((2, 2, 3, 2), (2, 3, 23), "int16", "int8", strides=(1, 2), pads=(1, 3, 0, 1), **_EVEN),
    # Groups, dilation, and padding that is not zero
    Case(
        (6, 2, 3, 2), (2, 5, 16), "int8", groups=2, dilations=(3, 2), pads=(1, 3, 2, 1), fill=True
    ),
    Case((2, 3, 3, 3), (1, 6, 15), strides=(2, 2), dilations=(1, 2), pads=_ALL_ROUND, fill=True),
    Case((18, 1, 1, 1), (1, 1, 2), groups=2),  # each group has several blocks
    Case((2, 2, 1, 2), (1, 2, 2), pads=(3, 0, 3, 0)),  # rows of padding alone
    # Each way to write outputs
    Case((17, 1, 1, 2), (1, 1, 5), "uint8", "uint8", "uint8"),
    Case((8, 1, 1, 1), (1, 8, 16), "uint8", "int8", **_EVEN),
    Case((19, 1, 1, 3), (1, 1, 5), "uint8", "int16", output_exponent=3),
    Case((8, 1, 1, 3), (1, 3, 3), "uint8", "int16", **_EVEN),  # some shifts are 0
    Case((3, 1, 1, 3), (1, 3, 3), "uint8", "int16", output_exponent=-9, **_EVEN),
    Case((2, 1, 1, 3), (1, 2, 4), "uint8", "uint8", "int16", residual_exponent=2),
    Case((2, 1, 1, 3), (1, 2, 4), "uint8", "uint8", "int8", residual_exponent=-12),
    Case((3, 1, 1, 3), (1, 4, 5), "uint8", "int8", "int16", residual_exponent=-3, **_EVEN),
    # Sums that outgrow a vector's narrow lanes, and a residual that takes several products
    Case((17, 3, 1, 16), (1, 4, 2), "uint8", "int8", "int8", heavy=True, residual_exponent=-2),
    # Sums of 64 bits
    Case((4, 1, 1, 16), (1, 1, 4), "int16", "int16", heavy=True, output_exponent=-6),
    Case((9, 1, 3, 3), (1, 2, 7), "int16", "int16", "int16", pads=(0, 1, 0, 0), **_EVEN),
    Case((2, 2, 1, 3), (1, 3, 5), "uint8", "int16", wide=True, output_exponent=-20),
    Case((2, 1, 2, 2), (1, 1, 6), "int8", "int8", wide=True),
    Case((4, 1, 2, 4), (1, 1, 4), "int16", "int16", output_exponent=1),
    # The plain kernel
    Case((4, 2, 3, 2), (1, 3, 4), "int8", "int16", groups=2, outlier=True),
    # Depthwise: each type of input, with sums and weights of each width
    _depthwise(13, (2, 3), (2, 4, 5), strides=(2, 1), dilations=(1, 2), pads=(1, 5, 3, 5)),
    _depthwise(9, (1, 2), (1, 1, 4), "int8", "int8", "uint8"),
    _depthwise(5, (1, 2), (1, 1, 4), pads=(0, 1, 0, 1), fill=True),
    _depthwise(9, (2, 1), (1, 4, 1), "int16", dilations=(2, 1), pads=(1, 0, 1, 0)),
    _depthwise(9, (1, 2), (1, 1, 3), "uint8", "int16", wide=True),
    *(_depthwise(9, (1, 2), (1, 1, 3), dtype, wide=True) for dtype in ("int8", "int16")),
    *(
        _depthwise(9, (1, 2), (1, 1, 3), dtype, "int16", "int16", residual_exponent=-18)
        for dtype in ("uint8", "int8")
    ),
    _depthwise(9, (1, 2), (1, 1, 3), "int16", "int8", "int8", residual_exponent=-26),
    # Depthwise 3x3: each type at each stride, and more rows than a band holds
    _depthwise(2, (3, 3), (2, 10, 45), pads=_ALL_ROUND),
    _depthwise(3, (3, 3), (1, 7, 7), strides=(2, 2), pads=_ALL_ROUND),
    _depthwise(2, (3, 3), (1, 6, 6), strides=(2, 1), pads=(0, 0, 1, 0), **_EVEN),
    _depthwise(
        2, (3, 3), (1, 4, 6), "uint8", "int16", strides=(1, 2), pads=(1, 0, 0, 1), output_exponent=3
    ),
    _depthwise(2, (2, 2), (1, 3, 3), "int8", pads=(3, 0, 0, 3)),  # windows of padding alone
    _depthwise(2, (3, 3), (1, 4, 4), "int8", "int8", pads=(1, 0, 0, 1), fill=True),
    _depthwise(2, (3, 3), (1, 6, 7), "int8", strides=(2, 2), pads=(0, 0, 1, 0)),
    _depthwise(2, (3, 3), (1, 4, 4), "int16", "int8", pads=(1, 1, 1, 0)),
    _depthwise(2, (3, 3), (1, 5, 6), "int16", strides=(1, 2), pads=(1, 1, 0, 0)),
    Case((4, 3, 3, 1), (1, 3, 4), "int16", "int16", groups=2, pads=_ALL_ROUND, fill=True),
    _depthwise(1, (3, 3), (1, 5, 5), "int16", "int16", strides=(2, 2), pads=_ALL_ROUND, fill=True),
]

_DENSE_LAYERS = [
    Case((5, 37), (1,)),
    # One row of each type, in blocks of every width
    Case((15, 4), (1,), "int8", "int16", output_exponent=3),
    Case((15, 3), (1,), "int16", "int8"),
    Case((15, 6), (1,), "int16", "int16"),
    Case((18, 5), (2, 3), "int8", "int16", output_exponent=3),
    Case((5, 11), (5,), "int16", "int16", "int16"),
]


def conv_cases(operator: Operator, rng: np.random.Generator) -> Iterator[Layer]:
    for case in _CONVOLUTIONS:
        lists = {name: [*getattr(case, name)] for name in ("strides", "dilations", "pads")}
        yield case.layer(operator, rng, groups=case.groups, **lists)


def dense_cases(operator: Operator, rng: np.random.Generator) -> Iterator[Layer]:
    return (case.layer(operator, rng) for case in _DENSE_LAYERS)
