"""Builds the extensions and ships the firmware sources inside the package."""

import os
import runpy
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py

MSVC_FLAGS = ["/std:c++17", "/O2", "/fp:precise", "/utf-8", "/bigobj"]
MSVC_FLAGS += ["/permissive-", "/Zc:lambda", "/Zc:preprocessor", "/Zc:__cplusplus"]  # standard C++
# Hidden symbols give each extension its own failure handler and tracker.
GCC_FLAGS = ["-std=c++17", "-O3", "-g0", "-ffp-contract=off", "-fvisibility=hidden"]
INCLUDE_FOLDERS = ["firmware/include", "firmware/src", "firmware/app", "cython"]


def files(folders: list[str], *suffixes: str) -> list[str]:
    paths = (path for folder in folders for path in Path(folder).rglob("*"))
    return sorted(path.as_posix() for path in paths if path.suffix in suffixes)


def extension(name: str, sources: list[str]) -> Extension:
    return Extension(
        f"edgedl.{name}",
        sources=[f"cython/{name}.pyx", *sources],
        # Cython follows .pxi and .pxd files by itself.
        depends=files(INCLUDE_FOLDERS, ".h", ".hpp", ".def", ".inc"),
        include_dirs=INCLUDE_FOLDERS,
        define_macros=[("EDGEDL_HOST", "1"), ("EDGEDL_HOST_KERNELS", "1"), ("EDGEDL_TRACKER", "1")],
        extra_compile_args=MSVC_FLAGS if sys.platform == "win32" else GCC_FLAGS,
        language="c++",
    )


class BuildOnEveryCore(build_ext):
    """By itself, setuptools compiles an extension's files one after another."""

    def build_extensions(self) -> None:
        if self.compiler.compiler_type == "msvc":
            self.compiler.initialize()  # or the threads would race to do it
        compile_files = self.compiler.compile

        def compile_each(sources: list[str], **options: Any) -> list[str]:
            results = pool.map(partial(compile_files, **options), ([file] for file in sources))
            return [objects[0] for objects in results]

        self.compiler.compile = compile_each
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            super().build_extensions()


class BuildWithFirmware(build_py):
    def run(self) -> None:
        super().run()
        if not self.editable_mode:
            packaged = Path(self.build_lib, "edgedl", "firmware")
            shutil.rmtree(packaged, ignore_errors=True)
            local = shutil.ignore_patterns(".*", "__pycache__", "local.ini", "sdkconfig.esp32*")
            shutil.copytree("firmware", packaged, ignore=local)


sources = runpy.run_path("edgedl/support/sources.py")
sources["stamp_runtime"]()
# The PC has every kernel, so that it can run any target's image, but no chip's assembly.
kernels = sources["runtime_sources"](sources["kernel_table"]())
runtime = [path.as_posix() for path in kernels if path.suffix == ".cpp"]
runtime += files(["firmware/app", "cython/native"], ".cpp")
extensions = [
    extension("_runtime", [*runtime, "cython/tensor/convert.cpp"]),
    extension("_tensor", files(["cython/tensor"], ".cpp")),
    extension("_xtensa", files(["cython/xtensa"], ".cpp")),
]
setup(
    ext_modules=cythonize(extensions, build_dir="build/cython", include_path=["cython"]),
    cmdclass={"build_ext": BuildOnEveryCore, "build_py": BuildWithFirmware},
)
