"""The examples work as they are printed."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from edgedl.host.plugins import host_compiler
from edgedl.support.sources import FIRMWARE
from tests.sound.sounds import write_recordings, write_streaming_tflite
from tests.vision.yolo_nets import write_data_set, write_yolo

ROOT = Path(__file__).parents[2]
# Sizes, counts and decibels, which move a little with every change to a kernel or to the quantizer.
MEASURED = re.compile(r"\d+(?:,\d{3})+|\d+\.\d+(?= dB)")


def fenced_blocks(page):
    tokens = MarkdownIt().parse((ROOT / page).read_text("utf-8"))
    return [(token.info, token.content) for token in tokens if token.type == "fence"]


def steps(page):
    """`python` blocks, and the `edgedl` and `cd` lines of `sh` blocks."""
    for language, code in fenced_blocks(page):
        if language == "python":
            yield "python", code
        for line in code.replace("\\\n", " ").splitlines() if language == "sh" else ():
            program, *arguments = shlex.split(line, comments=True) or [""]
            if program in ("edgedl", "cd"):
                yield program, arguments


def transcripts(page):
    """The commands of `console` blocks, each with the lines that are shown as its output."""
    for language, code in fenced_blocks(page):
        if language == "console":
            for transcript in re.split(r"^\$ edgedl ", code, flags=re.M)[1:]:
                command, *shown = transcript.splitlines()
                yield shlex.split(command), shown


def assert_shows(output, shown):
    """A line of `...` stands for any lines, and a measured number may be off by a tenth."""
    pattern, numbers = "", []
    for line in shown:
        words = f"({MEASURED.pattern})".join(map(re.escape, MEASURED.split(line)))
        pattern += r"(?:.*\n)*?" if line == "..." else words + r" *\n"
        numbers += MEASURED.findall(line)
    match = re.match(pattern, output)
    assert match, f"the page shows other text than this:\n{output}"
    real, stated = ([float(n.replace(",", "")) for n in side] for side in (match.groups(), numbers))
    assert stated == pytest.approx(real, rel=0.1), output


def test_the_walk_through_a_first_model(cli, tmp_path, monkeypatch):
    page = "docs/first-model.md"
    monkeypatch.chdir(tmp_path)
    (_, demo), (_, folder) = steps(page)
    assert cli(*demo).exit_code == 0
    os.chdir(*folder)
    for arguments, shown in transcripts(page):
        result = cli(*arguments)
        assert result.exit_code == 0, result.output
        assert_shows(result.output, shown)
    (sketch,) = (code for language, code in fenced_blocks(page) if language == "cpp")
    flags = ["-std=c++11", "-Wall", "-Werror", f"-I{ROOT}/tests/support/arduino"]
    command = [*host_compiler(".cpp"), *flags, "-Ilib/shapes/src", "-fsyntax-only", "-xc++", "-"]
    subprocess.run(command, input=sketch, text=True, check=True)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_examples_run_in_order(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    variables, kinds = {}, set()
    for kind, step in steps(page):
        kinds.add(kind)
        if kind == "python":
            exec(compile(step, f"an example in {page}", "exec"), variables)
        elif kind == "cd":
            os.chdir(*step)
        else:
            result = cli(*step)
            assert result.exit_code == 0, f"edgedl {shlex.join(step)}\n{result.output}"
    assert kinds >= {"edgedl", "python"}


@pytest.mark.slow
def test_the_walk_from_a_yolo_export_to_firmware(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_yolo("best.onnx", author="Ultralytics", names="{0: 'red', 1: 'green'}")
    for seed, part in enumerate(("train", "val")):
        write_data_set(Path("data"), 16, seed, part)
    for _, arguments in steps("docs/cameras.md"):
        result = cli(*arguments)
        assert result.exit_code == 0, f"edgedl {shlex.join(arguments)}\n{result.output}"
    (code,) = (code for language, code in fenced_blocks("docs/cameras.md") if language == "cpp")
    flags = ["-std=c++11", "-Wall", "-Werror", f"-I{ROOT}/tests/support/camera", "-Ifinder/src"]
    command = [*host_compiler(".cpp"), *flags, "-fsyntax-only", "-xc++", "-"]
    subprocess.run(command, input=code, text=True, check=True)


@pytest.mark.slow
def test_the_walk_from_a_wake_word_to_firmware(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_streaming_tflite(tmp_path).rename("okay_nabu.tflite")
    write_recordings(Path("sounds"), ["word", "kitchen"])
    for kind, step in steps("docs/sound.md"):
        if kind == "python":
            exec(step, {})
        else:
            result = cli(*step)
            assert result.exit_code == 0, f"edgedl {shlex.join(step)}\n{result.output}"
    (code,) = (code for language, code in fenced_blocks("docs/sound.md") if language == "cpp")
    command = [*host_compiler(".cpp"), "-std=c++11", "-Wall", "-Werror", "-Iwake/src"]
    subprocess.run([*command, "-fsyntax-only", "-xc++", "-"], input=code, text=True, check=True)


def test_the_cpp_examples_compile_as_cpp11(cli, demo_model, tmp_path):
    demo_model.save(tmp_path / "shapes.edl")
    cli("export", tmp_path / "shapes.edl", "-o", tmp_path / "shapes")
    examples = [code for language, code in fenced_blocks("docs/cpp.md") if language == "cpp"]
    assert examples
    flags = ["-std=c++11", "-Wall", "-Werror", f"-I{FIRMWARE / 'include'}", "-Ishapes/src"]
    for code in examples:
        (tmp_path / "example.cpp").write_text(code)
        command = [*host_compiler(".cpp"), *flags, "-c", "example.cpp"]
        subprocess.run(command, cwd=tmp_path, check=True)
