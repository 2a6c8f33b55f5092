"""Small streaming models, and their closed loop in the float reference."""

import numpy as np

from edgedl.core.batches import from_chip, to_chip
from edgedl.ops.steps import ClosedLoop

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def recurrent(net, op, x, inputs, units, first=(), peepholes=False, **attrs):
    """Its outputs: every h, the last h, and for an LSTM the last c."""
    ways, rows = 1 + (attrs.get("direction") == "bidirectional"), GATES[op] * units
    weights = [net.random(ways, rows, n) / np.float32(n) ** 0.5 for n in (inputs, units)]
    operands = [x, *weights, net.random(ways, 2 * rows) / 2, None, *first]
    if peepholes:
        operands += [*[None] * (7 - len(operands)), net.random(ways, 3 * units)]
    return getattr(net, op)(*operands, outputs=2 + (op == "LSTM"), hidden_size=units, **attrs)


def packed_lstm(net, units=12):
    """h and c come interleaved in one tensor. Returns the path, and the pairs."""
    x, state = net.input(1, 1, 6), net.input(1, 1, units, 2)
    first = [net.Gather(state, index, axis=3) for index in (0, 1)]
    _, h, c = recurrent(net, "LSTM", x, 6, units, first)
    packed = net.Concat(net.Unsqueeze(h, [3]), net.Unsqueeze(c, [3]), axis=3)
    return net.save(net.MatMul(h, net.random(units, 3)), packed), {state: packed}


def packed_gru(net, units=8):
    """It takes three rows at a step, so its recurrence goes on within steps and between them."""
    x, state = net.input(1, 3, 5), net.input(1, 1, units)
    rows = net.Transpose(x, perm=[1, 0, 2])
    _, h = recurrent(net, "GRU", rows, 5, units, [state], linear_before_reset=1)
    return net.save(net.MatMul(h, net.random(units, 3)), h), {state: h}


def causal_convolutions(net, length=9):
    """Two layers, whose histories share one tensor."""
    y, cache = net.input(1, 4, 2), net.input(2, 4, length)
    kept = []
    for layer, dilation in enumerate((1, 3)):
        window = net.Concat(net.Slice(cache, [layer], [layer + 1], [0]), y, axis=2)
        kept.append(net.Slice(window, [2], [99_999], [2]))
        weights = net.random(4, 4, length // dilation + 1) / np.float32(length) ** 0.5
        y = net.Tanh(net.Conv(window, weights / 2, dilations=[dilation]))
    new = net.Concat(*kept, axis=0)
    return net.save(y, new), {cache: new}


def shuffled(net):
    """Its layers and its next state take random elements of the state, the input and a result."""
    x, old = net.input(1, 4), net.input(1, 8)

    def some_of(count, *values):
        joined, size = net.Concat(*values, axis=1), 8 + 4 * (len(values) - 1)
        start = net.ints(0, size - count, 1)[0]
        picks = net.pick(range(start, start + count), net.ints(0, size - 1, count))
        return net.Gather(joined, list(picks), axis=1)

    y = net.Tanh(net.MatMul(some_of(6, old, x), net.random(6, 4)))
    new = some_of(8, old, *net.pick([x], [y], [x, y]))
    return net.save(net.Add(y, some_of(4, old)), new), {old: new}


def run_float(graph, x):
    values = ClosedLoop(graph, exact=False).run(to_chip(graph, x))
    return from_chip(graph.outputs[0], values[graph.outputs[0].value])
