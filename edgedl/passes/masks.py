"""Attention hides scores from a softmax by adding a huge negative number, or minus infinity.

No fixed-point type holds both that and the scores. But a softmax only sees differences, so it is
enough to put the hidden scores a fixed distance below the lowest of their row.
"""

import numpy as np

from edgedl.core.graph import Node
from edgedl.passes.editor import Editor
from edgedl.passes.operands import Affine, affine_of, bounds_of, uniform

_HIDING = 500  # an offset this far below its row's highest is a mask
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
