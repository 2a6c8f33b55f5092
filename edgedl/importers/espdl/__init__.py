"""Reads ESP-DL's quantized models, keeping their exponents, tables and rounding."""

import numpy as np

from edgedl.core.graph import Graph
from edgedl.core.limits import MAX_MODEL_BYTES
from edgedl.core.targets import Target
from edgedl.errors import InputError
from edgedl.files.container import reading
from edgedl.files.disk import PathLike, read_bytes
from edgedl.importers.espdl.families import Family, possible_families, target_choices
from edgedl.importers.espdl.parser import EspdlFile, parse
from edgedl.importers.espdl.walk import convert
from edgedl.ops.reference import trace_exact

__all__ = ["read"]


def read(path: PathLike, chip: Target | None = None) -> Graph:
    """The quantized graph, with the file's test values as its examples."""
    content = read_bytes(path, MAX_MODEL_BYTES)
    with reading(path), np.errstate(all="ignore"):
        file = parse(content)
        families = possible_families(file, chip)
        if len(families) == 1:
            return convert(file, families[0])
        return _choose(file, {family: convert(file, family) for family in families})


def _choose(file: EspdlFile, graphs: dict[Family, Graph]) -> Graph:
    """The one reading of the file that its test values bear out."""
    fitting = [family for family, graph in graphs.items() if _reproduces_examples(graph)]
    has_matmul = any(operation.kind == "MatMul" for operation in file.operations)
    if len({family if has_matmul else family.rounding for family in fitting}) != 1:
        raise InputError(
            "it does not say which chip it was made for, and they round differently: "
            f"give {target_choices(list(graphs))}"
        )
    return graphs[fitting[0]]


def _reproduces_examples(graph: Graph) -> bool:
    if not graph.examples:
        return True
    inputs = {port.value: graph.examples[port.value] for port in graph.inputs}
    return all(
        np.array_equal(graph.examples[name], values)
        for name, values in trace_exact(graph, inputs)
        if name in graph.examples and graph.examples[name].dtype == values.dtype
    )
