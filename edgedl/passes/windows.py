"""Rules for the windows of convolutions and pools."""

from edgedl.core.graph import Node
from edgedl.passes.editor import Editor


def whole_image_pool(editor: Editor, node: Node) -> bool:
    """An average over the whole image is a reduction."""
    if node.op != "average_pool" or any(node.attrs["pads"]):
        return False
    if tuple(node.attrs["kernel"]) != editor.shape(node.inputs[0])[1:3]:
        return False
    editor.rewrite(node, "reduce_mean", node.inputs, {"axes": [1, 2]})
    return True


def mean_of_one(editor: Editor, node: Node) -> bool:
    shape = editor.shape(node.outputs[0])
    if node.op != "reduce_mean" or editor.shape(node.inputs[0]) != shape:
        return False
    editor.rewrite(node, "reshape", node.inputs, {"shape": list(shape)})
    return True


def fold_zero_pad(editor: Editor, node: Node) -> bool:
    """A convolution pads with zeros by itself."""
    pad = editor.producer(node.inputs[0]) if node.op == "conv" else None
    if not pad or pad.op != "pad":
        return False
    if pad.attrs.get("mode", "constant") != "constant" or pad.attrs.get("value"):
        return False
    before, after = pad.attrs["before"], pad.attrs["after"]
    if before[0] or after[0] or before[3] or after[3]:
        return False
    pads = [a + b for a, b in zip(node.attrs["pads"], before[1:3] + after[1:3], strict=True)]
    inputs = pad.inputs + node.inputs[1:]
    editor.rewrite(node, "conv", inputs, node.attrs | {"pads": pads}, node.params)
    return True
