"""Each operator against onnxruntime, with seeded random attributes."""

import numpy as np
import pytest
from onnx import TensorProto

from tests.importers.onnx_nets import Net

CASES = []


def case(count):
    def register(build):
        CASES.append(pytest.param(build, count, id=build.__name__))
        return build

    return register


def padding(net, rank, most=2, modes=("SAME_UPPER", "SAME_LOWER", "VALID")):
    if net.pick(True, False):
        return {"pads": net.ints(0, most, 2 * rank)}
    return {"auto_pad": net.pick(*modes)}


def axes_of(net, rank, least=1):
    chosen = net.rng.permutation(rank)[: net.rng.integers(least, rank + 1)]
    return [int(axis) - net.pick(0, rank) for axis in chosen]


def with_axes(net, op_type, x, axes, since, **attrs):
    add = getattr(net, op_type)
    return add(x, axes, **attrs) if net.opset >= since else add(x, axes=axes, **attrs)


@case(40)
def conv(net):
    rank, groups, (inputs, outputs) = net.pick(1, 2), net.pick(1, 1, 3), net.ints(1, 3, 2)
    x = net.input(net.pick(1, 1, 2), inputs * groups, *net.ints(7, 10, rank))
    attrs = padding(net, rank) | {"strides": net.ints(1, 3, rank), "group": groups}
    if "pads" in attrs:
        attrs["dilations"] = net.ints(1, 2, rank)
    weights = net.random(outputs * groups, inputs, *net.ints(1, 4, rank))
    return net.Conv(x, weights, net.pick(None, net.random(len(weights))), **attrs)


@case(60)
def conv_transpose(net):
    rank, groups, (inputs, outputs) = net.pick(1, 2), net.pick(1, 1, 2), net.ints(1, 3, 2)
    x = net.input(net.pick(1, 1, 2), inputs * groups, *net.ints(5, 7, rank))
    strides, kernel = net.ints(1, 3, rank), net.ints(1, 4, rank)
    attrs = padding(net, rank) | {"strides": strides, "group": groups}
    if "pads" in attrs:
        attrs["dilations"] = net.ints(1, 2, rank)
        attrs["output_padding"] = [int(net.rng.integers(stride)) for stride in strides]
    else:
        kernel = np.maximum(kernel, strides)
    weights = net.random(inputs * groups, outputs, *kernel)
    return net.ConvTranspose(x, weights, net.pick(None, net.random(outputs * groups)), **attrs)


@case(60)
def pool(net):
    rank, op_type = net.pick(1, 2), net.pick("MaxPool", "AveragePool")
    x, kernel = net.input(1, 3, *net.ints(6, 9, rank)), net.ints(2, 3, rank)
    attrs = padding(net, rank, 1) | {"strides": net.ints(1, 2, rank), "kernel_shape": kernel}
    if "pads" in attrs:
        net.opset = 22
        attrs["dilations"] = net.ints(1, 2, rank)
    attrs["ceil_mode"] = net.pick(0, 1)
    if op_type == "AveragePool":
        attrs["count_include_pad"] = net.pick(0, 1)
    return getattr(net, op_type)(x, **attrs)


@case(8)
def global_pool(net):
    x = net.input(1, 3, *net.ints(1, 5, net.pick(1, 2, 3)))
    return net.pick(net.GlobalAveragePool, net.GlobalMaxPool)(x)


@case(40)
def gemm(net):
    flip_a, flip_b, (m, k, n) = net.pick(0, 1), net.pick(0, 1), net.ints(1, 4, 3)
    a = net.input(*((k, m) if flip_a else (m, k)))
    b = net.pick(net.random, net.random, net.input)(*((n, k) if flip_b else (k, n)))
    c = net.pick(net.random, net.input)(*net.pick((), (n,), (m, 1), (m, n)))
    factors = {"alpha": net.pick(1.0, -0.5), "beta": net.pick(1.0, 0.25)}
    return net.Gemm(a, b, net.pick(c, c, None), transA=flip_a, transB=flip_b, **factors)


@case(40)
def matmul(net):
    left = net.pick((4,), (3, 4), (1, 3, 4), (2, 3, 4), (5, 1, 3, 4))
    right = net.pick((4,), (4, 2), (1, 4, 2), (2, 4, 3), (1, 1, 1, 4, 2))
    a, b = net.pick((net.input, net.input), (net.input, net.random), (net.random, net.input))
    return net.MatMul(a(*left), b(*right))


@case(60)
def arithmetic(net):
    shape = net.ints(2, 4, net.pick(0, 1, 2, 3, 4))
    some = [[net.pick(1, size, size) for size in shape[net.pick(0, 0, 1, 3) :]] for _ in range(3)]
    operands = [net.input(*some[0]), net.pick(net.input, net.random)(*some[1])][:: net.pick(1, -1)]
    op_type = net.pick("Add", "Sub", "Mul", "Div", "Min", "Max", "Sum", "Mean")
    if op_type in ("Min", "Max", "Sum", "Mean"):
        operands = [*operands, net.input(*some[2])][net.pick(0, 1, 2) :]
    return getattr(net, op_type)(*operands)


@case(6)
def prelu(net):
    return net.PRelu(net.input(1, 3, 4, 5), net.random(*net.pick((1,), (3, 1, 1), (5,))))


@case(8)
def clip(net):
    low, high = net.pick((-0.5, 0.7), (None, 0.2), (0.0, None), (None, None), (-np.inf, 1.0))
    return net.Clip(net.input(2, 9), low, high)


@case(12)
def power(net):
    x = net.Add(net.Abs(net.input(2, 9)), 0.5)
    return (
        net.Pow(x, net.pick(2.0, 3.0, 0.5, -0.5, -1.0, 1.7)) if net.pick(0, 1) else net.Pow(2.5, x)
    )


@case(40)
def reduce(net):
    op_type = net.pick("ReduceMean", "ReduceSum", "ReduceMax", "ReduceMin", "ReduceL2")
    rank, keep = net.pick(1, 2, 3, 4), net.pick(0, 1)
    x = net.input(*net.ints(1, 4, rank))
    if net.pick(0, 0, 1):
        return getattr(net, op_type)(x, keepdims=keep)
    since = 13 if op_type == "ReduceSum" else 18
    return with_axes(net, op_type, x, axes_of(net, rank), since, keepdims=keep)


@case(10)
def argmax(net):
    x = net.Relu(net.input(2, 3, 4))
    last = {"select_last_index": net.pick(0, 1)} if net.opset >= 12 else {}
    index = net.ArgMax(x, axis=net.pick(0, 1, -1), keepdims=net.pick(0, 1), **last)
    return net.Cast(index, to=TensorProto.INT32)


@case(20)
def softmax(net):
    attrs = net.pick({}, {"axis": 0}, {"axis": 1}, {"axis": -1}, {"axis": -2})
    return net.pick(net.Softmax, net.LogSoftmax)(net.input(2, 3, 4, 5), **attrs)


@case(24)
def normalisation(net):
    net.opset, shape = 21, [net.pick(1, 2), 4, *net.ints(2, 4, net.pick(1, 2))]
    x, axis = net.input(*shape), net.pick(1, -1, -2)
    return net.pick(
        lambda: net.batch_norm(x, 4),
        lambda: net.InstanceNormalization(x, *net.random(2, 4), epsilon=0.01),
        lambda: net.GroupNormalization(x, *net.random(2, 4), num_groups=2),
        lambda: net.LayerNormalization(x, *net.random(net.pick(1, 2), *shape[axis:]), axis=axis),
    )()


@case(24)
def reshaping(net):
    x = net.input(2, 1, 3, 4, 1)
    return net.pick(
        lambda: net.Reshape(x, net.pick([0, -1], [-1], [4, 0, 0, 2])),
        lambda: net.Flatten(x, axis=net.pick(0, 1, -2, 5)),
        lambda: net.Squeeze(x),
        lambda: with_axes(net, "Squeeze", x, net.pick([1], [-1, 1]), 13),
        lambda: with_axes(net, "Unsqueeze", x, net.pick([0], [-1, 2]), 13),
        lambda: net.Transpose(x, **net.pick({}, {"perm": net.rng.permutation(5).tolist()})),
        lambda: net.Dropout(net.Identity(x)),
    )()


@case(12)
def split_and_concat(net):
    x, axis = net.input(6, 2, 6), net.pick(0, -1)
    if net.pick(0, 1):
        parts = net.Split(
            x, axis=axis, outputs=3, **({"num_outputs": 3} if net.opset >= 18 else {})
        )
    elif net.opset >= 13:
        parts = net.Split(x, [1, 3, 2], axis=axis, outputs=3)
    else:
        parts = net.Split(x, split=[1, 3, 2], axis=axis, outputs=3)
    return net.Concat(parts[2], net.random(6, 2, 6), parts[0], axis=axis)


@case(30)
def slicing(net):
    axes = axes_of(net, 3)
    options = [
        (0, 2**63 - 1, 1),
        (1, -1, 2),
        (-1, -(2**63), -1),
        (9, 0, -2),
        (-9, 1, 3),
        (3, 4, 99),
    ]
    starts, ends, steps = zip(*(net.pick(*options) for _ in axes), strict=True)
    return net.Slice(net.input(4, 5, 6), starts, ends, axes, steps)


@case(12)
def gather(net):
    indices = net.rng.integers(-3, 3, net.pick((), (1,), (5,), (2, 2)))
    return net.Gather(net.input(*net.pick((3,), (3, 4, 5))), indices, axis=net.pick(0, -1))


@case(30)
def pad(net):
    mode = net.pick("constant", "reflect", "edge", *["wrap"] * (net.opset >= 19))
    pads = net.ints(-1 if mode == "constant" else 0, 2, 6)
    return net.Pad(net.input(4, 5, 6), pads, net.pick(None, 1.5), mode=mode)


@case(10)
def repeat(net):
    x = net.input(2, 1, 3)
    if net.pick(0, 1):
        return net.Tile(x, net.ints(1, 3, 3))
    return net.Expand(x, net.pick([1], [4, 1], [2, 2, 4, 3]))


@case(10)
def blocks(net):
    block, x = net.pick(2, 3), net.input(net.pick(1, 2), 36, 6, 12)
    if net.pick(0, 1):
        return net.SpaceToDepth(x, blocksize=block)
    return net.DepthToSpace(x, blocksize=block, mode=net.pick("DCR", "CRD"))


@case(200)
def resize(net):
    modes = ["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"]
    modes += ["tf_half_pixel_for_nn"] * (net.opset < 13) + ["half_pixel_symmetric"] * (
        net.opset > 18
    )
    attrs = {
        "mode": net.pick("nearest", "linear"),
        "coordinate_transformation_mode": net.pick(*modes),
        "nearest_mode": net.pick("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
    }
    rank, axes = net.pick((4, [2, 3]), (4, [2, 3]), (4, [1, 2]), (3, [2]), (2, [0, 1]))
    shape, empty = np.array(net.ints(3, 9, rank)), np.zeros(0, np.float32)
    x, scales, sizes = net.input(*shape.tolist()), np.ones(rank, np.float32), shape.copy()
    scales[axes] = [net.pick(0.5, 0.7, 1.5, 2, 2.6, 3) for _ in axes]
    sizes[axes] = net.ints(1, 14, len(axes))
    unused = empty if net.opset < 13 else None
    return net.Resize(x, unused, *net.pick([scales], [unused, sizes]), **attrs)


@pytest.mark.parametrize(("build", "count"), CASES)
def test_operator(tmp_path, build, count):
    for seed in range(count):
        net = Net(tmp_path, opset=(11, 13, 17, 18, 21)[seed % 5], seed=seed)
        output = build(net)
        print(f"seed {seed}")
        net.check(output)


@pytest.mark.parametrize(
    ("op_type", "attrs"),
    [
        *((name, {}) for name in ("Abs", "Erf", "Exp", "HardSwish", "Mish", "Neg", "Reciprocal")),
        *((name, {}) for name in ("Relu", "Sigmoid", "Softplus", "Softsign", "Tanh", "Gelu")),
        *((name, {}) for name in ("Celu", "Elu", "HardSigmoid", "LeakyRelu", "Selu")),
        *((name, {"alpha": 0.3}) for name in ("Celu", "Elu", "HardSigmoid", "LeakyRelu", "Selu")),
        ("Gelu", {"approximate": "tanh"}),
    ],
)
def test_activation(net, op_type, attrs):
    net.opset = 20
    net.check(getattr(net, op_type)(net.Mul(net.input(3, 50), 3.0), **attrs), tolerance=1e-5)


@pytest.mark.parametrize("constant", [False, True])
@pytest.mark.parametrize(
    ("equation", "left", "right"),
    [
        ("abc,cde->abde", (1, 5, 6), (6, 2, 3)),
        ("aecd,abcd->acbe", (1, 5, 2, 3), (1, 4, 2, 3)),
        ("abcd,cde->abe", (1, 5, 2, 3), (2, 3, 6)),
        ("...ij, ...jk", (2, 3, 4, 5), (2, 3, 5, 2)),
        ("i,j->ji", (3,), (4,)),
    ],
)
def test_einsum(net, equation, left, right, constant):
    a, b = net.input(*left), net.random(*right) if constant else net.input(*right)
    net.check(net.Einsum(a, b, equation=equation))
