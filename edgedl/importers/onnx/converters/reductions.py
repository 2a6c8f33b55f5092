"""Operators that combine the elements along some axes."""

import math
from functools import partial, reduce

from edgedl.errors import require
from edgedl.importers import emit, integers
from edgedl.importers.onnx.site import Converter, Site, Value

_MAX_FACTORS = 16  # each is a layer


def _kept(site: Site, y: str, axes: list[int]) -> Value:
    """Drops the reduced axes, unless they are to be kept."""
    sizes = [1 if axis in axes else size for axis, size in enumerate(site.shape())]
    keep = site.attrs.get("keepdims", 1)
    return site.result(y, [size for axis, size in enumerate(sizes) if keep or axis not in axes])


def _axes(site: Site) -> list[int]:
    axes = sorted(site.axes(site.setting("axes", 1) or []))
    return axes if axes or site.attrs.get("noop_with_empty_axes") else [*range(len(site.shape()))]


def _reduce(op: str, site: Site, before: str = "", after: str = "") -> Value:
    """With functions before and after it. Integers, such as a mask's, are rounded back."""
    axes, is_whole = _axes(site), integers.any_computed(site, 0) and op != "reduce_mean"
    y = integers.to_real(site, site.moved()) if is_whole else site.real()
    y = site.add("table", y, steps=[[before]]) if before else y
    y = site.add(op, y, axes=axes) if axes else y
    y = site.add("table", y, steps=[[after]]) if after else y
    return _kept(site, integers.rounded(site, y) if is_whole else y, axes)


def _product(site: Site) -> Value:
    y, axes = site.real(), _axes(site)
    for axis in axes:
        require(site.shape()[axis] <= _MAX_FACTORS, f"it has over {_MAX_FACTORS} factors")
        factors = emit.split(site.builder, site.name, y, axis, [1] * site.shape()[axis])
        y = reduce(partial(site.add, "mul"), factors)
    return _kept(site, y, axes)


def _log_sum_exp(site: Site) -> Value:
    """From the highest value down, so that no exponential is large."""
    x, axes = site.real(), _axes(site)
    highest = site.add("reduce_max", x, axes=axes) if axes else x
    shares = site.add("table", site.add("sub", x, highest), steps=[["exp"]])
    total = site.add("reduce_sum", shares, axes=axes) if axes else shares
    return _kept(site, site.add("add", highest, site.add("table", total, steps=[["log"]])), axes)


def _lp_normalization(site: Site) -> str:
    order, axis = site.attrs.get("p", 2), site.axis(site.attrs.get("axis", -1))
    require(order in (1, 2), f"its p is {order}")
    return emit.unit_length(site.builder, site.name, site.real(), axis, order)


def _global_pool(op: str, site: Site) -> str:
    axes = list(range(2, len(site.shape())))
    return site.add(op, site.real(), axes=axes) if axes else site.real()


def _argmax(site: Site, negated: bool = False) -> Value:
    x = site.add("table", site.real(), steps=[["neg"]]) if negated else site.real()
    axis, last = site.axis(site.attrs.get("axis", 0)), bool(site.attrs.get("select_last_index"))
    return _kept(site, site.add("argmax", x, axis=axis, last=int(last)), [axis])


def _softmax(op: str, site: Site) -> Value:
    x, shape = site.real(), site.shape()
    axis = site.axis(site.attrs.get("axis", -1 if site.opset >= 13 else 1))
    if site.opset < 13:  # it worked on all the axes from `axis` on, as one
        x = site.result(x, (*shape[:axis], math.prod(shape[axis:]))).name
    return site.result(site.add(op, x, axis=axis), shape)


CONVERTERS: dict[str, Converter] = {
    "ReduceMean": partial(_reduce, "reduce_mean"),
    "ReduceSum": partial(_reduce, "reduce_sum"),
    "ReduceSumSquare": partial(_reduce, "reduce_sum", before="square"),
    "ReduceL1": partial(_reduce, "reduce_sum", before="abs"),
    "ReduceL2": partial(_reduce, "reduce_sum", before="square", after="sqrt"),
    "ReduceLogSumExp": _log_sum_exp,
    "ReduceProd": _product,
    "LpNormalization": _lp_normalization,
    "ReduceMax": partial(_reduce, "reduce_max"),
    "ReduceMin": partial(_reduce, "reduce_min"),
    "GlobalAveragePool": partial(_global_pool, "reduce_mean"),
    "GlobalMaxPool": partial(_global_pool, "reduce_max"),
    "ArgMax": _argmax,
    "ArgMin": partial(_argmax, negated=True),
    "Softmax": partial(_softmax, "softmax"),
    "LogSoftmax": partial(_softmax, "log_softmax"),
}
