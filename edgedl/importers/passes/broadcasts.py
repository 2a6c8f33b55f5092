"""Arithmetic broadcasts by itself, so an operand need not be expanded first."""

from edgedl.graph import Node
from edgedl.importers.passes.editor import Editor
from edgedl.importers.passes.operands import BINARY


def skip_expansion(editor: Editor, node: Node) -> bool:
    if node.op not in BINARY:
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
