"""LSTM, GRU and RNN."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from edgedl.core.numerics import Array
from edgedl.errors import require
from edgedl.importers import cells, emit
from edgedl.importers.onnx.site import Converter, Result, Site
from edgedl.ops.functions import Steps
from edgedl.ops.recurrent import CELLS

_GATES = {"rnn": "h", "lstm": "iofg", "gru": "zrn"}  # in ONNX's order
_USUAL = {"rnn": ["tanh"], "lstm": ["sigmoid", "tanh", "tanh"], "gru": ["sigmoid", "tanh"]}
_DIRECTIONS = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
# By ONNX's name: the function, and the defaults of its alpha and beta.
_FUNCTIONS: dict[str, tuple[str, tuple[float, ...]]] = {
    **{name: (name, ()) for name in ("sigmoid", "tanh", "softplus")},
    "affine": ("affine", (1.0, 0.0)),
    "elu": ("elu", (1.0,)),
    "hardsigmoid": ("hard_sigmoid", (0.2, 0.5)),
    "leakyrelu": ("leaky_relu", (0.01,)),
}
_X, _WEIGHTS, _RECURRENT_WEIGHTS, _BIAS, _LENGTHS, _FIRST_H, _FIRST_C, _PEEPHOLES = range(8)


def _recurrent(kind: str, site: Site) -> list[Result]:
    builder, name, batch_first = site.builder, site.name, site.attrs.get("layout", 0)
    require(len(site.shape()) == 3, "its input must have 3 axes")
    x = site.real() if batch_first else emit.transpose(builder, name, site.real(), (1, 0, 2))
    batch, time, _ = builder.shape(x)
    if site.has(_LENGTHS):
        whole = (site.constant(_LENGTHS, "sequence_lens") == time).all()
        require(whole, f"every sequence must have all {time} steps")
    directions = list(_cells(kind, site))
    results = []
    for index, cell in enumerate(directions):
        h, c = (_first(site, at, index, len(directions)) for at in (_FIRST_H, _FIRST_C))
        if not c and 2 in site.read:
            c = cells.zeros(builder, name, batch, cell)
        results.append(cells.recur(builder, name, cell, x, h, c))

    def joined(parts: tuple[str | None, ...], perm: tuple[int, ...]) -> str:
        """Directions come before the units, where a later reshape merges the two at no cost."""
        values = [part for part in parts if part]
        *leading, units = builder.shape(values[0])
        value = site.add("concat", *values, axis=len(leading)) if len(values) > 1 else values[0]
        value = emit.reshape(builder, name, value, (*leading, len(values), units))
        return value if batch_first else emit.transpose(builder, name, value, perm)

    every_h, *last = zip(*results, strict=True)
    return [joined(every_h, (1, 2, 0, 3)), *(joined(p, (1, 0, 2)) for p in last if all(p))]


def _first(site: Site, index: int, direction: int, directions: int) -> str | None:
    """One direction's initial state as [batch, units], or None for zeros."""
    if not site.has(index) or (site.is_constant(index) and not site.weights(index).any()):
        return None
    axis, shape = site.attrs.get("layout", 0), site.shape(index)
    require(len(shape) == 3 and shape[axis] == directions, "its initial state is misshapen")
    own = {axis: range(direction, direction + 1)}
    part = emit.select(site.builder, site.name, site.real(index), own)
    return emit.reshape(site.builder, site.name, part, (shape[1 - axis], shape[2]))


def _cells(kind: str, site: Site) -> Iterator[cells.Cell]:
    direction = site.attrs.get("direction", "forward")
    require(direction in _DIRECTIONS, f"there is no direction '{direction}'")
    reversals = _DIRECTIONS[direction]
    weights, recurrent = site.weights(_WEIGHTS), site.weights(_RECURRENT_WEIGHTS)
    count, rows, units = recurrent.shape
    fits = count == len(weights) == len(reversals) and rows == len(_GATES[kind]) * units
    require(fits and units == site.attrs.get("hidden_size", units), "its weights are misshapen")
    biases = site.weights(_BIAS) if site.has(_BIAS) else np.zeros((count, 2 * rows))
    peepholes = site.weights(_PEEPHOLES) if site.has(_PEEPHOLES) else np.zeros((count, 3 * units))
    functions = _functions(site, _USUAL[kind], count)

    def in_order(array: Array) -> Array:
        gates = dict(zip(_GATES[kind], np.split(array, len(_GATES[kind])), strict=True))
        return np.concatenate([gates[gate] for gate in CELLS[kind]])

    require(not site.attrs.get("input_forget"), "coupled input and forget gates are not supported")
    resets_first = kind == "gru" and not site.attrs.get("linear_before_reset")
    for index, reverse in enumerate(reversals):
        own = functions[index * len(_USUAL[kind]) :][: len(_USUAL[kind])]
        gate, activation = (cells.SIGMOID, own[0]) if kind == "rnn" else own[:2]
        if clip := site.attrs.get("clip"):  # onnxruntime leaves the last activation's input alone
            gate, activation = ([["clip", -clip, clip], *steps] for steps in (gate, activation))
        yield cells.Cell(
            kind="gru_reset_first" if resets_first else kind,
            weights=in_order(weights[index]),
            recurrent_weights=in_order(recurrent[index]),
            bias=in_order(biases[index, :rows]),
            recurrent_bias=in_order(biases[index, rows:]),
            gate=gate,
            activation=activation,
            output_activation=own[2] if kind == "lstm" else None,
            peepholes=peepholes[index].reshape(3, units)[[0, 2, 1]] if peepholes.any() else None,
            reverse=reverse,
        )


def _functions(site: Site, usual: list[str], directions: int) -> list[Steps]:
    """Alphas and betas go, in order, to the functions that take them."""
    names = [name.lower() for name in site.attrs.get("activations", usual * directions)]
    require(len(names) >= len(usual) * directions, "it lists too few activations")
    given = [list(site.attrs.get(key, [])) for key in ("activation_alpha", "activation_beta")]
    functions = []
    for name in names:
        if name == "relu":
            functions.append(cells.RELU)
            continue
        require(name in _FUNCTIONS, f"its activation '{name}' is not supported")
        function, defaults = _FUNCTIONS[name]
        pairs = zip(given, defaults, strict=False)
        functions.append([[function, *(left.pop(0) if left else usual for left, usual in pairs)]])
    return functions


CONVERTERS: dict[str, Converter] = {kind.upper(): partial(_recurrent, kind) for kind in _GATES}
