"""Every example in the README and the manual runs, and every link leads somewhere."""

import os
import re
from pathlib import Path

import pytest

import anchors_widget as aw

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLE = re.compile(
    r"(<!-- needs a download -->\s*)?^```python\n(.*?)^```", re.DOTALL | re.MULTILINE
)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.slow
def test_the_examples_run_and_the_links_resolve(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    for needs_a_download, code in EXAMPLE.findall(text):
        compiled = compile(code, page.name, "exec")
        if not needs_a_download or os.environ.get("RUN_DOWNLOADS") == "true":
            exec(compiled, namespace)
    links = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", EXAMPLE.sub("", text))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_readme_lists_every_page_and_the_api_page_every_name():
    readme, api = PAGES[0].read_text("utf-8"), (ROOT / "docs/api.md").read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
    assert [name for name in aw.__all__ if f"`{name}" not in api] == []
