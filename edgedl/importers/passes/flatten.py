"""A transpose before a dense layer only changes the order in which that reads its weights."""

import math

import numpy as np

from edgedl.graph import Node
from edgedl.importers.passes.editor import Editor


def fold_transpose(editor: Editor, node: Node) -> bool:
    source = editor.producer(node.inputs[0]) if node.op == "dense" else None
    if source and source.op == "reshape":
        source = editor.producer(source.inputs[0])
    if not source or source.op != "transpose":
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
