"""Seeded calls of every tensor method. The reference says which of them must fail."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, product
from typing import Any

import numpy as np

from edgedl.core.graph import Shape, TensorType
from edgedl.core.numerics import DTYPES, QUANTIZED_DTYPES, ROUNDINGS, integer_range
from edgedl.ops.sampling import MOVABLE_DTYPES, edge_values
from edgedl.verifier.cases import MethodCase, Stored
from edgedl.verifier.tensor_reference import outcome_of

Call = tuple[list[Stored], dict[str, Any]]  # the tensors, the subject first, and the parameters

_LARGEST_SIZE = {1: 37, 2: 7, 3: 4, 4: 3, 5: 2}  # by rank: a serial link is slow


@dataclass
class _Draw:
    """Random parts of a call on a subject `t`."""

    rng: np.random.Generator
    t: Stored

    @property
    def shape(self) -> Shape:
        return self.t.array.shape

    @property
    def rank(self) -> int:
        return self.t.array.ndim

    def integer(self, low: int, stop: int) -> int:
        return int(self.rng.integers(low, stop))

    def tensor(self, shape: Sequence[int]) -> Stored:
        return _tensor(self.rng, shape, self.t.array.dtype.name)

    def value(self) -> float:
        return self.tensor([8]).array[self.integer(0, 8)].item()

    def axes(self, rank: int, count: int) -> list[int]:
        """Different ones, some counted from the end."""
        return (self.rng.permutation(rank)[:count] - rank * self.rng.integers(0, 2, count)).tolist()

    def index(self) -> list[int]:
        return self.rng.integers(0, self.shape).tolist()

    def other_shape(self) -> list[int]:
        """Of the same size."""
        first, *rest = self.rng.permutation([*self.shape, 1]).tolist()
        return [first * rest.pop(), *rest]

    def broadcast(self, shape: Sequence[int]) -> Stored:
        return self.tensor(np.where(self.rng.random(len(shape)) < 0.4, 1, shape).tolist())

    def region(self) -> tuple[list[int], list[int]]:
        """A range, with some numbers negative or past the end, and its shape."""
        bounds, sizes = [], []
        for size, start in zip(self.shape, self.index(), strict=True):
            end = self.integer(start, size) + 1
            sizes.append(end - start)
            bounds.append(start - size * self.integer(0, 2))
            bounds.append(end + self.integer(0, 3) if end == size else end - size)
        return bounds, sizes


def _tensor(rng: np.random.Generator, shape: Sequence[int], dtype: str) -> Stored:
    kind = TensorType(tuple(shape), dtype)
    return Stored(edge_values(rng, kind, 1)[0], int(rng.integers(-15, 5)))


def _squeeze(d: _Draw) -> Call:
    axis = d.integer(-d.rank - 1, d.rank + 1)
    return [Stored(np.expand_dims(d.t.array, axis), d.t.exponent)], {"axis": axis}


def _reshape(d: _Draw) -> Call:
    shape = d.other_shape()
    shape[d.integer(0, d.rank)] = -1
    return [d.t], {"shape": shape}


def _set_value_range_tensor(d: _Draw) -> Call:
    bounds, sizes = d.region()
    return [d.t, d.broadcast(sizes)], {"range": bounds}


def _check_element(d: _Draw) -> Call:
    """Pairs at the bias and just past it, and the type's two ends, which must not wrap around."""
    dtype, bias = d.t.array.dtype, d.integer(0, 4)
    own = d.rng.integers(10, 100, d.shape)
    slack = d.integer(0, 2)
    truth = (own + d.rng.integers(-bias - slack, bias + slack + 1, d.shape)).astype(dtype)
    own = own.astype(dtype)
    if slack:
        own.flat[0], truth.flat[0] = (np.nan, 1) if dtype.kind == "f" else integer_range(dtype.name)
    params = {"bias": bias, "info": d.integer(0, 2), "failed_number": d.integer(0, 3)}
    return [Stored(own)], {"gt": truth.ravel().tolist(), **params}


def _alone(d: _Draw) -> Call:
    return [d.t], {}


# How many calls of a method are drawn in each element type, and how.
_DRAWN: dict[str, tuple[int, Callable[[_Draw], Call]]] = {
    "arange": (1, lambda d: ([], {"size": d.integer(1, 300), "dtype": d.t.array.dtype.name})),
    "empty": (1, lambda d: ([], {"shape": list(d.shape), "dtype": d.t.array.dtype.name})),
    "calloc_element": (1, lambda d: ([replace(d.t, has_storage=False)], {})),
    "free_element": (1, _alone),
    "linspace_": (1, _alone),
    "copy_construct": (1, lambda d: ([d.t], {"deep": d.integer(0, 2)})),
    "copy_element": (1, lambda d: ([d.t, d.tensor(d.other_shape())], {"deep": d.integer(0, 2)})),
    "assign": (1, lambda d: ([d.t, d.broadcast(d.other_shape())], {})),
    "set_exponent": (1, lambda d: ([d.t], {"exponent": d.integer(-30, 30)})),
    "set_shape": (1, lambda d: ([d.t], {"shape": d.other_shape()})),
    "flatten": (1, _alone),
    "reshape": (1, _reshape),
    "squeeze": (1, _squeeze),
    "expand_dims": (1, lambda d: ([d.t], {"axis": d.axes(d.rank + 1, 1)[0]})),
    "expand_dims_list": (1, lambda d: ([d.t], {"axis": d.axes(d.rank + 2, 2)})),
    "transpose": (2, lambda d: ([d.t], {"perm": d.axes(d.rank, d.rank)})),
    "transpose_from": (
        1,
        lambda d: ([d.tensor([d.t.array.size]), d.t], {"perm": d.axes(d.rank, d.rank)}),
    ),
    "reverse": (2, lambda d: ([d.t], {"axis": d.axes(d.rank, d.integer(0, d.rank) + 1)})),
    "is_same_shape": (1, lambda d: ([d.t, d.broadcast(d.shape)], {})),
    "get_size": (1, _alone),
    "get_axis_offset": (1, _alone),
    "get_element_index": (1, lambda d: ([d.t], {"index": d.index()})),
    "get_axis_index": (1, lambda d: ([d.t], {"index": d.integer(0, d.t.array.size)})),
    "get_element_value": (1, lambda d: ([d.t], {"index": d.index()})),
    "get_element_value_flat": (1, lambda d: ([d.t], {"index": d.integer(0, d.t.array.size)})),
    "slice": (2, lambda d: ([d.t], {"range": d.region()[0]})),
    "set_value": (1, lambda d: ([d.t], {"value": d.value()})),
    "set_value_tensor": (2, lambda d: ([d.t, d.broadcast(d.shape)], {})),
    "set_value_range": (1, lambda d: ([d.t], {"range": d.region()[0], "value": d.value()})),
    "set_value_range_tensor": (2, _set_value_range_tensor),
    "print_shape": (1, _alone),
    "print_all": (1, lambda d: ([d.t], {"message": "all"})),
    "print": (1, lambda d: ([d.t], {"range": d.region()[0], "message": "part"})),
    "check_element": (2, _check_element),
}

# Defaults, limits and one step past them: the method, its tensors' shapes, and for each parameter
# the values to try.
_EDGES: list[tuple[str, list[Shape], dict[str, list[Any]]]] = [
    ("arange", [], {"size": [0, -1], "dtype": ["int8"]}),
    ("empty", [], {"shape": [[], [2, -1]], "dtype": ["int16"]}),
    ("calloc_element", [(2, 3)], {}),
    ("copy_element", [(2, 3), (5,)], {"deep": [0, 1]}),
    ("set_shape", [(2, 3)], {"shape": [[4], [0, 2], [], [-1], [7], [65536, 65536]]}),
    ("reshape", [(2, 3)], {"shape": [[3, 2], [-1, -1], [0, 6], [-2], [4, -1], []]}),
    ("squeeze", [(1, 3, 1)], {}),
    ("squeeze", [(1, 1)], {}),
    ("squeeze", [(1, 3)], {"axis": [1, 2, -3]}),
    ("expand_dims", [(2, 3)], {"axis": [-1, -3, 3, -4]}),
    ("expand_dims_list", [(2, 3)], {"axis": [[0], [], [1, -3], [0, 4]]}),
    ("transpose", [(2, 3, 2)], {"perm": [[], [1, 0], [0, 1, 1], [0, 1, 3]]}),
    ("transpose_from", [(2, 2), (2, 3)], {"perm": [[]]}),
    ("transpose_from", [(6,), (2, 3)], {"perm": [[0, 2]]}),
    ("reverse", [(2, 3)], {"axis": [[], [2], [-3], [1, -1]]}),
    ("is_same_shape", [(2, 3), (2, 3)], {}),
    ("is_same_shape", [(2, 3), (2, 3, 1)], {}),
    ("get_element_index", [(2, 3)], {"index": [[1], [0, 3]]}),
    ("get_element_value", [(2, 3)], {"index": [[-1, 0], [2, 0]]}),
    ("get_axis_index", [(2, 3)], {"index": [-1, 6]}),
    ("get_element_value_flat", [(2, 3)], {"index": [-1, 6]}),
    ("slice", [(5,)], {"range": [[-9, 9], [2, 2], [3, 2], [6, 9], [0, 1, 0, 1]]}),
    ("set_value_tensor", [(2, 3), (3,)], {}),
    ("set_value_tensor", [(2, 3), (2, 2)], {}),
    ("set_value_range", [(2, 3)], {"range": [[1, 1, 0, 3], [1, 1, 2, 1]], "value": [7]}),
    ("set_value_range_tensor", [(2, 3), (2, 3)], {"range": [[0, 2, 0, 2]]}),
    ("print", [(2, 2, 2)], {"range": [[], [-9, 2] * 3, [1, 1] * 3], "message": [""]}),
    ("check_element", [(2, 3)], {"gt": [[0] * 6]}),
    ("requantize", [(3,)], {"dtype": ["int8", "float32"], "exponent": [120, 121]}),
]

# Calls in which each tensor in turn has no storage: the method, its tensors and its parameters.
_WITHOUT_STORAGE: list[tuple[str, int, dict[str, Any]]] = [
    ("assign", 2, {}),
    ("copy_construct", 1, {"deep": 1}),
    ("copy_element", 2, {"deep": 1}),
    ("transpose_from", 2, {"perm": []}),
    ("set_shape", 1, {"shape": [9, 9]}),
    ("transpose", 1, {"perm": []}),
    ("reverse", 1, {"axis": []}),
    ("slice", 1, {"range": [0, 1, 0, 1]}),
    ("set_value_tensor", 2, {}),
    ("get_element_value_flat", 1, {"index": 0}),
    ("dequantize", 1, {}),
]


def _conversions(rng: np.random.Generator) -> Iterator[tuple[str, Call]]:
    """Each call holds ties of both signs and parities, and values that saturate."""
    halves = np.arange(-5, 6) / 2
    for dtype, rounding in product(QUANTIZED_DTYPES, ROUNDINGS):
        exponent = int(rng.integers(-12, 4))
        ends = np.add.outer(integer_range(dtype), [-0.5, 0.5]).ravel()
        steps = [*halves, *ends, np.nextafter(np.float32(0.5), 0), np.nan, np.inf, -np.inf]
        real = (np.array([*steps, *rng.normal(0, 50, 4)]) * 2.0**exponent).astype(np.float32)
        params = {"dtype": dtype, "rounding": rounding}
        yield "quantize", ([Stored(real)], {**params, "exponent": exponent})
        yield "quantize", ([Stored(rng.normal(0, 3, (3, 3)).astype(np.float32))], params)
    for value in (0, np.nan):
        yield "quantize", ([Stored(np.full(2, value, np.float32))], {"dtype": "int8"})
    for source, dtype in product(DTYPES[:4], QUANTIZED_DTYPES):
        for shift in (int(rng.integers(1, 4)), int(rng.choice([-40, -9, -1, 0, 9, 40]))):
            t = _tensor(rng, [19], source)
            t.array[:11] = (halves * 2 ** np.clip(shift, 1, 3)).astype(int).astype(source)
            params = {"dtype": dtype, "rounding": str(rng.choice(ROUNDINGS))}
            yield "requantize", ([t], {**params, "exponent": t.exponent + shift})
    for dtype in MOVABLE_DTYPES:
        yield "dequantize", ([_tensor(rng, [3, 5], dtype)], {})


def _calls(rng: np.random.Generator) -> Iterator[tuple[str, Call]]:
    for method, (count, draw_call) in _DRAWN.items():
        ranks = cycle(rng.permutation(list(_LARGEST_SIZE)).tolist())
        for dtype in MOVABLE_DTYPES * count:
            rank = next(ranks)
            shape = rng.integers(1, _LARGEST_SIZE[rank] + 1, rank)
            shape[rng.integers(rank)] += math.prod(shape) < 8
            yield method, draw_call(_Draw(rng, _tensor(rng, shape.tolist(), dtype)))
    dtypes = cycle(MOVABLE_DTYPES)
    for method, shapes, choices in _EDGES:
        for values, dtype in zip(product(*choices.values()), dtypes, strict=False):
            params = dict(zip(choices, values, strict=True))
            yield method, ([_tensor(rng, shape, dtype) for shape in shapes], params)
    for (method, count, params), dtype in zip(_WITHOUT_STORAGE, dtypes, strict=False):
        for bare in range(count):
            inputs = [_tensor(rng, (2, 3), dtype) for _ in range(count)]
            inputs[bare] = replace(inputs[bare], has_storage=False)
            yield method, (inputs, params)
    yield from _conversions(rng)


def method_cases(rng: np.random.Generator) -> Iterator[MethodCase]:
    seen: Counter[str] = Counter()
    for method, (inputs, params) in sorted(_calls(rng), key=lambda call: call[0]):
        dtype = inputs[0].array.dtype.name if inputs else params["dtype"]
        name = f"tensor/{method}/{dtype}/{seen[method]}"
        seen[method] += 1
        yield MethodCase(name, method, inputs, params, outcome_of(method, inputs, params))
