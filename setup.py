"""Builds the two extensions and ships the firmware sources inside the package."""

import shutil
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_py import build_py

MSVC_FLAGS = ["/std:c++17", "/O2", "/fp:precise"]
# Hidden symbols give each extension its own failure handler and tracker.
GCC_FLAGS = ["-std=c++17", "-O3", "-g0", "-ffp-contract=off", "-fvisibility=hidden"]


def files(pattern: str, *folders: str) -> list[str]:
    return sorted(path.as_posix() for folder in folders for path in Path(folder).rglob(pattern))


def extension(name: str, *folders: str) -> Extension:
    return Extension(
        f"edgedl.{name}",
        sources=[f"cython/{name}.pyx", *files("*.cpp", *folders)],
        depends=files("*.[hd]*", "firmware/include", *folders),
        include_dirs=["firmware/include", "firmware/src", "firmware/app", "cython"],
        define_macros=[("EDGEDL_HOST", "1"), ("EDGEDL_HOST_KERNELS", "1"), ("EDGEDL_TRACKER", "1")],
        extra_compile_args=MSVC_FLAGS if sys.platform == "win32" else GCC_FLAGS,
        language="c++",
    )


class BuildWithFirmware(build_py):
    def run(self) -> None:
        super().run()
        if not self.editable_mode:
            packaged = Path(self.build_lib, "edgedl", "firmware")
            shutil.rmtree(packaged, ignore_errors=True)
            shutil.copytree("firmware", packaged, ignore=shutil.ignore_patterns(".*", "*.pyc"))


SOURCE_FOLDERS = {
    "_runtime": ["firmware/src", "firmware/app", "cython/kernels", "cython/native"],
    "_tensor": ["cython/tensor"],
}
extensions = [
    extension(pyx.stem, *SOURCE_FOLDERS[pyx.stem]) for pyx in Path("cython").glob("*.pyx")
]
setup(
    ext_modules=cythonize(extensions, build_dir="build/cython", include_path=["cython"]),
    cmdclass={"build_py": BuildWithFirmware},
)
