"""Seeded mutations: a damaged file works or gets an edgedl.Error, within modest memory.

EDGEDL_FUZZ_ROUNDS makes the run longer.
"""

import io
import json
import os
import random
import tracemalloc
from contextlib import suppress

import numpy as np
import pytest
from PIL import Image

import edgedl
from edgedl.core.graph import Port
from edgedl.files.data import read_data
from edgedl.importers import import_float
from tests.formats import test_espdl_operators as espdl_cases
from tests.formats import test_tflite_operators as tflite_cases
from tests.formats.espdl_writer import convolution
from tests.formats.tflite_writer import quantized_network

ROUNDS = int(os.environ.get("EDGEDL_FUZZ_ROUNDS", "300"))
MAX_BYTES = 1 << 30
EDGES = [0, 1, 2, -1, -2, 127, 255, 1 << 15, 1 << 20, (1 << 31) - 1, -(1 << 31)]

pytestmark = pytest.mark.filterwarnings(
    "error::RuntimeWarning", "ignore::edgedl.errors.AccuracyWarning"
)


def mutate_bytes(rng, content):
    data = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 4])):
        at = rng.randrange(len(data))
        match rng.randrange(3):
            case 0:
                data[at] ^= 1 << rng.randrange(8)
            case 1:
                data[at] = rng.randrange(256)
            case 2:
                data[at & ~3 : (at & ~3) + 4] = rng.choice(EDGES).to_bytes(4, "little", signed=True)
    return data[: rng.randrange(len(data))] if rng.random() < 0.05 else data


def mutate_record(rng, content):
    """Changes one entry of an .edl file's JSON, which random bytes would mostly just break."""
    length = int.from_bytes(content[:8], "little")
    header = json.loads(content[8 : 8 + length])
    record = json.loads(header["__metadata__"]["edgedl"])
    parent, key = rng.choice(list(_entries(record)))
    other_parent, other_key = rng.choice(list(_entries(record)))
    other = json.loads(json.dumps(other_parent[other_key]))
    parent[key] = rng.choice([*EDGES, None, "", [], {}, 0.5, float("nan"), 1e300, *[other] * 8])
    header["__metadata__"]["edgedl"] = json.dumps(record)
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + content[8 + length :]


def _entries(parent):
    for key in parent if isinstance(parent, dict) else range(len(parent)):
        yield parent, key
        if isinstance(parent[key], dict | list):
            yield from _entries(parent[key])


def fuzz(path, originals, use, mutate=mutate_bytes):
    rng, survived = random.Random(0), 0
    tracemalloc.start()
    try:
        for _ in range(ROUNDS):
            path.write_bytes(mutate(rng, rng.choice(originals)))
            with suppress(edgedl.Error):
                use(path)
                survived += 1
            assert tracemalloc.get_traced_memory()[1] < MAX_BYTES
    finally:
        tracemalloc.stop()
    assert 0 < survived < ROUNDS


def load_and_run(path):
    model = edgedl.load(path, target="esp32s3" if path.suffix == ".espdl" else None)
    if all(np.prod(port.shape) < 1 << 16 for port in model.inputs):
        model.run({port.name: np.ones(port.shape) for port in model.inputs})


@pytest.fixture(scope="module")
def espdl_models():
    models = [convolution("esp32s3", is_depthwise=flag, version=1 + flag) for flag in (0, 1)]
    cases = espdl_cases.EXACT + espdl_cases.WITHIN_ONE
    return models + [espdl_cases.built(case, "esp32s3", "int8") for case in cases]


def test_espdl(tmp_path, espdl_models):
    fuzz(tmp_path / "m.espdl", [m.content() for m in espdl_models], load_and_run)


@pytest.mark.parametrize("mutate", [mutate_bytes, mutate_record])
def test_edl(tmp_path, espdl_models, mutate):
    originals = []
    for m in espdl_models:
        m.has_test_values = False
        edgedl.load(m.save(tmp_path), target="esp32s3").save(tmp_path / "m.edl")
        originals.append((tmp_path / "m.edl").read_bytes())
    fuzz(tmp_path / "m.edl", originals, load_and_run, mutate)


def test_tflite(tmp_path):
    originals = [tflite_cases.built(name).content() for name in tflite_cases.CASES]
    fuzz(tmp_path / "m.tflite", originals + [quantized_network().content()] * 20, import_float)


@pytest.mark.parametrize("suffix", ["npy", "npz", "csv", "png"])
def test_data(tmp_path, suffix):
    pixels, stream = np.arange(12, dtype=np.uint8).reshape(3, 4), io.BytesIO()
    {
        "npy": lambda: np.save(stream, pixels),
        "npz": lambda: np.savez_compressed(stream, x=pixels, y=[1]),
        "csv": lambda: stream.write(b"Title\na;b;c;d;label\n" + b'1,5;2;"3";-4;cat\n' * 3),
        "png": lambda: Image.fromarray(pixels).save(stream, "png"),
    }[suffix]()
    ports = [Port("x", "x", (1, 3, 4))]
    fuzz(tmp_path / f"d.{suffix}", [stream.getvalue()], lambda path: read_data(path, ports))
