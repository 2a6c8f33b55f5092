"""python -m benchmarks.mutation [--target CHIP] [--seed N]

It records the suite as `verify` runs it on `native`, builds the target's C++ kernels once with
every mutant behind a switch, and replays the recording under each. It needs g++ and gcov.
"""

import argparse
import json
import re
import shutil
import struct
import subprocess
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.mutation.mutants import PLANTED, Mutant, instrument
from edgedl.compiler import Image
from edgedl.core.numerics import Array
from edgedl.core.targets import CHIPS, Target, chip_named
from edgedl.devices.native import NativeDevice
from edgedl.devices.replies import Inference
from edgedl.support.sources import FIRMWARE, kernels_for, runtime_sources
from edgedl.verifier.plan import make_plan
from edgedl.verifier.session import run_plan

HERE = Path(__file__).parent
RAN, DIFFERED, IS_NO_NUMBER = 1, 2, 4  # as in switch.hpp
EXEMPT = ("custom.cpp", "trial.hpp")  # only plugins reach one, and the other is a check at load
FOUND = "found"
SURVIVALS = {
    0: "never ran",
    RAN: "ran, but never changed a value",
    RAN | DIFFERED: "changed a value, but no result",
}


class Recorder(NativeDevice):
    """Keeps each image, and then its samples' inputs and digests."""

    def __init__(self) -> None:
        super().__init__()
        self.blocks: list[bytes] = []

    def load(self, image: Image) -> Any:
        self.blocks += [image.data, b""]
        return super().load(image)

    def infer(self, inputs: Sequence[Array], digests: bool = False) -> Inference:
        inference = super().infer(inputs, digests)
        if digests:
            words = [word for layer in inference.digests for word in layer]
            self.blocks[-1] += b"".join(array.tobytes() for array in inputs)
            self.blocks[-1] += struct.pack(f"<{len(words)}I", *words)
        return inference


def record(chip: Target, seed: int) -> bytes:
    with Recorder() as device:
        report = run_plan(device, make_plan(None, seed=seed), chip)
    if not report.passed:  # or the digests would not be the reference's
        raise SystemExit(str(report))
    print(f"The suite for the {chip.name}: {report.checks:,} checks, {report.bytes_moved:,} bytes.")
    return b"".join(struct.pack("<I", len(block)) + block for block in device.blocks)


def build(folder: Path, chip: Target) -> list[Mutant]:
    """Leaves the program `replay` in the folder."""
    for part in ("src", "include"):
        shutil.copytree(FIRMWARE / part, folder / part)
    sources = runtime_sources(kernels_for(chip.features, folder), folder)
    foreign = set(
        runtime_sources(
            kernels_for({f for c in CHIPS.values() for f in c.features}, folder), folder
        )
    ) - set(sources)
    skipped = {path.parent for path in foreign}
    mutants: list[Mutant] = []
    for path in sorted([*folder.glob("src/kernels/**/*.?pp"), *folder.glob("**/rounding.hpp")]):
        if path.parent not in skipped and path.name not in EXEMPT:
            instrument(path, mutants)
    shutil.copy(HERE / "switch.hpp", folder)
    shutil.copy(HERE / "replay.cpp", folder)
    compiler = ["g++", "-std=c++17", "-w", "-DEDGEDL_HOST", "-Iinclude", "-Isrc"]
    files = [path.relative_to(folder) for path in (*sources, *foreign) if path.suffix == ".cpp"]
    mutated = ["-O0", "--coverage", "-Wno-narrowing", "-include", "switch.hpp", "-c", *files]
    subprocess.run([*compiler, *mutated], cwd=folder, check=True)
    program = ["-O2", f"-DMUTANTS={len(mutants)}", "replay.cpp", *folder.glob("*.o"), "-lgcov"]
    subprocess.run([*compiler, *program, "-o", "replay"], cwd=folder, check=True)
    return mutants


def output_of(folder: Path, *command: str | Path) -> list[str]:
    done = subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True)
    return done.stdout.splitlines()


def unused_variants(folder: Path, files: set[str]) -> list[str]:
    """The instances of the kernels' templates that never ran. They all share their mutants."""
    runs: dict[str, int] = defaultdict(int)
    for line in output_of(folder, "gcov", "--json-format", "--stdout", *folder.glob("*.gcda")):
        for file in json.loads(line)["files"]:
            for function in file["functions"] if Path(file["file"]).name in files else ():
                runs[function["demangled_name"]] += function["execution_count"]
    names = (name.replace("(anonymous namespace)", "") for name, count in runs.items() if not count)
    names = (re.sub(r"\([\w:]+\)(?=\d)", "", name) for name in names)  # the casts of enums
    short = {
        name.partition("(")[0].replace("edgedl::detail::", "")
        for name in names
        if "lambda" not in name
    }
    return sorted(name for name in short if "<" in name)


def main() -> int:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--target", choices=CHIPS)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    chip = chip_named(given.target)
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "recording").write_bytes(record(chip, given.seed))
        mutants = build(folder, chip)
        rows = output_of(folder, folder / "replay", "recording")
        unused = unused_variants(folder, {mutant.file for mutant in mutants})

    fates = defaultdict(list)
    for mutant, row in zip(mutants, rows, strict=True):
        at_load, marks, is_found = map(int, row.split())
        if not (marks & IS_NO_NUMBER or (at_load and not marks)) or is_found:
            fates[FOUND if is_found else SURVIVALS[marks]].append(mutant)
    for survival in SURVIVALS.values():
        print(f"\nSurvivors that {survival}:")
        for mutant in fates[survival]:
            print(f"  {mutant.file}:{mutant.line}: {mutant.change}")
    print("\nInstances of templates that never ran:", *unused, sep="\n  ")
    print(f"\nOf {sum(map(len, fates.values())):,} mutants:")
    for fate in (FOUND, *SURVIVALS.values()):
        print(f"  {len(fates[fate]):5,} {fate}")
    planted = {mutant: mutant in fates[FOUND] for mutant in mutants if mutant.is_planted}
    for mutant, was_found in planted.items():
        print(f"{mutant.file}:{mutant.line}: {mutant.change}: {FOUND if was_found else 'SURVIVED'}")
    return 0 if sum(planted.values()) == len(PLANTED) else 1


if __name__ == "__main__":
    sys.exit(main())
