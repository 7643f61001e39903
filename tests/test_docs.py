"""Every example in the README and the manual runs, and every link leads somewhere."""

import json
import os
import re
from pathlib import Path

import pytest

import anchors_widget as aw

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LINKING_FILES = [*PAGES, ROOT / "CHANGELOG.md", *sorted((ROOT / "notebooks").glob("*.ipynb"))]
EXAMPLE = re.compile(
    r"(<!-- needs a download -->\s*)?^```python\n(.*?)^```", re.DOTALL | re.MULTILINE
)
CODE_BLOCK = re.compile(r"^```.*?^```", re.DOTALL | re.MULTILINE)


def prose_of(path):
    if path.suffix == ".ipynb":
        cells = json.loads(path.read_text("utf-8"))["cells"]
        return "\n".join("".join(c["source"]) for c in cells if c["cell_type"] == "markdown")
    return CODE_BLOCK.sub("", path.read_text("utf-8"))


def heading_ids(path):
    """The fragment that GitHub gives each heading."""
    headings = re.findall(r"^#+ (.+)$", prose_of(path), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(path):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose_of(path)):
        name, _, heading = link.partition("#")
        target = path.parent / name if name else path
        if not target.exists() or (heading and heading not in heading_ids(target)):
            broken.append(link)
    return broken


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.slow
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for needs_a_download, code in EXAMPLE.findall(page.read_text("utf-8")):
        compiled = compile(code, page.name, "exec")
        if not needs_a_download or os.environ.get("RUN_DOWNLOADS") == "true":
            exec(compiled, namespace)


@pytest.mark.parametrize("path", LINKING_FILES, ids=lambda path: path.name)
def test_every_link_leads_to_a_file_and_a_heading_that_exist(path):
    assert broken_links(path) == []


def test_a_link_to_a_missing_file_or_heading_is_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# The `fill`, in short\n```sh\n# comment\n```\n"
        "[a](#the-fill-in-short) [b](page.md#the-fill-in-short) [c](#comment) [d](gone.md)"
    )
    assert broken_links(page) == ["#comment", "gone.md"]


def test_the_readme_lists_every_page_and_the_api_page_every_name():
    readme, api = PAGES[0].read_text("utf-8"), (ROOT / "docs/api.md").read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
    assert [name for name in aw.__all__ if f"`{name}`" not in api] == []
