"""Fixes the free axes of a model's input."""

from collections.abc import Sequence

from edgedl.core.graph import Shape
from edgedl.errors import require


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
