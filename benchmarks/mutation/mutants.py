"""Rewrites C++ so that each of its operands and conditions can be swapped for a constant."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import tree_sitter_cpp
from tree_sitter import Language, Node, Parser

# By operator: what its left and right operands become, so that each in turn has no effect.
_NEUTRAL: dict[str, tuple[int | None, int]] = {
    **dict.fromkeys(["+", "|", "^", "||"], (0, 0)),
    **dict.fromkeys(["*", "&&"], (1, 1)),
    **dict.fromkeys(["-", "<<", ">>", "+=", "-=", "<<=", ">>=", "|=", "^="], (None, 0)),
    **dict.fromkeys(["/", "*=", "/="], (None, 1)),
    **dict.fromkeys(["&", "&="], (None, -1)),
    "%": (None, 1 << 30),
}
_COMPILE_TIME = ("template_argument_list", "array_declarator", "static_assert_declaration")
# What a parser cannot know without preprocessing: directives, and macros for attributes.
_UNPARSED = re.compile(rb"^#(.*\\\n)*.*|\bEDGEDL_(INLINE|INNER_LOOP|OUT_OF_LINE)\b", re.MULTILINE)
# Faults that have to be found, by file: an expression, and what takes its place.
PLANTED = {
    "average_pool.cpp": ("first + channel", "first"),
    "table.hpp": ("x + first", "x"),
}


@dataclass(frozen=True)
class Mutant:
    file: str
    line: int
    change: str
    is_planted: bool = False


def instrument(path: Path, mutants: list[Mutant]) -> None:
    """Rewrites the file, and adds its mutants to the list. Each one's index switches it on."""
    source = path.read_bytes()
    blanked = _UNPARSED.sub(lambda match: re.sub(rb".", b" ", match[0]), source)
    root = Parser(Language(tree_sitter_cpp.language())).parse(blanked).root_node
    old, new = PLANTED.get(path.name, (None, None))
    edits = []

    def wrap(node: Node, opening: str, change: str, is_planted: bool = False) -> None:
        order = node.start_byte, 1, -node.end_byte, len(mutants)
        edits.extend([(order, opening), ((node.end_byte, 0, 0, 0), "))")])
        text = " ".join(_text(node).split())
        line = node.start_point.row + 1
        mutants.append(Mutant(path.name, line, f"{text[:70]} -> {change}", is_planted))

    for node in _running_code(root):
        if _text(node) == old:
            wrap(node, f"(::mutation::swap({len(mutants)}, 1, false) ? ({new}) : (", new, True)
        for site, value, is_truth in _sites(node):
            opening = f"::mutation::swap({len(mutants)}, {value}, {'bool' * is_truth}("
            wrap(site, opening, str(bool(value)).lower() if is_truth else str(value))
    for (at, *_), text in sorted(edits, reverse=True):
        source = source[:at] + text.encode() + source[at:]
    path.write_bytes(source)


def _text(node: Node) -> str:
    return (node.text or b"").decode()


def _running_code(node: Node, in_body: bool = False) -> Iterator[Node]:
    if not _is_exempt(node):
        yield from [node] * in_body
        for child in node.named_children:
            yield from _running_code(child, in_body or node.type == "function_definition")


def _is_exempt(node: Node) -> bool:
    """Checks matter to forged images alone, and constants cannot be switched."""
    text = node.text or b""
    if node.type == "function_definition":
        return bool(re.match(rb"[^({]*\bcheck\w*\(", text))
    if node.type in ("declaration", "call_expression"):
        return bool(re.match(rb"(static )?constexpr|EDGEDL_(REQUIRE|CHECK|TRY)", text))
    return node.type in _COMPILE_TIME


def _sites(node: Node) -> Iterator[tuple[Node, int, bool]]:
    """The parts of it to swap, what each becomes, and whether that is a truth value."""
    field = node.child_by_field_name
    if node.type in ("if_statement", "conditional_expression") and (test := field("condition")):
        test = test.child_by_field_name("value") or test
        if test.type != "declaration":
            yield from ((test, value, True) for value in (0, 1))
    elif node.type == "subscript_argument_list" and (index := node.named_child(0)):
        if index.type != "number_literal":
            yield index, 0, False
    elif (operator := field("operator")) and operator.type in _NEUTRAL and field("right"):
        for operand, value in zip(
            map(field, ("left", "right")), _NEUTRAL[operator.type], strict=True
        ):
            if operand and value is not None and operand.text != str(value).encode():
                yield operand, value, operator.type in ("&&", "||")
