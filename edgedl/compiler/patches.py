"""Chooses which layers run in patches, so that a model fits its RAM with the least extra work.

A run of layers is computed for a few rows at a time, and only its last output is ever whole. Rows
that two patches both need are computed twice.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from edgedl.compiler.outline import Cut, cut_axis, even_spans, parts_for
from edgedl.compiler.planner import crowding
from edgedl.compiler.schedule import Schedule

_PATCH_COUNTS = (2, 3, 4, 5, 7, 10, 14, 20, 28, 40, 56, 80)
_LONGEST_RUN = 24
_CALL_COST = 2000  # instructions, and a weight for the flash that another call takes
_MOST_REPEATED = 1.0  # of a run's own work


@dataclass(frozen=True)
class _Choice:
    cut: Cut
    peak: int  # an estimate of the bytes in use at once
    cost: float  # extra instructions


class Patches:
    """The cuts that would help `whole`, a schedule without any, to fit in `ram` bytes."""

    def __init__(self, whole: Schedule, ram: int) -> None:
        self._whole, self._tasks = whole, whole.outline.tasks
        by_step = crowding(dict(enumerate(whole.buffers)))
        self._peaks = [0] * len(self._tasks)
        for task, step in whole.step_of_task.items():
            self._peaks[task] = int(by_step[step])
        self._last_reader = {
            value: index
            for index, task in enumerate(self._tasks)
            for value in task.layer.node.inputs
        } | dict.fromkeys(whole.kept, len(self._tasks))
        # The estimates are low, so layers that seem to fit may have to be cut too.
        crowded = np.flatnonzero(np.array(self._peaks) > ram // 3)
        self._choices = [
            list(self._ending_at(last, int(near[-1])))
            if len(near := crowded[(last - _LONGEST_RUN < crowded) & (crowded <= last)])
            else []
            for last in range(len(self._tasks))
        ]

    def lowest_peak(self) -> int:
        lowest = [0]
        for peak, choices in zip(self._peaks, self._choices, strict=True):
            options = (max(lowest[choice.cut.run.start], choice.peak) for choice in choices)
            lowest.append(min([max(lowest[-1], peak), *options]))
        return lowest[-1]

    def cheapest(self, limit: int) -> tuple[list[Cut], int]:
        """The cuts that pass the limit least, and then cost least, with their estimated peak."""
        best: list[tuple[int, float, int, list[Cut]]] = [(0, 0, 0, [])]  # by number of first tasks
        for uncut, choices in zip(self._peaks, self._choices, strict=True):
            excess, cost, peak, cuts = best[-1]
            options = [(excess + max(uncut - limit, 0), cost, max(peak, uncut), cuts)]
            for choice in choices:
                excess, cost, peak, cuts = best[choice.cut.run.start]
                excess += max(choice.peak - limit, 0) * len(choice.cut.run)
                cuts = [*cuts, choice.cut]
                options.append((excess, cost + choice.cost, max(peak, choice.peak), cuts))
            best.append(min(options, key=lambda option: option[:3]))
        return best[-1][3], best[-1][2]

    def _ending_at(self, last: int, latest_first: int) -> Iterator[_Choice]:
        first = last + 1
        while first > max(last - _LONGEST_RUN + 1, 0) and self._whole.may_cut(first - 1):
            first -= 1
        if first > latest_first:
            return
        output = self._tasks[last].layer.output
        by_length = {len(s[0]): s for s in (even_spans(output, n) for n in _PATCH_COUNTS)}
        for spans in (spans for spans in by_length.values() if len(spans) > 1):
            choices = self._runs(range(first, last + 1), spans)
            yield from (choice for choice in choices if choice.cut.run.start <= latest_first)

    def _runs(self, longest: range, spans: list[range]) -> Iterator[_Choice]:
        """Ever longer runs that end with `longest`, judged by a patch from the middle."""
        layers = [task.layer for task in self._tasks[longest.start : longest.stop]]
        axis, typical = cut_axis(layers[-1].output), spans[(len(spans) - 1) // 2]
        patches = spans[-1].stop / len(typical)
        held = np.zeros(len(longest), np.int64)  # the bytes of inner parts, at each task
        overwritable: dict[str, tuple[int, int]] = {}  # by value: who may do so, and by how much
        work = repeated = 0.0
        for back, (rows, _) in enumerate(parts_for(layers, typical)):
            index, layer = longest[-1 - back], layers[-1 - back]
            share, value = len(rows) / layer.output.shape[axis], layer.node.outputs[0]
            step = self._whole.step(index)
            if back:
                if self._last_reader[value] >= longest.stop:
                    return
                size, until = int(share * layer.output.nbytes), self._last_reader[value]
                held[index - longest.start : until + 1 - longest.start] += size
                if overwritable.get(value, (None,))[0] == until:
                    held[until - longest.start] -= min(size, overwritable[value][1])
                for position in step.call.overlaps:
                    overwritable.setdefault(layer.node.inputs[position], (index, size))
            work += step.cost
            repeated += step.cost * max(share * patches - 1, 0)
            if back and repeated <= work * _MOST_REPEATED:
                run = range(index, longest.stop)
                peak = self._outside(run, len(spans)) + int(held.max())
                yield _Choice(Cut(run, spans), peak, repeated + _CALL_COST * len(run) * len(spans))

    def _outside(self, run: range, patches: int) -> int:
        """The bytes of whole values. The run's output may grow over an input that dies in it."""
        whole, output = self._whole, self._tasks[run[-1]].layer.output.nbytes
        first, last = whole.step_of_task[run[0]], whole.step_of_task[run[-1]]
        alive = whole.alive_before(first)
        dying = max((buffer.size for buffer in alive if buffer.last <= last), default=0)
        shared = max(min(dying, output) - (dying + output) // patches, 0)
        return sum(buffer.size for buffer in alive) + output - shared
