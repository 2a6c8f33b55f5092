"""Results recorded from ESP-DL's own tensor."""

import json
import math

import numpy as np
import pytest

from edgedl import InputError, Tensor

ABOUT_STORAGE = ("copy_construct", "copy_element", "assign")
METHODS = {
    "expand_dims_list": "expand_dims",
    "transpose_from": "transpose",
    "set_value_tensor": "set_value",
    "set_value_range": "set_value",
    "set_value_range_tensor": "set_value",
    "get_element_value_flat": "get_element_value",
}
KEYWORDS = {"range": "axis_index_range", "gt": "gt_element"}


def tensor(record, dtype):
    return Tensor(np.array(record["data"], dtype).reshape(record["shape"]), record["exponent"])


def call(subject, case):
    op, dtype = case["op"], case["dtype"]
    if op == "arange":
        return Tensor.arange(case["args"]["size"], dtype)
    arguments = {
        KEYWORDS.get(key, key): tensor(value, dtype) if isinstance(value, dict) else value
        for key, value in case["args"].items()
    }
    method = getattr(subject, METHODS.get(op, op))
    return method(arguments["index"]) if "index" in arguments else method(**arguments)


def test_all_but_those_about_storage(shared, capsys):
    cases = map(json.loads, (shared / "tensor/vectors.jsonl").read_text().splitlines())
    cases = [
        case
        for case in cases
        if case["op"] not in ABOUT_STORAGE and len(case["data"]) == math.prod(case["shape"])
    ]
    assert len(cases) > 500
    for case in cases:
        subject, expected = tensor(case, case["dtype"]), case["expect"]
        if "error" in expected:
            with pytest.raises(InputError):
                call(subject, case)
            assert subject == tensor(case, case["dtype"]), case["id"]
            continue
        result = call(subject, case)
        assert capsys.readouterr().out == expected.get("text", ""), case["id"]
        wanted = tensor(expected, case["dtype"]) if "shape" in expected else expected.get("value")
        assert result == wanted, case["id"]
