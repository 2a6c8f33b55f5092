"""The wheel that is built from the sdist, in a new virtual environment away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import venv
import zipfile
from importlib.metadata import Distribution, distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
NOT_IN_A_CLONE = shutil.ignore_patterns(".*", "build", "dist", "*.egg-info", "*.so", "*.pyd")


def needed_by(package, extras=()):
    """The distributions that installing the package would bring in."""
    for requirement in map(Requirement, package.requires or ()):
        marker = requirement.marker
        if not marker or any(marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            yield (dependency := distribution(requirement.name))
            yield from needed_by(dependency, requirement.extras)


class Installation:
    """Only what the wheel declares is lent to it, so an undeclared dependency fails."""

    def __init__(self, folder, wheel, extras=()):
        venv.create(folder, symlinks=os.name != "nt")
        paths = sysconfig.get_paths("venv", {"base": folder, "platbase": folder})
        self.scripts, self.packages = Path(paths["scripts"]), Path(paths["platlib"])
        pip = [sys.executable, "-m", "pip", "--python", folder, "install", "--no-index"]
        subprocess.run([*pip, "--no-deps", "--ignore-installed", wheel], check=True)
        (edgedl,) = Distribution.discover(path=[str(self.packages)])
        for dependency in needed_by(edgedl, extras):
            self.lend(dependency)

    def lend(self, package):
        for name in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            if not (self.packages / name).exists():
                (self.packages / name).symlink_to(package.locate_file(name))

    def edgedl(self, arguments, exit_code=0):
        command = [self.scripts / "edgedl", *arguments.split()]
        result = subprocess.run(command, capture_output=True, text=True, timeout=600)
        assert result.returncode == exit_code, result.stdout + result.stderr
        return result.stdout + result.stderr


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    clone = tmp_path_factory.mktemp("packages") / "clone"
    shutil.copytree(ROOT, clone, ignore=NOT_IN_A_CLONE)
    # What building the firmware in a checkout leaves behind.
    for name in (".pio/build/firmware.bin", "local.ini", "sdkconfig.esp32c3"):
        (clone / "firmware" / name).parent.mkdir(parents=True, exist_ok=True)
        (clone / "firmware" / name).touch()
    # Without --wheel, `build` makes the sdist, and then the wheel from that.
    subprocess.run([sys.executable, "-m", "build", "--no-isolation"], cwd=clone, check=True)
    return clone / "dist"


@pytest.fixture(scope="module")
def wheel(dist):
    return next(dist.glob("*.whl"))


@pytest.fixture(scope="module")
def plain(tmp_path_factory, wheel):
    return Installation(tmp_path_factory.mktemp("plain"), wheel)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch, demo_model):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("EDGEDL_CACHE", str(tmp_path / "cache"))
    demo_model.save("shapes.edl")


def test_the_packages_hold_every_source_and_nothing_local(dist, wheel):
    listing = ["git", "ls-files", "edgedl", "firmware"]
    tracked = subprocess.check_output(listing, cwd=ROOT, text=True).splitlines()
    in_wheel = zipfile.ZipFile(wheel).namelist()
    assert {f"edgedl/{name.removeprefix('edgedl/')}" for name in tracked} <= set(in_wheel)
    with tarfile.open(next(dist.glob("*.tar.gz"))) as sdist:
        names = [*sdist.getnames(), *in_wheel]
    assert not [n for n in names if n.endswith(("firmware.bin", "local.ini", "sdkconfig.esp32c3"))]


def test_the_demo_runs_without_extras(plain):
    assert "PASS on native" in plain.edgedl("demo")


def test_the_emulator_says_what_to_install(plain):
    assert 'pip install ".[emu]"' in plain.edgedl("verify shapes.edl --device emu", exit_code=3)


def test_the_demo_runs_on_the_emulator_with_its_extra(wheel, tmp_path):
    assert "PASS on emu" in Installation(tmp_path / "venv", wheel, ["emu"]).edgedl("demo")


def test_export_ships_the_runtime(plain):
    report = json.loads(plain.edgedl("export shapes.edl -o library --json"))
    assert Path("library/src", f"{report['name']}.h").is_file()
    assert Path("library/src/runtime/include/edgedl/model.hpp").is_file()


def test_flash_builds_the_firmware(plain, platformio, platformio_home):
    plain.lend(distribution("scons"))  # which PlatformIO would download
    assert "Nothing was uploaded" in plain.edgedl("flash shapes.edl --target esp32c3 --build-only")
    assert list(platformio_home.glob("cache/esp32c3-*/.pio/build/esp32c3/program*"))
