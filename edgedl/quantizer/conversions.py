"""Puts `convert` nodes where an operator demands a type that its operand does not have."""

from dataclasses import replace

from edgedl.core.graph import Graph, Node
from edgedl.ops import operator_of
from edgedl.passes.editor import Editor, apply_rules, editable_copy


def insert_conversions(graph: Graph) -> tuple[Graph, dict[str, str]]:
    """The new graph, and the element type of each value that is not to be quantized."""
    graph = editable_copy(graph)
    fixed = _fixed_at_source(graph)
    converted: dict[tuple[str, str | None], str] = {}

    def as_type(editor: Editor, value: str, wanted: str | None) -> str:
        if wanted == fixed.get(value):
            return value
        if (value, wanted) not in converted:
            name = editor.insert("convert", f"{value}/{wanted or 'quantized'}", [value], {})
            converted[value, wanted], graph.origins[name] = name, graph.origin(value)
            if wanted:
                fixed[name] = wanted
        return converted[value, wanted]

    def convert_operands(editor: Editor, node: Node) -> bool:
        operator = operator_of(node)
        operands = [
            as_type(editor, value, wanted) if wanted or not _takes_any_type(node) else value
            for value, wanted in _demands(node)
        ]
        editor.rewrite(node, node.op, operands, node.attrs, node.params)
        kept = fixed.get(node.inputs[0]) if operator.keeps_type else None
        for index, value in enumerate(node.outputs):
            if dtype := operator.output_dtype(node, index) or kept:
                fixed[value] = dtype
        return False

    apply_rules(graph, [convert_operands])
    for index, state in enumerate(graph.states):
        if (wanted := fixed.get(state.input)) != fixed.get(state.output):
            graph.states[index] = replace(
                state, output=as_type(Editor(graph), state.output, wanted)
            )
    return graph, fixed


def _fixed_at_source(graph: Graph) -> dict[str, str]:
    """Inputs and constants come in the type that their readers demand, so nothing is lost."""
    origin = {name: name for name in graph.types}
    sources = {*graph.constants, *graph.sources}
    kinds = {name: graph.types[name].dtype for name in sources}
    fixed = {name: dtype for name, dtype in kinds.items() if dtype != "float32"}
    demanded: dict[str, set[str | None]] = {name: set() for name in sources}
    for node in graph.nodes:
        moves = operator_of(node).moves
        for value, wanted in _demands(node):
            if origin[value] in sources and (wanted or not moves):
                demanded[origin[value]].add(wanted)
        if moves:
            origin[node.outputs[0]] = origin[node.inputs[0]]
    for name, dtypes in demanded.items():
        # Such as a row of measurements with a category among them, which only float32 holds.
        is_mixed = len(dtypes) > 1 and bool(dtypes & {"int32", "float32"})
        if dtype := "float32" if is_mixed else min(filter(None, dtypes), default=None):
            fixed.setdefault(name, dtype)
    return fixed


def _demands(node: Node) -> list[tuple[str, str | None]]:
    operator = operator_of(node)
    return [(value, operator.input_dtype(node, index)) for index, value in enumerate(node.inputs)]


def _takes_any_type(node: Node) -> bool:
    return operator_of(node).moves or node.op == "convert"
