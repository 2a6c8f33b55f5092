"""What calibration does otherwise for a model with state, whose samples are consecutive steps."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from edgedl.core.graph import Graph, Port, State
from edgedl.core.numerics import Array
from edgedl.host.runner import Runner
from edgedl.ops import operator_of
from edgedl.ops.reference import Batches
from edgedl.ops.slide import Slide
from edgedl.ops.steps import ClosedLoop, stages
from edgedl.quantizer.samples import RUN, Recording, Split, chunks, count, select
from edgedl.support.progress import Progress, track

_MOST_ELEMENTS = 1 << 25  # of state that is kept as samples, but for the runs that set records
_NEW_RECORD = 1.25  # times the largest magnitude so far


def accidents(outliers: dict[int, str]) -> dict[int, str]:
    """Steps in a row that stand out are an event, such as a word in silence."""
    return {n: why for n, why in outliers.items() if not outliers.keys() & {n - 1, n + 1}}


def split_steps(
    graph: Graph, batches: Batches, left_out: Collection[int], progress: Progress | None
) -> Split:
    """Runs the float model in closed loop, and makes a sample of each step with its state.

    Of a long recording it keeps a fair draw, and the runs in which any value sets a record.
    """
    numbers = np.setdiff1d(np.arange(count(batches)), list(left_out))
    inputs = {name: batch[numbers] if left_out else batch for name, batch in batches.items()}
    size = sum(graph.types[name].size for name in graph.sources)
    rng, share = np.random.default_rng(0), _MOST_ELEMENTS / (size * len(numbers))
    loop, records = ClosedLoop(graph, exact=False), np.zeros(())
    kept, steps = [], []
    for start in track(range(0, len(numbers), RUN), "following the state", progress):
        with np.errstate(all="ignore"):
            values = loop.run(select(graph, inputs, slice(start, start + RUN)))
        peaks = np.array([np.abs(a).max() for n, a in values.items() if n not in graph.constants])
        if rng.random() < share or not np.all(peaks <= _NEW_RECORD * records):
            kept.append({name: values[name] for name in graph.sources})
            steps.append(start + np.arange(count(values)))
            records = np.fmax(records, peaks)
    samples = {name: np.concatenate([run.pop(name) for run in kept]) for name in graph.sources}
    chosen = np.concatenate(steps)
    first_run = min(-(-_steps_to_fill(graph) // RUN), len(numbers) // RUN // 4)
    recording = Recording(inputs, chosen, numbers[chosen], chosen // RUN >= first_run)
    return Split.of_runs(samples, recording)


def _steps_to_fill(graph: Graph) -> int:
    """If each history has to wait for the one before it."""
    sizes = [(state.initial.size, graph.types[filler(graph, state)].size) for state in graph.states]
    return sum(whole // fresh - 1 for whole, fresh in sizes)


def in_closed_loop(
    graph: Graph, recording: Recording, samples: Array, names: Collection[str]
) -> dict[str, Array]:
    """Some of a quantized graph's values at those samples' steps, with all the error before them.

    The runtime is fast enough to go through the whole recording for each try.
    """
    runner = Runner(replace(graph, outputs=[Port(v, v, graph.types[v].shape) for v in names]))
    arena, steps = runner.new_arena(), recording.steps[samples]
    found = {name: np.empty((len(steps), *graph.types[name].shape), "f4") for name in names}
    for part in chunks(steps.max() + 1, sum(graph.types[name].size for name in names)):
        given = {name: batch[part] for name, batch in recording.inputs.items()}
        here = (part.start <= steps) & (steps < part.stop)
        for name, batch in zip(names, runner.run(given, real=True, arena=arena), strict=True):
            found[name][here] = batch[steps[here] - part.start]
    return found


def has_feedback(graph: Graph) -> bool:
    """Whether a value is computed from its own past, so that errors add up. A window's do not."""
    return not all(operator_of(node).keeps_type for stage in stages(graph) for node in stage.loop)


def keeps_its_ranges(graph: Graph) -> bool:
    """Whether it is a stream that is quantized already, with a range for every layer.

    Recordings are mostly background, which says nothing of the ranges that a rare word reaches.
    """
    weighted = [node.outputs[0] for node in graph.nodes if operator_of(node).weighted]
    has_ranges = graph.statistics.keys() >= {*weighted, *(port.value for port in graph.inputs)}
    return bool(graph.states) and has_ranges and not has_feedback(graph)


def running_sums(graph: Graph, groups: Mapping[str, list[str]]) -> list[str]:
    """The roots of the groups that only layers which can carry 32 bits write and read."""
    carried, barred = (
        set[str](),
        {*graph.constants, *(p.value for p in graph.inputs + graph.outputs)},
    )
    for node in (node for node in graph.nodes if node.op != "reshape"):
        taken, given = operator_of(node).carries or (0 if node.op == "convert" else None, None)
        carried.update(name for index, name in enumerate(node.outputs) if index == given)
        barred.update(name for index, name in enumerate(node.outputs) if index != given)
        barred.update(name for index, name in enumerate(node.inputs) if index != taken)
    return [
        root for root, values in groups.items() if root in carried and barred.isdisjoint(values)
    ]


def filler(graph: Graph, state: State) -> str:
    """The value that the state's elements come from. A window shares its type, to round once."""
    node = graph.producer(state.output)
    return node.inputs[1] if node and isinstance(operator_of(node), Slide) else state.output
