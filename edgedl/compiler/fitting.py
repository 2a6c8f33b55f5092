"""Finds the plan for a target's memory and cores.

Each choice goes by an estimate of the bytes in use. The planner then has the last word, and while
its arena is too large, the choice is made again for a lower limit.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from edgedl.compiler.cores import halves
from edgedl.compiler.lowering import Lowering
from edgedl.compiler.outline import Outline
from edgedl.compiler.patches import Patches
from edgedl.compiler.regions import Layout, lay_out, least_busy
from edgedl.compiler.schedule import Schedule
from edgedl.core.graph import Graph
from edgedl.core.targets import Target
from edgedl.ops.base import Call


class Plan(NamedTuple):
    schedule: Schedule
    layout: Layout


class Fitting:
    def __init__(self, graph: Graph, target: Target, calls: Mapping[str, Call], skew: int) -> None:
        self._graph, self._target, self._ram = graph, target, target.ram_bytes
        self._lowering, self._skew = Lowering(graph, target, calls), skew
        self._whole = self._plan(Outline.of(graph))

    def best(self) -> tuple[Plan, int]:
        """If no plan fits, the one without patches, and the arena that the smallest would take."""
        plan = self._whole
        if self._target.board.psram:
            if self._target.board.cores > 1:
                plan = self._spilled(self._split(plan, self._target.psram_bytes))
            # Each half has a scratch of its own, and scratch cannot go to PSRAM.
            if self._excess(plan) > 0:
                plan = self._spilled(self._whole)
        else:
            plan = self._patched() if self._excess(plan) > 0 else plan
            if self._excess(plan) > 0:
                return self._whole, plan.layout.arena_bytes
            if self._target.board.cores > 1:
                unsplit = plan
                plan = self._tightened(lambda limit: (self._split(unsplit, limit), limit), 0)
        return plan, plan.layout.arena_bytes

    def _patched(self) -> Plan:
        whole = self._whole.schedule
        patches = Patches(whole, self._ram)

        def attempt(limit: int) -> tuple[Plan, int]:
            cuts, peak = patches.cheapest(limit)
            return self._plan(whole.outline.cut(cuts)) if cuts else self._whole, peak

        lowest = patches.lowest_peak()
        plan = self._tightened(attempt, lowest)
        # Layers below the estimated peak may still be what takes the planner's room.
        for share in (0.85, 0.7):
            if self._excess(plan) > 0:
                plan = min(plan, attempt(int(share * lowest))[0], key=self._excess)
        return plan

    def _split(self, plan: Plan, limit: int) -> Plan:
        return self._plan(plan.schedule.outline.cut(halves(plan.schedule, limit)))

    def _spilled(self, plan: Plan) -> Plan:
        schedule = plan.schedule

        def attempt(limit: int) -> tuple[Plan, int]:
            return Plan(schedule, lay_out(schedule, least_busy(schedule, limit))), limit

        return self._tightened(attempt, 0) if self._excess(plan) > 0 else plan

    def _tightened(self, attempt: Callable[[int], tuple[Plan, int]], lowest: int) -> Plan:
        """The first plan that fits, or else the smallest. An attempt also gives its estimate."""
        limit, tried = max(self._ram, lowest), []
        while True:
            plan, estimate = attempt(limit)
            tried.append(plan)
            if self._excess(plan) <= 0 or min(estimate, limit) <= lowest:
                return min(tried, key=self._excess)
            step = max(self._excess(plan) // 2, self._ram >> 8 << len(tried), 1)
            limit = max(min(estimate, limit) - step, lowest)

    def _excess(self, plan: Plan) -> int:
        return plan.layout.arena_bytes - self._ram

    def _plan(self, outline: Outline) -> Plan:
        schedule = Schedule(self._graph, outline, self._lowering.calls(outline.tasks), self._skew)
        return Plan(schedule, lay_out(schedule))
