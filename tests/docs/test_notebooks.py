"""Each notebook asserts its own claims, so running it is the test."""

import shutil
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

FOLDER = Path(__file__).parents[2] / "notebooks"
each_notebook = pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("*.ipynb")), ids=lambda path: path.stem
)


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", ())]


@each_notebook
def test_it_is_stored_without_outputs(path):
    assert outputs(nbformat.read(path, 4)) == []


@pytest.mark.slow
@each_notebook
def test_it_runs_and_plots_and_leaves_no_files(path, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    folder = shutil.copytree(FOLDER, tmp_path / "notebooks")
    before = sorted(folder.rglob("*"))
    notebook = NotebookClient(nbformat.read(path, 4), timeout=600).execute(cwd=folder)
    assert any("image/png" in output.get("data", ()) for output in outputs(notebook))
    assert sorted(folder.rglob("*")) == before
