"""Rules for the transposes that sinking leaves, and for reversals."""

import math

import numpy as np

from edgedl.core.graph import Node
from edgedl.passes.editor import Editor
from edgedl.passes.layout import matching_blocks


def _transpose_before(editor: Editor, node: Node) -> Node | None:
    """The transpose that the node reads, directly or reshaped."""
    source = editor.producer(node.inputs[0])
    if source and source.op == "reshape":
        source = editor.producer(source.inputs[0])
    return source if source and source.op == "transpose" else None


def merge_transposes(editor: Editor, node: Node) -> bool:
    """Two are one if the second moves only whole runs of the first one's axes."""
    first = _transpose_before(editor, node) if node.op == "transpose" else None
    if not first:
        return False
    shape = editor.shape(first.outputs[0])
    blocks = matching_blocks(shape, editor.shape(node.inputs[0]))
    if any(len(merged) > 1 for _, merged in blocks):
        return False
    runs = {merged: run for run, (merged,) in blocks}
    order = [axis for axis, size in enumerate(shape) if size == 1]
    order += [axis for merged in node.attrs["perm"] for axis in runs.get(merged, [])]
    attrs = {"perm": [first.attrs["perm"][axis] for axis in order]}
    moved = editor.insert("transpose", f"{node.outputs[0]}/merged", first.inputs, attrs)
    editor.copy_statistics(node.outputs[0], moved)
    editor.rewrite(node, "reshape", [moved], {"shape": list(editor.shape(node.outputs[0]))})
    return True


def fold_into_dense(editor: Editor, node: Node) -> bool:
    """A transpose before a flatten only changes the order in which the weights are read."""
    source = _transpose_before(editor, node) if node.op == "dense" else None
    if not source:
        return False
    weights, perm = node.params["weights"], source.attrs["perm"]
    shape = editor.shape(source.outputs[0])
    # The axes from `first` on make up one row of the layer's input. The others must not move.
    first = next((a for a in range(len(shape)) if math.prod(shape[a:]) == weights.shape[1]), None)
    if first is None or perm[:first] != list(range(first)):
        return False
    unflattened = weights.reshape(-1, *shape[first:])
    weights = unflattened.transpose(0, *np.argsort(perm[first:]) + 1).reshape(weights.shape)
    x = editor.reshaped(source.inputs[0], editor.shape(node.inputs[0]))
    params = node.params | {"weights": np.ascontiguousarray(weights)}
    editor.rewrite(node, "dense", [x, *node.inputs[1:]], node.attrs, params)
    return True


def fold_reversal(editor: Editor, node: Node) -> bool:
    """Weights that span a whole reversed axis are reversed instead."""
    source = editor.producer(node.inputs[0]) if node.op in ("dense", "conv") else None
    while source and source.op == "reshape":
        source = editor.producer(source.inputs[0])
    if not source or source.op != "gather":
        return False
    shape, axis = editor.shape(source.inputs[0]), source.attrs["axis"]
    if list(source.attrs["indices"]) != list(reversed(range(shape[axis]))):
        return False
    weights, taken = node.params["weights"], editor.shape(node.inputs[0])
    if node.op == "dense":
        inner = math.prod(shape[axis + 1 :])
        if weights.shape[1] % (shape[axis] * inner):
            return False
        flipped = weights.reshape(-1, shape[axis], inner)[:, ::-1].reshape(weights.shape)
    else:
        place = math.prod(shape[:axis]), shape[axis]
        axis = next((a for a in (1, 2) if (math.prod(taken[:a]), taken[a]) == place), 0)
        span = (weights.shape[axis] - 1) * node.attrs["dilations"][axis - 1] + 1
        if not axis or span != taken[axis] or any(node.attrs["pads"][axis - 1 :: 2]):
            return False
        flipped = np.flip(weights, axis)
    params = node.params | {"weights": np.ascontiguousarray(flipped)}
    inputs = [editor.reshaped(source.inputs[0], taken), *node.inputs[1:]]
    editor.rewrite(node, node.op, inputs, node.attrs, params)
    return True
