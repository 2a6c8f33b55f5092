"""Reads a node's attributes and parameters, which come from files and may hold anything."""

import math
from typing import Any

import numpy as np

from edgedl.core.graph import Node, Shape
from edgedl.core.limits import MAX_ELEMENTS
from edgedl.core.numerics import Array
from edgedl.errors import InputError, require

_LARGEST_FLOAT32 = 3.4028234663852886e38


def expect(node: Node, inputs: list[Shape], count: int, *attributes: str) -> None:
    """Refuses another number of inputs, and attributes that would be ignored."""
    require(len(inputs) == count, f"{node.op} takes {count} input(s), not {len(inputs)}")
    unknown = sorted(node.attrs.keys() - attributes)
    require(not unknown, f"{node.op} has no attribute {', '.join(map(repr, unknown))}")
    bounds = [node.attrs.get("min", -math.inf), node.attrs.get("max", math.inf)]
    require(
        all(is_finite(bound) or bound in (-math.inf, math.inf) for bound in bounds)
        and bounds[0] <= bounds[1],
        "'min' and 'max' must be numbers, in that order",
    )


def clamps_of(node: Node) -> tuple[float, float]:
    return node.attrs.get("min", -np.inf), node.attrs.get("max", np.inf)


def clamps_keep_sign(node: Node, non_negative: bool) -> bool:
    """Whether a result cannot be negative after `min` and `max`, given the same before them."""
    return (non_negative and node.attrs.get("max", 0) >= 0) or node.attrs.get("min", -1) >= 0


def is_finite(value: Any) -> bool:
    """Whether it is a number within float32's range."""
    return isinstance(value, int | float) and abs(value) <= _LARGEST_FLOAT32


def _is_whole(value: Any, low: int, high: int) -> bool:
    return isinstance(value, int) and low <= value <= high


def whole(node: Node, name: str, low: int, high: int, default: int | None = None) -> int:
    value: Any = node.attrs.get(name, default)
    require(_is_whole(value, low, high), f"'{name}' must be a whole number from {low} to {high}")
    return int(value)


def wholes(
    node: Node,
    name: str,
    count: int | None,
    low: int,
    high: int = MAX_ELEMENTS,
    default: list[int] | None = None,
) -> list[int]:
    """A list of `count` integers, or of one or more if that is None."""
    values: Any = node.attrs.get(name, default)
    require(
        isinstance(values, list | tuple)
        and (len(values) == count if count else len(values) > 0)
        and all(_is_whole(value, low, high) for value in values),
        f"'{name}' must list {count or 'some'} whole numbers from {low} to {high}",
    )
    return [int(value) for value in values]


def number(node: Node, name: str, default: float | None = None) -> float:
    value: Any = node.attrs.get(name, default)
    require(is_finite(value), f"'{name}' must be a finite number")
    return float(value)


def axis_of(node: Node, shape: Shape) -> int:
    return whole(node, "axis", 0, len(shape) - 1)


def parameter(node: Node, name: str, dtype: str | None = None, shape: Shape | None = None) -> Array:
    array = node.params.get(name)
    if array is None:
        raise InputError(f"{node.op} lacks its parameter '{name}'")
    require(dtype is None or array.dtype == dtype, f"'{name}' must be {dtype}, not {array.dtype}")
    require(shape in (None, array.shape), f"'{name}' must be shaped {shape}, not {array.shape}")
    return array
