"""Takes a small ONNX model the whole way, and holds it against onnxruntime."""

import numpy as np

import edgedl
from edgedl.core.numerics import sqnr
from tests.importers.onnx_nets import run_onnxruntime

SEEN, UNSEEN = 96, 40


def normal(*shape, seed=1):
    return np.random.default_rng(seed).standard_normal((SEEN + UNSEEN, *shape), np.float32)


def judge(path, data, least_db, device="native"):
    """`data` holds samples by input name. Returns the quantized model."""
    edgedl.quantize_model(path, {name: x[:SEEN] for name, x in data.items()}).save(
        path.with_suffix(".edl")
    )
    model = edgedl.load(path.with_suffix(".edl"))
    samples = [{name: x[[at]] for name, x in data.items()} for at in range(SEEN, SEEN + UNSEEN)]
    wanted = zip(*(run_onnxruntime(path, sample) for sample in samples), strict=True)
    results = [model.run(sample) for sample in samples]
    for port, rows in zip(model.outputs, wanted, strict=True):
        expected = np.array([[*y[0].values()] if isinstance(y, list) else y for y in rows])
        actual = np.reshape(
            [y[port.name] if isinstance(y, dict) else y for y in results], expected.shape
        )
        if expected.dtype.kind == "f":
            assert sqnr(expected, actual) >= least_db, port.name
        else:
            assert np.mean(expected == actual) >= 0.95, port.name
    with edgedl.connect(device) as connected:
        assert edgedl.verify(connected, model, samples=2).passed
    return model
