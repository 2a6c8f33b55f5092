"""The functions of one value that a table can hold, and chains of them."""

import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from edgedl.core.numerics import Array
from edgedl.errors import require
from edgedl.ops.attributes import is_finite

Steps = list[list[Any]]  # each a function's name, then its arguments

OCTAVES = 64  # that log2 stays within, either way: zero then has a logarithm too

_erf = np.vectorize(math.erf, [np.float64])


def _sigmoid(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


FUNCTIONS: dict[str, Callable[..., Array]] = {
    "abs": lambda x: np.abs(x),
    "affine": lambda x, scale, offset: x * scale + offset,
    "ceil": lambda x: np.ceil(x),
    "clip": lambda x, low, high: x if low is None and high is None else np.clip(x, low, high),
    "cos": lambda x: np.cos(x),
    "elu": lambda x, alpha: np.where(x < 0, alpha * np.expm1(x), x),
    "equal": lambda x, other: (x == other).astype(x.dtype),
    "erf": lambda x: _erf(x),
    "exp": lambda x: np.exp(x),
    "exp2": lambda x: np.exp2(x),
    "floor": lambda x: np.floor(x),
    "gelu": lambda x: x * (1 + _erf(x / math.sqrt(2))) / 2,
    "gelu_tanh": lambda x: (
        x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x))) / 2
    ),
    "greater": lambda x, bound: (x > bound).astype(x.dtype),
    "hard_sigmoid": lambda x, alpha, beta: np.clip(alpha * x + beta, 0, 1),
    "hard_swish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "leaky_relu": lambda x, alpha: np.where(x < 0, alpha * x, x),
    "less": lambda x, bound: (x < bound).astype(x.dtype),
    "log": lambda x: np.log(x),
    "log2": lambda x: np.log2(np.clip(x, 2.0**-OCTAVES, 2.0**OCTAVES)),
    "neg": lambda x: -x,
    "pow": lambda x, power: np.power(x, float(power)),
    "reciprocal": lambda x: 1 / x,
    "round": lambda x: np.rint(x),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": _sigmoid,
    "sign": lambda x: np.sign(x),
    "silu": lambda x: x * _sigmoid(x),
    "sin": lambda x: np.sin(x),
    "softplus": lambda x: np.logaddexp(0, x),
    "sqrt": lambda x: np.sqrt(x),
    "square": lambda x: x * x,
    "tanh": lambda x: np.tanh(x),
}
# The step ["combine", name, steps, steps] joins two chains of the same value by one of these.
COMBINATIONS: dict[str, Callable[[Array, Array], Array]] = {
    "add": np.add,
    "sub": np.subtract,
    # A choice multiplies what it drops by 0, and that may be outside its domain.
    "mul": lambda a, b: np.where((a == 0) | (b == 0), 0, a * b),
    "div": np.divide,
    "min": np.minimum,
    "max": np.maximum,
}
COMPARISONS = {"equal", "greater", "less"}
WHOLE_RESULTS = {*COMPARISONS, "ceil", "floor", "round", "sign"}
_NEVER_NEGATIVE = {"abs", "exp", "hard_sigmoid", "rsqrt", "sigmoid", "softplus", "sqrt", "square"}
_NEVER_NEGATIVE |= {"exp2", *COMPARISONS}
_KEEP_POSITIVES = {
    "elu",
    "erf",
    "gelu",
    "gelu_tanh",
    "hard_swish",
    "leaky_relu",
    "pow",
    "reciprocal",
    "silu",
    "tanh",
}


def argument_count(name: str) -> int:
    return len(inspect.signature(FUNCTIONS[name]).parameters) - 1


def check_steps(steps: Any) -> None:
    require(
        isinstance(steps, list | tuple) and all(isinstance(s, list | tuple) and s for s in steps),
        "'steps' must list functions, each as a list of its name and its arguments",
    )
    for name, *arguments in steps:
        if name == "combine":
            known = len(arguments) == 3 and arguments[0] in list(COMBINATIONS)
            require(known, f"combine takes one of {', '.join(COMBINATIONS)}, and two chains")
            for chain in arguments[1:]:
                check_steps(chain)
            continue
        require(isinstance(name, str) and name in FUNCTIONS, f"there is no function {name!r}")
        count = argument_count(name)
        usable = [
            is_finite(a) or (name == "clip" and a in (None, -math.inf, math.inf)) for a in arguments
        ]
        require(usable == [True] * count, f"the function {name} takes {count} finite number(s)")


def evaluate(steps: Steps, x: Array, within_domains: bool = False) -> Array:
    """`within_domains` feeds logarithms and roots 0 in place of what is negative."""
    x = x.astype(np.result_type(x, np.float32) if len(steps) == 1 else np.float64, copy=False)
    with np.errstate(all="ignore"):
        for name, *arguments in steps:
            is_root = name in ("sqrt", "rsqrt") or (name == "pow" and arguments[0] % 1)
            if within_domains and (is_root or name == "log"):
                x = np.where(x > 0, x, 0.0)
            if name == "combine":
                a, b = (evaluate(chain, x, within_domains) for chain in arguments[1:])
                x = COMBINATIONS[arguments[0]](a, b)
            else:
                x = FUNCTIONS[name](x, *arguments)
    return x


def stays_non_negative(steps: Steps, so_far: bool) -> bool:
    """Whether the chain's result cannot be negative, given the same of its input."""
    for name, *arguments in steps:
        if name == "affine":
            so_far = so_far and min(arguments) >= 0
        elif name == "combine":
            both = all(stays_non_negative(chain, so_far) for chain in arguments[1:])
            so_far = both and arguments[0] != "sub"
        elif name == "clip":
            low, high = arguments
            so_far = (so_far or (low is not None and low >= 0)) and (high is None or high >= 0)
        else:
            even_power = name == "pow" and arguments[0] % 2 == 0
            so_far = name in _NEVER_NEGATIVE or even_power or (so_far and name in _KEEP_POSITIVES)
    return so_far
