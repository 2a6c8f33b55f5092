"""Attention hides scores from a softmax by adding a huge negative number, or minus infinity.

No fixed-point type holds both that and the scores. But a softmax only sees differences, so it is
enough to put the hidden scores a fixed distance below the lowest of their row.
"""

import numpy as np

from edgedl.core.graph import Node
from edgedl.ops import operator_of
from edgedl.ops.functions import Steps, evaluate
from edgedl.passes.editor import Editor
from edgedl.passes.operands import Affine, affine_of, bounds_of, uniform
from edgedl.passes.tables import steps_of

_HIDING = 500  # an offset this far below its row's highest is a mask
_MAX_LOOKBACK = 32
_DISTANCE = 16  # exp(-16) is far below the last bit of a 16-bit share


def bound_mask(editor: Editor, node: Node) -> bool:
    masking = _masking(editor, node) if node.op == "softmax" else None
    if not masking:
        return False
    axis, name, x = node.attrs["axis"], node.inputs[0], masking.source
    hidden = masking.offset < masking.offset.max(axis, keepdims=True) - _HIDING
    least = np.where(hidden, np.inf, masking.offset).min(axis, keepdims=True)
    scale = editor.constant(f"{name}/visible", np.where(hidden, 0, masking.scale))
    offset = editor.constant(f"{name}/mask", np.where(hidden, -_DISTANCE, masking.offset - least))

    lowest = editor.insert("reduce_min", f"{name}/lowest", [x], {"axes": [axis]})
    x = editor.insert("sub", f"{name}/raised", [x, lowest], {"min": 0.0})
    x = editor.insert("mul", f"{name}/cleared", [x, scale], {})
    x = editor.insert("add", f"{name}/masked", [x, offset], {})
    editor.rewrite(node, "softmax", [x], node.attrs)
    return True


def bound_computed_mask(editor: Editor, node: Node) -> bool:
    """The same where the mask depends on the input, as one for padding does. A maximum too."""
    total = (
        editor.private_producer(node.inputs[0]) if node.op in ("softmax", "reduce_max") else None
    )
    if not total or total.op != "add" or bounds_of(total):
        return False
    for x, mask in (total.inputs, total.inputs[::-1]):
        if editor.shape(x) == editor.shape(node.inputs[0]) and (visible := _visible(editor, mask)):
            break
    else:
        return False
    name, axes = node.inputs[0], node.attrs.get("axes") or [node.attrs["axis"]]
    lowest = editor.insert("reduce_min", f"{name}/lowest", [x], {"axes": axes})
    x = editor.insert("sub", f"{name}/raised", [x, lowest], {"min": 0.0})
    x = editor.insert("mul", f"{name}/cleared", [x, visible], {})
    if node.op == "softmax":
        steps = [["affine", _DISTANCE, -_DISTANCE]]
        offset = editor.insert("table", f"{name}/mask", [visible], {"steps": steps})
        editor.rewrite(node, "softmax", [editor.insert("add", name, [x, offset], {})], node.attrs)
    else:
        editor.rewrite(node, "add", [editor.insert(node.op, name, [x], node.attrs), lowest], {})
    return True


def _visible(editor: Editor, mask: str) -> str | None:
    """If the mask is made from truth values: a new value that is 0 where it hides, and else 1."""
    value, moves, later = mask, list[Node](), Steps()
    while len(moves) + len(later) < _MAX_LOOKBACK and (node := editor.producer(value)):
        operator = operator_of(node)
        if operator.moves and operator.picks:
            value, moves = node.inputs[0], [node, *moves]
            continue
        if not (function := steps_of(editor, node)):
            break
        value, steps = function[0], function[1] + later
        if any(_hides(steps[first:]) for first in range(len(function[1]))):
            attrs = {"steps": [*steps, ["greater", -_HIDING]]}
            value = editor.insert("table", f"{mask}/visible", [value], attrs)
            for move in moves:
                value = editor.insert(move.op, f"{mask}/visible", [value], move.attrs)
            return value
        later = steps
    return None


def _hides(steps: Steps) -> bool:
    hidden, shown = np.sort(evaluate(steps, np.array([0, 1])))
    return bool(-np.inf < hidden < -_HIDING and shown == 0)


def _masking(editor: Editor, softmax: Node) -> Affine | None:
    """The sum with a mask that leaves something of each row, and any positive factor after it."""
    factor = 1.0
    for node in editor.private_chain(softmax.inputs[0], lambda op: op.name in ("mul", "div")):
        affine = None if bounds_of(node) else affine_of(editor, node)
        if not affine or (scale := uniform(affine.scale)) is None or scale <= 0:
            return None
        offset, factor = factor * affine.offset, factor * scale
        highest = offset.max(softmax.attrs["axis"], keepdims=True)
        if np.all(np.abs(highest) < _HIDING) and np.any(offset < highest - _HIDING):
            return Affine(affine.source, np.full(offset.shape, factor), offset)
    return None
