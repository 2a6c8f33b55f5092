"""Builds what follows non-maximum suppression, whose last rows are absent and hold -1."""

from collections.abc import Sequence

import numpy as np

from edgedl.passes.builder import Builder


def reshaped(builder: Builder, name: str, x: str, shape: Sequence[int]) -> str:
    return builder.add("reshape", name, [x], shape=list(shape))


def with_integer(builder: Builder, name: str, operation: str, x: str, number: int) -> str:
    operand = builder.constant(
        f"{name}/number", np.full([1] * len(builder.shape(x)), number), "int32"
    )
    return builder.add("integer", name, [x, operand], operation=operation)


def column(builder: Builder, name: str, rows: str, index: int, count: int | None = None) -> str:
    """Of the first rows of `nms`: 1 has the classes, and 2 the boxes' indices."""
    count = count or builder.shape(rows)[0]
    part = builder.add("slice", name, [rows], starts=[0, index], steps=[1, 1], shape=[count, 1])
    return reshaped(builder, name, part, [count])


def with_entry(builder: Builder, name: str, x: str, axis: int = 0, value: float = 0) -> str:
    """With one more entry at the end of the axis, which is the one that -1 takes."""
    after = [int(index == axis) for index in range(len(builder.shape(x)))]
    return builder.add("pad", name, [x], before=[0] * len(after), after=after, value=value)


def chosen(builder: Builder, name: str, table: str, indices: str) -> str:
    """The table's rows by index, with zeros for the absent ones, as a batch of one."""
    padded = with_entry(builder, f"{name}/all", table)
    rows = builder.add("take", f"{name}/chosen", [padded, indices], axis=0)
    return reshaped(builder, name, rows, [1, *builder.shape(rows)])


def count_present(builder: Builder, name: str, indices: str) -> str:
    """How many of a list of indices are present: the place of the first that is not."""
    ended = with_entry(builder, f"{name}/ended", indices, value=-1)
    absent = with_integer(builder, f"{name}/absent", "less", ended, 0)
    flags = builder.add("convert", f"{name}/flags", [absent])
    return builder.add("argmax", name, [flags], axis=0)
