"""Recurrent layers, branches and state, against onnxruntime and LiteRT."""

import copy

import numpy as np
import pytest
from onnx import ValueInfoProto, helper

from benchmarks.streams import float_outputs
from edgedl import InputError
from edgedl.importers import advising_on_inputs, import_float
from tests.formats.tflite_writer import Tflite, run_litert
from tests.importers.onnx_nets import Net, kinds
from tests.streams.streaming import (
    causal_convolutions,
    packed_lstm,
    recurrent,
    run_float,
    shuffled,
)


@pytest.fixture
def net(tmp_path):
    return Net(tmp_path)


LAYERS = [
    ("LSTM", {}),
    ("GRU", {}),
    ("GRU", {"linear_before_reset": 1}),
    ("RNN", {}),
    ("RNN", {"activations": ["Relu"]}),
    ("LSTM", {"activations": ["Sigmoid", "Relu", "Relu"]}),
    ("LSTM", {"peepholes": True}),
    ("LSTM", {"clip": 0.6}),
    (
        "GRU",
        {
            "activations": ["HardSigmoid", "Tanh"],
            "activation_alpha": [0.3],
            "activation_beta": [0.4],
        },
    ),
]


@pytest.mark.parametrize(("op", "attrs"), LAYERS, ids=str)
@pytest.mark.parametrize(
    "direction",
    [pytest.param(way, marks=pytest.mark.slow) for way in ("forward", "reverse")]
    + ["bidirectional"],
)
def test_recurrent_layers(tmp_path, op, attrs, direction):
    ways = 1 + (direction == "bidirectional")
    attrs = {key: v * ways if isinstance(v, list) else v for key, v in attrs.items()}
    for time, batch, has_first in ((1, 2, True), (1, 1, False), (4, 1, False), (3, 2, True)):
        net = Net(tmp_path)
        x = net.input(time, batch, 5)
        first = [net.input(ways, batch, 3) for _ in range(has_first * (1 + (op == "LSTM")))]
        net.check(*recurrent(net, op, x, 5, 3, first, direction=direction, **attrs))


def test_a_stack_over_a_window_has_two_layers_for_each_direction(net):
    x = net.Transpose(net.input(1, 50, 5), perm=[1, 0, 2])
    y, _, _ = recurrent(net, "LSTM", x, 5, 4, direction="bidirectional")
    y = net.Reshape(net.Transpose(y, perm=[0, 2, 1, 3]), [0, 0, -1])
    graph = net.check(recurrent(net, "GRU", y, 8, 3)[1])
    assert kinds(graph) == "dense recurrent dense recurrent concat dense recurrent slice"
    assert not graph.states


def advice(path, state=None):
    with pytest.raises(InputError) as refusal, advising_on_inputs(path, state, None):
        raise InputError("refused")
    return str(refusal.value)


def branch(*nodes):
    return helper.make_graph(list(nodes), "branch", [], [ValueInfoProto(name=nodes[-1].output[0])])


def choice(net, condition, x):
    """Its first branch has a branch of its own, which a shape decides."""
    is_wide = net.Greater(net.Size(x), 3)
    relu, tanh = (branch(helper.make_node(op, [x], [op])) for op in ("Relu", "Tanh"))
    inner = helper.make_node("If", [is_wide], ["inner"], then_branch=relu, else_branch=tanh)
    other = branch(helper.make_node("Neg", [x], ["negated"]))
    return net.If(condition, then_branch=branch(inner), else_branch=other)


@pytest.mark.parametrize(
    ("rate", "size", "layer"), [(16, 4, "relu"), (16, 3, "tanh"), (8, 4, "neg")]
)
def test_constants_and_shapes_decide_a_branch(net, rate, size, layer):
    x, given = net.input(1, size), net.input(dtype=np.int64)
    net.feeds[given] = np.array(rate)
    y = choice(net, net.Equal(given, 16), x)
    assert net.layers(y, constants={given: rate}) == layer
    assert f"--constant {given}=VALUE" in advice(net.path)
    with pytest.raises(InputError, match="cannot hold its --constant"):
        import_float(net.path, constants={given: 1.5})
    with pytest.raises(InputError, match="--constant names 'rate'"):
        import_float(net.path, constants={"rate": 16})


def check_loop(net, path, pairs):
    x = net.random(30, *net.feeds["x0"].shape[1:])
    graph = import_float(path, state=pairs)
    np.testing.assert_allclose(run_float(graph, x), float_outputs(path, x, pairs), atol=1e-4)
    assert [port.name for port in graph.inputs] == ["x0"]
    return graph


def test_h_and_c_become_states_of_their_own(net):
    graph = check_loop(net, *packed_lstm(net))
    assert [state.initial.size for state in graph.states] == [12, 12]
    assert kinds(graph).count("accumulate") == 1 and "concat" not in kinds(graph)


def test_histories_become_windows(net):
    graph = check_loop(net, *causal_convolutions(net))
    assert kinds(graph) == "slide conv tanh slide conv tanh"


@pytest.mark.parametrize("reader", ["dense", "conv", "two steps of conv"])
def test_a_history_with_its_newest_first_slides_too(net, reader):
    x, old = net.input(1, 3, 1), net.input(1, 3, 5)
    new = net.Concat(net.Tanh(x), net.Slice(old, [0], [4], [2]), axis=2)
    if reader == "dense":
        y = net.MatMul(net.Flatten(new), net.random(15, 2))
    else:
        y = net.Conv(
            new,
            net.random(2, 3, 3 if reader == "conv" else 2),
            dilations=[2 if reader == "conv" else 3],
        )
    layers = kinds(check_loop(net, net.save(y, new), {old: new})).split()
    assert "slide" in layers and ("gather" in layers) == (reader == "two steps of conv")


@pytest.mark.parametrize("kept", [0.99, [0.9, 0.99, 0.5, 0.1]])
@pytest.mark.parametrize("added", [0.01, [0.1, 0.01, 0.5, 0.9], np.ones((4, 4))], ids=np.ndim)
def test_a_moving_average_is_a_running_sum(net, kept, added):
    x, old = net.input(1, 4), net.input(1, 4)
    fresh = (net.MatMul if np.ndim(added) == 2 else net.Mul)(x, np.float32(added))
    new = net.Add(fresh, net.Mul(old, np.float32(kept)))
    assert "accumulate" in kinds(check_loop(net, net.save(net.Sub(x, new), new), {old: new}))


def test_taps_of_one_delay_line_share_a_window(net):
    x, line = net.input(1, 3), net.input(6, 3)
    new = net.Concat(net.Slice(line, [1], [6], [0]), net.Tanh(x), axis=0)
    taps = [net.Sigmoid(net.Slice(line, [at], [at + 1], [0])) for at in (0, 2, 3)]
    graph = check_loop(net, net.save(net.Sum(x, *taps), new), {line: new})
    assert [state.initial.size for state in graph.states] == [18]


@pytest.mark.parametrize("reads_state", [False, True])
def test_the_fresh_part_of_a_joined_history_can_be_read_alone(net, reads_state):
    x, old = net.input(1, 2, 3), net.input(1, 2, 1)
    joined = net.Concat(old, x, axis=2)
    if reads_state:
        y = net.Concat(net.Tanh(net.Flatten(old)), net.Tanh(net.Flatten(x)), axis=1)
    else:
        y = net.Tanh(net.Slice(joined, [1], [3], [2]))
    new = net.Slice(joined, [3], [4], [2])
    check_loop(net, net.save(y, new), {old: new})


@pytest.mark.parametrize("seed", range(12))
def test_any_shuffle_of_state_keeps_its_meaning(tmp_path, seed):
    net = Net(tmp_path, seed=seed)
    check_loop(net, *shuffled(net))


def test_likely_pairs_are_proposed(net):
    net.input(1, 4), net.input(1, 8), net.input(1, 8)
    for info, name in zip(net.inputs, ("audio", "h0", "c0"), strict=True):
        info.name = name
    model = net.model()
    for name, size in (("mask", 4), ("cn", 8), ("hn", 8)):
        model.graph.output.append(helper.make_tensor_value_info(name, 1, (1, size)))
    net.path.write_bytes(model.SerializeToString())
    assert "--state h0=hn --state c0=cn, or" in advice(net.path)
    assert "give --state c0=cn, or" in advice(net.path, {"h0": "hn"})


def test_faulty_pairs_are_refused(net):
    path, pairs = packed_lstm(net)
    ((old, new),), y = pairs.items(), net.nodes[-1].output[0]
    for state, message in (
        ({new: old}, "takes the input first"),
        ({"h": new}, "names the input 'h'"),
        ({old: "h"}, "names the output 'h'"),
        ({old: y}, "cannot feed"),
    ):
        with pytest.raises(InputError, match=message):
            import_float(path, state=state)


@pytest.mark.parametrize(("time_major", "coupled", "clip"), [(0, 0, 0), (1, 0, 0.4), (0, 1, 0)])
def test_a_tflite_lstm_starts_each_window_afresh(tmp_path, time_major, coupled, clip):
    m = Tflite()
    x = m.input(*((6, 1) if time_major else (1, 6)), 5)

    def gates(*shape):
        return [-1 if coupled else m.weights(*shape), *(m.weights(*shape) for _ in range(3))]

    memory = [m.tensor((1, 3)) for _ in range(2)]
    for index in memory:
        m.graph.tensors[index].isVariable = True
    inputs = [x, *gates(3, 5), *gates(3, 3), -1, -1, -1, *gates(3), -1, -1, *memory, *[-1] * 4]
    options = {"fusedActivationFunction": 4, "timeMajor": time_major, "cellClip": clip}
    m.op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, "UnidirectionalSequenceLSTM", **options)
    graph = import_float(path := m.save(tmp_path))
    data = m.rng.normal(size=(2, *graph.inputs[0].shape)).astype(np.float32)
    expected = [run_litert(path, {"t0": sample[None]}).popitem()[1] for sample in data]
    np.testing.assert_allclose(run_float(graph, data), np.concatenate(expected), atol=1e-5)


@pytest.mark.parametrize("start", [0, 0.5])
def test_tflite_variables_are_state(tmp_path, start):
    m = Tflite()

    def handle():
        result = [m.tensor((), "resource")]
        return m.op("VAR_HANDLE", [], "VarHandle", result, container="", sharedName="history")

    def assign(variable, value):
        m.op("ASSIGN_VARIABLE", [variable, value])
        m.graph.operators[-1].outputs = m.graph.outputs = []

    assign(handle(), m.constant(np.full((1, 6), start, np.float32)))
    m.model.subgraphs.append(copy.copy(m.graph))
    m.graph.tensors, m.graph.operators, m.graph.inputs = [], [], []
    x = m.input(1, 2)
    m.op("CALL_ONCE", [], "CallOnce", initSubgraphIndex=1)
    m.graph.operators[-1].outputs = []
    variable = handle()
    old = m.op("READ_VARIABLE", [variable], results=[m.tensor((1, 6))])
    window = m.op("CONCATENATION", [old, x], "Concatenation", [m.tensor((1, 8))], axis=1)
    assign(
        variable,
        m.op("SLICE", [window, m.ints([0, 2]), m.ints([1, 6])], results=[m.tensor((1, 6))]),
    )
    m.op("FULLY_CONNECTED", [window, m.weights(3, 8), -1], "FullyConnected")
    graph = import_float(path := m.save(tmp_path))
    data = m.rng.normal(size=(9, 2)).astype(np.float32)
    (expected,) = run_litert(path, {"t0": data}).values()
    np.testing.assert_allclose(run_float(graph, data), expected, atol=1e-5)
    assert ("slide" in kinds(graph)) == (start == 0)


@pytest.mark.parametrize("name", ["okay_nabu", "hey_jarvis"])
def test_a_quantized_file_s_histories_slide_too(shared, name):
    graph = import_float(shared / "audio" / f"{name}.tflite")
    assert graph.states
    assert {graph.producer(state.output).op for state in graph.states} == {"slide"}


def test_a_state_s_free_axis_is_the_batch(net):
    x, h = net.input(1, 1, 3), net.input(1, 1, 4, declared=[1, None, 4])
    y, last = recurrent(net, "GRU", x, 3, 4, [h])
    check_loop(net, net.save(y, last), {h: last})
