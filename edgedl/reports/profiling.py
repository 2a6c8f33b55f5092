"""What one inference costs on a device, layer by layer."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edgedl.compiler import compile_graph
from edgedl.core.graph import Graph
from edgedl.devices import Device
from edgedl.devices.device_run import samples_of
from edgedl.ops import operator_of
from edgedl.ops.reference import Batches


def profile(device: Device, graph: Graph, inputs: Batches) -> dict[str, Any]:
    """Costs are means over the samples, under a key that names the device's counter.

    The total comes from plain whole runs, so it can differ a little from the layers' sum.
    """
    image = compile_graph(graph, device.greeting.target)
    placement = device.load(image)
    samples = samples_of(graph, inputs)
    stepped = [(device.infer(s, digests=True).layer_costs, device.stalls) for s in samples]
    whole = [(device.infer(sample).cost, device.stalls) for sample in samples]
    layer_costs = np.mean([costs for costs, _ in stepped], axis=0)
    totals = [cost for cost, _ in whole]
    counter = device.greeting.counter
    layers = [
        {
            "name": step.layer.node.name,
            "op": step.layer.node.op,
            "kernel": step.call.kernel,
            "shape": step.layer.output.shape,
            "multiplies": operator_of(step.layer.node).multiplies(step.layer),
            counter: round(cost),
            "stalls": _mean_stalls(stepped, index),
        }
        for index, (step, cost) in enumerate(zip(image.steps, layer_costs.tolist(), strict=True))
    ]
    return {
        "device": device.name,
        "chip": device.greeting.chip,
        "is_board": device.is_board,
        "placement": placement,
        "samples": len(samples),
        "counter": counter,
        "instructions": None,
        counter: round(sum(totals) / len(totals)),
        "stalls": _mean_stalls(whole, 0),
        "lowest": min(totals),
        "highest": max(totals),
        "arena_bytes": image.arena_bytes,
        "image_bytes": len(image.data),
        "layers": layers,
    }


def _mean_stalls(runs: Sequence[tuple[object, Sequence[int] | None]], index: int) -> int | None:
    predicted = [stalls[index] for _, stalls in runs if stalls]
    return round(sum(predicted) / len(predicted)) if predicted else None
