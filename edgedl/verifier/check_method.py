"""Holds one call of a tensor method on a device against its expected outcome."""

import numpy as np

from edgedl.core.tensor import Tensor
from edgedl.devices import Device
from edgedl.errors import InputError
from edgedl.verifier.cases import MethodCase, Stored
from edgedl.verifier.compare import Mismatch, expect_close, expect_digest, expect_same
from edgedl.verifier.tensor_reference import CREATORS

# Every case uses the same few names, so that each put also drops the last case's tensor.
_INPUTS = ("a", "b")
_RESULT = "y"


def check_method(device: Device, case: MethodCase) -> None:
    expected, inputs = case.expected, list(_INPUTS[: len(case.inputs)])
    outputs = [_RESULT] if case.method in CREATORS else []
    for name, tensor in zip(inputs, case.inputs, strict=True):
        _put(device, name, tensor)
    try:
        reply = device.call(case.method, inputs=inputs, outputs=outputs, **case.params)
    except InputError as error:
        if not expected.refused:
            raise Mismatch(f"the device refused it with {case.params}: {error}") from error
    else:
        if expected.refused:
            raise Mismatch(f"the call must be refused, but it went through with {case.params}")
        expect_close(np.array(reply.values), np.array(expected.values))
        expect_same("the text", reply.text, expected.text)
    if expected.tensor:
        name = _RESULT if outputs and not expected.refused else _INPUTS[0]
        _check_tensor(device, name, expected.tensor)


def _put(device: Device, name: str, tensor: Stored) -> None:
    array, exponent = tensor.array, tensor.exponent
    if tensor.has_storage:
        device.put(name, Tensor(array, exponent))
    else:
        shape, dtype = list(array.shape), array.dtype.name
        device.call("empty", [], [name], shape=shape, dtype=dtype, exponent=exponent, storage=0)


def _check_tensor(device: Device, name: str, expected: Stored) -> None:
    digest = device.digest(name)
    expect_same("the shape", tuple(digest.shape), expected.array.shape)
    expect_same("the element type", str(digest.dtype), expected.array.dtype.name)
    expect_same("the exponent", digest.exponent, expected.exponent)
    expect_same("having storage", digest.crc is not None, expected.has_storage)
    if digest.crc is not None:
        expect_digest(digest.crc, lambda: device.get(name).numpy(), expected.array)
