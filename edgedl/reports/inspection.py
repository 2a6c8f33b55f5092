"""Describes a model without a device: its layers, exponents, flash and RAM."""

from dataclasses import asdict
from typing import Any

from edgedl.compiler import compile_graph
from edgedl.compiler.bound import most_instructions, total
from edgedl.compiler.room import describe_plan, shortage
from edgedl.core.graph import Graph, Port
from edgedl.core.targets import Target
from edgedl.ops import operator_of
from edgedl.ops.base import Call


def describe_model(graph: Graph, chip: Target) -> dict[str, Any]:
    image = compile_graph(graph, chip)
    calls: dict[int, list[Call]] = {}
    bounds: dict[int, list[int | None]] = {}
    for step, bound in zip(image.steps, by_step := most_instructions(image), strict=True):
        calls.setdefault(id(step.source), []).append(step.call)
        bounds.setdefault(id(step.source), []).append(bound)
    layers = []
    for node in graph.nodes:
        layer, parts = graph.layer(node), calls.get(id(node), [])
        stored = {array.tobytes() for call in parts for array in call.constants}
        layers.append(
            {
                "name": node.name,
                "value": node.outputs[0],
                "op": node.attrs.get("operator", node.op),
                "kernel": parts[0].kernel if parts else None,
                "parts": len(parts),
                **asdict(layer.output),
                "multiplies": operator_of(node).multiplies(layer),
                "most_instructions": total(bounds.get(id(node), [])),
                "flash_bytes": sum(map(len, stored)),
            }
        )
    return {
        "kind": "model",
        "target": chip.name,
        "rounding": graph.rounding,
        "inputs": [_describe_port(graph, port) for port in graph.inputs],
        "outputs": [_describe_port(graph, port) for port in graph.outputs],
        "states": [{"name": s.name, **asdict(graph.types[s.input])} for s in graph.states],
        "classes": graph.classes,
        "layers": layers,
        "multiplies": sum(layer["multiplies"] for layer in layers),
        "most_instructions": total(by_step),
        "image_bytes": len(image.data),
        "arena_bytes": image.arena_bytes,
        "psram_bytes": image.psram_bytes,
        "fits": shortage(image) is None,
        "notes": list(describe_plan(image)),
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
        "stage": port.stage,
        "scale": port.scale,
        "offset": port.offset,
        "feature_axis": port.feature_axis,
    }
