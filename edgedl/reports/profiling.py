"""What one inference costs on a device, layer by layer."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edgedl.compiler import compile_graph
from edgedl.compiler.bound import most_instructions, total
from edgedl.compiler.room import describe_plan, require_stated_ram
from edgedl.core.graph import Graph
from edgedl.core.targets import Board
from edgedl.devices import Device
from edgedl.devices.device_run import samples_of
from edgedl.ops import operator_of
from edgedl.ops.reference import Batches
from edgedl.reports.advice import advise


def profile(
    device: Device, graph: Graph, inputs: Batches, board: Board | None = None
) -> dict[str, Any]:
    """Costs are means over the samples, under a key that names the device's counter.

    The total comes from plain whole runs, so it can differ a little from the layers' sum.
    """
    image = compile_graph(graph, device.greeting.target.on(board or Board()))
    require_stated_ram(image)
    placement = device.load(image)
    samples = samples_of(graph, inputs)
    stepped = [(device.infer(s, digests=True).layer_costs, device.stalls) for s in samples]
    whole = [(device.infer(sample).cost, device.stalls) for sample in samples]
    layer_costs = np.mean([costs for costs, _ in stepped], axis=0)
    totals = [cost for cost, _ in whole]
    counter = device.greeting.counter
    parts: dict[int, list[int]] = {}  # by layer: its steps' numbers
    for number, step in enumerate(image.steps):
        parts.setdefault(id(step.source), []).append(number)
    layers, wholes, bounds = [], [], most_instructions(image)
    for numbers in parts.values():
        step = image.steps[numbers[0]]
        layer = step.layer if step.layer.node is step.source else graph.layer(step.source)
        wholes.append(layer)
        layers.append(
            {
                "name": layer.node.name,
                "op": layer.node.op,
                "kernel": step.call.kernel,
                "parts": len(numbers),
                "shape": layer.output.shape,
                "multiplies": operator_of(layer.node).multiplies(layer),
                counter: round(layer_costs[numbers].sum()),
                "most_instructions": total([bounds[number] for number in numbers]),
                "stalls": _mean_stalls(stepped, numbers),
            }
        )
    seconds = [number for number, step in enumerate(image.steps) if step.is_second]
    at_once = sum(min(layer_costs[number - 1 : number + 1]) for number in seconds)
    return {
        "device": device.name,
        "chip": device.greeting.chip,
        "is_board": device.is_board,
        "placement": placement,
        "samples": len(samples),
        "counter": counter,
        "instructions": None,
        counter: round(sum(totals) / len(totals)),
        "stalls": _mean_stalls(whole, [0]),
        "at_once": round(at_once),  # of the layers' costs, what a second core takes over
        "lowest": min(totals),
        "highest": max(totals),
        "most_instructions": total(bounds),
        "arena_bytes": image.arena_bytes,
        "psram_bytes": image.psram_bytes,
        "notes": list(describe_plan(image)),
        "image_bytes": len(image.data),
        "layers": layers,
        "advice": advise(graph, wholes, [row[counter] for row in layers], image.target),
    }


def _mean_stalls(
    runs: Sequence[tuple[object, Sequence[int] | None]], numbers: list[int]
) -> int | None:
    predicted = [sum(stalls[n] for n in numbers) for _, stalls in runs if stalls]
    return round(sum(predicted) / len(predicted)) if predicted else None
