"""Converts an .espdl file operation by operation, and gives each value its stored type."""

from dataclasses import replace

from edgedl.core.graph import Graph, Node
from edgedl.core.numerics import QUANTIZED_DTYPES, Array, quantize_values
from edgedl.errors import require
from edgedl.importers.espdl.converters import CONVERTERS
from edgedl.importers.espdl.families import Family
from edgedl.importers.espdl.parser import EspdlFile
from edgedl.importers.espdl.site import Site, require_integer
from edgedl.importers.refusals import Refusals
from edgedl.ops import operator_of
from edgedl.passes.builder import Builder
from edgedl.passes.editor import apply_rules, drop_unused


def convert(file: EspdlFile, family: Family) -> Graph:
    builder = Builder(Graph(rounding=family.rounding))
    graph = builder.graph
    values = _add_inputs(builder, file)
    refusals, lost = Refusals(), set[str]()
    for operation in file.operations:
        with refusals.noting(operation.name, operation.kind):
            require(operation.kind in CONVERTERS, "this operator is not supported")
            if lost.isdisjoint(operation.inputs):
                values |= _results(Site(builder, operation.name, file, family, operation, values))
        lost.update(name for name in operation.outputs if name and name not in values)
    refusals.raise_any()
    require(file.outputs, "the model has no outputs")
    for name in dict.fromkeys(file.outputs):
        require(name in values, f"nothing computes the output '{name}'")
        builder.output(name, values[name])
    apply_rules(graph, ())
    drop_unused(graph)
    graph.examples = _examples(file, graph, values)
    return graph


def _add_inputs(builder: Builder, file: EspdlFile) -> dict[str, str]:
    require(file.inputs, "the model has no inputs")
    values = {}
    for name in dict.fromkeys(file.inputs):
        kind = file.declared[name]
        require(kind.dtype in (*QUANTIZED_DTYPES, "float32"), f"the input '{name}' is {kind.dtype}")
        values[name] = builder.input(name, kind.shape or (1,))
        exponent = 0 if kind.dtype == "float32" else kind.exponent
        _set_type(builder.graph, values[name], kind.dtype, exponent)
    return values


def _set_type(graph: Graph, value: str, dtype: str, exponent: int) -> None:
    graph.types[value] = replace(graph.types[value], dtype=dtype, exponent=exponent)


def _results(site: Site) -> dict[str, str]:
    """The value of each of the operation's outputs."""
    graph = site.builder.graph
    first = len(graph.nodes)
    made = CONVERTERS[site.operation.kind](site)
    for node in graph.nodes[first:]:
        _settle(site, node)
    names, results = site.operation.outputs, {}
    for name, value in zip(names, [made] if isinstance(made, str) else made, strict=False):
        declared, kind = site.file.declared[name], site.type(value)
        require(declared.size == kind.size, f"it gives {kind.shape}, not {declared.shape}")
        stored_as = declared.dtype, declared.exponent
        if declared.dtype != "float32" and stored_as != (kind.dtype, kind.exponent):
            require_integer(declared)
            value = site.add("convert", value)
            _set_type(graph, value, *stored_as)
        results[name] = value
    require(len(results) == len(names), f"only {len(results)} of its outputs can be computed")
    return results


def _settle(site: Site, node: Node) -> None:
    """Types a new node's result, and makes the tables that the file does not carry."""
    graph, operator, (result,) = site.builder.graph, operator_of(node), node.outputs
    like = site.type(node.inputs[0]) if operator.keeps_type else site.declared
    _set_type(graph, result, *site.own_types.get(result, (like.dtype, like.exponent)))
    if not operator.keeps_type:
        require_integer(site.type(result))
    if not node.params.keys() & {"weights", "table"}:
        node.params = operator.quantize(graph.layer(node)).params


def _examples(file: EspdlFile, graph: Graph, values: dict[str, str]) -> dict[str, Array]:
    """Test values as stored, or as real numbers where ESP-DL's result is float32."""
    examples: dict[str, Array] = {}
    inputs = {port.value for port in graph.inputs}
    for name, given in file.test_values.items():
        value = values.get(name, "")
        if value not in graph.types or value in examples:
            continue
        kind, array = graph.types[value], given.values
        require(array.size == kind.size, f"the test values of '{name}' do not fill {kind.shape}")
        if array.dtype.kind != "f":
            fits = (array.dtype, given.exponent) == (kind.dtype, kind.exponent)
            require(fits, f"the test values of '{name}' do not have its type and exponent")
        elif value in inputs:
            array = quantize_values(array, kind.dtype, kind.exponent, graph.rounding)
        examples[value] = array.reshape(1, *kind.shape)
    return examples if inputs <= examples.keys() else {}
