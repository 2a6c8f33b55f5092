"""Converters for comparisons, logic and choices.

A truth value is 0 or 1: int32 where integers were compared, and otherwise a real number.
"""

from typing import Any

import numpy as np

from edgedl.core.numerics import Array
from edgedl.importers import emit, integers
from edgedl.importers.site import FloatSite
from edgedl.passes.builder import check_shape
from edgedl.passes.operands import uniform

_MIRRORED = {"less": "greater", "greater": "less", "equal": "equal"}
_LOWEST = np.finfo(np.float32).min


def compare(relation: str, site: FloatSite[Any], negated: bool = False) -> str:
    """`relation` is less, greater or equal."""
    if integers.any_computed(site):
        a, b = integers.operand(site, 0), integers.operand(site, 1)
    else:
        a, b = (
            site.constant_value(np.nan_to_num(site.constant(index, "bound").astype(np.float32)))
            if site.is_constant(index)
            else site.real(index)
            for index in (0, 1)
        )
    truth = related(site, relation, a, b)
    return _broadcast(site, negation(site, truth) if negated else truth)


def related(site: FloatSite[Any], relation: str, a: str, b: str) -> str:
    constants = site.builder.graph.constants
    if integers.is_int32(site, a) or integers.is_int32(site, b):
        if relation == "greater":
            return integers.apply(site, "less", b, a)
        return integers.apply(site, relation, a, b)
    if a in constants:
        a, b, relation = b, a, _MIRRORED[relation]
    bound = uniform(constants[b]) if b in constants else None
    if bound is None:
        a, bound = emit.broadcast(site.builder, "sub", site.name, a, b), 0.0
    return site.add("table", a, steps=[[relation, bound]])


def negation(site: FloatSite[Any], truth: str) -> str:
    if integers.is_int32(site, truth):
        return integers.apply(site, "equal", truth, integers.constant(site, 0))
    return site.add("table", truth, steps=[["less", 0.5]])


def is_nonzero(site: FloatSite[Any], x: str) -> str:
    zero = integers.constant(site, 0) if integers.is_int32(site, x) else site.constant_value(0)
    return negation(site, related(site, "equal", x, zero))


def connect(op: str, site: FloatSite[Any]) -> str:
    """And is `min`, and or is `max`."""
    return emit.broadcast(site.builder, op, site.name, truth_of(site, 0), truth_of(site, 1))


def truth_of(site: FloatSite[Any], index: int) -> str:
    """As a real number."""
    return integers.to_real(site, site.moved(index))


def one_hot(site: FloatSite[Any], classes: Array, axis: int, off: float, on: float) -> str:
    """A new axis of the first input, along which it is compared with each of the classes."""
    shape, x = site.shape(), integers.from_real(site, site.moved())
    x = emit.reshape(site.builder, site.name, x, (*shape[:axis], 1, *shape[axis:]))
    along = integers.constant(site, classes.reshape(-1, *[1] * len(shape[axis:])))
    truth = integers.to_real(site, related(site, "equal", x, along))
    return site.add("table", truth, steps=[["affine", float(on - off), float(off)]])


def where(site: FloatSite[Any]) -> str:
    """The sum of both choices, each cleared where the other is taken."""
    if integers.any_computed(site, 1, 2) or integers.are_constant(site, 1, 2):
        condition, a, b = (integers.operand(site, index) for index in range(3))
        step = integers.apply(site, "mul", integers.apply(site, "sub", a, b), condition)
        return integers.apply(site, "add", step, b)
    terms = _fixed_terms(site) if site.is_constant(0) else _computed_terms(site)
    total = emit.broadcast(site.builder, "add", site.name, *terms) if terms[1:] else terms[0]
    return _broadcast(site, total)


def _fixed_terms(site: FloatSite[Any]) -> list[str]:
    condition, terms = site.constant(0, "condition").astype(bool), []
    for index, taken in ((1, condition), (2, ~condition)):
        if taken.all():
            return [site.real(index)]
        if site.is_constant(index):
            check_shape(np.broadcast_shapes(taken.shape, site.shape(index), (1,)))
            terms.append(site.mask_value(np.where(taken, site.constant(index, "choice"), 0)))
        else:
            terms.append(site.with_constant("mul", site.real(index), taken))
    return terms


def _computed_terms(site: FloatSite[Any]) -> list[str]:
    condition, terms = truth_of(site, 0), []
    for index, taken in ((1, condition), (2, negation(site, condition))):
        if site.is_computed(index):
            terms.append(emit.broadcast(site.builder, "mul", site.name, site.real(index), taken))
        elif (choice := site.constant(index, "choice").astype(np.float32)).any():
            terms.append(site.with_constant("mul", taken, np.maximum(choice, _LOWEST)))
    return terms or [site.with_constant("mul", condition, 0)]


def _broadcast(site: FloatSite[Any], x: str) -> str:
    """To the shape of all inputs together."""
    shape = np.broadcast_shapes(*map(site.shape, range(len(site.inputs))))
    return emit.expand(site.builder, site.name, x, shape)
