"""Whole numbers, comparisons and choices that depend on the input."""

import operator

import numpy as np
import pytest
from onnx import TensorProto

import edgedl
from edgedl.core.graph import Node
from edgedl.ops.indexing import Integer
from tests.importers.judging import SEEN, judge, normal

VALUES = normal(6)
TOKENS = np.random.default_rng(2).integers(1, 700, VALUES.shape) * (VALUES < 0.7)
TOKENS[:, 0] = np.arange(1, len(TOKENS) + 1)  # no sample is all padding


def padded_mean(net):
    ids = net.input(1, 6, dtype=np.int64)
    kept = net.Cast(net.Unsqueeze(net.Not(net.Equal(ids, 0)), [2]), to=TensorProto.FLOAT)
    total = net.ReduceSum(net.Mul(net.Gather(net.random(700, 4), ids), kept), [1])
    return [net.Div(total, net.ReduceSum(kept, [1]))], TOKENS


def padded_attention(net):
    ids = net.input(1, 6, dtype=np.int64)
    x = net.Gather(net.random(700, 4), ids)
    scores = net.MatMul(x, net.Transpose(x, perm=[0, 2, 1]))
    masked = net.Where(net.Unsqueeze(net.Equal(ids, 0), [1]), -np.inf, scores)
    return [net.MatMul(net.Softmax(masked), x)], TOKENS


def hashed_tokens(net):
    ids = net.Mod(net.Mul(net.input(1, 6, dtype=np.int64), 100_003), 17)
    return [net.Gather(net.random(17, 3), ids), ids], TOKENS


def category_in_a_row(net):
    category, measured = net.Split(net.input(1, 6), [1, 5], axis=1, outputs=2)
    row = net.Gather(net.random(700, 2), net.Cast(category, to=TensorProto.INT64))
    y = net.MatMul(net.Concat(net.Flatten(row), measured, axis=1), net.random(7, 3))
    return [y], np.hstack([TOKENS[:, 1:2], VALUES[:, 1:]]).astype(np.float32)


def choice(net):
    x = net.input(1, 6)
    a, b = (net.MatMul(x, net.random(6, 6)) for _ in range(2))
    return [
        net.Where(
            net.Greater(a, b),
            net.Mul(net.Sub(a, b), net.Sin(a)),
            net.Mul(net.Sub(a, b), net.Cos(b)),
        )
    ], VALUES


def alarm(net):
    score = net.Sigmoid(net.MatMul(net.input(1, 6), net.random(6, 8)))
    return [net.And(net.GreaterOrEqual(score, 0.4), net.Less(score, 0.9))], VALUES


def unit_length(net):
    return [net.LpNormalization(net.MatMul(net.input(1, 6), net.random(6, 9)))], VALUES


MODELS = padded_mean, padded_attention, hashed_tokens, category_in_a_row, choice, alarm, unit_length


@pytest.mark.parametrize("device", ["native", pytest.param("emu", marks=pytest.mark.slow)])
@pytest.mark.parametrize("build", MODELS)
def test_a_model_is_quantized(net, build, device):
    outputs, data = build(net)
    judge(net.save(*outputs), {"x0": data}, 25, device)


def test_near_misses_of_a_threshold_do_not_make_a_model_unsound(net):
    x = net.MatMul(net.input(1, 6), net.random(6, 400))
    edgedl.quantize_model(net.save(net.Greater(x, 0.1)), VALUES, min_sqnr=30)


@pytest.mark.parametrize("stray", [700, 2.5])
def test_calibration_that_is_no_index_is_refused(net, stray):
    outputs, data = category_in_a_row(net)
    data[5, 0] = stray
    with pytest.raises(edgedl.InputError, match=f"0..699, but sample 5 gives it {stray}"):
        edgedl.quantize_model(net.save(*outputs), data[:SEEN])


@pytest.mark.parametrize(
    ("operation", "exactly"),
    {
        **{name: getattr(operator, name) for name in ("add", "sub", "mul")},
        "less": operator.lt,
        "equal": operator.eq,
        "min": min,
        "max": max,
        "div": lambda a, b: b and int(a / b),
        "floor_div": lambda a, b: b and a // b,
    }.items(),
)
def test_integers_are_exact_until_they_saturate(operation, exactly):
    low, high = -(1 << 31), (1 << 31) - 1
    numbers = [low, low + 1, -7, -2, -1, 0, 1, 2, 7, (1 << 24) + 1, high]
    node = Node("integer", "n", ["a", "b"], ["y"], {"operation": operation})
    (found,) = Integer().real(node, [np.int32(numbers)[:, None], np.int32(numbers)])
    assert found.tolist() == [
        [min(max(exactly(a, b), low), high) for b in numbers] for a in numbers
    ]
