"""Exporters' habits, and what is refused."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from edgedl import InputError
from edgedl.core.numerics import DTYPES
from edgedl.importers import import_float
from edgedl.ops.custom import CustomOperator
from tests.importers.onnx_nets import Net, check_file, kinds, run_graph


def refusal(path, **options):
    with pytest.raises(InputError) as caught:
        import_float(path, **options)
    return str(caught.value)


def test_shape_arithmetic_on_a_symbolic_batch_folds_away(net):
    x = net.Relu(net.input(1, 3, 4, declared=["batch", 3, 4]))
    batch = net.Unsqueeze(net.Gather(net.Shape(x), 0), [0])
    rest = net.Cast(net.ReduceProd(net.Shape(x, start=1)), to=TensorProto.INT64)
    flat = net.Reshape(x, net.Concat(batch, rest, axis=0))
    assert net.layers(net.Mul(flat, net.CastLike(net.Size(x), x))) == "relu mul"


def test_free_axes_need_a_shape(net):
    y = net.Relu(net.input(1, 3, 8, declared=["batch", 3, "time"]))
    assert "--input-shape x0=1,3,SIZE" in refusal(net.save(y))
    assert "(batch,3,time)" in refusal(net.path, input_shapes={"x0": (1, 4, 8)})
    assert "['x0']" in refusal(net.path, input_shapes={"other": (1, 3, 8)})
    for shape in [(1, 3, 8), (3, 8)]:
        assert net.check(y, input_shapes={"x0": shape}).inputs[0].shape == (1, 3, 8)


def test_initializers_that_are_listed_as_inputs(net):
    y = net.MatMul(net.input(1, 3), net.random(3, 2))
    net.inputs.append(helper.make_tensor_value_info("w0", TensorProto.FLOAT, (3, 2)))
    assert [port.name for port in net.check(y).inputs] == ["x0"]


@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_other_float_types(net, dtype):
    y = net.MatMul(net.input(1, 3, dtype=dtype), net.random(3, 2).astype(dtype))
    assert net.layers(net.Cast(y, to=TensorProto.FLOAT), tolerance=2e-3) == "dense"


def test_an_image_of_bytes_that_is_cast_at_once(net):
    x = net.Cast(net.input(1, 3, 4, 4, dtype=np.uint8), to=TensorProto.FLOAT)
    assert net.layers(net.conv(net.Div(x, 255.0), 3, 2)) == "conv"


def test_each_port_has_a_value_of_its_own(net):
    x = net.input(1, 4)
    net.input(1, 2)  # nothing reads it
    y = net.Relu(x)
    outputs = [net.Tanh(y), y, net.Identity(y), x, net.Identity(net.random(1, 3))]
    graph = net.check(*outputs)
    assert [port.name for port in graph.outputs] == outputs
    assert len({port.value for port in graph.inputs + graph.outputs}) == 7
    assert all(graph.producer(port.value) for port in graph.outputs)


def test_nodes_that_no_output_needs_are_ignored(net):
    x = net.input(1, 3, 4, 4)
    net.Tan(x)
    pooled, _indices = net.MaxPool(x, kernel_shape=[2, 2], outputs=2)
    assert net.layers(pooled) == "max_pool"


def define(net, name, nodes, **options):
    opsets = net.model().opset_import
    net.functions.append(
        helper.make_function("local", name, ["a"], ["b"], nodes, opsets, **options)
    )


def call(name, source="a", result="b", **attrs):
    return helper.make_node(name, [source], [result], domain="local", **attrs)


def test_local_functions(net):
    leaky = helper.make_node("LeakyRelu", ["a"], ["b"])
    leaky.attribute.add(name="alpha", ref_attr_name="slope", type=onnx.AttributeProto.FLOAT)
    define(net, "Leaky", [leaky], attributes=["slope"])
    define(net, "Twice", [call("Leaky", "a", "t", slope=0.5), call("Leaky", "t", slope=0.3)])
    assert (
        net.layers(net.Twice(net.Twice(net.input(1, 9), domain="local"), domain="local")) == "table"
    )


def test_functions_without_end(net):
    define(net, "Endless", [call("Endless")])
    assert "without end" in refusal(net.save(net.Endless(net.input(1, 9), domain="local")))


def test_functions_that_stand_for_billions_of_nodes(net, monkeypatch):
    monkeypatch.setattr("edgedl.importers.onnx.functions._MAX_SOURCE_NODES", 1000)
    for level in range(40):
        define(net, f"F{level}", [call(f"F{level + 1}", "a", "t"), call(f"F{level + 1}", "t")])
    assert "nodes" in refusal(net.save(net.F0(net.input(1, 9), domain="local")))


@pytest.mark.parametrize("scales", [(0.6, 1.7), (0.5, 0.3), (0.9, 0.75)])
def test_nearest_resize_of_opset_10(net, scales):
    net.opset = 10
    net.check(net.Resize(net.input(1, 2, 10, 13), [1.0, 1, *scales], mode="nearest"))


def test_every_offending_node_is_listed(net):
    x = net.input(1, 2, 4, 4)
    x = net.Resize(net.Tan(x), None, [1.0, 1, 2, 2], mode="cubic")
    x = net.Conv(net.Relu(x), np.full((2, 2, 1, 1), np.nan, np.float32))
    x = net.Mystery(net.Conv(x, net.input(2, 2, 1, 1)), domain="local")
    x = net.Loop(net.Det(net.Relu(x)))
    head, *lines = refusal(net.save(x)).splitlines()
    assert head == f"{net.path}: 7 of its nodes cannot run:"
    expected = [
        ("'tan0' (Tan)", "not supported"),
        ("'resize1' (Resize)", "cubic"),
        ("'conv3' (Conv)", "NaN"),
        ("'conv4' (Conv)", "weights must be constant"),
        ("'mystery5' (Mystery)", "--plugin"),
        ("'det7' (Det)", "not supported"),
        ("'loop8' (Loop)", "control flow"),
    ]
    for line, (node, reason) in zip(lines, expected, strict=True):
        assert node in line and reason in line


@pytest.mark.parametrize(
    ("reason", "build"),
    [
        ("32 bits", lambda n, x: n.Add(n.input(1, dtype=np.int64), [1 << 40])),
        ("be cast to", lambda n, x: n.Cast(x, to=TensorProto.STRING)),
        ("not integers", lambda n, x: n.Gather(x, n.input(1))),
        ("outside an axis", lambda n, x: n.Gather(x, [2], axis=1)),
        ("output 1", lambda n, x: n.MaxPool(x, kernel_shape=[2, 2], outputs=2)[1]),
        ("1-D and 2-D", lambda n, x: n.Conv(n.Unsqueeze(x, [2]), n.random(2, 2, 1, 1, 1))),
        ("not a positive number", lambda n, x: n.QuantizeLinear(x, 0.0)),
        ("training", lambda n, x: n.Dropout(x, 0.5, True)),
        ("empty", lambda n, x: n.Slice(x, [1], [1], [1])),
        ("cannot become", lambda n, x: n.Reshape(x, [5, -1])),
        ("NaN", lambda n, x: n.Add(x, np.inf)),
        ("NaN", lambda n, x: n.BatchNormalization(x, *-np.ones((4, 2), np.float32))),
        ("not finite", lambda n, x: n.Mul(n.Mul(n.conv(x, 2, 2), 1e30), 1e30)),
        ("no such attribute", lambda n, x: n.Softmax(x, axis=1.5)),
        ("limit", lambda n, x: n.Add(x, n.ConstantOfShape([1 << 20, 1 << 20]))),
        ("limit", lambda n, x: n.Add(x, n.Range(0.0, 1e12, 1.0))),
        ("limit", lambda n, x: n.Add(x, n.Add(n.random(20000, 1), n.random(20000)))),
        ("elements", lambda n, x: n.Tile(x, [1, 1, 1, 1 << 23])),
        ("elements", lambda n, x: n.Expand(x, [1 << 40, 1, 1, 1])),
        ("elements", lambda n, x: n.Resize(x, None, [1, 1, 1, 1e9])),
        ("elements", lambda n, x: n.Pad(x, [0, 0, 0, 1 << 40] * 2, mode="reflect")),
        ("elements", lambda n, x: n.ConvTranspose(x, n.random(2, 2, 1, 1), strides=[1 << 20] * 2)),
    ],
)
def test_refusals(net, reason, build):
    assert reason in refusal(net.save(build(net, net.input(1, 2, 4, 4))))


def test_copies_of_one_constant_count_against_the_limit(net, monkeypatch):
    monkeypatch.setattr("edgedl.importers.onnx.walk.MAX_MODEL_BYTES", 100_000)
    x, weights = net.input(1, 100), net.operand(net.random(100, 100))
    assert kinds(import_float(net.save(net.MatMul(x, weights)))) == "dense"
    for _ in range(9):
        x = net.MatMul(x, weights)
    assert "over 100,000 bytes" in refusal(net.save(x))


@pytest.fixture
def external(tmp_path):
    """A model whose weights are in `weights.bin`, and a function that names another file."""
    (tmp_path / "model").mkdir()
    net = Net(tmp_path / "model")
    model = net.model(net.MatMul(net.input(1, 30), net.random(30, 20)))
    onnx.save(model, net.path, save_as_external_data=True, location="weights.bin")

    def change(key, value):
        (entry,) = (entry for entry in model.graph.initializer[0].external_data if entry.key == key)
        entry.value = str(value)
        net.path.write_bytes(model.SerializeToString())
        return net.path

    return net, change


def test_external_data_is_read_and_nothing_is_changed(external):
    net, _ = external
    before = {path: path.read_bytes() for path in net.path.parent.iterdir()}
    check_file(net.path, net.feeds)
    assert {path: path.read_bytes() for path in net.path.parent.iterdir()} == before


def test_external_data_stays_in_the_models_folder(external, tmp_path):
    net, change = external
    folder = net.path.parent
    outside = (folder / "weights.bin").rename(tmp_path / "outside.bin")
    assert "must be next to the model" in refusal(net.path)
    (folder / "link.bin").symlink_to(outside)
    (folder / "up").symlink_to(tmp_path)
    for location in ("../outside.bin", outside, "link.bin", "up/outside.bin"):
        assert "outside the model's folder" in refusal(change("location", location))


@pytest.mark.parametrize(
    ("key", "value"), [("offset", 8), ("offset", -1), ("offset", 10**30), ("length", 1 << 40)]
)
def test_damaged_external_data(external, key, value):
    assert "cannot read the tensor 'w0'" in refusal(external[1](key, value))


@pytest.mark.parametrize("content", [None, b"", b"not a model", b"\x08\x07"])
def test_files_that_are_no_model(net, content):
    if content is not None:
        net.path.write_bytes(content)
    assert str(net.path) in refusal(net.path)


def test_other_suffixes_and_opsets(net):
    assert ".onnx or .tflite" in refusal(net.path.with_suffix(".pt"))
    net.opset = 6
    assert "opset 6" in refusal(net.save(net.Relu(net.input(1, 2))))


class Lookup(CustomOperator):
    """A plugin without its native code: it gives the shape of its second input, the indices."""

    def _call(self, node, shapes, output_count):
        return type("Call", (), {"output_types": lambda: [(FLOAT32, shapes[1])]})


FLOAT32 = DTYPES.index("float32")
CUSTOM = {"Lookup": Lookup("Lookup", plugin_address=0, position=0, index_inputs=0b10)}


@pytest.mark.parametrize("dtype", [np.int64, np.int32, np.float32])
@pytest.mark.parametrize("constant", [False, True])
def test_a_custom_operator_gets_int32_indices(net, dtype, constant):
    x = net.conv(net.input(1, 2, 4, 5), 2, 3)
    indices = np.ones((1, 6), dtype) if constant else net.input(1, 6, dtype=dtype)
    y = net.Lookup(x, indices, domain="local", side="left", sizes=[1, 2], gain=0.5)
    graph = import_float(net.save(y), custom=CUSTOM)
    node = graph.nodes[-1]
    assert node.attrs["attributes"] == {"side": "left", "sizes": [1, 2], "gain": 0.5}
    types = [(kind.shape, kind.dtype) for kind in graph.layer(node).inputs]
    assert types == [((1, 3, 4, 5), "float32"), ((1, 6), "int32")]


def test_indices_must_be_whole(net):
    y = net.Lookup(net.input(1, 2), [0.5], domain="local")
    assert "int32 indices" in refusal(net.save(y), custom=CUSTOM)


def varied_model(net):
    x = net.Pad(net.input(1, 2, 6, 6), net.Concat([0, 0, 1, 1], [0, 0, 1, 1], axis=0))
    x = net.Clip(net.batch_norm(net.conv(x, 2, 2, (1, 1), strides=[1, 1], group=1), 2), 0.0, 6.0)
    x = net.ConvTranspose(
        net.MaxPool(x, kernel_shape=[2, 2]), net.random(2, 1, 2, 2), strides=[2, 2]
    )
    x = net.Resize(net.Slice(x, [1], [9], [2], [2]), None, [1, 1, 2, 0.5], mode="linear")
    x = net.Mul(*net.Split(net.Transpose(x, perm=[0, 2, 3, 1]), axis=1, outputs=2))
    x = net.ReduceMean(net.Tile(net.Mul(x, net.Sigmoid(x)), [1, 1, 1, 2]), axes=[1, 2])
    x = net.Reshape(x, net.Concat(net.Gather(net.Shape(x), net.Range(0, 1, 1)), [-1], axis=0))
    return net.save(net.Softmax(net.Gemm(x, net.random(2, 2), net.ConstantOfShape([2]), transB=1)))


def mutated(content, rng):
    """Some bytes are replaced, or some of the model's numbers are."""
    if rng.random() < 0.5:
        data = bytearray(content)
        for position in rng.integers(len(data), size=rng.integers(1, 3)):
            data[position] = rng.integers(256)
        return bytes(data[: rng.choice([len(data), rng.integers(len(data))], p=[0.95, 0.05])])
    model = onnx.load_from_string(content)
    number = int(rng.choice([0, 1, 2, 3, -1, -2, -9, 1 << 20, 1 << 31, 1 << 62, -(1 << 63)]))
    attributes = [a for node in model.graph.node for a in node.attribute]
    tensors = [t for t in model.graph.initializer if t.data_type == TensorProto.INT64]
    target = [*attributes, *tensors][rng.integers(len(attributes) + len(tensors))]
    if isinstance(target, TensorProto):
        array = np.frombuffer(target.raw_data, np.int64).copy()
        array[rng.integers(array.size)] = number
        target.raw_data = array.tobytes()
    elif target.ints:
        target.ints[rng.integers(len(target.ints))] = number
    else:
        target.i = number
    return model.SerializeToString()


def test_a_damaged_model_is_refused_or_runs(net):
    content = varied_model(net).read_bytes()
    check_file(net.path, net.feeds)
    refused = 0
    for _ in range(400):
        net.path.write_bytes(mutated(content, net.rng))
        try:
            graph = import_float(net.path)
        except InputError:
            refused += 1
            continue
        if all(kind.size < 10_000 for kind in graph.types.values()):
            run_graph(graph, {port.name: net.random(*port.shape) for port in graph.inputs})
    assert 100 < refused < 400
