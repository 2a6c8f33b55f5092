"""What Ultralytics' exporter leaves in a file, beside the network."""

import ast
from contextlib import suppress

import onnx

from edgedl.files.disk import PathLike
from edgedl.importers.onnx.file import ModelFile

_SELECTIONS = ("TopK", "NonMaxSuppression")


def class_names(path: PathLike) -> object | None:
    """As the file has them. None if it is not from that exporter."""
    notes = {note.key: note.value for note in ModelFile(path).model.metadata_props}
    if notes.get("author") == "Ultralytics":
        with suppress(KeyError, SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            return ast.literal_eval(notes["names"])
    return None


def end_before_selection(graph: onnx.GraphProto) -> None:
    """Where an export picks its own boxes, the table of all of them becomes the output."""
    if not any(node.op_type in _SELECTIONS for node in graph.node):
        return
    scores = {name for node in graph.node if node.op_type == "Sigmoid" for name in node.output}
    tables = [node for node in graph.node if node.op_type == "Concat" and scores & {*node.input}]
    if tables:
        del graph.output[:]
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in tables[-1].output)
