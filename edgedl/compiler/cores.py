"""Chooses which layers are split between two cores."""

from collections.abc import Iterator

from edgedl.compiler.outline import Cut, even_spans, parts_for
from edgedl.compiler.schedule import Schedule

_LEAST_COST = 20_000  # instructions, below which waking the other core would gain little


def halves(schedule: Schedule, limit: int) -> Iterator[Cut]:
    """Of each layer that is worth it, if no more than `limit` bytes are then in use.

    Halves that run at once cannot overwrite their input, and each has a scratch of its own.
    """
    for index, task in enumerate(schedule.outline.tasks):
        if not schedule.may_cut(index) or (step := schedule.step(index)).cost < _LEAST_COST:
            continue
        now, spans = schedule.step_of_task[index], even_spans(task.layer.output, 2)
        alive = (buffer for buffer in schedule.buffers if buffer.first <= now <= buffer.last)
        fits = sum(buffer.size for buffer in alive) + step.call.scratch_bytes <= limit
        if fits and len(spans) == 2 and parts_for([task.layer], spans[0]):
            yield Cut(range(index, index + 1), spans, at_once=True)
