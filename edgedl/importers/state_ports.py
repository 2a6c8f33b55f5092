"""State that a file has as an input and an output, which its user has to pair."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

import numpy as np

from edgedl.core.graph import Graph, Shape, State
from edgedl.errors import require

_STATE_WORDS = re.compile(r"state|cache|hidden|mem|hist|buffer|context|^[hc](?![a-z])", re.I)


@dataclass(frozen=True)
class Declared:
    """A port as its file declares it. A free axis, or an unknown shape, is None."""

    name: str
    shape: tuple[int | None, ...] | None
    is_real: bool = True


def pair_states(graph: Graph, pairs: Mapping[str, str]) -> Graph:
    """Turns each input, with the output that feeds it, into a state that starts from zeros."""
    inputs, outputs = ({port.name: port for port in side} for side in (graph.inputs, graph.outputs))
    for old, new in pairs.items():
        is_swapped = old in outputs and new in inputs and old not in inputs
        require(not is_swapped, f"--state takes the input first: {new}={old}")
        require(old in inputs, f"--state names the input '{old}', but the inputs are {[*inputs]}")
        require(new in outputs, f"--state names the output '{new}', but there are {[*outputs]}")
        taken, given = graph.types[inputs[old].value], graph.types[outputs[new].value]
        fits = [n for n in taken.shape if n > 1] == [n for n in given.shape if n > 1]
        require(fits, f"the output '{new}' {given.shape} cannot feed '{old}' {taken.shape}")
        require(taken.dtype == given.dtype == "float32", f"the state '{old}' holds integers")
        initial = np.zeros(taken.shape, np.float32)
        graph.states.append(State(old, inputs[old].value, outputs[new].value, initial))
    graph.inputs = [port for port in graph.inputs if port.name not in pairs]
    require(graph.inputs, "every input is state: one has to take the data")
    # A cell's only output may be its state too.
    others = [port for port in graph.outputs if port.name not in pairs.values()]
    graph.outputs = others or graph.outputs[:1]
    return graph


def with_state_shapes(
    inputs: Sequence[Declared], pairs: Mapping[str, str], given: Mapping[str, Shape]
) -> dict[str, Shape]:
    """A state's one free axis is the batch, wherever it lies: PyTorch has the layers first."""
    shapes = {
        port.name: tuple(size or 1 for size in port.shape)
        for port in inputs
        if port.name in pairs and port.shape and port.shape.count(None) == 1
    }
    return {**shapes, **given}


def proposal(inputs: Sequence[Declared], outputs: Sequence[Declared]) -> str:
    """Advice for a model whose inputs may not all be data, or nothing."""
    advice = []
    if pairs := likely_pairs([port for port in inputs if port.is_real], outputs):
        flags = " ".join(f"--state {old}={new}" for old, new in pairs.items())
        advice.append(f"Some inputs look like state. If so, give {flags}, or state={pairs}.")
    for port in inputs if len(inputs) > 1 else ():
        if not port.is_real and port.shape in ((), (1,)):
            flag, option = f"--constant {port.name}=VALUE", f"constants={{{port.name!r}: VALUE}}"
            advice.append(f"If '{port.name}' never changes, give {flag}, or {option}.")
    return "\n".join(advice)


def likely_pairs(inputs: Sequence[Declared], outputs: Sequence[Declared]) -> dict[str, str]:
    """Shapes have to fit. Names decide among those that do, and then the order."""

    def fits(old: Declared, new: Declared) -> bool:
        if old.shape is None or new.shape is None:
            return bool(_STATE_WORDS.search(old.name))
        sizes = zip(old.shape, new.shape, strict=False)
        return len(old.shape) == len(new.shape) and all(a == b or not (a and b) for a, b in sizes)

    def likeness(old: Declared, new: Declared) -> float:
        return SequenceMatcher(None, old.name, new.name).ratio()

    def is_state(port: Declared, others: Sequence[Declared]) -> tuple[bool, bool]:
        return any(fits(port, other) for other in others), bool(_STATE_WORDS.search(port.name))

    if len(inputs) < 2 or not outputs:
        return {}
    data = min(inputs, key=lambda port: is_state(port, outputs)[::-1])
    left = [port for port in inputs if port is not data]
    free = list(outputs)
    if len(free) > len(left):
        free.remove(min(free, key=lambda port: is_state(port, left)))
    pairs: dict[str, str] = {}
    candidates = [(old, new) for old in left for new in free if fits(old, new)]
    for old, new in sorted(candidates, key=lambda pair: -round(likeness(*pair), 1)):
        if old.name not in pairs and new.name not in pairs.values():
            pairs[old.name] = new.name
    return {port.name: pairs[port.name] for port in left if port.name in pairs}
