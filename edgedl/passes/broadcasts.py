"""Arithmetic broadcasts by itself, so an operand need not be expanded first."""

from edgedl.core.graph import Node
from edgedl.ops import operator_of
from edgedl.passes.editor import Editor


def skip_expansion(editor: Editor, node: Node) -> bool:
    if not operator_of(node).broadcasts:
        return False
    for index, (value, other) in enumerate((node.inputs, node.inputs[::-1])):
        gather = editor.producer(value)
        if gather and gather.op == "gather":
            (source,), axis = gather.inputs, gather.attrs["axis"]
            if editor.shape(source)[axis] == 1 and editor.shape(other)[axis] > 1:
                inputs = [other, source] if index else [source, other]
                editor.rewrite(node, node.op, inputs, node.attrs)
                return True
    return False
