"""The extensions are also built by MSVC and for Arm, so their C++ must be standard."""

import re
import subprocess

import pytest

from edgedl.support.sources import FIRMWARE, INCLUDE

FOLDERS = [FIRMWARE.parent / "cython", *(FIRMWARE / name for name in ("include", "src", "app"))]
SOURCES = [path for folder in FOLDERS for path in folder.rglob("*.cpp")]
GCC = ["g++", "-std=c++17", "-DEDGEDL_HOST", "-DEDGEDL_HOST_KERNELS", "-DEDGEDL_TRACKER"]
GCC += [f"-I{folder}" for folder in FOLDERS]
GNU_ONLY = re.compile(r"__attribute__|__builtin_\w+|__int128|__restrict__|\b_*asm_*\b|\bssize_t")
STANDARD_HEADER = re.compile(r"\w+|(std\w+|string|math|limits)\.h")


def test_gnu_extensions_and_system_headers_are_guarded(tmp_path):
    """Preprocesses as another compiler would, with each system header standing for its name."""
    for path in (path for folder in FOLDERS for path in folder.rglob("*.[ch]*")):
        for _, name in INCLUDE.findall(path.read_bytes()):
            header = tmp_path / name.decode()
            if b"<%s>" % name in path.read_bytes():
                header.parent.mkdir(parents=True, exist_ok=True)
                header.write_text(f'included "{name.decode()}"\n')
    headers = FOLDERS[0].rglob("*.hpp")
    command = [*GCC, "-E", "-P", "-undef", "-nostdinc", f"-I{tmp_path}", *SOURCES, *headers]
    text = subprocess.check_output(command, text=True)
    assert set(GNU_ONLY.findall(text)) == set()
    included = set(re.findall(r'^included "(.*)"', text, re.MULTILINE))
    assert "vector" in included
    assert {name for name in included if not STANDARD_HEADER.fullmatch(name)} == set()


@pytest.mark.slow
def test_the_sources_need_no_extension_of_the_language():
    sources = FOLDERS[0].rglob("*.cpp")
    subprocess.run([*GCC, "-fsyntax-only", "-pedantic-errors", *sources], check=True)
