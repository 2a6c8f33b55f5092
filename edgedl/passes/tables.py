"""Functions of one value that follow each other become one table."""

import math

from edgedl.core.graph import Node
from edgedl.ops.functions import Steps
from edgedl.passes.editor import Editor
from edgedl.passes.operands import affine_of, bounds_of, constant_operand, uniform

_MAX_STEPS = 32  # a longer chain makes several tables


def chain(editor: Editor, node: Node) -> bool:
    second = steps_of(editor, node)
    if not second:
        return False
    source, steps = second
    before = editor.private_producer(source)
    first = steps_of(editor, before) if before else None
    if first and len(first[1]) + len(steps) <= _MAX_STEPS:
        source, steps = first[0], first[1] + steps
    elif node.op not in ("prelu", "div"):  # alone, the others are as cheap as a table
        return False
    as_table(editor, node, source, steps)
    return True


def as_table(editor: Editor, node: Node, source: str, steps: Steps) -> None:
    if steps := _shortened(steps):
        editor.rewrite(node, "table", [source], {"steps": steps})
    else:
        editor.rewrite(node, "reshape", [source], {"shape": list(editor.shape(source))})


def steps_of(editor: Editor, node: Node) -> tuple[str, Steps] | None:
    """The one value that the node is a function of, and that function."""
    if node.op == "table":
        return node.inputs[0], node.attrs["steps"]
    clip = clip_of(node)
    if node.op == "convert":
        return node.inputs[0], clip
    if node.op == "mul" and node.inputs[0] == node.inputs[1]:
        return node.inputs[0], [["square"], *clip]
    operands = constant_operand(editor, node)
    if not operands or (number := uniform(operands[1])) is None:
        return None
    x = operands[0]
    if affine := affine_of(editor, node):
        return x, [["affine", uniform(affine.scale), uniform(affine.offset)], *clip]
    if node.op == "div" and x == node.inputs[1]:
        return x, [["reciprocal"], ["affine", number, 0.0], *clip]
    if node.op == "prelu" and x == node.inputs[0]:
        return x, [["leaky_relu", number], *clip]
    return None


def clip_of(node: Node) -> Steps:
    bounds = bounds_of(node)
    return [["clip", bounds.get("min"), bounds.get("max")]] if bounds else []


def _shortened(steps: Steps) -> Steps:
    """Neighbouring affine steps are merged, and those that change nothing are left out."""
    result: Steps = []
    for step in steps:
        if step[0] == "affine" and result and result[-1][0] == "affine":
            _, scale, offset = result.pop()
            step = ["affine", scale * step[1], offset * step[1] + step[2]]
        if not (step[0] == "affine" and math.isclose(step[1], 1, rel_tol=1e-6) and step[2] == 0):
            result.append(step)
    return result
