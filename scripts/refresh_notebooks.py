"""Run the notebooks, and save them with only the outputs that read well on GitHub."""

import os
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parent.parent / "notebooks").glob("*.ipynb"))
_KEPT_FORMS = ("text/html", "text/plain", "image/png")


def execute(path: Path, folder: Path) -> nbformat.NotebookNode:
    notebook = nbformat.read(path, as_version=4)
    client = NotebookClient(
        notebook,
        store_widget_state=False,
        record_timing=False,
        resources={"metadata": {"path": str(folder)}},
    )
    # The kernel is found by name, and must be this environment's.
    search_path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return client.execute(env={**os.environ, "PATH": search_path})


def keep_static_outputs(notebook: nbformat.NotebookNode) -> None:
    notebook.metadata.language_info = {"name": "python"}
    for cell in notebook.cells:
        if cell.cell_type != "code":
            continue
        for output in cell.outputs:
            if "%|" in output.get("data", {}).get("text/plain", ""):  # a progress bar
                output.data = {}
            if "data" in output:
                output.data = {
                    form: output.data[form] for form in _KEPT_FORMS if output.data.get(form)
                }
        # Nothing is left of a live widget.
        cell.outputs = [out for out in cell.outputs if out.get("data") or out.get("text")]


if __name__ == "__main__":
    for path in NOTEBOOKS:
        with tempfile.TemporaryDirectory() as folder:
            refreshed = execute(path, Path(folder))
        keep_static_outputs(refreshed)
        nbformat.write(refreshed, path)
        print(f"{path.name}: {path.stat().st_size // 1000} kB")
