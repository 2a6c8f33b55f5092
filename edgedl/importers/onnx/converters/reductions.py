"""Operators that combine the elements along some axes."""

import math
from functools import partial

from edgedl.importers.onnx.site import Converter, Site, Value


def _kept(site: Site, y: str, axes: list[int]) -> Value:
    """Drops the reduced axes, unless they are to be kept."""
    sizes = [1 if axis in axes else size for axis, size in enumerate(site.shape())]
    keep = site.attrs.get("keepdims", 1)
    return site.result(y, [size for axis, size in enumerate(sizes) if keep or axis not in axes])


def _reduce(op: str, site: Site, of_squares: bool = False) -> Value:
    axes = sorted(site.axes(site.setting("axes", 1) or []))
    if not axes and not site.attrs.get("noop_with_empty_axes"):
        axes = list(range(len(site.shape())))
    x = site.add("table", site.real(), steps=[["square"]]) if of_squares else site.real()
    return _kept(site, site.add(op, x, axes=axes) if axes else x, axes)


def _l2_norm(site: Site) -> Value:
    total = _reduce("reduce_sum", site, of_squares=True)
    return Value(site.add("table", total.name, steps=[["sqrt"]]), total.shape)


def _global_pool(op: str, site: Site) -> str:
    axes = list(range(2, len(site.shape())))
    return site.add(op, site.real(), axes=axes) if axes else site.real()


def _argmax(site: Site) -> Value:
    axis, last = site.axis(site.attrs.get("axis", 0)), bool(site.attrs.get("select_last_index"))
    return _kept(site, site.add("argmax", site.real(), axis=axis, last=int(last)), [axis])


def _softmax(op: str, site: Site) -> Value:
    x, shape = site.real(), site.shape()
    axis = site.axis(site.attrs.get("axis", -1 if site.opset >= 13 else 1))
    if site.opset < 13:  # it worked on all the axes from `axis` on, as one
        x = site.result(x, (*shape[:axis], math.prod(shape[axis:]))).name
    return site.result(site.add(op, x, axis=axis), shape)


CONVERTERS: dict[str, Converter] = {
    "ReduceMean": partial(_reduce, "reduce_mean"),
    "ReduceSum": partial(_reduce, "reduce_sum"),
    "ReduceSumSquare": partial(_reduce, "reduce_sum", of_squares=True),
    "ReduceL2": _l2_norm,
    "ReduceMax": partial(_reduce, "reduce_max"),
    "ReduceMin": partial(_reduce, "reduce_min"),
    "GlobalAveragePool": partial(_global_pool, "reduce_mean"),
    "GlobalMaxPool": partial(_global_pool, "reduce_max"),
    "ArgMax": _argmax,
    "Softmax": partial(_softmax, "softmax"),
    "LogSoftmax": partial(_softmax, "log_softmax"),
}
