"""What several rules ask of a node."""

from dataclasses import dataclass

import numpy as np

from edgedl.core.graph import Node
from edgedl.core.numerics import Array
from edgedl.ops import operator_of
from edgedl.passes.editor import Editor

MAX_PROBE_ELEMENTS = 1 << 20  # in a value that a rule computes, to see what some nodes do


def bounds_of(node: Node) -> dict[str, float]:
    return {key: node.attrs[key] for key in ("min", "max") if key in node.attrs}


def constant_operand(editor: Editor, node: Node) -> tuple[str, Array] | None:
    """The computed operand and the constant one, unless the former is broadcast."""
    constants = editor.graph.constants
    if not operator_of(node).broadcasts:
        return None
    x, other = reversed(node.inputs) if node.inputs[0] in constants else node.inputs
    if x in constants or other not in constants or editor.shape(x) != editor.shape(node.outputs[0]):
        return None
    return x, constants[other]


def uniform(array: Array) -> float | None:
    """The number that every element equals."""
    return float(array.flat[0]) if np.all(array == array.flat[0]) else None


@dataclass(frozen=True)
class Affine:
    """source * scale + offset. Both have the source's rank, and broadcast to its shape."""

    source: str
    scale: Array
    offset: Array

    @property
    def per_channel(self) -> bool:
        return self.scale.size == self.scale.shape[-1]


def affine_of(editor: Editor, node: Node) -> Affine | None:
    """What arithmetic with a constant computes, before the node's own bounds."""
    operands = constant_operand(editor, node)
    if not operands:
        return None
    x, constant = operands[0], operands[1].astype(np.float64)
    ones, zeros = np.ones_like(constant), np.zeros_like(constant)
    match node.op, x == node.inputs[0]:
        case "add", _:
            return Affine(x, ones, constant)
        case "sub", True:
            return Affine(x, ones, -constant)
        case "sub", False:
            return Affine(x, -ones, constant)
        case "mul", _:
            return Affine(x, constant, zeros)
        case "div", True if constant.all():
            return Affine(x, 1 / constant, zeros)
    return None
