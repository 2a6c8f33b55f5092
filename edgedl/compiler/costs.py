"""What work costs on a chip. `python -m benchmarks.costs` fits the rates in costs.json."""

import json
from collections.abc import Mapping
from functools import cache
from math import prod
from pathlib import Path
from typing import NamedTuple

from edgedl.core.graph import Layer
from edgedl.core.targets import DEFAULT_CHIP, Target
from edgedl.ops import operator_of

RATES_PATH = Path(__file__).with_name("costs.json")
GENERAL = "any"  # stands for each portable kernel that has no rates of its own

Counts = Mapping[str, float]  # how often each event happens
Rates = dict[str, dict[str, float]]  # instructions, by loop and by event


class Work(NamedTuple):
    loop: str  # a kernel, or one variant of it
    counts: Counts


def repeated(counts: Counts, times: float) -> Counts:
    return {event: count * times for event, count in counts.items()}


@cache
def stored_rates() -> dict[str, Rates]:
    """By instruction set."""
    rates: dict[str, Rates] = json.loads(RATES_PATH.read_text(encoding="utf-8"))
    return rates


def price(work: Work, target: Target) -> float:
    """In instructions. The host has no rates, and goes by the default chip's."""
    by_loop = stored_rates().get(target.isa) or stored_rates()[DEFAULT_CHIP.isa]
    rates = by_loop.get(work.loop) or by_loop[GENERAL]
    return sum(rates.get(event, 0) * count for event, count in work.counts.items())


def portable_work(layer: Layer, kernel: str) -> Work:
    """Of an operator's own call. The events of 16-bit layers are counted a second time."""
    window = prod(layer.node.attrs.get("kernel", [0]))
    counts = {
        "inputs": sum(kind.size for kind in layer.inputs),
        "outputs": sum(kind.size for kind in layer.outputs),
        "rows": sum(prod(kind.shape[:-1]) for kind in layer.inputs),
        "products": operator_of(layer.node).multiplies(layer),
        "taps": window * layer.output.size,
    }
    if layer.input.itemsize > 1:
        counts |= {f"wide {event}": count for event, count in counts.items()}
    return Work(kernel, {"calls": 1, **counts})
