"""Attributes and parameters come from files: whatever they hold is computed or clearly refused."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from edgedl.core.graph import Node
from edgedl.errors import InputError
from edgedl.ops import all_operators
from edgedl.ops.sampling import edge_values
from edgedl.passes.builder import check_shape

OPERATORS = all_operators()
MOVERS = {"concat", "convert", "gather", "pad", "reshape", "slice", "transpose"}
IMAGE = (1, 4, 4, 2)
ODD_VALUES = [None, "1", -1, 0, 7, 1.5, 2**70, 10**400, float("nan"), float("inf"), [], [[]], {}]


@pytest.mark.parametrize(
    ("name", "inputs", "attrs", "problem"),
    [
        ("add", [(2, 3)], {}, "takes 2 input"),
        ("add", [(2, 3), (3,)], {}, "one rank"),
        ("mul", [(2, 3), (2, 2)], {}, "broadcast"),
        ("convert", [(3,)], {"min": 1.0, "max": 0.0}, "in that order"),
        ("softmax", [(3,)], {"axis": 0, "min": 0.0}, "no attribute 'min'"),
        ("softmax", [(3,)], {"axis": -1}, "'axis' must be a whole number from 0 to 0"),
        ("reshape", [(2, 3)], {"shape": [4]}, "cannot reshape"),
        ("transpose", [(2, 3)], {"perm": [1, 1]}, "repeats"),
        ("slice", [(5,)], {"starts": [1], "steps": [-1], "shape": [3]}, "leaves the shape"),
        ("slice", [(5,)], {"starts": [1], "steps": [0], "shape": [3]}, "cannot be 0"),
        ("gather", [(5,)], {"axis": 0, "indices": [5]}, "from 0 to 4"),
        ("pad", [(5,)], {"before": [1], "after": [1], "mode": "wrap"}, "'mode'"),
        ("concat", [(2, 3), (3, 3)], {"axis": 1}, "cannot join"),
        ("concat", [], {"axis": 0}, "takes 1 input"),
        ("max_pool", [IMAGE], {"kernel": [5, 5]}, "does not fit"),
        ("max_pool", [IMAGE], {"kernel": [1, 1], "pads": [1, 0, 0, 0]}, "nothing but padding"),
        ("max_pool", [IMAGE], {"kernel": [1, 1], "pads": [0, 0, 0, 1]}, "nothing but padding"),
        ("average_pool", [(4, 4)], {"kernel": [2, 2]}, "N, H, W, C"),
        ("reduce_sum", [IMAGE], {"axes": [1, 1]}, "repeats"),
        ("matmul", [(2, 3), (2, 3)], {}, "cannot multiply"),
        ("layer_norm", [(3,)], {"axis": 0, "epsilon": 0.1}, "lacks its parameter 'scale'"),
        ("resize", [IMAGE], {"rows": [3.5], "columns": [0]}, "from 0 to 3"),
        ("table", [(3,)], {"steps": [["sine"]]}, "no function 'sine'"),
        ("table", [(3,)], {"steps": [["elu"]]}, "takes 1 finite"),
    ],
)
def test_the_refusal_names_the_cause(name, inputs, attrs, problem):
    with pytest.raises(InputError, match=problem):
        OPERATORS[name].shapes(Node(name, name, [], [], attrs), inputs)


def spoiled(node):
    """Copies of the node, each with one attribute or parameter missing or changed."""
    for field in ("attrs", "params"):
        entries = getattr(node, field)
        for key, value in entries.items():
            yield replace(node, **{field: {k: v for k, v in entries.items() if k != key}})
            if field == "params":
                extreme = np.full_like(value, np.iinfo(value.dtype).max)
                changes = [value[1:], value[:0], value[None], value.astype("f4"), ~value, extreme]
            elif isinstance(value, list):
                changes = [*ODD_VALUES, value * 2, *([odd, *value[1:]] for odd in ODD_VALUES)]
            else:
                changes = ODD_VALUES
            for change in changes:
                yield replace(node, **{field: {**entries, key: change}})


@pytest.mark.parametrize("name", OPERATORS)
def test_a_spoiled_node_runs_or_is_refused(name):
    rng, operator = np.random.default_rng(0), OPERATORS[name]
    for layer in list(operator.cases(rng))[:9:2]:
        inputs = [edge_values(rng, kind, 1) for kind in layer.inputs]
        for node in spoiled(layer.node):
            with suppress(InputError):
                (shape,) = operator.shapes(node, [kind.shape for kind in layer.inputs])
                check_shape(shape)
                changed = replace(layer, node=node, outputs=[replace(layer.output, shape=shape)])
                operator.lower(changed)
                assert operator.exact(changed, inputs)[0].shape == (1, *shape), node


@pytest.mark.parametrize("dtype", ["float32", "int32"])
@pytest.mark.parametrize("name", sorted(OPERATORS.keys() - MOVERS))
def test_arithmetic_on_unquantized_types_is_refused(name, dtype):
    layer = next(OPERATORS[name].cases(np.random.default_rng(0)))
    if name in ("integer", "take", "micro_levels") and dtype == "int32":  # which they are made for
        dtype = "int16"
    inputs = [replace(kind, dtype=dtype) for kind in layer.inputs]
    with pytest.raises(InputError):
        OPERATORS[name].lower(replace(layer, inputs=inputs))
