"""Fixes the free axes of a model's input, or its very value."""

from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from edgedl.core.graph import Shape
from edgedl.core.numerics import Array
from edgedl.errors import InputError, require


def check_names(names: list[str], shapes: Collection[str], constants: Collection[str]) -> None:
    """Of the model's inputs, and of those that the user gave a shape or a value."""
    for option, given in (("--input-shape", shapes), ("--constant", constants)):
        for name in given:
            require(name in names, f"{option} names '{name}', but the inputs are {names}")
    require(len(constants) < len(names), "every input is constant: one has to take the data")


def settle_shape(name: str, declared: Sequence[int | str], given: Shape | None) -> Shape:
    """Free axes are declared by their names. The first axis is the batch, which may be left out."""
    sizes = [size if isinstance(size, int) else None for size in declared]
    stated = f"the input '{name}' has the shape ({','.join(map(str, declared))})"
    if given is None:
        example = ",".join(str(size or ("SIZE" if axis else 1)) for axis, size in enumerate(sizes))
        advice = f"fix its free axes with --input-shape {name}={example}"
        require(None not in sizes[1:], f"{stated}: {advice}")
        return tuple(1 if size is None else size for size in sizes)
    shape = (1, *given) if len(given) == len(sizes) - 1 else tuple(given)
    fits = len(shape) == len(sizes) and all(
        size in (None, wanted) for size, wanted in zip(sizes[1:], shape[1:], strict=True)
    )
    require(fits, f"{stated}, but --input-shape gives {tuple(given)}")
    return shape


def settle_value(name: str, shape: Shape, dtype: DTypeLike, given: ArrayLike) -> Array:
    """An input that never changes. One number fills it."""
    try:
        numbers = np.asarray(given, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"--constant {name} must be numbers, not {given!r}") from error
    fits = numbers.size in (1, np.prod(shape))
    require(fits, f"the input '{name}' has the shape {shape}, but --constant gives {numbers.shape}")
    with np.errstate(all="ignore"):
        value = np.resize(numbers, shape).astype(dtype)
    exact = value.dtype.kind == "f" or (value == np.resize(numbers, shape)).all()
    holds = exact and np.isfinite(value).all()
    require(holds, f"the input '{name}' is {value.dtype}, which cannot hold its --constant")
    return value
