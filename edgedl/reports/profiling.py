"""What one inference costs on a device, layer by layer."""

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
    layer_costs = np.mean([device.infer(s, digests=True).layer_costs for s in samples], axis=0)
    totals = [device.infer(sample).cost for sample in samples]
    counter = device.greeting.counter
    layers = [
        {
            "name": step.layer.node.name,
            "op": step.layer.node.op,
            "kernel": step.call.kernel,
            "shape": step.layer.output.shape,
            "multiplies": operator_of(step.layer.node).multiplies(step.layer),
            counter: round(cost),
        }
        for step, cost in zip(image.steps, layer_costs.tolist(), strict=True)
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
        "lowest": min(totals),
        "highest": max(totals),
        "arena_bytes": image.arena_bytes,
        "image_bytes": len(image.data),
        "layers": layers,
    }
