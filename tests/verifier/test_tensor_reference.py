import json
import math

import numpy as np
import pytest

from edgedl.verifier.cases import Stored
from edgedl.verifier.tensor_reference import outcome_of


def stored(record, dtype):
    data = np.array(record["data"] or np.zeros(record["shape"]), dtype)
    has_storage = bool(record["data"])
    return Stored(data.reshape(record["shape"]), record["exponent"], has_storage)


def test_it_agrees_with_what_esp_dl_did(shared):
    compared = 0
    for line in (shared / "tensor" / "vectors.jsonl").read_text().splitlines():
        case = json.loads(line)
        method, dtype, params, expect = (case[key] for key in ("op", "dtype", "args", "expect"))
        others = [params.pop(key) for key in list(params) if isinstance(params[key], dict)]
        inputs = [stored(record, dtype) for record in (case, *others)]
        if method == "arange":
            inputs, params["dtype"] = [], dtype

        outcome = outcome_of(method, inputs, params)

        compared += 1
        assert outcome.refused == ("error" in expect), case["id"]
        if "data" in expect:
            wanted = stored(expect, dtype)
            np.testing.assert_array_equal(outcome.tensor.array, wanted.array, strict=True)
            assert outcome.tensor.exponent == wanted.exponent, case["id"]
            assert outcome.tensor.has_storage == wanted.has_storage or not wanted.array.size, case[
                "id"
            ]
        assert outcome.values == np.ravel(expect.get("value", [])).tolist(), case["id"]
        assert outcome.text == expect.get("text", ""), case["id"]
    assert compared == 600


def counting(*shape, dtype="int8"):
    return Stored(np.arange(math.prod(shape)).astype(dtype).reshape(shape))


@pytest.mark.parametrize(
    ("method", "params", "shape"),
    [
        ("expand_dims", {"axis": -1}, (2, 3, 1)),
        ("expand_dims", {"axis": -3}, (1, 2, 3)),
        ("expand_dims_list", {"axis": [0]}, (1, 2, 3)),
        ("slice", {"range": [-9, 1, -9, 2]}, (1, 2)),
    ],
)
def test_negative_positions_follow_numpy(method, params, shape):
    assert outcome_of(method, [counting(2, 3)], params).tensor.array.shape == shape


@pytest.mark.parametrize(
    ("method", "params"),
    [
        ("squeeze", {"axis": 2}),
        ("expand_dims", {"axis": 3}),
        ("reverse", {"axis": [-3]}),
        ("reverse", {"axis": [1, -1]}),
        ("transpose", {"perm": [0, 0]}),
        ("set_shape", {"shape": [7]}),
        ("set_shape", {"shape": [65536, 65536]}),
        ("get_element_value", {"index": [0, 3]}),
        ("get_element_value_flat", {"index": -1}),
        ("get_axis_index", {"index": 6}),
        ("set_value_range", {"range": [1, 1, 2, 1], "value": 0}),
    ],
)
def test_what_esp_dl_left_unchecked_is_refused(method, params):
    subject = counting(2, 3)
    outcome = outcome_of(method, [subject], params)
    assert outcome.refused
    assert outcome.tensor is subject


def test_nan_fails_against_a_number():
    own = Stored(np.array([np.nan], np.float32))
    outcome = outcome_of("check_element", [own], {"gt": [1], "info": 0})
    assert (outcome.values, outcome.text) == ([0], "element[0]: nan v.s. 1\n")


def test_bytes_print_as_numbers():
    outcome = outcome_of("print_all", [counting(2, dtype="uint8")], {"message": "t"})
    assert outcome.text == "\nt | shape = (2)\n0 1 \n"


@pytest.mark.parametrize(
    ("params", "values", "exponent"),
    [
        ({"exponent": 0}, [1, 2, 0, -1, 127], 0),
        ({"exponent": 0, "rounding": "half_even"}, [0, 2, 0, -2, 127], 0),
        ({}, [0, 1, 0, -1, 100], 1),
    ],
)
def test_quantize_rounds_ties_and_saturates(params, values, exponent):
    real = Stored(np.array([0.5, 1.5, -0.5, -1.5, 200], np.float32))
    result = outcome_of("quantize", [real], {"dtype": "int8", **params}).tensor
    assert (result.array.tolist(), result.exponent) == (values, exponent)
