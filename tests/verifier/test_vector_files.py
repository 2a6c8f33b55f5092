import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import edgedl
from edgedl.files import container


def replayed(cli, *arguments):
    result = cli("verify", *arguments, "--json")
    return result.exit_code, json.loads(result.stdout)


def tamper(path, change):
    file = container.load(path)
    arrays = {name: array.copy() for name, array in file.arrays.items()}
    change(file.record["cases"][0], arrays)
    container.save(path, "vectors", file.record, arrays)


def test_the_suite_replays_with_the_same_checks(cli, files, native):
    assert cli("vectors", "-o", "v.edl", "--seed", 4).exit_code == 0
    replay = edgedl.verify(native, vectors="v.edl")
    assert replay.passed, str(replay)
    assert replay.tally == edgedl.verify(native, seed=4).tally


def test_a_models_vectors_need_nothing_else(cli, files):
    cli("vectors", "m.edl", "--data", "x.npy", "--samples", 3, "-o", "v.edl")
    Path("m.edl").unlink()
    code, report = replayed(cli, "--vectors", "v.edl")
    assert (code, report["checks"]) == (0, 4 * 3 + 2)


@pytest.mark.parametrize(
    ("source", "key", "name"),
    [
        (["m.edl"], "model/expected/second", "second"),
        (["--only", "op/add"], None, None),
        (["--only", "tensor/slice/int8"], None, None),
    ],
)
def test_a_tampered_value_fails(cli, files, source, key, name):
    cli("vectors", *source, "-o", "v.edl")
    name = name or container.load("v.edl").record["cases"][0]["name"]

    def flip(case, arrays):
        arrays[key or next(k for k in arrays if k.startswith(f"{name}/expected"))].flat[0] ^= 1

    tamper("v.edl", flip)
    code, report = replayed(cli, "--vectors", "v.edl")
    assert (code, [failure["name"] for failure in report["failures"]]) == (1, [name])


@pytest.mark.parametrize(
    ("only", "change"),
    [
        ("op/add", lambda case, arrays: case["expected"].clear()),
        ("op/add", lambda case, arrays: arrays.update({case["expected"]["y"]: np.zeros(1)})),
        ("op/add", lambda case, arrays: case["graph"]["nodes"][0].update(op="unheard_of")),
        ("tensor/slice", lambda case, arrays: case.update(method="unheard_of")),
        ("tensor/slice", lambda case, arrays: case["params"].update(inputs=1)),
        ("tensor/slice", lambda case, arrays: case["params"].update(range={})),
        ("tensor/slice", lambda case, arrays: case["expected"].update(tensor=None)),
        ("tensor/slice", lambda case, arrays: case["expected"].update(values=[1 << 70])),
        ("tensor/slice", lambda case, arrays: case["inputs"][0].update(exponent="0")),
    ],
)
def test_a_malformed_file_is_refused(cli, files, only, change):
    cli("vectors", "--only", only, "-o", "v.edl")
    tamper("v.edl", change)
    result = cli("verify", "--vectors", "v.edl")
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.startswith("error: v.edl")


PROGRAM = """
#include <stdio.h>
#include "suite.h"
#include "my model.h"
int main(void) {
  for (int i = 0; i < my_model_case_count; ++i) {
    const edgedl_vector_tensor* y = &my_model_cases[i].outputs[0];
    for (size_t k = 0; k < y->bytes; ++k) printf("%02x", ((const uint8_t*)y->data)[k]);
  }
  printf(" %d %s", suite_case_count, suite_cases[suite_case_count - 1].details);
  return 0;
}
"""


@pytest.mark.parametrize("compiler", [["cc", "-std=c99"], ["c++", "-xc++", "-std=c++11"]])
def test_headers_compile_and_hold_the_outputs(cli, files, model, data, compiler):
    if not shutil.which(compiler[0]):
        pytest.skip(f"{compiler[0]} is missing")
    cli("vectors", "m.edl", "--data", "x.npy", "--samples", 3, "-o", "my model.h")
    written = json.loads(cli("vectors", "-o", "suite.h", "--json").stdout)
    Path("main.c").write_text(PROGRAM)
    flags = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
    subprocess.run([*compiler, *flags, "main.c", "-o", "main"], check=True)
    outputs, count, details = subprocess.check_output(["./main"], text=True).split(" ", 2)
    (port,) = model.outputs
    stored = edgedl.quantize(model.run(data[:3]), port.dtype, port.exponent)
    assert outputs == stored.numpy().tobytes().hex()
    assert int(count) >= written["cases"]
    assert "params" in json.loads(details)
