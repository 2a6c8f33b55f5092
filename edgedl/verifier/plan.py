"""Decides what to check. All that can be wrong with a request shows here, before any device."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from edgedl.core.batches import Data
from edgedl.core.graph import Graph
from edgedl.errors import require
from edgedl.files.disk import PathLike
from edgedl.host.plugins import Plugin
from edgedl.model import Model, graph_of
from edgedl.ops.steps import ClosedLoop
from edgedl.ops.trial_inputs import example_inputs, stored_inputs
from edgedl.verifier import vector_file
from edgedl.verifier.cases import EXAMPLES, MODEL, Case, GraphCase, group_of
from edgedl.verifier.suite import suite

DEFAULT_SAMPLES = 8


@dataclass(frozen=True)
class Plan:
    cases: list[Case]
    plugins: Sequence[Plugin] = ()
    layer: str | None = None  # the one layer of a model that is to run
    seed: int | None = None  # None if nothing was drawn
    notes: list[str] = field(default_factory=list)
    options: Mapping[str, object] = field(default_factory=dict)  # that make this plan again


def make_plan(
    model: Model | None,
    data: Data | None = None,
    plugins: Sequence[Plugin] = (),
    *,
    samples: int | None = None,
    seed: int = 0,
    only: str | None = None,
    vectors: PathLike | None = None,
) -> Plan:
    require(model is None or isinstance(model, Model), "the model must come from edgedl.load")
    require(isinstance(seed, int) and seed >= 0, "the seed must be a whole number from 0 up")
    countable = samples is None or (isinstance(samples, int) and samples > 0)
    require(countable, "samples must be a whole number from 1 up")
    require(data is None or vectors is None, "a vector file has its own inputs: leave out the data")
    if vectors is not None:
        plan = _replay(vectors, graph_of(model) if model else None, plugins, samples)
    elif model is not None:
        plan = _check_model(graph_of(model), data, samples or DEFAULT_SAMPLES, seed)
    else:
        require(data is None and samples is None, "data and samples are for a model: name one")
        plan = Plan(suite(seed), seed=seed)
    options = {"--vectors": vectors, "--seed": plan.seed, "--samples": samples, "--only": only}
    return replace(plan if only is None else _narrow(plan, only), plugins=plugins, options=options)


def _check_model(graph: Graph, data: Data | None, samples: int, seed: int) -> Plan:
    inputs = stored_inputs(graph, data, samples, seed)
    case = GraphCase(MODEL, graph, ClosedLoop(graph, exact=True).with_state(inputs))
    examples = example_inputs(graph)
    cases: list[Case] = [case, GraphCase(EXAMPLES, graph, examples)] if examples else [case]
    if data is not None:
        return Plan(cases, notes=[f"Inputs: the data's first {case.samples:,}."])
    note = f"Inputs: {samples:,} invented, within the calibrated range and at the extremes."
    return Plan(cases, seed=seed, notes=[note])


def _replay(
    path: PathLike, graph: Graph | None, plugins: Sequence[Plugin], samples: int | None
) -> Plan:
    """Given a model, it runs in place of the one in the file."""
    cases = vector_file.load(path, plugins)
    for index, case in enumerate(cases):
        if graph:
            fits = isinstance(case, GraphCase) and case.is_model and case.fits(graph)
            require(fits, f"{path} was not made for a model with these layers")
        if isinstance(case, GraphCase):
            cases[index] = replace(case, graph=graph or case.graph).part(0, samples)
    return Plan(cases, notes=[f"Inputs and expected values: {path}."])


def _narrow(plan: Plan, only: str) -> Plan:
    """To one layer of a model, or to the cases that have `only` as whole parts of their names."""
    first = plan.cases[0]
    if isinstance(first, GraphCase) and first.is_model:
        layers = [node.name for node in first.graph.nodes]
        require(only in layers, f"no layer is named '{only}': edgedl inspect lists them")
        note = f"Only the layer '{only}' ran, alone, on the reference's inputs."
        return replace(plan, layer=only, notes=[*plan.notes, note])
    chosen = [case for case in plan.cases if f"/{only}/" in f"/{case.name}/"]
    groups = ", ".join(dict.fromkeys(group_of(case.name) for case in plan.cases))
    require(chosen, f"no case is named '{only}': choose from {groups}")
    return replace(plan, cases=chosen)
