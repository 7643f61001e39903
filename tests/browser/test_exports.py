"""nbconvert and papermill, with real kernels, and their results in a browser with no network."""

import copy
import re
import subprocess
import sys

import nbconvert
import nbformat
import pytest
from nbconvert.filters import markdown2html_mistune
from playwright.sync_api import expect

from anchors_widget import Missing, Rule
from tests.support.jupyter import isolated_environment, write_notebook

NAME = r"<b>s_1</b> $x$ \(y\) 5% & [a](b) *c* `d`"
SETUP = f"""
import numpy as np
import anchors_widget as aw

X = aw.make_loans(800)[0].rename(columns={{"credit_score": {NAME!r}}})

def model(rows):
    return np.where(rows[{NAME!r}] + 100 * rows["debt_to_income"] < 670, "denied", "ok")

widget = aw.explore(model, X, X[model(X) == "denied"].iloc[0])
widget
"""
CELLS = ["threshold = 0.9", SETUP, "widget.threshold = threshold", "widget.anchor"]


def run(folder, *command, cells=CELLS):
    notebook = nbformat.read(write_notebook(folder / "in.ipynb", cells), 4)
    notebook.cells[0].metadata.tags = ["parameters"]
    nbformat.write(notebook, folder / "in.ipynb")
    done = subprocess.run(
        [sys.executable, "-m", *command],
        cwd=folder,
        env=isolated_environment(folder),
        capture_output=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr.decode()


@pytest.fixture(scope="module")
def executed(tmp_path_factory):
    """`--execute` is the same step before every exporter, so the formats share one run."""
    folder = tmp_path_factory.mktemp("nbconvert")
    run(folder, "nbconvert", "--execute", "--to=notebook", "--output=out", "in.ipynb")
    return nbformat.read(folder / "out.ipynb", 4)


def export(exporter, notebook):
    return exporter(exclude_input=True).from_notebook_node(notebook)[0]


def expect_both_snapshots(page):
    snapshots = page.locator(".aw-snapshot:visible")
    expect(snapshots).to_have_count(2)  # the widget's, and the bare Anchor's
    for snapshot in snapshots.all():
        expect(snapshot).to_contain_text(f"IF {Rule([Missing(NAME)])}".removesuffix(" is missing"))
        expect(snapshot).to_contain_text("Required precision 90%")
        expect(snapshot).to_contain_text("Still “denied”")


def test_an_export_has_the_reasons_and_counterfactuals(executed):
    snapshot = " ".join(executed.cells[1].outputs[-1].data["text/plain"].split())
    for part in ("A typical row", "What would change it", "Required precision: 90%"):
        assert part in snapshot


def test_html_shows_and_prints_the_snapshot_offline(executed, page, tmp_path):
    path = tmp_path / "out.html"
    path.write_text(export(nbconvert.HTMLExporter, executed), "utf-8")
    page.goto(path.as_uri())
    expect_both_snapshots(page)
    page.emulate_media(media="print")
    expect_both_snapshots(page)
    # A PDF has a bookmark or a tag only for what was really printed.
    assert page.pdf(tagged=True).count(b"/S /Table") == 6


def test_markdown_shows_the_snapshot(executed, page):
    page.set_content(markdown2html_mistune(export(nbconvert.MarkdownExporter, executed)))
    expect_both_snapshots(page)


def test_latex_has_the_rule_and_its_tables(executed):
    body = export(nbconvert.LatexExporter, executed).partition(r"\begin{document}")[2]
    assert body.count(r"\textbf{IF \textasciigrave{}\textless{}b\textgreater{}s\_1") == 2
    assert body.count(r"Required precision:} 90\%") == 2
    assert body.count(r"\begin{tabular}") == body.count(r"\end{tabular}") >= 4
    assert not re.search(r"(?<!\\)\$|AnchorWidget", body)


@pytest.mark.parametrize("kernel", ["python3", "absent"])
def test_an_executed_notebook_opens_in_lab_as_its_snapshot(executed, server, page, kernel):
    """Its widget state was saved, so Lab can draw a view that no kernel stands behind."""
    notebook, name = copy.deepcopy(executed), f"executed-{kernel}.ipynb"
    notebook.metadata.kernelspec.name = notebook.metadata.language_info.name = kernel
    nbformat.write(notebook, server.root / name)
    server.trust(name)
    page.set_viewport_size({"width": 1280, "height": 2400})
    page.goto(server.address(f"lab/workspaces/{kernel}/tree/{name}"))
    if kernel == "absent":
        page.get_by_role("dialog").get_by_role("button", name="No Kernel").click()
    else:
        expect(page.locator(".aw")).to_be_attached()
    expect_both_snapshots(page)
    expect(page.locator(".jp-OutputArea-child")).to_have_count(3)
    expect(page.locator(".jp-OutputArea-child:visible")).to_have_count(2)
    expect(page.locator("mjx-container")).to_have_count(0)
    page.close()
    server.shut_down_kernels()


def test_an_export_holds_no_rows_of_widgets_that_are_unseen_replaced_or_boxed(tmp_path):
    cell = """
import ipywidgets, anchors_widget as aw
from IPython.display import clear_output

X = aw.make_loans(300)[0]
X["name"] = ["me", *(f"SECRET{number}" for number in range(299))]
make = lambda **options: aw.explore(lambda rows: rows["credit_score"] > 640, X, X[:1], **options)
unseen = make(exclude=["name"])
display(make(exclude=["name"]))
clear_output()
display(make(exclude=["name"], examples=False), ipywidgets.VBox([make(exclude=["name"])]))
"""
    run(tmp_path, "nbconvert", "--execute", "--to=html", "--no-input", "in.ipynb", cells=[cell])
    exported = (tmp_path / "in.html").read_text("utf-8")
    assert exported.count('"_result":') == 4
    assert "SECRET" not in exported


def test_a_widget_in_a_box_is_readable_in_an_offline_export(page, tmp_path):
    boxed = "import ipywidgets as ui\nui.HBox([ui.Label('Case'), ui.Tab([widget])])"
    cells = [SETUP.removesuffix("widget\n"), boxed, "widget.threshold = 0.8"]
    run(tmp_path, "nbconvert", "--execute", "--to=html", "--no-input", "in.ipynb", cells=cells)
    page.goto((tmp_path / "in.html").as_uri())
    expect(page.locator(".aw-snapshot")).to_be_visible()
    for part in ("THEN denied", "Required precision 80%", "A typical row"):
        expect(page.locator(".aw-snapshot")).to_contain_text(part)


def test_papermill_saves_the_snapshot_at_its_parameter(tmp_path):
    run(tmp_path, "papermill", "in.ipynb", "out.ipynb", "-p", "threshold", "0.8")
    cells = nbformat.read(tmp_path / "out.ipynb", 4).cells
    live, snapshot = next(cell for cell in cells if "aw.explore" in cell.source).outputs
    assert "application/vnd.jupyter.widget-view+json" in live.data
    assert set(snapshot.data) == {"text/html", "text/markdown", "text/latex", "text/plain"}
    for form in snapshot.data.values():
        assert re.search(r"at least\s80\\?%", form)
