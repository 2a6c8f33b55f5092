"""Runs one layer in an arena whose every other byte is a guard."""

from unittest.mock import patch

import numpy as np

from edgedl._runtime import LayerError, Program
from edgedl.compiler.image import ImageWriter
from edgedl.compiler.outline import Outline
from edgedl.compiler.planner import aligned
from edgedl.compiler.regions import Layout
from edgedl.compiler.schedule import Schedule
from edgedl.core.graph import Graph, Port, TensorType
from edgedl.ops import operator_of
from tests.kernels.layers import draw_inputs, forge

GUARD_BYTES = 64


def lowered_to(call):
    """Within it, the compiler has no choice but this call."""
    return patch("edgedl.compiler.lowering.best_calls", return_value=[call])


def guarded_image(layer, call, overwritten=None):
    """The image, its arena's size, and each buffer's bytes in the arena by name.

    The image's only input and output are the whole arena. The layer's first output overlaps the
    input at the position `overwritten`.
    """
    graph = Graph.of_layer(layer)
    with patch("edgedl.compiler.schedule.frame_input", return_value=None):  # guard a frame too
        schedule = Schedule(graph, Outline.of(graph), [call])
    lead = aligned(call.overlaps.get(overwritten, 0))
    pitch = lead + aligned(max(buffer.size for buffer in schedule.buffers)) + GUARD_BYTES
    offsets = [GUARD_BYTES + lead + pitch * index for index in range(len(schedule.buffers))]
    if overwritten is not None:
        victim = schedule.places[layer.node.inputs[overwritten]][0]
        offsets[schedule.places[layer.node.outputs[0]][0]] = offsets[victim] - lead
    size = GUARD_BYTES + pitch * len(offsets)
    places = {
        b.name: slice(at, at + b.size) for b, at in zip(schedule.buffers, offsets, strict=True)
    }

    graph.types["arena"] = TensorType((size,), "uint8")
    graph.inputs = graph.outputs = [Port("arena", "arena", (size,))]
    schedule.places["arena"] = len(offsets), 0
    return ImageWriter(graph, schedule, Layout([*offsets, 0], size)).write(0), size, places


def run_contained(layer, call, inputs, overwritten=None):
    """The bytes of each output. Fails if any byte but those and the scratch has changed."""
    image, size, places = guarded_image(layer, call, overwritten)
    before = np.random.default_rng(0).integers(0, 256, size, np.uint8)
    for name, array in zip(layer.node.inputs, inputs, strict=True):
        before[places.pop(name)] = np.frombuffer(array.tobytes(), np.uint8)
    after = np.empty_like(before)
    Program(image).run([before[None]], [after[None]])
    for written in places.values():
        before[written] = after[written]
    assert np.array_equal(after, before), (call.kernel, call.params, overwritten)
    return [after[places[name]].tobytes() for name in layer.node.outputs]


def assert_exact_and_contained(layer, call, inputs):
    """Runs the call apart from its inputs, and then over each one that it may overwrite."""
    expected = [array.tobytes() for array in operator_of(layer.node).exact(layer, inputs)]
    for overwritten in (None, *call.overlaps):
        exact = run_contained(layer, call, inputs, overwritten) == expected
        assert exact, (call.kernel, call.params, overwritten)


def forged_outcome(rng, layer, call):
    """What a forgery of the call comes to. Fails if it leaves its buffers."""
    try:
        run_contained(layer, forge(rng, call), draw_inputs(rng, layer))
    except LayerError:
        return "refused"
    return "ran"
