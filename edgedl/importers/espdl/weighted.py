"""Converters for the operations whose weights ESP-DL reorders for its kernels."""

import math
from typing import Any

import numpy as np

from edgedl.core.numerics import Array
from edgedl.errors import require
from edgedl.importers import emit
from edgedl.importers.espdl.parser import Constant
from edgedl.importers.espdl.site import Site


def window(site: Site, kernel: list[int]) -> dict[str, Any]:
    rank = len(kernel)
    sizes = site.shape()[1:-1]
    require(len(sizes) == rank, f"its {rank}-D window does not fit the input {site.shape()}")
    strides, dilations = (site.attrs.get(key) or [1] * rank for key in ("strides", "dilations"))
    pads, automatic = site.attrs.get("pads"), site.attrs.get("auto_pad", "")
    if not pads and automatic.startswith("SAME"):
        pads = emit.same_pads(sizes, kernel, strides, dilations, automatic == "SAME_LOWER")
    return {"strides": strides, "dilations": dilations, "pads": pads or [0] * 2 * rank}


def conv(site: Site) -> str:
    stored, groups = site.constant(1, "weights"), site.attrs.get("group", 1)
    *kernel, depth, channels = stored.values.shape
    if groups > 1:
        depth, channels = channels, depth
        require((depth, channels) == (1, groups), "ESP-DL's only grouped form is the depthwise one")
    weights = _unpacked(site, stored.values, channels, groups > 1).reshape(-1, *kernel, depth)
    geometry = window(site, kernel)
    y = emit.conv(site.builder, site.name, site.integer(), weights, None, groups=groups, **geometry)
    _complete_layer(site, stored)
    return y


def gemm(site: Site) -> str:
    plain = {"alpha": 1, "beta": 1, "transA": 0, "transB": 0}
    for key, value in plain.items():
        require(site.attrs.get(key, value) == value, f"its {key} must be {value}")
    stored = site.constant(1, "weights")
    weights = _unpacked(site, stored.values, stored.values.shape[-1])
    y = emit.dense(site.builder, site.name, site.integer(), weights)
    _complete_layer(site, stored)
    return y


def matmul(site: Site) -> str:
    layout = site.attrs.get("input1_layout", "packed")
    require(layout == "packed", f"its second operand has the unknown layout '{layout}'")
    a, b = site.integer(0), _natural_matrices(site)
    first = len(site.builder.graph.nodes)
    y = emit.matmul(site.builder, site.name, a, b)
    dense = [node for node in site.builder.graph.nodes[first:] if node.op == "dense"]
    if dense:
        is_right = site.is_constant(1) and math.prod(site.shape(1)[:-2]) == 1
        _complete_layer(site, site.constant(int(is_right), "weights"))
        return y
    return site.add("convert", y, **_activation(site)) if _activation(site) else y


def _natural_matrices(site: Site) -> str:
    """MatMul's second operand, which is in the order of weights even if it is computed."""
    shape = site.shape(1)
    if len(shape) < 2:
        return site.integer(1)
    *stack, depth, channels = shape
    if site.is_constant(1):
        stored = site.constant(1, "weights")
        places = site.family.weight_places(channels, depth, stored.values.itemsize, False)
        return site.store(stored.values.reshape(*stack, -1)[..., places.T], stored.exponent)
    packed = site.integer(1)
    places = site.family.weight_places(channels, depth, site.type(packed).itemsize, False)
    flat = emit.reshape(site.builder, site.name, packed, (*stack, depth * channels))
    return emit.gather(site.builder, f"{site.name}/unpack", flat, len(stack), places.T)


def _unpacked(site: Site, stored: Array, channels: int, is_depthwise: bool = False) -> Array:
    """The weights as [channels, taps]."""
    taps = stored.size // channels
    return stored.ravel()[site.family.weight_places(channels, taps, stored.itemsize, is_depthwise)]


def _activation(site: Site) -> dict[str, float]:
    activation = site.attrs.get("activation", "Linear")
    require(activation in ("Linear", "Relu"), f"its activation {activation} is not supported")
    return {"min": 0.0} if activation == "Relu" else {}


def _complete_layer(site: Site, stored: Constant) -> None:
    """Gives the layer just added its integer weights, its bias and its activation."""
    node = next(node for node in reversed(site.builder.graph.nodes) if "weights" in node.params)
    require(stored.values.dtype in (np.int8, np.int16), f"its weights are {stored.values.dtype}")
    weights = node.params["weights"].astype(stored.values.dtype)
    exponents = np.broadcast_to(stored.exponents, len(weights)).astype(np.int32)
    bias = np.zeros(len(weights), np.int32)
    if site.has(2):
        given = site.constant(2, "bias")
        at_sums = np.all(given.exponents == exponents + site.type(site.integer()).exponent)
        require(
            at_sums and given.values.dtype in (np.int32, np.int64),
            "its bias is not at the scale of its sums, as in files older than ESP-DL 3.0",
        )
        bias = given.values.reshape(bias.shape)
    node.params = {"weights": weights, "bias": bias, "exponents": exponents}
    node.attrs |= _activation(site)
