"""Nodes that a plugin's operator computes."""

import numpy as np

from edgedl.graph import Node
from edgedl.importers.onnx.site import Site, Value
from edgedl.ops.base import Operator, require


def convert_custom(site: Site, op_type: str, operator: Operator) -> list[str]:
    attributes = {key: np.asarray(value).tolist() for key, value in site.attrs.items()}
    attrs = {"operator": op_type, "attributes": attributes}
    node = Node("custom", site.name, [], [], attrs, plugin=operator)
    for index in filter(site.has, range(len(site.inputs))):
        wants_integers = operator.input_dtype(node, len(node.inputs)) == "int32"
        node.inputs.append(_integers(site, index) if wants_integers else _reals(site, index))
    return site.builder.append(node)


def _reals(site: Site, index: int) -> str:
    value = site.moved(index)
    is_real = site.builder.graph.types[value].dtype == "float32"
    require(is_real, f"its input {index} holds integers, but the plugin takes real numbers there")
    return value


def _integers(site: Site, index: int) -> str:
    operand = site.operand(index)
    problem = f"the plugin takes int32 as input {index}, but the model gives other numbers"
    if isinstance(operand, Value):
        require(site.builder.graph.types[operand.name].dtype == "int32", problem)
        return operand.name
    require(np.array_equal(operand, operand.astype(np.int32)), problem)
    return site.builder.constant(f"{site.name}/constant", operand, "int32")
