"""Keeps squares from being rounded on their way to a root or a logarithm.

A square needs twice the bits of its root. So a *power*, which is a table that ends in a square, is
put off past whatever only moves or scales it. A sum of powers becomes a `log_sum`, followed by a
table that undoes the logarithm. That table is a power again, and merges with the root or the log.
"""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgedl.core.graph import Graph, Node
from edgedl.core.numerics import Array
from edgedl.ops import operator_of
from edgedl.ops.functions import Steps, stays_non_negative
from edgedl.ops.log_sum import MAX_TERMS
from edgedl.ops.pooling import slides_of
from edgedl.passes.editor import Editor, apply_rules, drop_unused
from edgedl.passes.operands import affine_of, bounds_of, uniform
from edgedl.passes.tables import as_table, clip_of, steps_of

_SQUARES: Steps = [["square"], ["pow", 2]]
_EXP2: Steps = [["exp2"]]


@dataclass(frozen=True)
class Sums:
    """Along an axis, each result is a row of `factors` times the elements from its start on."""

    axis: int
    starts: list[int]
    factors: Array

    @classmethod
    def of_matrix(cls, axis: int, matrix: Array) -> "Sums":
        """Leaves out the zeros on both sides, as of a mel filter."""
        used = matrix > 0
        firsts, ends = used.argmax(1), used.shape[1] - used[:, ::-1].argmax(1)
        width = int(np.max(ends - firsts, where=used.any(1), initial=1))
        starts = np.minimum(firsts, used.shape[1] - width)
        factors = np.take_along_axis(matrix, np.add.outer(starts, np.arange(width)), 1)
        return cls(axis, starts.tolist(), factors)

    @classmethod
    def each_alone(cls, shape: tuple[int, ...]) -> "Sums":
        axis = int(np.argmin(shape))
        return cls(axis, list(range(shape[axis])), np.ones((shape[axis], 1)))

    def insert(self, editor: Editor, inputs: list[str], reads: str) -> str:
        attrs = {"axis": self.axis, "starts": self.starts, "reads": reads}
        params = {"factors": self.factors.astype(np.float32)}
        return editor.insert("log_sum", f"{inputs[0]}/log_sum", inputs, attrs, params)


def keep_powers_exact(graph: Graph) -> None:
    apply_rules(graph, [_centre_variance])
    apply_rules(graph, [_merge, _put_off, _weigh, _sum, _add, _divide, _divide_by_root])


def read_as_floats(graph: Graph, readings: Container[tuple[str, str]]) -> None:
    """Makes nodes take values as powers, from float32. Each pair has a node's name and a value."""
    powers: dict[str, str] = {}

    def power(editor: Editor, value: str) -> str:
        if value not in powers:
            logarithm = Sums.each_alone(editor.shape(value)).insert(editor, [value], "floats")
            powers[value] = editor.insert("table", f"{value}/power", [logarithm], {"steps": _EXP2})
        return powers[value]

    def rule(editor: Editor, node: Node) -> bool:
        operands = [power(editor, x) if (node.name, x) in readings else x for x in node.inputs]
        editor.rewrite(node, node.op, operands, node.attrs, node.params)
        return False

    apply_rules(graph, [rule])
    keep_powers_exact(graph)
    drop_unused(graph)


def spell_out_layer_norms(graph: Graph, names: Container[str]) -> None:
    """Turns those with these names into arithmetic, in which each row may have its own units."""

    def rule(editor: Editor, node: Node) -> bool:
        if node.op != "layer_norm" or node.name not in names:
            return False
        (x,), (name,), rank = node.inputs, node.outputs, len(editor.shape(node.inputs[0]))
        axes = {"axes": list(range(node.attrs["axis"], rank))}
        mean = editor.insert("reduce_mean", f"{name}/mean", [x], axes)
        centred = editor.insert("sub", f"{name}/centred", [x, mean], {})
        squares = editor.insert("table", f"{name}/squares", [centred], {"steps": _SQUARES[:1]})
        variance = editor.insert("reduce_mean", f"{name}/variance", [squares], axes)
        root = {"steps": [["affine", 1.0, node.attrs["epsilon"]], ["sqrt"]]}
        deviation = editor.insert("table", f"{name}/deviation", [variance], root)
        op, operands = "div", [centred, deviation]
        for key, next_op, neutral in (("scale", "mul", 1), ("bias", "add", 0)):
            array = np.expand_dims(node.params[key], tuple(range(node.attrs["axis"])))
            if uniform(array) != neutral:
                value = editor.insert(op, f"{name}/{op}", operands, {})
                op, operands = next_op, [value, editor.constant(f"{name}/{key}", array)]
        editor.rewrite(node, op, operands, {})
        return False

    apply_rules(graph, [rule])
    keep_powers_exact(graph)
    drop_unused(graph)


def compresses(node: Node) -> bool:
    """Whether it is a table that starts with a root or a logarithm."""
    bends = curves(node.attrs["steps"]) if node.op == "table" else []
    return any(
        name in ("log", "sqrt", "rsqrt") or (name == "pow" and abs(arguments[0]) < 1)
        for name, *arguments in bends[:1]
    )


def curves(steps: Steps) -> Steps:
    """Those that change how many decades a value spans."""
    return [step for step in steps if step[0] not in ("affine", "clip", "abs")]


def logarithms(graph: Graph) -> set[str]:
    """The values that stand for powers. They have a range of their own, whatever the data is."""
    found = set()
    for node in graph.nodes:
        steps = node.attrs["steps"] if node.op == "table" else []
        if node.op == "log_sum" or steps[-1:] == [["log2"]]:
            found.update(node.outputs)
        if steps[:1] == _EXP2 or node.attrs.get("reads") == "logarithms":
            found.update(node.inputs)
    return found


def sums_of(graph: Graph, node: Node) -> tuple[list[Sums], Steps] | None:
    """What a node that only adds up its input does: along each axis, and then to the results."""
    shape = graph.types[node.inputs[0]].shape
    steps: Steps = []
    if node.op in ("reduce_sum", "reduce_mean"):
        lengths = {axis: shape[axis] for axis in node.attrs["axes"]}
        averages = operator_of(node).averages
        sums = [Sums(a, [0], np.full((1, n), 1 / n if averages else 1)) for a, n in lengths.items()]
    elif node.op == "average_pool":
        sums = list(_pooling(node, shape))
    elif (matrix := _matrix(node)) is not None and matrix.min() >= 0:
        if (bias := uniform(node.params["bias"])) is None:
            return None
        sums = [Sums.of_matrix(len(shape) - 1, matrix)]
        steps = [["affine", 1.0, bias], *clip_of(node)]
    else:
        return None
    sums = [s for s in sums if s.factors.size > 1 or shape[s.axis] > 1] or sums[:1]
    return (sums, steps) if all(s.factors.shape[1] <= MAX_TERMS for s in sums) else None


def _matrix(node: Node) -> Array | None:
    """The weights of a layer that works on each position alone."""
    attrs = node.attrs
    if not operator_of(node).weighted or len(node.inputs) > 1 or any(attrs.get("pads", ())):
        return None
    weights = node.params["weights"]
    if weights[0].size > weights.shape[-1] or max(attrs.get("strides", [1])) > 1:
        return None
    groups, rows = attrs.get("groups", 1), weights.reshape(len(weights), -1)
    in_group = np.eye(groups).repeat(len(rows) // groups, 0).repeat(rows.shape[1], 1)
    return np.tile(rows, groups) * in_group


def _pooling(node: Node, shape: tuple[int, ...]) -> Iterator[Sums]:
    for axis, slide in enumerate(slides_of(node, shape), 1):
        span = (slide.taps - 1) * slide.dilation + 1
        width = min(span, slide.size)
        starts = slide.starts().clip(0, slide.size - width)
        taps = np.add.outer(starts - slide.starts(), np.arange(width))
        is_read = (taps >= 0) & (taps < span) & (taps % slide.dilation == 0)
        counts = slide.counts(bool(node.attrs.get("count_pads"))).clip(1)
        yield Sums(axis, starts.tolist(), is_read / counts[:, None])


def _unsigned(editor: Editor, value: str) -> tuple[str, Steps] | None:
    """What the value is a function of, and that function, if it cannot be negative."""
    node = editor.producer(value)
    found = steps_of(editor, node) if node else None
    return found if found and stays_non_negative(found[1], False) else None


def _power(editor: Editor, value: str) -> tuple[str, Steps] | None:
    """The same, if the value is a power."""
    found = _unsigned(editor, value)
    bends = curves(found[1]) if found else []
    return found if bends and bends[-1] in _SQUARES + _EXP2 else None


def _merge(editor: Editor, node: Node) -> bool:
    """Even where the power has other readers."""
    second = steps_of(editor, node)
    if second and (first := _power(editor, second[0])):
        as_table(editor, node, first[0], first[1] + second[1])
        return True
    return False


def _put_off(editor: Editor, node: Node) -> bool:
    operator = operator_of(node)
    power = _power(editor, node.inputs[0]) if operator.picks and len(node.inputs) == 1 else None
    if not power or not (operator.moves or power[1] == _EXP2):
        return False
    moved = editor.insert(node.op, f"{power[0]}/{node.op}", [power[0]], node.attrs, node.params)
    editor.copy_statistics(power[0], moved)
    as_table(editor, node, moved, power[1])
    return True


def _weigh(editor: Editor, node: Node) -> bool:
    """A square times constants, as in a weighted distance, is the square of a product."""
    affine = affine_of(editor, node)
    source = _squared(editor, affine.source) if affine and not bounds_of(node) else None
    if not affine or not source or affine.offset.any() or affine.scale.min() < 0:
        return False
    roots = editor.constant(f"{node.outputs[0]}/roots", np.sqrt(affine.scale))
    as_table(editor, node, editor.insert("mul", f"{source}/mul", [source, roots], {}), _SQUARES[:1])
    return True


def _sum(editor: Editor, node: Node) -> bool:
    found = sums_of(editor.graph, node) if _power(editor, node.inputs[0]) else None
    if not found:
        return False
    inputs, reads = _terms(editor, node.inputs)
    for sums in found[0]:
        if len(inputs) * sums.factors.shape[1] > MAX_TERMS:
            inputs, reads = [_logarithm(editor, node.inputs[0])], "logarithms"
        inputs, reads = [sums.insert(editor, inputs, reads)], "logarithms"
    as_table(editor, node, inputs[0], _EXP2 + found[1])
    return True


def _add(editor: Editor, node: Node) -> bool:
    shapes = {editor.shape(value) for value in node.inputs}
    if node.op != "add" or len(shapes) > 1 or not all(_power(editor, x) for x in node.inputs):
        return False
    total = Sums.each_alone(*shapes).insert(editor, *_terms(editor, node.inputs))
    as_table(editor, node, total, _EXP2 + clip_of(node))
    return True


def _divide(editor: Editor, node: Node) -> bool:
    if node.op != "div" or not (
        _power(editor, node.inputs[0]) and _unsigned(editor, node.inputs[1])
    ):
        return False
    operands = [_logarithm(editor, value) for value in node.inputs]
    difference = editor.insert("sub", f"{node.outputs[0]}/log", operands, {})
    as_table(editor, node, difference, _EXP2 + clip_of(node))
    return True


def _terms(editor: Editor, powers: list[str]) -> tuple[list[str], str]:
    """The inputs of a `log_sum` of the powers, and how it reads them."""
    inputs, readings = [], set()
    for value in powers:
        source, steps = _power(editor, value) or (value, [])
        before = editor.producer(source)
        if steps and steps[-1] in _SQUARES:
            if steps[:-1]:
                source = editor.insert("table", f"{value}/root", [source], {"steps": steps[:-1]})
            inputs.append(source)
            readings.add("squares")
        elif steps == _EXP2 and before and before.op == "log_sum" and _only_adds(editor, before):
            inputs += before.inputs
            readings.add(before.attrs["reads"])
        else:
            readings.add("logarithms")
    if readings in ({"squares"}, {"floats"}):
        return inputs, readings.pop()
    return [_logarithm(editor, value) for value in powers], "logarithms"


def _only_adds(editor: Editor, node: Node) -> bool:
    alone = Sums.each_alone(editor.shape(node.inputs[0]))
    same_places = (node.attrs["axis"], node.attrs["starts"]) == (alone.axis, alone.starts)
    return same_places and np.array_equal(node.params["factors"], alone.factors)


def _logarithm(editor: Editor, value: str) -> str:
    source, steps = _unsigned(editor, value) or (value, [])
    if steps == _EXP2:
        return source
    return editor.insert("table", f"{value}/log", [source], {"steps": [*steps, ["log2"]]})


def _divide_by_root(editor: Editor, node: Node) -> bool:
    """x * rsqrt(power) becomes x / sqrt(power): one silent sample would set the factor's range."""
    for x, factor in (node.inputs, node.inputs[::-1]) if node.op == "mul" else ():
        *moves, table = editor.private_chain(factor, lambda op: op.moves and op.picks) or [node]
        steps = table.attrs["steps"] if table.op == "table" else []
        inversions = sum(s[0] in ("rsqrt", "reciprocal") or _is_negative_pow(s) for s in steps)
        if steps[:1] == _EXP2 and inversions % 2 and stays_non_negative(steps, False):
            attrs = {"steps": [*steps, ["reciprocal"]]}
            divisor = editor.insert("table", f"{factor}/inverse", table.inputs, attrs)
            for move in reversed(moves):
                name = f"{divisor}/{move.op}"
                divisor = editor.insert(move.op, name, [divisor, *move.inputs[1:]], move.attrs)
            editor.rewrite(node, "div", [x, divisor], node.attrs)
            return True
    return False


def _is_negative_pow(step: list[Any]) -> bool:
    return step[:1] == ["pow"] and step[1] < 0


def _centre_variance(editor: Editor, node: Node) -> bool:
    """mean(x²) - mean(x)² becomes mean((x - mean(x))²), in which nothing large cancels."""
    if node.op != "sub" or bounds_of(node).keys() - {"min"} or node.attrs.get("min", 0) > 0:
        return False
    outer, mean = editor.producer(node.inputs[0]), _squared(editor, node.inputs[1])
    inner = editor.producer(mean) if mean else None
    if not (outer and inner and outer.op == inner.op == "reduce_mean"):
        return False
    if outer.attrs != inner.attrs or _squared(editor, outer.inputs[0]) != inner.inputs[0]:
        return False
    centred = editor.insert("sub", f"{mean}/centred", [inner.inputs[0], inner.outputs[0]], {})
    squares = editor.insert("table", f"{centred}/square", [centred], {"steps": [["square"]]})
    editor.rewrite(node, "reduce_mean", [squares], outer.attrs)
    return True


def _squared(editor: Editor, value: str) -> str | None:
    source, steps = _power(editor, value) or (None, [])
    return source if len(steps) == 1 and steps[0] in _SQUARES else None
