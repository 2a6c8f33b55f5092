"""Describes a model without a device: its layers, exponents, flash and RAM."""

from dataclasses import asdict
from typing import Any

from edgedl.compiler import compile_graph
from edgedl.core.graph import Graph, Port
from edgedl.core.targets import Target
from edgedl.ops import operator_of


def describe_model(graph: Graph, chip: Target) -> dict[str, Any]:
    image = compile_graph(graph, chip)
    calls = {id(step.layer.node): step.call for step in image.steps}
    layers = []
    for node in graph.nodes:
        layer, call = graph.layer(node), calls.get(id(node))
        layers.append(
            {
                "name": node.name,
                "value": node.outputs[0],
                "op": node.attrs.get("operator", node.op),
                "kernel": call.kernel if call else None,
                **asdict(layer.output),
                "multiplies": operator_of(node).multiplies(layer),
                "flash_bytes": sum(array.nbytes for array in call.constants) if call else 0,
            }
        )
    return {
        "kind": "model",
        "target": chip.name,
        "rounding": graph.rounding,
        "inputs": [_describe_port(graph, port) for port in graph.inputs],
        "outputs": [_describe_port(graph, port) for port in graph.outputs],
        "states": [{"name": s.name, **asdict(graph.types[s.input])} for s in graph.states],
        "layers": layers,
        "multiplies": sum(layer["multiplies"] for layer in layers),
        "image_bytes": len(image.data),
        "arena_bytes": image.arena_bytes,
    }


def _describe_port(graph: Graph, port: Port) -> dict[str, Any]:
    kind = graph.types[port.value]
    return {
        "name": port.name,
        **asdict(kind),
        "shape": port.shape,
        "chip_shape": kind.shape,
        "mean": port.mean,
        "std": port.std,
        "columns": port.columns,
        "scale": port.scale,
        "offset": port.offset,
        "feature_axis": port.feature_axis,
    }
