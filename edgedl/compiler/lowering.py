"""Finds each task's kernel call."""

from collections.abc import Hashable, Mapping, Sequence

from edgedl.compiler.kernels import best_calls
from edgedl.compiler.kernels.offer import Hints
from edgedl.compiler.outline import Task
from edgedl.core.graph import Graph, Layer, Node
from edgedl.core.targets import Target
from edgedl.errors import InputError
from edgedl.ops.base import Call


class Lowering:
    """It remembers its choices, since a search for a plan meets the same layers many times."""

    def __init__(self, graph: Graph, target: Target, settled: Mapping[str, Call]) -> None:
        self._statistics, self._target, self._settled = graph.statistics, target, settled
        self._chosen: dict[Hashable, tuple[list[Layer], list[Call | None]]] = {}

    def calls(self, tasks: Sequence[Task]) -> list[Call | None]:
        forms = [_form(task) for task in tasks]
        by_source: dict[int, dict[Hashable, Layer]] = {}  # the different parts of each
        for task, form in zip(tasks, forms, strict=True):
            by_source.setdefault(id(task.source), {}).setdefault(form, task.layer)
        calls: dict[Hashable, Call | None] = {}
        linked: frozenset[str] = frozenset()
        for task, form in zip(tasks, forms, strict=True):
            if form not in calls:
                parts = by_source[id(task.source)]
                chosen = self._choose(task.source, parts, linked)
                calls.update(zip(parts, chosen, strict=True))
                linked |= {call.kernel for call in chosen if call}
        return [calls[form] for form in forms]

    def _choose(
        self, node: Node, parts: Mapping[Hashable, Layer], linked: frozenset[str]
    ) -> Sequence[Call | None]:
        if node.name in self._settled:
            return [self._settled[node.name]]
        if (key := tuple(parts)) not in self._chosen:
            layers = list(parts.values())  # kept, so that the ids in the key stay theirs
            hints = Hints(self._target, self._statistics.get(node.inputs[0]), linked)
            try:
                self._chosen[key] = layers, best_calls(layers, hints)
            except InputError as error:
                raise InputError(f"layer '{node.name}' ({node.op}): {error}") from error
        return self._chosen[key][1]


def _form(task: Task) -> Hashable:
    """Tasks of one form have the same call."""
    layer = task.layer
    attrs = repr(layer.node.attrs) if layer.node.attrs is not task.source.attrs else None
    return id(task.source), id(layer.node.params), attrs, *layer.inputs, *layer.outputs
