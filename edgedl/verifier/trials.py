"""Turns a one-layer case into runs on a device: one for each kernel call, each cheap to send."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from edgedl.compiler.kernels import offers
from edgedl.compiler.kernels.offer import Hints
from edgedl.compiler.state import longest_period
from edgedl.core.graph import Layer, Node, Port, State, TensorType
from edgedl.core.numerics import Array
from edgedl.core.targets import Target
from edgedl.ops import operator_of
from edgedl.ops.base import Call
from edgedl.ops.sampling import edge_values
from edgedl.verifier.cases import GraphCase

# A long input is this many values, mirrored over and over. It repeats after twice 37, which is a
# prime, so that a kernel that loses its place by any block's size reads other values.
_SENT = 38
_LONG = 100  # from this many elements on, the layers that mirror take fewer bytes than they save
_MOST_SKEWED_BYTES = 400  # such inputs are sent whole, since a layer's output is always aligned
_HEAVY_BYTES = 128  # of a call's constants

_Use = tuple[object, ...]  # a variant of a kernel, and the kind of operands that it gets


def drawn_input(rng: np.random.Generator, kind: TensorType, samples: int) -> Array:
    is_long = kind.size >= _LONG
    values = edge_values(rng, replace(kind, shape=(_SENT,)) if is_long else kind, samples)
    if kind.dtype == "float32":
        odd = rng.random(values.shape) < 0.1
        values[odd] = rng.choice([np.inf, -np.inf, np.nan, 1e-38, -3e-39], odd.sum())
    return _mirrored(values, kind) if is_long else values


def _mirrored(start: Array, kind: TensorType) -> Array:
    return np.pad(start, [(0, 0), (0, kind.size - _SENT)], "reflect").reshape(-1, *kind.shape)


def shortened(case: GraphCase) -> GraphCase:
    """The case, with layers in front that mirror its long inputs on the device."""
    graph = replace(case.graph, inputs=[*case.graph.inputs], types={**case.graph.types})
    inputs, expected = {**case.inputs}, {**case.expected}
    for index, port in enumerate(case.graph.inputs):
        kind, whole = graph.types[port.value], inputs[port.value].reshape(case.samples, -1)
        start = whole[:, :_SENT]
        if kind.size < _LONG or _mirrored(start, kind).tobytes() != whole.tobytes():
            continue
        sent, flat = f"start of {port.value}", f"flat {port.value}"
        border = {"before": [0], "after": [kind.size - _SENT], "mode": "reflect"}
        graph.nodes = [
            Node("pad", flat, [sent], [flat], border),
            Node("reshape", f"shaped {port.value}", [flat], [port.value], {"shape": [*kind.shape]}),
            *graph.nodes,
        ]
        graph.types[sent] = replace(kind, shape=(_SENT,))
        graph.types[flat] = replace(kind, shape=(kind.size,))
        graph.inputs[index] = Port(sent, sent, (_SENT,))
        inputs[sent], shaped = np.ascontiguousarray(start), inputs.pop(port.value)
        if expected:
            expected |= {flat: whole, port.value: shaped}
    return GraphCase(case.name, graph, inputs, expected)


def skew_of(case: GraphCase) -> int:
    """Every other small case has its inputs off their alignment, as patches and windows may."""
    size = sum(batch[0].nbytes for batch in case.inputs.values())
    return int(case.name.endswith(tuple("13579")) and size <= _MOST_SKEWED_BYTES)


def streamed(case: GraphCase) -> GraphCase | None:
    """The case with its window kept as state, if that is int16 and goes round in 4 steps."""
    graph = case.graph
    if longest_period(graph) != 4 or any(kind.dtype != "int16" for kind in graph.types.values()):
        return None
    (window, *fresh), (after,) = graph.inputs, graph.outputs
    # A window that is itself an output would stay where it is.
    shown = Node("concat", "shown", [after.value], ["shown"], {"axis": 0})
    graph = replace(
        graph,
        inputs=fresh,
        outputs=[Port("shown", "shown", after.shape)],
        nodes=[*graph.nodes, shown],
        types={**graph.types, "shown": graph.types[after.value]},
        states=[State("window", window.value, after.value, case.inputs[window.value][0])],
    )
    expected = case.expected and {**case.expected, "shown": case.expected[after.value]}
    return replace(case, graph=graph, expected=expected)


class Trials:
    """Picks the calls to try, from all that the compiler could choose for a target.

    Each case gets the portable call, and one offer of each class. Each variant of a kernel also
    runs the first time that it is offered for such operands. Beside offers, a portable call with
    large constants runs only the first time for its types. To run every call every time would be
    too slow on a serial link, but a case that runs alone gets them all.
    """

    def __init__(self, target: Target) -> None:
        self._hints = Hints(target)
        self._runs = Counter[_Use]()

    def calls(self, case: GraphCase) -> Iterator[Call | None]:
        """For the case's last layer."""
        layer = case.graph.layer(case.graph.nodes[-1])
        portable = operator_of(layer.node).lower(layer)
        classes: dict[type, dict[_Use, Call]] = {}
        variants = Counter[str]()  # a kernel's are told apart by their order
        for offer in offers(layer, self._hints) if portable else ():
            call = offer.call()
            variants[call.kernel] += 1
            weights = [array.dtype.name for array in call.constants[:1]]
            operands = layer.input.dtype, len(layer.inputs), *weights
            use = (call.kernel, offer.variant or variants[call.kernel], *operands)
            classes.setdefault(type(offer), {})[use] = call
        if not (portable and classes and self._is_heavy_repeat(portable, layer)):
            yield portable
        for by_use in classes.values():
            new = [use for use in by_use if not self._runs[use]]
            for use in new or [min(by_use, key=self._runs.__getitem__)]:
                self._runs[use] += 1
                yield by_use[use]

    def _is_heavy_repeat(self, call: Call, layer: Layer) -> bool:
        use = call.kernel, len(call.constants), layer.input.dtype, layer.output.dtype
        self._runs[use] += 1
        return self._runs[use] > 1 and sum(a.nbytes for a in call.constants) > _HEAVY_BYTES
