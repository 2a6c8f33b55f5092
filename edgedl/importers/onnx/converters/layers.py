"""Convolutions, pools, matrix products and normalisations. ONNX has their channels first."""

import math
from functools import partial
from typing import Any

import numpy as np

from edgedl.core.numerics import Array
from edgedl.errors import require
from edgedl.importers import emit
from edgedl.importers.onnx.site import Converter, Site, Value


def _per_axis(site: Site, key: str, default: int, times: int = 1) -> list[int]:
    count = times * len(site.shape()[2:])
    numbers = site.attrs.get(key) or [default] * count
    require(len(numbers) == count and min(numbers) >= default, f"its {key} {numbers} are not valid")
    return list(numbers)


def _auto_pad(site: Site) -> str:
    mode = site.attrs.get("auto_pad") or "NOTSET"
    require(mode in ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"), f"auto_pad is '{mode}'")
    return str(mode)


def _window(site: Site, kernel: list[int]) -> dict[str, Any]:
    shape, mode = site.shape(), _auto_pad(site)
    require(len(shape) in (3, 4), f"only 1-D and 2-D are supported, and its input is {shape}")
    require(len(kernel) == len(shape) - 2, f"its kernel {kernel} does not fit the input {shape}")
    strides, dilations = _per_axis(site, "strides", 1), _per_axis(site, "dilations", 1)
    pads = _per_axis(site, "pads", 0, times=2)
    if mode.startswith("SAME"):
        pads = emit.same_pads(shape[2:], kernel, strides, dilations, mode == "SAME_LOWER")
    return {"strides": strides, "dilations": dilations, "pads": pads}


def _image(site: Site) -> str:
    return emit.channels_last(site.builder, site.name, site.real())


def _conv(site: Site) -> str:
    weights, bias = site.weights(1), site.optional_weights(2, "bias")
    window = _window(site, list(weights.shape[2:])) | {"groups": site.attrs.get("group", 1)}
    y = emit.conv(
        site.builder, site.name, _image(site), np.moveaxis(weights, 1, -1), bias, **window
    )
    return emit.channels_first(site.builder, site.name, y)


def _conv_transpose(site: Site) -> str:
    weights, bias = site.weights(1), site.optional_weights(2, "bias")
    groups, kernel = site.attrs.get("group", 1), list(weights.shape[2:])
    window, mode = _window(site, kernel), _auto_pad(site)
    lengths, pads = np.array(site.shape()[2:], object), window.pop("pads")
    full = (lengths - 1) * window["strides"] + _per_axis(site, "output_padding", 0)
    full += (np.array(kernel, object) - 1) * window["dilations"] + 1
    if "output_shape" in site.attrs or mode.startswith("SAME"):
        sizes = np.array(site.attrs.get("output_shape", lengths * window["strides"]), object)
        sizes = sizes[-len(kernel) :]
        cut = np.maximum(full - sizes, 0)
        starts = cut // 2 if mode == "SAME_UPPER" else cut - cut // 2
    else:
        starts = pads[: len(kernel)]
        sizes = full - starts - pads[len(kernel) :]
    # From [inputs, outputs / groups, *kernel] to [outputs, *kernel, inputs / groups].
    require(groups > 0 and len(weights) % groups == 0, f"its inputs do not make {groups} groups")
    grouped = np.moveaxis(weights.reshape(groups, -1, *weights.shape[1:]), 1, -1)
    weights = grouped.reshape(-1, *grouped.shape[2:])
    window |= {"starts": list(starts), "sizes": list(sizes), "groups": groups}
    y = emit.conv_transpose(site.builder, site.name, _image(site), weights, bias, **window)
    return emit.channels_first(site.builder, site.name, y)


def _pool(op: str, site: Site) -> str:
    kernel = site.attrs["kernel_shape"]
    attrs = _window(site, kernel)
    same = _auto_pad(site).startswith("SAME")  # which settles the output's size by itself
    attrs["ceil_mode"] = int(bool(site.attrs.get("ceil_mode")) and not same)
    if op == "average_pool":
        attrs["count_pads"] = int(bool(site.attrs.get("count_include_pad")))
    y = emit.pool(site.builder, op, site.name, _image(site), kernel=kernel, **attrs)
    return emit.channels_first(site.builder, site.name, y)


def _matmul(site: Site) -> Value | str:
    y = emit.matmul(site.builder, site.name, site.real(0), site.real(1))
    return site.result(y, ()) if len(site.shape(0)) == len(site.shape(1)) == 1 else y


def _gemm(site: Site) -> str:
    def matrix(index: int, transposed: int | None) -> str:
        if not transposed or len(site.shape(index)) < 2:
            return site.real(index)
        if site.is_constant(index):
            return site.constant_value(site.weights(index).mT)
        return emit.transpose_matrices(site.builder, site.name, site.real(index))

    def scaled(x: str, factor: float) -> str:
        return x if factor == 1 else site.with_constant("mul", x, factor)

    a, b = matrix(0, site.attrs.get("transA")), matrix(1, site.attrs.get("transB"))
    y = scaled(emit.matmul(site.builder, site.name, a, b), site.attrs.get("alpha", 1))
    beta = site.attrs.get("beta", 1)
    if not site.has(2) or beta == 0:
        return y
    if site.is_constant(2):
        return site.with_constant("add", y, beta * site.weights(2))
    return emit.broadcast(site.builder, "add", site.name, y, scaled(site.real(2), beta))


def _scale_channels(site: Site, x: str, scale: Array, bias: Array) -> str:
    shape = site.shape()
    channels = (shape[1] if len(shape) > 1 else 1, *(1 for _ in shape[2:]))
    scaled = site.with_constant("mul", x, scale.reshape(channels))
    return site.with_constant("add", scaled, bias.reshape(channels))


def _batch_norm(site: Site) -> str:
    require(not site.attrs.get("training_mode"), "it is in training mode: export for inference")
    scale, bias, mean, variance = (site.weights(index).astype(np.float64) for index in range(1, 5))
    scale /= np.sqrt(variance + site.attrs.get("epsilon", 1e-5))
    return _scale_channels(site, site.real(), scale, bias - mean * scale)


def _normalise(site: Site, x: str, axis: int, scale: Array, bias: Array) -> str:
    shape = site.builder.shape(x)
    row = (1,) * axis + shape[axis:]
    params = {
        key: np.broadcast_to(array, row).reshape(shape[axis:]).astype(np.float32)
        for key, array in {"scale": scale, "bias": bias}.items()
    }
    epsilon = site.attrs.get("epsilon", 1e-5)
    return site.builder.add("layer_norm", site.name, [x], params, axis=axis, epsilon=epsilon)


def _layer_norm(site: Site) -> str:
    bias = site.weights(2, "bias") if site.has(2) else np.zeros(1)
    axis = site.axis(site.attrs.get("axis", -1))
    return _normalise(site, site.real(), axis, site.weights(1, "scale"), bias)


def _rms_norm(site: Site) -> str:
    x, axes = site.real(), range(site.axis(site.attrs.get("axis", -1)), len(site.shape()))
    power = site.add("reduce_mean", site.add("table", x, steps=[["square"]]), axes=list(axes))
    steps = [["affine", 1.0, site.attrs.get("epsilon", 1e-5)], ["rsqrt"]]
    normal = site.add("mul", x, site.add("table", power, steps=steps))
    return site.with_constant("mul", normal, site.weights(1, "scale"))


def _group_norm(site: Site) -> str:
    """An instance norm has a group for each channel."""
    batch, channels, *_ = shape = site.shape()
    groups = site.attrs.get("num_groups", channels)
    require(groups > 0 and channels % groups == 0, f"its channels do not make {groups} groups")
    rows = site.result(site.real(), (batch, groups, math.prod(shape[1:]) // groups)).name
    y = site.result(_normalise(site, rows, 2, np.ones(1), np.zeros(1)), shape).name
    # Before opset 21, a group norm has one scale and bias for each group.
    scale, bias = (np.repeat(array, channels // array.size) for array in map(site.weights, (1, 2)))
    return _scale_channels(site, y, scale, bias)


CONVERTERS: dict[str, Converter] = {
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "MaxPool": partial(_pool, "max_pool"),
    "AveragePool": partial(_pool, "average_pool"),
    "MatMul": _matmul,
    "Gemm": _gemm,
    "BatchNormalization": _batch_norm,
    "LayerNormalization": _layer_norm,
    "RMSNormalization": _rms_norm,
    "InstanceNormalization": _group_norm,
    "GroupNormalization": _group_norm,
}
