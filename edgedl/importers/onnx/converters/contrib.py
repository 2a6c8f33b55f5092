"""The operators that onnxruntime's quantizer and optimizer write, in the domain com.microsoft."""

from dataclasses import replace
from functools import partial

import numpy as np

from edgedl.errors import require
from edgedl.importers import emit
from edgedl.importers.onnx.converters import quantized
from edgedl.importers.onnx.converters.quantized import (
    computed,
    dequantized,
    real_bias,
    real_input,
    requantized,
)
from edgedl.importers.onnx.site import Converter, Operand, Site, Value

# The attributes that a fused activation's parameters stand for.
_PARAMETERS = {"LeakyRelu": ["alpha"], "HardSigmoid": ["alpha", "beta"], "Clip": ["min", "max"]}


def _unary(op_type: str, site: Site) -> Operand:
    return requantized(site, computed(op_type, site, real_input(site, 0)), 3)


def _binary(op_type: str, site: Site) -> Operand:
    return requantized(site, computed(op_type, site, real_input(site, 0), real_input(site, 3)), 6)


def _softmax(site: Site) -> Operand:
    return _unary(
        "Softmax", replace(site, opset=site.attrs["opset"], attrs={"axis": -1} | site.attrs)
    )


def _pool(op_type: str, site: Site) -> Operand:
    x = site.value(replace(site, inputs=[real_input(site, 0)]).real())
    if not site.attrs.get("channels_last"):
        return requantized(site, computed(op_type, site, x), 3)
    y = computed(op_type, site, site.value(emit.channels_first(site.builder, site.name, x.name)))
    return requantized(site, site.value(emit.channels_last(site.builder, site.name, y.name)), 3)


def _concat(site: Site) -> Operand:
    parts = [real_input(site, index) for index in range(2, len(site.inputs), 3)]
    return requantized(site, computed("Concat", site, *parts), 0, like=1)


def _where(site: Site) -> Operand:
    y = computed("Where", site, site.operand(0), real_input(site, 1), real_input(site, 4))
    return requantized(site, y, 7, like=3)


def _gemm(site: Site) -> Operand:
    a, b = real_input(site, 0), real_input(site, 3, 0 if site.attrs.get("transB") else 1)
    bias = real_bias(site, 6, site.attrs.get("alpha", 1))
    return requantized(site, computed("Gemm", site, a, b, bias, beta=1), 7)


def _product(site: Site, a: Operand, b: Operand, bias: int) -> Value:
    y = computed("MatMul", site, a, b)
    return computed("Add", site, y, site.operand(bias)) if site.has(bias) else y


def _dynamic_matmul(site: Site) -> Value:
    return _product(site, site.operand(0), real_input(site, 1, -1), 4)


def _matmul_to_float(site: Site) -> Value:
    def operand(index: int, axis: int) -> Operand:
        zero = site.constant(index + 4, "zero point") if site.has(index + 4) else np.zeros(())
        return dequantized(site, index, site.weights(index + 2, "scale"), zero, axis)

    return _product(site, operand(0, -2), operand(1, -1), 6)


def _matmul_few_bits(site: Site) -> Value:
    """The weights are [outputs, blocks, bytes], with the lowest bits first in each byte."""
    require(not site.has(4), "reordered weights are not supported")
    depth, outputs, block = (site.attrs[key] for key in ("K", "N", "block_size"))
    bits, scales = site.attrs.get("bits", 4), site.weights(2, "scales").reshape(outputs, -1)
    require(bits in (2, 4, 8), f"weights of {bits} bits are not supported")

    def unpacked(index: int) -> np.ndarray:
        rows = site.constant(index, "weights").reshape(outputs, -1)
        if rows.dtype != np.uint8:
            return rows
        return (rows[..., None] >> np.arange(0, 8, bits) & (1 << bits) - 1).reshape(outputs, -1)

    stored = unpacked(1)[:, :depth]
    blocks = np.arange(stored.shape[1]) // block
    zeros = unpacked(3)[:, blocks] if site.has(3) else 1 << bits - 1
    return _product(site, site.operand(0), ((stored - zeros) * scales[:, blocks]).T, 5)


def _activated(site: Site, y: Value, parameters: list[float]) -> Value:
    activation = site.attrs.get("activation")
    if not activation:
        return y
    attrs = dict(zip(_PARAMETERS.get(activation, ()), parameters, strict=False))
    return computed(activation, replace(site, attrs=attrs), y)


def _fused_conv(site: Site) -> Value:
    y = computed("Conv", site, *site.inputs[:3])
    y = computed("Add", site, y, site.operand(3)) if site.has(3) else y
    return _activated(site, y, site.attrs.get("activation_params", []))


def _fused_gemm(site: Site) -> Value:
    keys = [f"activation_{key}" for key in ("alpha", "beta")]
    parameters = [site.attrs[key] for key in keys if key in site.attrs]
    return _activated(site, computed("Gemm", site, *site.inputs), parameters)


def _fused_matmul(site: Site) -> Value:
    def operand(index: int, letter: str) -> Operand:
        axes = list(range(len(site.shape(index))))
        if site.attrs.get(f"transBatch{letter}"):
            axes = [*axes[1:-1], 0, axes[-1]]
        if site.attrs.get(f"trans{letter}"):
            axes[-2:] = axes[-2:][::-1]
        x = site.operand(index)
        return (
            computed("Transpose", site, x, perm=axes) if isinstance(x, Value) else x.transpose(axes)
        )

    y = computed("MatMul", site, operand(0, "A"), operand(1, "B"))
    return computed("Mul", site, y, np.array(site.attrs.get("alpha", 1.0)))


def _skip_layer_norm(site: Site) -> Value:
    total = computed("Sum", site, *(site.operand(index) for index in (0, 1, 4) if site.has(index)))
    epsilon = site.attrs.get("epsilon", 1e-12)
    return computed("LayerNormalization", site, total, *site.inputs[2:4], epsilon=epsilon)


def _gelu(approximate: str, site: Site) -> Value:
    x = computed("Add", site, *site.inputs) if site.has(1) else site.operand(0)
    return computed("Gelu", site, x, approximate=approximate)


CONVERTERS: dict[str, Converter] = {
    **{name: quantized.CONVERTERS[name] for name in ("QuantizeLinear", "DequantizeLinear")},
    **{f"QLinear{name}": partial(_binary, name) for name in ("Add", "Mul")},
    **{f"QLinear{name}": partial(_unary, name) for name in ("Sigmoid", "LeakyRelu")},
    **{f"QLinear{name}": partial(_pool, name) for name in ("AveragePool", "GlobalAveragePool")},
    "QLinearSoftmax": _softmax,
    "QLinearConcat": _concat,
    "QLinearWhere": _where,
    "QGemm": _gemm,
    "DynamicQuantizeMatMul": _dynamic_matmul,
    "MatMulIntegerToFloat": _matmul_to_float,
    "MatMulNBits": _matmul_few_bits,
    "FusedConv": _fused_conv,
    "FusedGemm": _fused_gemm,
    "FusedMatMul": _fused_matmul,
    "SkipLayerNormalization": _skip_layer_norm,
    "Gelu": partial(_gelu, "none"),
    "BiasGelu": partial(_gelu, "none"),
    "FastGelu": partial(_gelu, "tanh"),
    "QuickGelu": lambda site: computed(
        "Swish", site, site.operand(), **{"alpha": 1.702} | site.attrs
    ),
}
