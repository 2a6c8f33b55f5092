"""Decides what has 16 bits: what the user asked for, and what is cheap and measurably helps."""

import difflib
from fnmatch import fnmatchcase

from edgedl.errors import InputError
from edgedl.passes.powers import logarithms
from edgedl.quantizer.budget import CHEAP, Budget
from edgedl.quantizer.exponents import is_raw_bytes
from edgedl.quantizer.options import Options
from edgedl.quantizer.sensitivity import Sensitivity
from edgedl.quantizer.streams import has_feedback
from edgedl.quantizer.study import Study, Widths
from edgedl.quantizer.weighted import has_weights
from edgedl.support.progress import Progress, track

_WORTHWHILE_SHARE = 0.02  # of the error that rounding all values makes
_NOT_WORTH_MEASURING = 1e-4  # of an inference


def widenable(study: Study) -> dict[str, Widths]:
    """What widening each input, constant and layer means: its output, and its weights."""
    graph = study.source

    def roots(values: list[str]) -> frozenset[str]:
        return frozenset(study.root[name] for name in values) & frozenset(study.groups)

    parts = {name: Widths(roots([name])) for name in graph.constants if name in study.groups}
    parts |= {port.name: Widths(roots([port.value])) for port in graph.inputs}
    for node in graph.nodes:
        own = Widths(roots(node.outputs), frozenset([node.name] if has_weights(node) else []))
        parts[node.name] = parts.get(node.name, Widths()) | own
    return parts


def requested(study: Study, options: Options) -> tuple[Widths, Widths]:
    """What has to have 16 bits, and what has to have 8. The more particular option wins."""
    parts, graph = widenable(study), study.source
    wishes = [(part, 16) for part in parts.values() if options.bits == 16]
    wishes.append((Widths(frozenset(study.root[value] for value in logarithms(graph))), 16))
    if has_feedback(graph):
        wishes.append((Widths(frozenset(study.groups)), 16))
    for port in graph.inputs:
        if is_raw_bytes(graph, port.value, study.ranges[port.value]):
            wishes.append((parts[port.name], 8))
    if options.io_bits:
        ends = frozenset(study.root[port.value] for port in graph.inputs + graph.outputs)
        wishes.append((Widths(ends), options.io_bits))
    for pattern, bits in options.layers.items():
        wishes += [(parts[name], bits) for name in _matches(str(pattern), list(parts))]
    wide, narrow = Widths(), Widths()
    for part, bits in wishes:
        wide, narrow = (wide | part, narrow - part) if bits == 16 else (wide - part, narrow | part)
    return wide, narrow


def _matches(pattern: str, names: list[str]) -> list[str]:
    found = [pattern] if pattern in names else [n for n in names if fnmatchcase(n, pattern)]
    if not found:
        closest = difflib.get_close_matches(pattern, names, cutoff=0)
        raise InputError(f"no layer or input is called '{pattern}'; the closest are {closest}")
    return found


def add_cheap_widths(
    study: Study,
    wide: Widths,
    narrow: Widths,
    sensitivity: Sensitivity | None,
    progress: Progress | None,
) -> Widths:
    """Spends the budget where it buys the most. Without data, that is taken to be the ends."""
    graph, budget = study.source, Budget(study, CHEAP, Widths())
    still_narrow = [root for root in study.groups if root not in wide.values]
    parts = {root: Widths(frozenset([root])) for root in still_narrow if root not in narrow.values}
    # Firmware has its pictures as bytes, so those are only widened for a reason.
    inputs = parts.keys() & {port.value for port in graph.inputs}
    pictures = {value for value in inputs if study.narrow[value].dtype == "uint8"}
    if budget.affords(everything := Widths(frozenset(parts.keys() - pictures))):
        return wide | everything
    free = [root for root, part in parts.items() if budget.affords(part)]
    outputs = {study.root[port.value] for port in graph.outputs}
    cost = {root: budget.price(parts[root]) for root in free if root not in outputs}
    inner = sorted(cost, key=cost.__getitem__)
    if sensitivity is None:
        inner = [root for root in inner if study.narrow[root].dtype == "int8"]
    elif inner:
        threshold = _WORTHWHILE_SHARE * sensitivity.lasting_noise(still_narrow)
        trifles = [root for root in inner if cost[root] < _NOT_WORTH_MEASURING]
        others = inner[len(trifles) :][: sensitivity.MOST_MEASURED]
        gains = {
            root: sensitivity.noise([root]) for root in track(others, "choosing widths", progress)
        }
        worthwhile = [root for root, gain in gains.items() if gain > threshold]
        inner = trifles + sorted(worthwhile, key=lambda root: -gains[root] / cost[root])
    for root in [root for root in free if root in outputs] + inner:
        if budget.affords(parts[root]):
            budget.spend(parts[root])
            wide |= parts[root]
    return wide
