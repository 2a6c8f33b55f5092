"""Lets a device carry a model's state by itself, and holds each step against the reference."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

from edgedl.compiler.state import longest_period
from edgedl.core.graph import Graph
from edgedl.core.numerics import Array
from edgedl.devices import Device
from edgedl.devices.device_run import samples_of
from edgedl.ops.reference import Batches
from edgedl.ops.steps import ClosedLoop
from edgedl.verifier.compare import expect_close

# Takes a name, where the comparison is, and the sample's number.
Comparing = Callable[[str, str, int], AbstractContextManager[None]]


def check_initial_state(device: Device, graph: Graph, comparing: Comparing) -> None:
    """Of a model that has just been loaded."""
    _compare(device, graph, [state.initial for state in graph.states], comparing, "at the start", 0)


def check_steps(device: Device, graph: Graph, inputs: Batches, comparing: Comparing) -> int:
    """Repeats the samples until every window has gone round its buffer. Returns the steps."""
    given = {port.value: inputs[port.value] for port in graph.inputs}
    samples, loop = samples_of(graph, given), ClosedLoop(graph, exact=True)
    steps = max(len(samples), longest_period(graph) + 1)
    for step in range(steps):
        sample, where = step % len(samples), f"after step {step} of a stream"
        device.infer(samples[sample][: len(given) if step else None])
        values = loop.run({name: batch[sample : sample + 1] for name, batch in given.items()})
        last = min(step, len(samples) - 1)  # it takes all samples up to this to get here again
        _compare(device, graph, [values[s.output] for s in graph.states], comparing, where, last)
        for port, actual in zip(graph.outputs, device.outputs(), strict=True):
            with comparing(f"output {port.name}", where, last):
                expect_close(actual, values[port.value][0])
    return steps


def _compare(
    device: Device,
    graph: Graph,
    expected: Sequence[Array],
    comparing: Comparing,
    where: str,
    sample: int,
) -> None:
    for state, actual, wanted in zip(graph.states, device.state(), expected, strict=True):
        with comparing(f"state {state.name}", where, sample):
            expect_close(actual, wanted.reshape(state.initial.shape))
