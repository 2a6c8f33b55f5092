"""What is cut out of a join comes from its parts, so that it never shares the join's exponent."""

from dataclasses import replace

import numpy as np

from edgedl.core.graph import Node
from edgedl.ops import operator_of
from edgedl.passes.editor import Editor


def slice_of_join(editor: Editor, node: Node) -> bool:
    join = editor.producer(node.inputs[0]) if node.op == "slice" else None
    if not join or join.op != "concat" or node.attrs["steps"][join.attrs["axis"]] != 1:
        return False
    axis, pieces = join.attrs["axis"], []
    first = node.attrs["starts"][axis]
    last = first + node.attrs["shape"][axis]
    for part in join.inputs:
        size = editor.shape(part)[axis]
        if kept := range(max(first, 0), min(last, size)):
            attrs = {key: list(entries) for key, entries in node.attrs.items()}
            attrs["starts"][axis], attrs["shape"][axis] = kept.start, len(kept)
            pieces.append((part, attrs))
        first, last = first - size, last - size
    if len(pieces) > 1:
        parts = [
            part if _is_whole(editor, part, attrs) else _sliced(editor, node, part, attrs)
            for part, attrs in pieces
        ]
        editor.rewrite(node, "concat", parts, {"axis": axis})
    elif _is_whole(editor, *pieces[0]):
        editor.rewrite(node, "reshape", [pieces[0][0]], {"shape": node.attrs["shape"]})
    else:
        editor.rewrite(node, "slice", [pieces[0][0]], pieces[0][1])
    return True


def slice_of_slice(editor: Editor, node: Node) -> bool:
    first = editor.producer(node.inputs[0]) if node.op == "slice" else None
    if not first or first.op != "slice":
        return False
    origin, stride = np.array(first.attrs["starts"]), np.array(first.attrs["steps"])
    starts, steps = origin + stride * node.attrs["starts"], stride * node.attrs["steps"]
    attrs = node.attrs | {"starts": starts.tolist(), "steps": steps.tolist()}
    editor.rewrite(node, "slice", first.inputs, attrs)
    return True


def join_of_joins(editor: Editor, node: Node) -> bool:
    if node.op != "concat":
        return False
    if len(node.inputs) == 1:
        editor.rewrite(node, "reshape", node.inputs, {"shape": list(editor.shape(node.inputs[0]))})
        return True
    parts = []
    for value in node.inputs:
        inner = editor.private_producer(value)
        is_join = inner and inner.op == "concat" and inner.attrs == node.attrs
        parts += inner.inputs if inner and is_join else [value]
    if parts == node.inputs:
        return False
    editor.rewrite(node, "concat", parts, node.attrs)
    return True


def _is_whole(editor: Editor, part: str, attrs: dict[str, list[int]]) -> bool:
    return tuple(attrs["shape"]) == editor.shape(part) and min(attrs["steps"]) > 0


def _sliced(editor: Editor, node: Node, part: str, attrs: dict[str, list[int]]) -> str:
    name = f"{node.outputs[0]}/part"
    if part in editor.graph.constants:
        (cut,) = operator_of(node).real(
            replace(node, attrs=attrs), [editor.graph.constants[part][None]]
        )
        return editor.constant(name, cut[0])
    value = editor.insert("slice", name, [part], attrs)
    editor.copy_statistics(part, value)
    return value
