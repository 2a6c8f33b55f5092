"""TopK, NonMaxSuppression and TFLite's post-processing, against onnxruntime and LiteRT."""

import numpy as np
import onnxruntime
import pytest
from ai_edge_litert.interpreter import Interpreter
from flatbuffers import flexbuffers

import edgedl
from edgedl.core.batches import from_chip, to_chip
from edgedl.importers import import_float
from edgedl.ops.reference import trace_real
from tests.formats.tflite_writer import Tflite
from tests.vision.yolo_nets import Net

SAMPLES, BOXES = 24, 30


def run_float(path, inputs):
    graph = import_float(path)
    values = dict(trace_real(graph, to_chip(graph, inputs)))
    return {p.name: from_chip(p, values[p.value]).reshape(-1, *p.shape) for p in graph.outputs}


def run_quantized(path, inputs, **options):
    model = edgedl.quantize_model(path, inputs, **options)
    with edgedl.connect("native") as device:
        assert edgedl.verify(device, model, inputs, samples=2).passed
    results = model.run(inputs)
    return {port.name: results[port.name].reshape(-1, *port.shape) for port in model.outputs}


def on_a_grid(*shape, seed=0):
    """Numbers that 8 bits hold, so that quantizing changes no choice."""
    return np.random.default_rng(seed).integers(-100, 100, (SAMPLES, *shape)).astype("f4") / 128


def each_of_onnxruntime(path, inputs):
    session = onnxruntime.InferenceSession(path)
    return [session.run(None, {k: v[at] for k, v in inputs.items()}) for at in range(SAMPLES)]


@pytest.mark.parametrize(("axis", "largest"), [(-1, 1), (1, 0)])
def test_top_k_and_what_it_fetches(axis, largest, tmp_path):
    net = Net()
    values = net("TopK", "x", [3], axis=axis, largest=largest)
    net.nodes[-1].output.append("at")
    outputs = {"values": values, "indices": "at"}
    outputs["others"] = net("GatherElements", "y", "at", axis=axis)
    path = net.save(tmp_path / "top.onnx", dict.fromkeys("xy", (1, 6, 9)), outputs)
    inputs = {"x": on_a_grid(1, 6, 9), "y": on_a_grid(1, 6, 9, seed=1)}
    expected = zip(*each_of_onnxruntime(path, inputs), strict=True)
    found = run_float(path, inputs), run_quantized(path, inputs)
    for name, wanted in zip(outputs, expected, strict=True):
        assert all(np.array_equal(side[name], wanted) for side in found), name


def suppressing(path, centres=0, ending=lambda net, boxes: boxes):
    net = Net()
    rows = net("NonMaxSuppression", "boxes", "scores", [6], [0.3], [0.55], center_point_box=centres)
    boxes = net("Gather", "boxes", net("Gather", rows, 2, axis=1), axis=1)
    outputs = {"rows": rows, "kept": ending(net, boxes), "best": net("GatherND", "scores", rows)}
    return net.save(path, {"boxes": (1, BOXES, 4), "scores": (1, 2, BOXES)}, outputs)


@pytest.mark.parametrize("centres", [0, 1])
def test_non_max_suppression_gives_rows_and_a_count(centres, tmp_path):
    path = suppressing(tmp_path / "nms.onnx", centres)
    inputs = {"boxes": abs(on_a_grid(1, BOXES, 4)), "scores": on_a_grid(1, 2, BOXES, seed=1)}
    expected = each_of_onnxruntime(path, inputs)
    assert len({len(rows) for rows, _, _ in expected}) > 3
    for found in (run_float(path, inputs), run_quantized(path, inputs)):
        for at, (rows, kept, best) in enumerate(expected):
            absent = 12 - len(rows)
            assert found["count"][at] == len(rows)
            assert found["rows"][at].tolist() == rows.tolist() + [[-1] * 3] * absent
            assert found["kept"][at, 0].tolist() == kept[0].tolist() + [[0] * 4] * absent
            assert found["best"][at].tolist() == best.tolist() + [0] * absent


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        (lambda net, boxes: net("ReduceMean", boxes, axes=[1]), "mixes the rows"),
        (lambda net, boxes: net("Slice", boxes, [-1], [99], [1]), "mixes the rows"),
        (lambda net, boxes: net("Shape", boxes), "how many boxes"),
    ],
)
def test_what_absent_rows_would_spoil_is_refused(ending, message, tmp_path):
    with pytest.raises(edgedl.InputError, match=message):
        import_float(suppressing(tmp_path / "nms.onnx", ending=ending))


@pytest.mark.parametrize("regular", [False, True])
def test_tflites_post_processing(regular, tmp_path):
    net, rng = Tflite(), np.random.default_rng(0)
    anchors = np.c_[rng.random((BOXES, 2)), rng.uniform(0.2, 0.6, (BOXES, 2))].astype("f4")
    given = [net.input(1, BOXES, 4), net.input(1, BOXES, 4), net.constant(anchors)]
    net.op("CUSTOM", given, results=[net.tensor() for _ in range(4)])
    options = {"max_detections": 8, "max_classes_per_detection": 1, "detections_per_class": 3}
    options |= {"nms_score_threshold": 88 / 128, "nms_iou_threshold": 0.2, "num_classes": 3}
    options |= {"y_scale": 10.0, "x_scale": 8.0, "h_scale": 5.0, "w_scale": 4.0}
    net.model.operatorCodes[-1].customCode = "TFLite_Detection_PostProcess"
    net.graph.operators[-1].customOptions = flexbuffers.Dumps(
        options | {"use_regular_nms": regular}
    )
    path = tmp_path / "ssd.tflite"
    path.write_bytes(net.content())
    # No two scores are equal, since LiteRT leaves their order open.
    scores = [rng.permutation(256)[: 4 * BOXES].reshape(1, BOXES, 4) for _ in range(SAMPLES)]
    inputs = {"t0": 3 * on_a_grid(1, BOXES, 4), "t1": np.float32(scores) / 256 - 0.25}
    exact, rounded = run_float(path, inputs), run_quantized(path, inputs)
    interpreter, alike = Interpreter(model_content=net.content()), []
    interpreter.allocate_tensors()
    for at in range(SAMPLES):
        for index, batch in enumerate(inputs.values()):
            interpreter.set_tensor(index, batch[at])
        interpreter.invoke()
        *wanted, (count,) = map(interpreter.get_tensor, range(3, 7))
        assert exact["t6"][at] == count > 0
        for index, array in enumerate(wanted, 3):
            array[:, int(count) :] = 0
            assert exact[f"t{index}"][at] == pytest.approx(array, abs=1e-5)
        alike.append(all(np.allclose(rounded[k][at], exact[k][at], atol=0.01) for k in exact))
    assert np.mean(alike) > 0.8
