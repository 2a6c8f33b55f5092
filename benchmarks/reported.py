"""Judges the small models that are shaped like public bug reports, by their folder's README.

`python -m benchmarks.reported [CASE]...` takes globs, and exits with 1 unless all pass.
"""

import json
import runpy
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from click.testing import CliRunner

from benchmarks.models import DATA
from edgedl import cli
from edgedl.core.numerics import Array

FOLDER = DATA / "reported"
CALIBRATION_SAMPLES, FRESH_SAMPLES = 512, 256
LEAST_AGREEMENT = 0.95

Case = dict[str, Any]


@dataclass(frozen=True)
class Finding:
    passed: bool
    text: str


class CommandError(Exception):
    pass


def cases() -> dict[str, Case]:
    return {case["id"]: case for case in json.loads((FOLDER / "cases.json").read_bytes())}


def judge(case: Case, scratch: Path) -> list[Finding]:
    samples = runpy.run_path(str(FOLDER / "samples.py"))
    calibration, fresh = scratch / "calibration.npy", scratch / "fresh.npy"
    model, results = scratch / "model.edl", scratch / "results.npz"
    np.save(calibration, samples["draw"](case, CALIBRATION_SAMPLES, 0))
    np.save(fresh, samples["draw"](case, FRESH_SAMPLES, 1))
    bits = ["--bits", "16"] if case["bits"] == 16 else []
    try:
        _command("quantize", FOLDER / case["file"], "--calib", calibration, "-o", model, *bits)
        _command("run", model, fresh, "-o", results)
        _command("verify", model, "--device", "native")
    except CommandError as error:
        return [Finding(False, str(error))]
    reference = FOLDER / case.get("reference", case["file"])
    run = _run_onnxruntime if reference.suffix == ".onnx" else _run_litert
    rows = list(run(reference, np.load(fresh)))
    findings = []
    for name, actual in np.load(results).items():
        expected = np.concatenate([row[name] for row in rows])
        if expected.dtype.kind == "f":
            db = samples["score"](case, expected, actual)
            findings.append(Finding(db >= case["min_db"], f"{db:.1f} dB of {case['min_db']}"))
        else:
            share = np.mean(expected.ravel() == actual.ravel())
            findings.append(Finding(share >= LEAST_AGREEMENT, f"{share:.1%} of labels"))
    if len(findings) < len(rows[0]):
        findings.append(Finding(False, "an output is missing"))
    return findings


def _command(*arguments: object) -> None:
    result = CliRunner().invoke(cli.main, list(map(str, arguments)))
    if result.exit_code:
        said = result.output if isinstance(result.exception, SystemExit) else repr(result.exception)
        raise CommandError(f"{arguments[0]}: {' '.join(said.split())[-300:]}")


def _run_onnxruntime(path: Path, batch: Array) -> Iterator[dict[str, Array]]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(path, options)
    names = [port.name for port in session.get_outputs()]
    for sample in batch:
        results = session.run(None, {session.get_inputs()[0].name: sample[None]})
        # A ZipMap gives a list of dicts by class.
        arrays = [np.array([[*y[0].values()]]) if isinstance(y, list) else y for y in results]
        yield dict(zip(names, arrays, strict=True))


def _run_litert(path: Path, batch: Array) -> Iterator[dict[str, Array]]:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(str(path))
    interpreter.allocate_tensors()
    for sample in batch:
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], sample[None])
        interpreter.invoke()
        ports = interpreter.get_output_details()
        yield {port["name"]: interpreter.get_tensor(port["index"]) for port in ports}


def main(patterns: list[str]) -> int:
    chosen = [case for name, case in cases().items() if any(fnmatch(name, p) for p in patterns)]
    if not chosen:
        sys.exit(f"no case matches: choose from {', '.join(cases())}")
    failed = 0
    for case in chosen:
        with TemporaryDirectory() as scratch:
            findings = judge(case, Path(scratch))
        passed = all(finding.passed for finding in findings)
        failed += not passed
        texts = "; ".join(finding.text for finding in findings)
        print(f"{'pass' if passed else 'FAIL'}  {case['id']}: {texts}", flush=True)
    print(f"{len(chosen) - failed} of {len(chosen)} pass")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or ["*"]))
