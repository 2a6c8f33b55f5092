"""The sum of a layer's output and another value is computed by that layer, with one rounding."""

from edgedl.core.graph import Node
from edgedl.ops import operator_of
from edgedl.passes.editor import Editor
from edgedl.passes.operands import bounds_of


def fuse_residual(editor: Editor, node: Node) -> bool:
    if node.op != "add" or any(value in editor.graph.constants for value in node.inputs):
        return False
    earlier, later = sorted(node.inputs, key=editor.position)
    if editor.shape(earlier) != editor.shape(later):
        return False
    for value, residual in ((later, earlier), (earlier, later)):
        layer = editor.private_producer(value)
        if layer and operator_of(layer).weighted and not (layer.inputs[1:] or bounds_of(layer)):
            inputs = [*layer.inputs, residual]
            editor.rewrite(node, layer.op, inputs, layer.attrs | bounds_of(node), layer.params)
            return True
    return False
