"""Nodes that a plugin's operator computes."""

from dataclasses import replace

import numpy as np

from edgedl.core.graph import Node
from edgedl.errors import require
from edgedl.importers.onnx.site import Site, Value
from edgedl.ops.custom import CustomOperator


def convert_custom(site: Site, operator: CustomOperator) -> list[str]:
    inputs: list[str] = []
    for index in filter(site.has, range(len(site.inputs))):
        dtype = operator.input_dtype(Node(operator.name, site.name, inputs, []), len(inputs))
        inputs.append(_indices(site, index) if dtype == "int32" else _reals(site, index))
    attributes = {key: np.asarray(value).tolist() for key, value in site.attrs.items()}
    shapes = [site.builder.shape(value) for value in inputs]
    node = operator.make_node(site.name, inputs, shapes, attributes, site.outputs)
    return site.builder.append(node)


def _reals(site: Site, index: int) -> str:
    value = site.moved(index)
    is_real = site.builder.graph.types[value].dtype == "float32"
    require(is_real, f"its input {index} holds integers, but the plugin takes real numbers there")
    return value


def _indices(site: Site, index: int) -> str:
    """Exporters give indices as floats too. An input of the model that holds them becomes int32."""
    operand, graph = site.operand(index), site.builder.graph
    problem = f"the plugin takes int32 indices as input {index}, but the model gives other numbers"
    if not isinstance(operand, Value):
        require(np.array_equal(operand, operand.astype(np.int32)), problem)
        return site.builder.constant(f"{site.name}/constant", operand, "int32")
    value = operand.name
    if any(port.value == value for port in graph.inputs) and not graph.consumers(value):
        graph.types[value] = replace(graph.types[value], dtype="int32")
    require(graph.types[value].dtype == "int32", problem)
    return value
