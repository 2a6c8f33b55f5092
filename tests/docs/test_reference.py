"""The reference pages name what exists, and nothing else."""

import re
from pathlib import Path

import pytest

import edgedl
from edgedl.cli import INTERRUPTED, main
from edgedl.support.sources import FIRMWARE

ROOT = Path(__file__).parents[2]
OPTION = re.compile(r"(?<![\w-])--?[a-z][a-z-]*")


def sections(page):
    _, *parts = re.split(r"^## (.+)$", (ROOT / "docs" / page).read_text("utf-8"), flags=re.M)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def first_column(text):
    return " ".join(re.findall(r"^\| (.+?) \|", text, re.M))


COMMANDS = sections("commands.md")


def test_every_command_has_a_section():
    assert {title for title in COMMANDS if title.islower()} == set(main.list_commands(None))


@pytest.mark.parametrize("name", main.list_commands(None))
def test_a_command_s_options_are_listed_and_explained(name):
    options = {opt for param in main.get_command(None, name).params for opt in param.opts}
    options = set(filter(OPTION.match, options))
    rows = re.findall(r"^\| (.+?) \| (.+?) \|", COMMANDS["Shared options"], re.M)
    shared = OPTION.findall(" ".join(cell for cell, users in rows if name in users.split(", ")))
    own = OPTION.findall(first_column(COMMANDS[name]))
    synopsis = OPTION.findall(" ".join(re.findall(r"^    .*", COMMANDS[name], re.M)))
    assert {*shared, *own, *synopsis} == options
    assert len({*shared, *own}) == len(shared + own), "each option is explained once"


def test_the_exit_codes_are_listed():
    listed = set(map(int, re.findall(r"\d+", first_column(COMMANDS["Exit codes"]))))
    assert listed == {0, 1, edgedl.InputError.exit_code, edgedl.DeviceError.exit_code, INTERRUPTED}


def test_the_environment_variables_are_listed():
    files = [*ROOT.glob("edgedl/**/*.py"), *ROOT.glob("cython/**/*.*")]
    source = "".join(file.read_text("utf-8") for file in files)
    read = re.findall(r'(?:environ\.get\(|environ\[|getenv\(|envvar=)"(EDGEDL_\w+)', source)
    listed = re.findall(r"EDGEDL_\w+", first_column(COMMANDS["Environment variables"]))
    assert set(listed) == set(read)


def test_the_public_python_names_are_listed():
    listed = re.findall(r"`([\w.]+)", first_column("".join(sections("python.md").values())))
    assert {name.partition(".")[0] for name in listed} == set(dir(edgedl))
    members = {f"Model.{name}" for name in dir(edgedl.Model) if not name.startswith("_")}
    assert {name for name in listed if name.startswith("Model.")} == members


def test_the_public_headers_are_listed():
    include = FIRMWARE / "include"
    headers = [*include.glob("*.h*"), *include.glob("edgedl/*.h*")]
    page = first_column((ROOT / "docs/cpp.md").read_text("utf-8"))
    listed = set(re.findall(r"`([a-z_/]+\.h(?:pp)?)`", page))
    assert listed == {header.relative_to(include).as_posix() for header in headers}


def test_the_readme_s_figures_are_rounded_from_the_page_of_figures():
    def numbers(text):
        cells = " ".join(re.findall(r"^\|[^|]*\|(.*)", text, re.M))
        return [number.replace(",", "") for number in re.findall(r"\d[\d,]*(?:\.\d+)?", cells)]

    measured = [float(number) for number in numbers((ROOT / "docs/figures.md").read_text("utf-8"))]
    measured += [number / 1e6 for number in measured]
    shown = numbers(sections("../README.md")["Figures"].partition("|--")[2])
    assert shown
    for figure in shown:
        digits = len(figure.partition(".")[2])
        assert figure in {f"{number:.{digits}f}" for number in measured}
