from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import settings

import edgedl
from edgedl import demo
from edgedl.cli import main

ROOT = Path(__file__).parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of outside models and samples, which the project may not carry."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the outside models and samples in ../shared/data are absent")
    return folder


@pytest.fixture
def cli():
    """Runs the command line. An exception that escapes it fails the test."""

    def run(*arguments):
        return CliRunner().invoke(main, [str(a) for a in arguments], catch_exceptions=False)

    return run


@pytest.fixture(scope="session")
def demo_model():
    return edgedl.quantize_model(demo.MODEL, np.load(demo.CALIBRATION)["x"])


@pytest.fixture(scope="session")
def demo_samples():
    return np.load(demo.EVALUATION)["x"]
