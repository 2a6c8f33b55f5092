"""The passes keep results, as onnxruntime computes them, and leave only the layers needed."""

import math

import numpy as np
import pytest

from edgedl import InputError
from edgedl.core.graph import Statistics
from edgedl.importers import emit, import_float
from edgedl.passes.builder import Builder
from edgedl.passes.simplify import simplify
from tests.importers.onnx_nets import Net, check_file, kinds

NCHW, NHWC = [0, 3, 1, 2], [0, 2, 3, 1]


def test_channels_first_ports_absorb_their_transposes(net):
    graph = net.check(net.conv(net.input(1, 3, 5, 6), 3, 4))
    (source,), (result,) = graph.inputs, graph.outputs
    assert [node.op for node in graph.nodes] == ["conv"]
    assert (source.shape, source.perm, result.perm) == ((1, 3, 5, 6), tuple(NHWC), tuple(NHWC))
    assert graph.types[source.value].shape == (1, 5, 6, 3)


def test_a_picture_is_stored_colours_last_where_that_moves_no_more(net):
    blocks = net.Reshape(net.input(1, 3, 8, 6), [1, 3, 4, 2, 3, 2])
    unshuffled = net.Reshape(net.Transpose(blocks, perm=[0, 1, 3, 5, 2, 4]), [1, 12, 4, 3])
    graph = net.check(net.conv(unshuffled, 12, 4), net.batch_norm(net.input(1, 3, 8, 6), 3))
    assert kinds(graph) == "transpose conv depthwise"
    assert [port.perm for port in graph.inputs] == [tuple(NHWC)] * 2


def test_a_channels_last_model_keeps_its_layout(net):
    y = net.conv(net.Transpose(net.input(1, 5, 6, 3), perm=NCHW), 3, 4)
    graph = net.check(net.Transpose(net.Relu(y), perm=NHWC))
    assert [node.op for node in graph.nodes] == ["conv"]
    assert graph.inputs[0].perm is graph.outputs[0].perm is None


def test_inputs_that_meet_before_a_convolution_are_all_absorbed(net):
    a, b, c = (net.input(1, 3, 5, 6) for _ in range(3))
    joined = net.Concat(net.Mul(a, b), net.Sigmoid(c), axis=1)
    assert net.layers(net.conv(joined, 6, 4)) == "mul sigmoid concat conv"


def test_transposes_sink_through_everything_that_names_axes(net):
    x = net.conv(net.input(1, 3, 6, 7), 3, 4)
    x = net.Pad(x, [0, 0, 1, 0, 0, 0, 0, 2], mode="reflect")
    x = net.Concat(*net.Split(x, [1, 3], axis=1, outputs=2)[::-1], axis=1)
    x = net.PRelu(net.Softmax(net.Gather(x, [2, 0, 1], axis=3), axis=1), net.random(4, 1, 1))
    x = net.Sub(x, net.ReduceMax(x, axes=[1]))
    expected = "conv pad slice slice concat gather softmax prelu reduce_max sub conv argmax"
    assert net.layers(net.ArgMax(net.conv(x, 4, 3), axis=1, keepdims=0)) == expected


def test_one_dimensional_layers_chain_without_reshapes(net):
    x = net.Pad(net.input(1, 3, 20), [0, 0, 2, 0, 0, 0])
    x = net.Relu(net.batch_norm(net.conv(x, 3, 4, [3], pads=[0, 0]), 4))
    x = net.Relu(net.Add(net.conv(x, 4, 4, [3]), x))
    graph = net.check(net.conv(net.MaxPool(x, kernel_shape=[2], strides=[2]), 4, 2, [1]))
    assert [node.op for node in graph.nodes] == ["conv", "conv", "max_pool", "conv"]


def test_a_sequence_as_tf2onnx_writes_it(net):
    x = net.input(1, 20, 4)
    for _ in range(2):
        image = net.Transpose(net.Unsqueeze(x, [1]), perm=NCHW)
        y = net.Squeeze(net.Transpose(net.Conv(image, net.random(4, 4, 1, 3)), perm=NHWC), [1])
        x = net.Relu(net.Add(y, net.random(1, 1, 4)))
    assert [node.op for node in net.check(x).nodes] == ["conv", "conv"]


def test_squeeze_and_excite_with_dense_layers(net):
    x = net.conv(net.input(1, 3, 5, 6), 3, 4)
    gate = net.Gemm(net.Flatten(net.AveragePool(x, kernel_shape=[5, 6])), net.random(4, 4))
    y = net.Mul(net.Expand(net.Reshape(net.Sigmoid(gate), [1, 4, 1, 1]), net.Shape(x)), x)
    assert net.layers(net.conv(y, 4, 2)) == "conv reduce_mean dense sigmoid mul conv"


@pytest.mark.parametrize("batch", [1, 3])
def test_the_transpose_before_a_flatten_goes_into_the_weights(net, batch):
    flat = net.Relu(net.Flatten(net.conv(net.input(batch, 3, 5, 6), 3, 4)))
    heads = [net.MatMul(flat, net.random(120, 7)) for _ in range(2)]
    assert net.layers(*heads) == "conv dense dense"


def test_a_channel_shuffle_is_one_transpose(net):
    x = net.Reshape(net.conv(net.input(1, 3, 4, 5), 3, 6), [1, 2, 3, 4, 5])
    x = net.Reshape(net.Transpose(x, perm=[0, 2, 1, 3, 4]), [1, 6, 4, 5])
    assert net.layers(net.conv(x, 6, 2)) == "conv transpose conv"


def test_a_transposed_convolution_takes_in_its_batch_norm_and_relu(net):
    x = net.ConvTranspose(
        net.input(1, 3, 4, 5), net.random(3, 4, 3, 3), strides=[2, 2], pads=[1] * 4
    )
    y = net.conv(net.Relu(net.batch_norm(x, 4)), 4, 2)
    assert net.layers(y) == "conv transpose slice conv"


def test_arithmetic_with_constants_folds_into_weights(net):
    x = net.Div(net.Sub(net.input(1, 3, 5, 6), net.random(3, 1, 1)), 255.0)
    x = net.Sub(net.random(4, 1, 1), net.batch_norm(net.conv(x, 3, 4, pads=[0] * 4), 4))
    x = net.Div(net.Min(net.Max(net.Div(x, net.random(1, 4, 1, 1)), 0.0), 6.0), 6.0)
    (node,) = net.check(x).nodes
    assert (node.attrs["min"], node.attrs["max"]) == (0, pytest.approx(1))
    assert node.outputs == [x]


def test_an_offset_stays_before_a_convolution_that_pads(net):
    assert net.layers(net.conv(net.Add(net.input(1, 3, 5, 6), 2.0), 3, 4)) == "add conv"


@pytest.mark.parametrize("shape", [(1, 4), (1, 4, 9), (1, 4, 5, 6)])
def test_a_lone_batch_norm_is_a_depthwise_convolution(net, shape):
    x = net.input(*shape)
    x = net.conv(x, 4, 4, [3] * len(shape[2:])) if shape[2:] else net.Gemm(x, net.random(4, 4))
    assert net.layers(net.Relu(net.batch_norm(net.Relu(x), 4))).split()[1:] == ["depthwise"]


def test_relu_after_a_max_pool_goes_before_it(net):
    pooled = net.MaxPool(net.conv(net.input(1, 3, 6, 6), 3, 4), kernel_shape=[2, 2])
    assert net.layers(net.Relu(pooled)) == "conv max_pool"


def test_disjoint_clips_give_a_constant(net):
    assert net.layers(net.Clip(net.Clip(net.input(9), -1.0, 0.5), 2.0, 3.0)) == "clip"


def test_the_later_layer_takes_the_residual(net):
    x = net.input(1, 3, 5, 6)
    first, second = net.conv(x, 3, 4), net.conv(x, 3, 4, (1, 1))
    y = net.Relu(net.Add(second, first))
    early, late = net.check(y).nodes
    assert (early.outputs, late.inputs[1:], late.outputs) == ([first], [first], [y])
    assert (early.name, late.name, late.attrs["min"]) == ("conv_1", "conv_2", 0)


def test_a_residual_that_is_computed_after_the_layer(net):
    x = net.input(1, 4, 5, 6)
    assert net.layers(net.Add(net.conv(x, 4, 4), net.Tanh(x))) == "tanh conv"


def test_a_value_that_others_read_is_not_fused_away(net):
    x = net.conv(net.input(1, 3, 5, 6), 3, 4)
    assert net.layers(net.Relu(x), net.Add(x, x), x) == "conv relu add"


def gelu_tanh(net, x):
    inner = net.Mul(net.Add(x, net.Mul(net.Pow(x, 3.0), 0.044715)), math.sqrt(2 / math.pi))
    return net.Mul(net.Mul(x, 0.5), net.Add(net.Tanh(inner), 1.0))


@pytest.mark.parametrize(
    ("kind", "spell"),
    [
        ("silu", lambda n, x: n.Mul(x, n.Sigmoid(x))),
        ("silu", lambda n, x: n.Div(x, n.Add(n.Exp(n.Neg(x)), 1.0))),
        ("hard_swish", lambda n, x: n.Mul(n.HardSigmoid(x, alpha=1 / 6), x)),
        ("hard_swish", lambda n, x: n.Div(n.Mul(x, n.Clip(n.Add(x, 3.0), 0.0, 6.0)), 6.0)),
        ("gelu", lambda n, x: n.Mul(n.Mul(x, n.Add(n.Erf(n.Div(x, 2**0.5)), 1.0)), 0.5)),
        ("gelu_tanh", gelu_tanh),
        ("table", lambda n, x: n.Log(n.Add(n.Sqrt(n.Relu(n.Sub(1.0, n.Mul(x, x)))), 0.1))),
        ("table", lambda n, x: n.Mul(n.HardSigmoid(x), x)),
    ],
)
def test_functions_of_one_value_become_one_table(net, kind, spell):
    x = net.conv(net.input(1, 3, 5, 6), 3, 4)
    assert net.layers(spell(net, x), tolerance=1e-3 if kind == "table" else 1e-5) == f"conv {kind}"


@pytest.mark.parametrize("style", ["torch", "keras", "channels first"])
def test_a_layer_norm_written_as_arithmetic(net, style):
    if style == "channels first":
        x, axes, shape = net.conv(net.input(1, 3, 4, 5), 3, 8), [1], (8, 1, 1)
    else:
        x, axes, shape = net.MatMul(net.input(1, 5, 3), net.random(3, 8)), [-1], (8,)
    scale, bias = net.random(2, *shape)
    mean = net.ReduceMean(x, axes=axes)
    centred = net.Sub(x, mean)
    spread = net.Sqrt(net.Add(net.ReduceMean(net.Pow(centred, 2.0), axes=axes), 1e-3))
    if style == "keras":
        factor = net.Mul(net.Reciprocal(spread), scale)
        y = net.Add(net.Mul(x, factor), net.Sub(bias, net.Mul(mean, factor)))
    else:
        y = net.Add(net.Mul(net.Div(centred, spread), scale), bias)
    assert net.layers(y).split()[1:] == ["layer_norm"]


def test_attention_transposes_only_what_it_must(net):
    x = net.input(1, 6, 8)
    q, k, v = (net.Reshape(net.MatMul(x, net.random(8, 8)), [1, 6, 2, 4]) for _ in range(3))
    q, v = (net.Transpose(part, perm=[0, 2, 1, 3]) for part in (q, v))
    weights = net.Softmax(net.Div(net.MatMul(q, net.Transpose(k, perm=NHWC)), 2.0))
    y = net.Reshape(net.Transpose(net.MatMul(weights, v), perm=[0, 2, 1, 3]), [1, 6, 8])
    layers = net.layers(net.Add(x, net.MatMul(y, net.random(8, 8)))).split()
    assert (layers.count("transpose"), layers.count("add")) == (4, 0)


def test_statistics_follow_their_values():
    builder = Builder()
    x = builder.input("x", (1, 9, 2))
    window = {"strides": [1], "dilations": [1], "pads": [0, 0]}
    y = emit.conv(builder, "conv", x, np.ones((4, 3, 2)), None, **window)
    builder.output("y", builder.add("convert", "relu", [y], min=0.0))
    seen = {name: Statistics(low, 5, 1, 0) for name, low in ((x, -1), (y, -5), ("relu", 0))}
    builder.graph.statistics = dict(seen)
    assert simplify(builder.graph).statistics == {"x": seen["x"], "relu": seen["relu"]}


def random_layer(net, values):
    """A node on some earlier values, each of which is a name and a shape of four axes."""
    x, shape = net.pick(*values[-3:])
    axis, channels = net.pick(0, 1, 1, 2, 3), shape[1]
    some = [net.pick(1, size) for size in shape]
    fitting = [
        y for y, other in values if all(b in (1, a) for a, b in zip(shape, other, strict=True))
    ]
    perm, regrouped = net.rng.permutation(4).tolist(), net.rng.permutation(shape).tolist()
    pads = net.pick([0, 0, 1, 0, 0, 0, 0, 1], net.ints(0, 1, 8))
    binary = net.pick(net.Add, net.Add, net.Sub, net.Mul, net.Max)

    def resized(size):
        return [size if index == axis else old for index, old in enumerate(shape)]

    return net.pick(
        lambda: (net.conv(x, channels, channels, net.pick((1, 1), (3, 3))), shape),
        lambda: (net.MatMul(x, net.random(shape[3], shape[3]) / 2), shape),
        lambda: (net.batch_norm(x, channels), shape),
        lambda: (net.pick(net.Relu, net.Tanh, net.Neg, net.Sigmoid)(x), shape),
        lambda: (net.Clip(x, -0.5, 1.0), shape),
        lambda: (binary(x, net.pick(*fitting)), shape),
        lambda: (binary(*[x, net.random(*net.pick((), some))][:: net.pick(1, -1)]), shape),
        lambda: (net.Transpose(x, perm=perm), [shape[index] for index in perm]),
        lambda: (net.Reshape(x, regrouped), regrouped),
        lambda: (net.Softmax(x, axis=axis), shape),
        lambda: (net.pick(net.ReduceMean, net.ReduceMax)(x, axes=[axis]), resized(1)),
        lambda: (net.Concat(x, x, axis=axis), resized(2 * shape[axis])),
        lambda: (net.Gather(x, [-1, 0, 0], axis=axis), resized(3)),
        lambda: (net.Slice(x, [-1], [-99], [axis], [-2]), resized((shape[axis] + 1) // 2)),
        lambda: (net.Pad(x, pads), (np.add(pads[:4], pads[4:]) + shape).tolist()),
    )()


@pytest.mark.parametrize("first", range(0, 200, 50))
def test_random_graphs_keep_their_results(tmp_path, first):
    for seed in range(first, first + 50):
        net = Net(tmp_path, seed=seed)
        shape = [net.pick(1, 1, 2), *net.ints(1, 4, 3)]
        values = [(net.input(*shape), shape) for _ in range(net.pick(1, 2))]
        for _ in range(14):
            values.append(random_layer(net, values))
        print(f"seed {seed}")
        net.check(*dict.fromkeys([values[-1][0], values[-2][0], net.pick(*values)[0]]))


@pytest.mark.parametrize(
    ("name", "layers"),
    [
        ("models/ad01", "dense " * 10),
        ("models/mnist", "dense " * 3),
        ("models/kws", "conv " + "depthwise conv " * 4 + "reduce_mean dense softmax"),
        ("models/resnet8", "conv " * 9 + "reduce_mean dense softmax"),
        ("models/vww", "conv " + "depthwise conv " * 13 + "reduce_mean dense softmax"),
        ("graphs/channel_ranges_100x", "conv depthwise conv"),
        ("graphs/conv1d_sensor", "conv max_pool " * 2 + "dense"),
        ("graphs/gather_last_step", "depthwise leaky_relu gather dense"),
        ("graphs/mobilenet_v2_gray", "conv conv depthwise conv " * 2 + "reduce_mean dense"),
        (
            "graphs/mobilenet_v3_external_data",
            "conv hard_swish conv hard_swish depthwise hard_swish "
            "reduce_mean conv conv hard_sigmoid mul conv reduce_mean dense",
        ),
        ("graphs/reshape_batch_one", "conv dense"),
        ("graphs/resize_from_shape", "conv resize conv"),
        ("graphs/unet", "conv max_pool conv conv transpose concat conv"),
        ("graphs/uneven_padding", "depthwise conv"),
        ("graphs/view_symbolic_batch", "conv tanh average_pool conv dense"),
        ("graphs/zero_bias_dead_channel", "conv " * 3),
    ],
    ids=lambda text: text if "/" in text else "",
)
def test_exported_models(shared, net, name, layers):
    path = shared / f"{name}.onnx"
    feeds = {port.name: net.random(*port.shape) for port in import_float(path).inputs}
    assert kinds(check_file(path, feeds)) == layers.strip()


@pytest.mark.parametrize("hiding", [-np.inf, np.finfo(np.float32).min, -1e9, -1e4])
@pytest.mark.parametrize("spread", [1.0, 100.0])
def test_a_mask_is_bounded_however_far_the_scores_spread(net, hiding, spread):
    scores = net.Mul(net.input(1, 2, 5, 5), spread)
    mask = np.where(np.tri(5), net.random(2, 1, 5), np.float32(hiding))
    shares = net.Softmax(net.Add(scores, mask))
    graph = net.check(net.Where(net.IsNaN(shares), 0.0, shares))
    assert graph.nodes[-1].op == "softmax"
    assert max(np.abs(array).max() for array in graph.constants.values()) <= 100


def test_masked_classes_do_not_go_into_the_bias(net):
    scores = net.MatMul(net.input(1, 6), net.random(6, 4))
    graph = net.check(net.Softmax(net.Add(scores, [0.0, -1e9, 0.0, 0.0])))
    assert not graph.nodes[0].params["bias"].any()


def test_minus_infinity_is_refused_unless_it_is_a_mask(net):
    with pytest.raises(InputError, match="not finite"):
        import_float(net.save(net.Add(net.input(1, 2), [0.0, -np.inf])))
