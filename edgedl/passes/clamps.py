"""Relu and Clip become bounds of the layer before them."""

import math

from edgedl.core.graph import Node
from edgedl.ops import operator_of
from edgedl.passes.editor import Editor
from edgedl.passes.operands import bounds_of, constant_operand, uniform


def bound_as_clamp(editor: Editor, node: Node) -> bool:
    """The minimum or maximum with one number is a clamp."""
    operands = constant_operand(editor, node) if node.op in ("min", "max") else None
    if not operands or (bound := uniform(operands[1])) is None:
        return False
    first = {"max" if node.op == "min" else "min": bound}
    editor.rewrite(node, "convert", [operands[0]], _combined(first, bounds_of(node)))
    return True


def fuse_clamp(editor: Editor, node: Node) -> bool:
    if node.op != "convert":
        return False
    chain = editor.private_chain(node.inputs[0], lambda operator: operator.picks)
    if not chain or not operator_of(layer := chain[-1]).clamps:
        return False
    layer.attrs = layer.attrs | _combined(bounds_of(layer), bounds_of(node))
    editor.bypass(node, chain)
    return True


def _combined(first: dict[str, float], second: dict[str, float]) -> dict[str, float]:
    """The bounds of one clamp that does what two do in turn."""
    low, high = second.get("min", -math.inf), second.get("max", math.inf)
    return second | {key: min(max(bound, low), high) for key, bound in first.items()}
