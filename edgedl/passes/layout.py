"""Sinks transposes and reshapes through the graph, until they cancel or reach an output.

The graph is rebuilt in one pass. A transpose makes no node: it only changes the `View` through
which a stored value is seen. Operators that work in any order of axes run on what is stored, with
their attributes reordered. Elements move only for an operator that needs one order.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from edgedl.core.graph import Graph, Node, Port, Shape
from edgedl.ops import operator_of
from edgedl.passes.builder import Builder

Frame = Sequence[int | None]  # for each stored axis, the view's axis; None is an extra axis of 1


@dataclass(frozen=True)
class PortLayout:
    """How the chip stores an input."""

    perm: Shape
    shape: Shape


@dataclass(frozen=True)
class View:
    """A tensor of `shape`. Transposed by `order`, its elements are those of the stored `value`."""

    value: str
    shape: Shape
    order: Shape

    def long_axes(self, order: Iterable[int]) -> list[int]:
        return [axis for axis in order if self.shape[axis] > 1]

    def is_stored_in(self, order: Iterable[int]) -> bool:
        return self.long_axes(order) == self.long_axes(self.order)

    def transposed(self, perm: Sequence[int]) -> "View":
        order = tuple(perm.index(axis) for axis in self.order)
        return View(self.value, permuted(self.shape, perm), order)


def permuted(shape: Shape, perm: Iterable[int]) -> Shape:
    return tuple(shape[axis] for axis in perm)


def in_order(shape: Shape) -> Shape:
    return tuple(range(len(shape)))


def sink_transposes(graph: Graph, inputs: Sequence[PortLayout]) -> Graph:
    """A new graph that takes its inputs in the given layouts."""
    return _Rebuild(graph).run(inputs)


class _Rebuild:
    def __init__(self, old: Graph) -> None:
        self.old, self.new = old, Graph(rounding=old.rounding)
        self.builder = Builder(self.new)
        self.views: dict[str, View] = {}  # by the old graph's names
        self.moved: dict[tuple[str, str, Shape], str] = {}  # so that no move is made twice
        self.positions: dict[str, int] = {}

    def run(self, inputs: Sequence[PortLayout]) -> Graph:
        for port, layout in zip(self.old.inputs, inputs, strict=True):
            self.add_input(port, layout)
        for name, array in self.old.constants.items():
            value = self.builder.value(name, array.shape, array.dtype.name)
            self.new.constants[value] = array
            self.bind(name, View(value, array.shape, in_order(array.shape)))
        for node in self.old.nodes:
            self.add_node(node)
        for port in self.old.outputs:
            self.add_output(port)
        self.drop_unread_constants()
        return self.new

    def bind(self, name: str, view: View) -> None:
        self.views[name] = view
        if name in self.old.statistics:
            self.new.statistics.setdefault(view.value, self.old.statistics[name])

    def add_input(self, port: Port, layout: PortLayout) -> None:
        kind = self.old.types[port.value]
        value = self.builder.value(port.value, layout.shape, kind.dtype)
        perm = None if layout.perm == in_order(port.shape) else layout.perm
        self.new.inputs.append(replace(port, value=value, perm=perm))
        view = View(value, port.shape, layout.perm).transposed(port.perm or in_order(port.shape))
        self.bind(port.value, self.reshaped(view, kind.shape))

    def add_output(self, port: Port) -> None:
        old_perm = port.perm or in_order(port.shape)
        view = self.reshaped(self.views[port.value], permuted(port.shape, old_perm))
        view = view.transposed(np.argsort(old_perm).tolist())
        value = view.value
        # Every port has a value of its own, which a node computes.
        if value in self.new.constants:
            value = self.builder.add("convert", port.value, [value])
        elif any(value == other.value for other in self.new.inputs + self.new.outputs):
            shape = list(self.builder.shape(value))
            value = self.builder.add("reshape", port.value, [value], shape=shape)
        self.copy_statistics(view.value, value)
        perm = None if view.is_stored_in(in_order(port.shape)) else view.order
        self.new.outputs.append(replace(port, value=value, perm=perm))

    def add_node(self, node: Node) -> None:
        views = [self.views[name] for name in node.inputs]
        shapes = [self.old.types[name].shape for name in node.outputs]
        if node.op == "transpose":
            results = [views[0].transposed(node.attrs["perm"])]
        elif node.op == "reshape":
            results = [self.reshaped(views[0], shapes[0])]
        elif operator_of(node).any_axis_order:
            leader = self.leader(views)
            frame = self.frame(leader, _axes_in_use(node, [v.shape for v in views] + shapes))
            inputs = [self.stored(v, leader.order, _framed(v.shape, frame, 1)) for v in views]
            (value,) = self.append(node, inputs, _framed_attrs(node, frame))
            results = [View(value, shapes[0], leader.order)]
        else:
            inputs = [self.stored(view, in_order(view.shape), view.shape) for view in views]
            values = self.append(node, inputs, node.attrs)
            results = [View(v, s, in_order(s)) for v, s in zip(values, shapes, strict=True)]
        for name, view in zip(node.outputs, results, strict=True):
            self.bind(name, view)

    def append(self, node: Node, inputs: list[str], attrs: dict[str, Any]) -> list[str]:
        values = self.builder.append(
            replace(node, name=node.outputs[0], inputs=inputs, attrs=attrs)
        )
        self.positions.update(dict.fromkeys(values, len(self.new.nodes)))
        return values

    def leader(self, views: list[View]) -> View:
        """The operand whose order the others take: the cheapest, then the largest and latest."""
        computed = [view for view in views if view.value not in self.new.constants] or views
        moved = {
            order: sum(math.prod(v.shape) for v in computed if not v.is_stored_in(order))
            for order in {view.order for view in computed}
        }
        return max(
            computed,
            key=lambda v: (-moved[v.order], math.prod(v.shape), self.positions.get(v.value, 0)),
        )

    def frame(self, view: View, in_use: set[int]) -> Frame:
        """The stored value's own axes if they serve, which saves a reshape."""
        stored, long_axes = self.builder.shape(view.value), view.long_axes(view.order)
        alike = permuted(view.shape, long_axes) == tuple(size for size in stored if size > 1)
        if not alike or not in_use <= set(long_axes):
            return view.order
        return [long_axes.pop(0) if size > 1 else None for size in stored]

    def reshaped(self, view: View, shape: Shape) -> View:
        """Axes that merge must be stored side by side. All else stays in the stored order."""
        if shape == view.shape:
            return view
        blocks = matching_blocks(view.shape, shape)
        ranked = sorted(blocks, key=lambda block: min(map(view.order.index, block[0])))
        old_order = _units_first(view.shape, [axis for old, _ in ranked for axis in old])
        value = view.value
        if not view.is_stored_in(old_order):
            value = self.stored(view, old_order, permuted(view.shape, old_order))
        if ranked == blocks:
            return View(value, shape, in_order(shape))
        return View(value, shape, _units_first(shape, [axis for _, new in ranked for axis in new]))

    def stored(self, view: View, order: Shape, shape: Shape) -> str:
        """A value of `shape` that holds the view's elements in the given order of axes."""
        value = view.value
        if not view.is_stored_in(order):
            value = self.move("reshape", value, permuted(view.shape, view.order))
            value = self.move("transpose", value, tuple(map(view.order.index, order)))
        return self.move("reshape", value, shape)

    def move(self, op: str, value: str, how: Shape) -> str:
        if op == "reshape" and self.builder.shape(value) == how:
            return value
        if (op, value, how) not in self.moved:
            name = f"{value}/{op}"
            if value in self.new.constants:
                array = getattr(self.new.constants[value], op)(how)
                result = self.builder.constant(name, np.ascontiguousarray(array), array.dtype.name)
            else:
                attrs = {"shape" if op == "reshape" else "perm": list(how)}
                (result,) = self.builder.append(Node(op, name, [value], [], attrs))
            self.copy_statistics(value, result)
            self.moved[op, value, how] = result
        return self.moved[op, value, how]

    def copy_statistics(self, source: str, target: str) -> None:
        if source in self.new.statistics:
            self.new.statistics[target] = self.new.statistics[source]

    def drop_unread_constants(self) -> None:
        read = {name for node in self.new.nodes for name in node.inputs}
        for name in self.new.constants.keys() - read:
            del self.new.constants[name], self.new.types[name]
            self.new.statistics.pop(name, None)


def _axes_in_use(node: Node, shapes: list[Shape]) -> set[int]:
    named = [node.attrs["axis"]] if "axis" in node.attrs else node.attrs.get("axes", [])
    return {axis for shape in shapes for axis, size in enumerate(shape) if size > 1} | set(named)


def _framed(entries: Sequence[int], frame: Frame, extra: int) -> Shape:
    return tuple(extra if axis is None else entries[axis] for axis in frame)


def _framed_attrs(node: Node, frame: Frame) -> dict[str, Any]:
    attrs, framed = node.attrs, dict(node.attrs)
    for key, extra in operator_of(node).per_axis.items():
        framed[key] = list(_framed(attrs[key], frame, extra))
    if "axis" in attrs:
        framed["axis"] = frame.index(attrs["axis"])
    if "axes" in attrs:
        framed["axes"] = sorted(map(frame.index, attrs["axes"]))
    return framed


def _units_first(shape: Shape, long_axes: list[int]) -> Shape:
    return (*(axis for axis, size in enumerate(shape) if size == 1), *long_axes)


def matching_blocks(old: Shape, new: Shape) -> list[tuple[list[int], list[int]]]:
    """The shortest runs of old and new axes that hold the same elements, axes of 1 aside."""
    olds, news = ([axis for axis, size in enumerate(shape) if size > 1] for shape in (old, new))
    blocks = []
    while olds:
        left, right = [olds.pop(0)], [news.pop(0)]
        while surplus := math.prod(permuted(old, left)) - math.prod(permuted(new, right)):
            if surplus > 0:
                right.append(news.pop(0))
            else:
                left.append(olds.pop(0))
        blocks.append((left, right))
    return blocks
