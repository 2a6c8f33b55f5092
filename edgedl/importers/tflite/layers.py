"""Converters for the operations that compute."""

import math
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import tflite

from edgedl.errors import require
from edgedl.importers import emit, integers, logic, ranges
from edgedl.importers.tflite.site import CLAMPS, Site


def _window(sizes: emit.Ints, kernel: emit.Ints, options: Any) -> dict[str, list[int]]:
    require(len(sizes) == len(kernel) == 2, "its input and its window must be 2-D")
    strides, dilations = [options.StrideH(), options.StrideW()], [1, 1]
    if hasattr(options, "DilationHFactor"):
        dilations = [options.DilationHFactor(), options.DilationWFactor()]
    require(min(strides + dilations) > 0, "its strides and dilations must be positive")
    is_same = options.Padding() == tflite.Padding.SAME
    pads = emit.same_pads(sizes, kernel, strides, dilations) if is_same else [0] * 4
    return {"strides": strides, "dilations": dilations, "pads": pads}


def conv(site: Site) -> str:
    is_depthwise = site.operation.kind == "DEPTHWISE_CONV_2D"
    options = site.options("DepthwiseConv2D" if is_depthwise else "Conv2D")
    weights = site.weights(1).swapaxes(0, 3) if is_depthwise else site.weights(1)
    window = _window(site.shape()[1:-1], weights.shape[1:-1], options)
    groups = site.shape()[3] // weights.shape[3]
    x, bias = site.real(), site.bias(2)
    y = emit.conv(site.builder, site.name, x, weights, bias, groups=groups, **window)
    return site.activated(y, options)


def transpose_conv(site: Site) -> str:
    options, weights = site.options("TransposeConv"), site.weights(1)
    sizes = site.ints(0, "output shape")[1:-1]
    window = _window(sizes, weights.shape[1:-1], options)
    starts, x, bias = window.pop("pads")[:2], site.real(2), site.bias(3)
    y = emit.conv_transpose(
        site.builder,
        site.name,
        x,
        weights,
        bias,
        strides=window["strides"],
        dilations=window["dilations"],
        starts=starts,
        sizes=sizes,
    )
    return site.activated(y, options)


def fully_connected(site: Site) -> str:
    options, (_, depth) = site.options("FullyConnected"), site.shape(1)
    require(not options.WeightsFormat(), "its weights are shuffled for another runtime")
    x = site.real()
    if not options.KeepNumDims():
        x = site.reshaped(x, (math.prod(site.shape()) // depth, depth))
    if isinstance(site.operand(1), str):
        y = emit.matmul(site.builder, site.name, x, _swapped(site, 1))
        y = emit.broadcast(site.builder, "add", site.name, y, site.real(2)) if site.has(2) else y
    else:
        y = emit.dense(site.builder, site.name, x, site.weights(1), site.bias(2))
    return site.activated(y, options)


def _swapped(site: Site, index: int) -> str:
    """An input with its last two axes exchanged."""
    if not isinstance(site.operand(index), str):
        return site.constant_value(site.weights(index).swapaxes(-1, -2))
    return emit.transpose_matrices(site.builder, site.name, site.real(index))


def batch_matmul(site: Site) -> str:
    options = site.options("BatchMatMul")
    a = _swapped(site, 0) if options.AdjX() else site.real(0)
    b = _swapped(site, 1) if options.AdjY() else site.real(1)
    return emit.matmul(site.builder, site.name, a, b)


def pool(op: str, site: Site) -> str:
    options = site.options("Pool2D")
    kernel = [options.FilterHeight(), options.FilterWidth()]
    window = _window(site.shape()[1:-1], kernel, options)
    y = emit.pool(site.builder, op, site.name, site.real(), kernel=kernel, **window)
    return site.activated(y, options)


def binary(op: str, site: Site) -> str:
    if integers.any_computed(site):
        return integers.arithmetic(op, site)
    return emit.broadcast(site.builder, op, site.name, site.real(0), site.real(1))


def arithmetic(op: str, site: Site) -> str:
    return site.activated(binary(op, site), site.options(op.title()))


def add_all(site: Site) -> str:
    terms = [site.real(index) for index in range(len(site.inputs))]
    return reduce(lambda total, term: site.add("add", total, term), terms)


def squared_difference(site: Site) -> str:
    difference = binary("sub", site)
    if site.result.range:
        reach = math.sqrt(site.result.range[1])
        ranges.note_range(site.builder.graph, difference, -reach, reach)
    return site.add("table", difference, steps=[["square"]])


def reduction(op: str, site: Site) -> str:
    axes = sorted({site.axis(axis) for axis in site.ints(1, "axes")})
    is_whole = integers.any_computed(site, 0) and op != "reduce_mean"
    y = logic.truth_of(site, 0) if is_whole else site.real()
    y = site.add(op, y, axes=axes) if axes else y
    y = integers.rounded(site, y) if is_whole else y
    return y if site.options("Reducer").KeepDims() else _without(site, y, axes)


def unit_length(site: Site) -> str:
    y = emit.unit_length(site.builder, site.name, site.real(), site.axis(-1), 2)
    return site.activated(y, site.options("L2Norm"))


def select(site: Site) -> str:
    """In the first version, a condition with one axis chooses whole rows."""
    condition, rank = site.operand(), len(site.shape(1))
    if len(site.shape()) == 1 and rank > 1:
        rows = (*site.shape(), *[1] * (rank - 1))
        condition = (
            site.reshaped(condition, rows)
            if isinstance(condition, str)
            else condition.reshape(rows)
        )
    return logic.where(replace(site, inputs=[condition, *site.inputs[1:]]))


def one_hot(site: Site) -> str:
    (depth,), on, off = site.ints(1, "depth"), site.weights(2).item(), site.weights(3).item()
    emit.check_positions(depth)
    axis = site.axis(site.options("OneHot").Axis(), len(site.shape()) + 1)
    return logic.one_hot(site, np.arange(depth), axis, off, on)


def fake_quant(site: Site) -> str:
    """Its range is moved so that zero is one of its steps."""
    options = site.options("FakeQuant")
    steps = (1 << options.NumBits()) - 1 - options.NarrowRange()
    scale = (options.Max() - options.Min()) / steps
    require(0 < scale < math.inf, "its range is empty")
    low = -min(max(math.floor(0.5 - options.Min() / scale), 0), steps) * scale
    return ranges.on_grid(site.builder, site.name, site.real(), (low, low + steps * scale), scale)


def argmax(site: Site) -> str:
    (axis,) = map(site.axis, site.ints(1, "axis"))
    return _without(site, site.add("argmax", site.real(), axis=axis, last=0), [axis])


def _without(site: Site, value: str, axes: list[int]) -> str:
    return site.reshaped(value, [size for at, size in enumerate(site.shape()) if at not in axes])


def softmax(site: Site) -> str:
    x, beta, graph = site.real(), site.options("Softmax").Beta(), site.builder.graph
    require(0 < beta < math.inf, f"its beta is {beta}")
    if beta != 1:
        seen = graph.statistics.get(x)
        x = site.with_constant("mul", x, beta)
        if seen:
            ranges.note_range(graph, x, seen.low * beta, seen.high * beta)
    return site.add("softmax", x, axis=site.axis(-1))


def log_softmax(site: Site) -> str:
    return site.add("log_softmax", site.real(), axis=site.axis(-1))


def clamp(site: Site) -> str:
    return site.add("convert", site.real(), **CLAMPS[site.operation.kind])


def function(name: str, site: Site, *arguments: float) -> str:
    return site.add("table", site.real(), steps=[[name, *arguments]])


def elu(site: Site) -> str:
    return function("elu", site, 1.0)


def leaky_relu(site: Site) -> str:
    return function("leaky_relu", site, site.options("LeakyRelu").Alpha())


def gelu(site: Site) -> str:
    return function("gelu_tanh" if site.options("Gelu").Approximate() else "gelu", site)


def power(site: Site) -> str:
    exponents = np.unique(site.weights(1, "exponent"))
    require(len(exponents) == 1, "its exponent must be one number")
    return function("pow", site, float(exponents[0]))
