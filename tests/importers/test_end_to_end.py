"""Whole models, as users take them: imported, quantized, saved, loaded, run and verified."""

import numpy as np
import onnxruntime
import pytest

import edgedl
from edgedl.core.numerics import sqnr

LEAST_SQNR = {8: 25, 16: 50}
SAMPLES = 32


def linear(net, x, inputs, outputs):
    weights = net.random(inputs, outputs) / np.float32(inputs**0.5)
    return net.Add(net.MatMul(x, weights), net.random(outputs) / 4)


def keras_conv(net, x, *arguments, **attrs):
    """tf2onnx keeps images channels-last, and transposes around each convolution."""
    y = net.conv(net.Transpose(x, perm=[0, 3, 1, 2]), *arguments, **attrs)
    return net.Transpose(y, perm=[0, 2, 3, 1])


def squeeze_and_excitation(net):
    x = net.HardSwish(net.conv(net.input(1, 3, 8, 8), 3, 8))
    squeezed = net.Relu(net.conv(net.GlobalAveragePool(x), 8, 4, (1, 1)))
    return [net.Mul(x, net.HardSigmoid(net.conv(squeezed, 4, 8, (1, 1))))]


def channel_shuffle(net):
    kept, changed = net.Split(net.conv(net.input(1, 3, 6, 6), 3, 8), axis=1, outputs=2)
    x = net.Concat(kept, net.Relu(net.conv(changed, 1, 4, group=4)), axis=1)
    x = net.Transpose(net.Reshape(x, [1, 2, 4, 6, 6]), perm=[0, 2, 1, 3, 4])
    return [net.conv(net.Reshape(x, [1, 8, 6, 6]), 4, 6, (1, 1), group=2)]


def attention(net):
    x = net.input(1, 6, 16)
    normal = net.LayerNormalization(x, np.ones(16, np.float32))
    q, k, v = (
        net.Transpose(net.Reshape(linear(net, normal, 16, 16), [1, 6, 2, 8]), perm=perm)
        for perm in ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3])
    )
    mixed = net.MatMul(net.Softmax(net.Div(net.MatMul(q, k), 8**0.5)), v)
    mixed = net.Reshape(net.Transpose(mixed, perm=[0, 2, 1, 3]), [1, 6, 16])
    return [net.Add(x, linear(net, mixed, 16, 16))]


def masked_attention(net):
    """PyTorch adds its masks or fills them in, and hides with numbers of any size."""
    x = net.input(1, 6, 8)
    scores = net.Einsum(linear(net, x, 8, 8), linear(net, x, 8, 8), equation="bid,bjd->bij")
    future = ~np.tri(6, dtype=bool)
    added = net.Add(scores, np.where(future, np.float32(-np.inf), np.float32(0)))
    filled = net.Div(net.Where(future, -1e9, scores), 8**0.5)
    return [net.MatMul(net.Softmax(masked), x) for masked in (added, filled)]


def causal_sequence(net):
    x = net.conv(net.batch_norm(net.input(1, 4, 16), 4), 4, 8, (1,))
    for dilation in (1, 2):
        padded = net.Pad(x, [0, 0, 2 * dilation, 0, 0, 0])
        x = net.Add(x, net.Relu(net.conv(padded, 8, 8, (3,), pads=[0, 0], dilations=[dilation])))
    return [net.LogSoftmax(linear(net, net.Gather(x, -1, axis=2), 8, 5))]


def detection_head(net):
    x = net.conv(net.input(1, 3, 8, 8), 3, 8, strides=[2, 2])
    x = net.conv(net.Mul(x, net.Sigmoid(x)), 8, 14, (1, 1))
    x = net.Sigmoid(net.Transpose(net.Reshape(x, [1, 2, 7, 4, 4]), perm=[0, 1, 3, 4, 2]))
    centre, size, scores = net.Split(x, [2, 2, 3], axis=4, outputs=3)
    centre = net.Add(net.Mul(centre, 2.0), np.mgrid[:4, :4].T.astype(np.float32))
    boxes = net.Concat(centre, net.Pow(net.Mul(size, 2.0), 2.0), axis=4)
    return [net.Reshape(boxes, [1, -1, 4]), scores]


def decoder(net):
    x = net.ConvTranspose(
        net.input(1, 4, 3, 4), net.random(4, 4, 4, 4) / 3, group=2, strides=[2, 2], pads=[1] * 4
    )
    x = net.PRelu(x, net.random(8, 1, 1) / 4)
    smooth = net.Resize(x, None, [1.0, 1, 2, 2], mode="linear")
    return [net.Concat(net.DepthToSpace(x, blocksize=2, mode="CRD"), smooth, axis=1)]


def pools(net):
    x = net.Pad(net.conv(net.input(1, 3, 7, 7), 3, 4), [0, 0, 1, 0, 0, 0, 0, 1], mode="reflect")
    window = {"kernel_shape": [3, 3], "strides": [2, 2], "ceil_mode": 1}
    reduced = net.ReduceMin(x, axes=[1], keepdims=0)
    return [net.MaxPool(x, **window), net.AveragePool(x, pads=[1] * 4, **window), reduced]


def two_inputs(net):
    a, b = net.conv(net.input(1, 3, 5, 5), 3, 4), linear(net, net.input(1, 6), 6, 4)
    b = net.Unsqueeze(b, [2, 3])
    return [net.Div(a, net.Add(net.Abs(b), 1.0)), net.Min(a, b), net.Max(b, net.Neg(a))]


def functions(net):
    x = linear(net, net.input(1, 5, 8), 8, 8)
    root = net.Sqrt(net.Add(net.Mul(x, x), 1.0))
    return [net.Log(net.Add(net.Abs(x), 1.0)), root, net.Exp(net.Tanh(x)), net.Elu(x)]


def no_batch_axis(net):
    return [net.Softmax(linear(net, net.Tanh(linear(net, net.input(12), 12, 8)), 8, 4))]


def keras_image(net):
    x = net.input(1, 8, 8, 3, declared=["N", 8, 8, 3])
    x = net.Clip(keras_conv(net, x, 3, 8, strides=[2, 2], pads=[0, 0, 1, 1]), 0.0, 6.0)
    gate = net.Sigmoid(linear(net, net.ReduceMean(x, axes=[1, 2], keepdims=0), 8, 8))
    x = net.Add(x, keras_conv(net, net.Mul(x, net.Reshape(gate, [-1, 1, 1, 8])), 1, 8, group=8))
    return [linear(net, net.Reshape(x, [-1, 128]), 128, 5)]


def keras_sequence(net):
    x = net.Unsqueeze(net.input(1, 16, 3, declared=["N", 16, 3]), [1])
    x = net.Relu(net.Squeeze(keras_conv(net, x, 3, 8, (1, 5)), [1]))
    x = net.Add(net.Mul(x, net.random(8)), net.random(8))
    x = net.MaxPool(net.Transpose(x, perm=[0, 2, 1]), kernel_shape=[2], strides=[2])
    return [linear(net, net.Squeeze(net.GlobalAveragePool(x), [2]), 8, 4)]


MODELS = (
    *(squeeze_and_excitation, channel_shuffle, attention, causal_sequence, detection_head, decoder),
    *(masked_attention, pools, two_inputs, functions, no_batch_axis, keras_image, keras_sequence),
)


def check_model(path, bits, device, folder):
    session = onnxruntime.InferenceSession(path)
    rng = np.random.default_rng(1)
    shapes = {
        port.name: [size if isinstance(size, int) else 1 for size in port.shape]
        for port in session.get_inputs()
    }
    samples = [
        {name: rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}
        for _ in range(2 * SAMPLES)
    ]
    seen, unseen = samples[:SAMPLES], samples[SAMPLES:]
    calibration = {name: np.stack([sample[name] for sample in seen]) for name in shapes}
    edgedl.quantize_model(path, calibration, bits).save(folder / "model.edl")
    model = edgedl.load(folder / "model.edl")

    results = [model.run(sample) for sample in unseen]
    for port in session.get_outputs():
        expected = np.stack([session.run([port.name], sample)[0] for sample in unseen])
        actual = np.stack([y[port.name] if isinstance(y, dict) else y for y in results])
        assert actual.shape == expected.shape
        assert sqnr(expected, actual) >= LEAST_SQNR[bits], (path.name, port.name)
    assert edgedl.verify(device, model, samples=2).passed, path.name


@pytest.mark.parametrize("bits", LEAST_SQNR)
@pytest.mark.parametrize("build", MODELS)
def test_typical_models(net, tmp_path, build, bits):
    with edgedl.connect("native") as device:
        check_model(net.save(*build(net)), bits, device, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("bits", LEAST_SQNR)
def test_the_exported_graphs_on_emu(shared, tmp_path, bits):
    pytest.importorskip("unicorn")
    pytest.importorskip("ziglang")
    paths = sorted(shared.glob("graphs/*.onnx"))
    assert paths
    with edgedl.connect("emu") as device:
        for path in paths:
            check_model(path, bits, device, tmp_path)
