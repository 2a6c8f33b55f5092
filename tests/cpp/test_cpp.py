"""Builds the C++ tests with warnings as errors, and runs them under ASan and UBSan."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from edgedl.support.sources import FIRMWARE

HERE = Path(__file__).parent
COMPILER = shutil.which("c++")
STRICT = [
    "-Wall",
    "-Wextra",
    "-Werror",
    "-fno-exceptions",
    "-fno-rtti",
    f"-I{FIRMWARE / 'include'}",
]
SANITIZED = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
SMALL_HEAP = {"ASAN_OPTIONS": "allocator_may_return_null=1:max_allocation_size_mb=64"}
ARGUMENT_ORDER = ("input", "range", "gt", "bias", "info", "failed_number")  # then any other
DEFAULTS = {
    "squeeze": {"axis": 2**31 - 1},
    "check_element": {"bias": 2, "info": True, "failed_number": 0},
}

pytestmark = pytest.mark.skipif(not COMPILER, reason="there is no c++ on the path")


def compile_cpp(*arguments, source=None):
    result = subprocess.run(
        [COMPILER, *STRICT, *arguments], input=source, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def build_and_run(folder, name, *flags, stdin=""):
    compile_cpp(*SANITIZED, *flags, HERE / f"{name}.cpp", "-o", folder / name)
    return subprocess.run(
        [folder / name], input=stdin, capture_output=True, text=True, env=os.environ | SMALL_HEAP
    )


@pytest.mark.parametrize("name", ["tensor_test", "aids_test"])
def test_program(tmp_path, name):
    result = build_and_run(tmp_path, name, "-std=c++17", "-DEDGEDL_TRACKER")
    assert result.returncode == 0, result.stdout + result.stderr


def test_esp_dl_program_runs_as_cpp11_and_aborts_on_a_bad_call(tmp_path):
    result = build_and_run(tmp_path, "esp_dl_program", "-std=c++11")
    assert result.stdout == " [0:2, 0:3] | exponent:0 | shape = (2, 3)\n[[0 2 3]\n [4 5 6]]\n16\n"
    assert result.stderr == "edgedl: reshape: the 6 elements of shape (2, 3) do not make (4)\n"
    assert result.returncode != 0


@pytest.mark.parametrize(
    "header", sorted(path.name for path in FIRMWARE.glob("include/edgedl/*.hpp"))
)
def test_public_header_stands_alone_as_cpp11(header):
    source = f'#include "edgedl/{header}"'
    compile_cpp(
        "-std=c++11", "-Wshadow", "-Wpedantic", "-fsyntax-only", "-xc++", "-", source=source
    )


def test_unused_aids_and_tracker_leave_no_code():
    includes = "".join(f'#include "edgedl/{name}.hpp"\n' for name in ("checks", "debug", "tracker"))
    tracked = 'int f() { edgedl::Tracked buffer("b", edgedl::Type::int8, 9); return 1; }'
    with_aids, without = (
        compile_cpp("-std=c++11", "-O2", "-S", "-o-", "-xc++", "-", source=source)
        for source in (includes + tracked, "int f() { return 1; }")
    )
    assert with_aids.count("\n") == without.count("\n")


def words(value):
    if isinstance(value, dict):
        return " ".join(words(value[key]) for key in ("shape", "exponent", "data"))
    if isinstance(value, str | list):
        items = value.encode() if isinstance(value, str) else value
        return " ".join(map(words, [len(items), *items]))
    return repr(float(value))


def request(case):
    given = DEFAULTS.get(case["op"], {}) | case["args"]
    keys = [key for key in ARGUMENT_ORDER if key in given]
    keys += [key for key in given if key not in keys]
    return " ".join([case["dtype"], case["op"], words(case), *(words(given[key]) for key in keys)])


def test_results_recorded_from_esp_dl(tmp_path, shared):
    cases = list(map(json.loads, (shared / "tensor/vectors.jsonl").read_text().splitlines()))
    result = build_and_run(tmp_path, "replay", "-std=c++11", stdin="\n".join(map(request, cases)))
    assert result.returncode == 0, result.stderr
    for case, line in zip(cases, result.stdout.splitlines(), strict=True):
        answer, expected = json.loads(line), {"error": False} | case["expect"]
        answer["text"] = bytes(answer["text"]).decode()
        if expected["error"]:
            expected |= {key: case[key] for key in ("shape", "exponent", "data")}
        assert {key: answer[key] for key in expected} == expected, case["id"]
