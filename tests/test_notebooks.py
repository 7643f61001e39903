import nbformat
import pytest

from scripts.refresh_notebooks import NOTEBOOKS, execute


def snapshots(notebook):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    return [out for out in outputs if "aw-snapshot" in out.get("data", {}).get("text/html", "")]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
@pytest.mark.slow
def test_a_notebook_runs_and_is_saved_with_small_readable_outputs(path, tmp_path):
    saved = nbformat.read(path, as_version=4)
    assert len(snapshots(execute(path, tmp_path))) == len(snapshots(saved)) > 0
    assert path.stat().st_size < 120_000
    assert "widget-view" not in path.read_text("utf-8")
