"""State in the compiler and the runtime, on graphs that are quantized by hand."""

import copy
import pickle
from dataclasses import replace

import numpy as np
import pytest

import edgedl
from edgedl.compiler import compile_graph
from edgedl.core.graph import State
from edgedl.core.targets import PORTABLE
from edgedl.ops.steps import ClosedLoop
from edgedl.passes.builder import Builder
from edgedl.passes.validation import check_graph


def quantized(builder, pairs, dtype="int8"):
    """Every value gets the exponent 0, and every state a random initial value."""
    graph, rng = builder.graph, np.random.default_rng(0)
    graph.types = {name: replace(kind, dtype=dtype) for name, kind in graph.types.items()}
    graph.constants = {name: array.astype(dtype) for name, array in graph.constants.items()}
    for old, new in pairs.items():
        initial = rng.integers(-3, 4, builder.shape(old)).astype(dtype)
        graph.states.append(State(old, old, new, initial))
    check_graph(graph)
    return graph


def window_graph(shape=(20, 6), axis=0, fresh=1, dtype="int8", shown=False):
    b = Builder()
    x = b.input("x", (*shape[:axis], fresh, *shape[axis + 1 :]))
    window = b.add("slide", "next", [b.value("window", shape), x], axis=axis)
    b.output("y", window if shown else b.add("concat", "y", [window, x], axis=axis))
    return quantized(b, {"window": window}, dtype)


def tangled_graph():
    """States that swap, repeat an input or a constant, are outputs, and are read late."""
    b = Builder()
    x = b.input("x", (1, 5))
    one, two, last, late, total, twin, fixed = (
        b.value(name, (1, 5)) for name in ("one", "two", "last", "late", "total", "twin", "fixed")
    )
    early, summed = b.add("add", "early", [x, x]), b.add("add", "summed", [total, x])
    b.output("y", b.add("concat", "y", [one, two, late, summed, twin, fixed], axis=1))
    b.output("delayed", b.add("reshape", "delayed", [last], shape=[1, 5]))
    pairs = {one: two, two: one, last: x, late: early, total: summed, twin: summed}
    return quantized(b, pairs | {fixed: b.constant("ones", np.ones((1, 5)))})


GRAPHS = {
    "window": window_graph(),
    "last axis": window_graph((3, 17), 1, 2, "int16"),
    "replaced whole": window_graph((2, 4), 0, 2),
    "shown window": window_graph(shown=True),
    "tangled": tangled_graph(),
}


def steps_for(graph, count=70):
    kind = graph.types["x"]
    return np.random.default_rng(1).integers(-9, 10, (count, *kind.shape)).astype(kind.dtype)


def named(results):
    return results if isinstance(results, dict) else {"y": results}


@pytest.mark.parametrize("graph", GRAPHS.values(), ids=GRAPHS)
def test_a_batch_is_consecutive_steps_from_the_initial_state(graph):
    x, model = steps_for(graph, 300), edgedl.Model(graph)
    expected = ClosedLoop(graph, exact=True).run({"x": x})
    for threads in (1, 2):
        results = named(model.run(x, threads))
        for port in graph.outputs:
            np.testing.assert_array_equal(results[port.name].ravel(), expected[port.value].ravel())


def test_a_window_holds_the_latest_steps():
    graph = window_graph((4, 1), shown=True)
    y = edgedl.Model(graph).run(np.arange(1, 10).reshape(9, 1, 1)).reshape(9, 4)
    assert y[0].tolist() == [*graph.states[0].initial.ravel()[1:], 1]
    assert y[-1].tolist() == [6, 7, 8, 9]


@pytest.mark.parametrize("graph", GRAPHS.values(), ids=GRAPHS)
def test_a_stream_gives_the_same_bits_however_it_is_cut(graph):
    x, model = steps_for(graph), edgedl.Model(graph)
    stream, other = model.stream(), model.stream()
    for cuts in ([1, 2, 2, 37], range(70)):
        pieces = []
        for piece in np.split(x, cuts):
            pieces.append(named(stream.run(piece))["y"])
            other.run(x[:3]), model.run(x[:2])
        np.testing.assert_array_equal(np.concatenate(pieces), named(model.run(x))["y"])
        stream.reset()


def test_a_refused_piece_leaves_the_state_alone():
    x, model = steps_for(GRAPHS["window"]).astype("f4"), edgedl.Model(GRAPHS["window"])
    stream, spoilt = model.stream(), x[:5].copy()
    spoilt[3] = np.nan
    with pytest.raises(edgedl.InputError, match=r"sample 3 .* NaN"):
        stream.run(spoilt)
    np.testing.assert_array_equal(stream.run(x), model.run(x))


def test_state_is_updated_in_place_and_a_window_slides():
    image = compile_graph(window_graph((200, 6)), PORTABLE)
    assert [step.call.kernel for step in image.steps] == ["slide", "concat"]
    (size,) = [buffer.size for buffer in image.buffers if buffer.name == "window"]
    assert 1200 + 32 * 6 <= size <= 1200 * 1.5
    copies = [step.layer.node.name for step in compile_graph(GRAPHS["tangled"], PORTABLE).steps]
    assert "late/next" in copies


def test_state_is_saved_and_pickled(tmp_path):
    model, x = edgedl.Model(GRAPHS["tangled"]), steps_for(GRAPHS["tangled"])
    model.save(tmp_path / "model.edl")
    for twin in (edgedl.load(tmp_path / "model.edl"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(twin.run(x)["y"], model.run(x)["y"])


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda s: pickle.loads(pickle.dumps(s))]
)
@pytest.mark.parametrize("graph", GRAPHS.values(), ids=GRAPHS)
def test_a_copy_of_a_stream_goes_on_from_its_state_and_apart_from_it(graph, clone):
    model, x = edgedl.Model(graph), steps_for(graph)
    stream = model.stream()
    stream.run(x[:13])
    for twin in (clone(stream), stream):
        found = named(twin.run(x[13:]))
        for name, whole in named(model.run(x)).items():
            np.testing.assert_array_equal(found[name], whole[-len(found[name]) :])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"output": "absent"}, "nothing computes the state"),
        ({"output": "x"}, "changes its size"),
        ({"input": "x"}, "defined twice"),
        ({"initial": np.zeros(3, "i1")}, "declared shape"),
    ],
)
def test_a_faulty_state_is_refused(change, message):
    graph = window_graph()
    graph.states[0] = replace(graph.states[0], **change)
    with pytest.raises(edgedl.InputError, match=message):
        check_graph(graph)
