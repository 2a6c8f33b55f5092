"""The tensor among Python's protocols, and its memory."""

import copy
import gc
import pickle
import random
import sys

import numpy as np
import pytest

from edgedl import InputError, Tensor, debug, quantize, requantize


def counting(*shape):
    return Tensor.arange(int(np.prod(shape)), "int8").reshape(shape).set_exponent(-2)


def test_it_copies_unless_asked_to_share():
    array = np.zeros((2, 3), np.int16)
    Tensor(array).set_value(1)
    assert not array.any()
    shared = Tensor(array, share=True).set_value([0, 1, 0, 1], 7)
    shared.transpose().reverse()
    assert array.tolist() == [[7, 0, 0], [0, 0, 0]]
    assert shared[-1, -1] == 7


@pytest.mark.parametrize(
    ("given", "dtype"),
    [([1, 2], "int32"), ([0.5], "float32"), ([True], "uint8"), (np.ones(2, ">i2"), "int16")],
)
def test_other_element_types_are_narrowed(given, dtype):
    assert Tensor(given).dtype == dtype
    assert np.array_equal(Tensor(given), given)


@pytest.mark.parametrize("view_of", [np.asarray, memoryview, Tensor.numpy])
def test_views_share_and_never_dangle(view_of):
    tensor = counting(2, 3)
    view = view_of(tensor)
    tensor.set_value([0, 1, 0, 1], 9)
    tensor.flatten().reverse().set_value(0).__init__([1.5])
    del tensor
    assert debug.alive().alive[0] == debug.Alive("buffer", "int8", (6,), 6, 0)
    assert view.tolist() == [[9, 1, 2], [3, 4, 5]]


def test_indexing():
    tensor = counting(2, 3)
    assert tensor[1, -1] == 5
    assert tensor[:, ::-2] == Tensor([[2, 0], [5, 3]], -2, dtype="int8")
    tensor[0] = [7, 8, 9]
    tensor[1, :2] = tensor[0, 1:]
    assert [list(row) for row in tensor] == [[7, 8, 9], [8, 9, 5]]
    with pytest.raises(IndexError) as caught:
        tensor[2]
    assert isinstance(caught.value, InputError)


def test_set_value_from_its_own_view():
    tensor = counting(200)
    assert np.array_equal(tensor.set_value([1, 200], tensor.numpy()[:-1])[1:], counting(199))


@pytest.mark.parametrize(
    "clone", [Tensor.copy, copy.copy, copy.deepcopy, lambda t: pickle.loads(pickle.dumps(t))]
)
def test_copies_are_equal_and_separate(clone):
    tensor = counting(2, 3)
    twin = clone(tensor)
    assert twin == tensor
    assert twin.set_value(1) != tensor


def test_repr():
    assert repr(counting(2)) == "Tensor([0, 1], shape=(2,), dtype=int8, exponent=-2)"


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda t: Tensor(3), "at least one axis"),
        (lambda t: Tensor([[1], [2, 3]]), "do not form an array"),
        (lambda t: Tensor(["a"]), "real numbers"),
        (lambda t: Tensor([2**40]), "does not fit int32"),
        (lambda t: Tensor([1e300]), "does not fit float32"),
        (lambda t: Tensor(t.numpy().T, share=True), "C-contiguous"),
        (lambda t: Tensor(np.frombuffer(b"ab", "u1"), share=True).set_value(1), "read-only"),
        (lambda t: t.set_value(128), "-128 to 127"),
        (lambda t: t.set_value(0.5), "whole numbers"),
        (lambda t: t.set_value(Tensor([[1]])), "requantize"),
        (lambda t: t.__setitem__(0, [1, 2]), "broadcast"),
        (lambda t: t.set_shape([7]), "storage holds 6"),
        (lambda t: t.set_shape([1] * 65), "64"),
        (lambda t: t.set_exponent(121), "outside"),
        (lambda t: t.reshape([2**40]), "32 bits"),
        (lambda t: t.reshape([1.5, 4]), "not an integer"),
        (lambda t: t.transpose([0, 0]), "repeat"),
        (lambda t: t.get_element_value(6), "no element"),
        (lambda t: t.check_element([1]), "6 elements"),
        (lambda t: quantize([1.0], "int7"), "element type"),
        (lambda t: quantize([1.0], rounding="down"), "half_up"),
        (lambda t: requantize(t.numpy(), "int8", 0), "Tensor is needed"),
    ],
)
def test_bad_calls_name_the_cause_and_change_nothing(call, cause):
    tensor = counting(2, 3)
    with pytest.raises(InputError, match=cause):
        call(tensor)
    assert tensor == counting(2, 3)


def test_a_planted_leak_is_reported_with_shape_and_age():
    leaked = []
    for _ in range(4):
        counting(5, 13)
        leaked.append(counting(7, 11))
        debug.sweep()
    report = debug.alive(older_than=2)
    assert [item.age for item in report.alive if item.shape in ((7, 11), (5, 13))] == [3, 4]
    assert "tensor int8 (7, 11), 77 bytes, age 4" in str(report)
    assert report.peak_bytes >= report.current_bytes >= 4 * 77


def test_100_000_mixed_calls_keep_memory_flat():
    rng = random.Random(0)
    calls = [
        lambda t, n: t.transpose([n, 0]),
        lambda t, n: t.reverse(n),
        lambda t, n: t.slice([0, n, 0, 9]),
        lambda t, n: t.set_value([0, n, 0, 9], 100 * n),
        lambda t, n: t.reshape([n, -1]),
        lambda t, n: t[n * 9],
        lambda t, n: memoryview(t),
        lambda t, n: requantize(t, "int16", 100 * n).dequantize(),
    ]
    tensor = counting(6, 6)

    def run(count):
        failures = 0
        for _ in range(count):
            try:
                rng.choice(calls)(tensor, rng.randint(-1, 2))
            except InputError:
                failures += 1
        gc.collect()
        assert 0.1 < failures / count < 0.9
        report = debug.alive()
        return (len(report.alive), report.current_bytes), sys.getallocatedblocks()

    (tracked, objects), (tracked_later, objects_later) = run(5_000), run(100_000)
    assert tracked_later == tracked
    assert objects_later - objects < 500  # the rarest kind of call is made 3,000 times


def test_habits_from_cpp_and_numpy_are_refused_and_not_misread():
    with pytest.raises(InputError, match="True is not an integer"):
        Tensor(counting(2, 3), True)
    with pytest.raises(InputError, match=r"one list, as in \[1, 0\]"):
        counting(2, 3).transpose(1, 0)
