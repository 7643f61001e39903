import base64
import hashlib
import os
import re

import numpy as np
import pytest

from anchors_widget._utils.files import write_whole
from anchors_widget.view.markup import tag
from anchors_widget.view.report import page


def test_only_the_pages_own_script_may_run():
    text = page("</title><script>", {"a": "</script><script>"}, [tag("p", "<script>")])
    _, script = re.findall(r"<script[^>]*>(.*?)</script>", text, re.DOTALL)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    assert f"script-src 'sha256-{digest}'" in text
    assert "default-src 'none'" in text
    assert "<!--" not in script


def test_a_title_holds_no_markup():
    assert "<title>&gt;$50K</title>" in page(">$50K", {}, [])


def test_what_views_repeat_is_stored_once():
    picture = np.random.default_rng(0).bytes(40_000).hex()
    one, nine = (
        len(page("", [{"at": index, "picture": picture} for index in range(count)], []))
        for count in (1, 9)
    )
    assert nine < one + 500


def test_a_file_is_replaced_and_keeps_its_permissions(tmp_path):
    path = tmp_path / "report.html"
    path.write_text("old")
    path.chmod(0o600)
    mode = path.stat().st_mode
    assert write_whole(str(path), "≤\n") == path
    assert (path.read_bytes(), path.stat().st_mode) == ("≤\n".encode(), mode)


@pytest.mark.parametrize("failure", [OSError("No space left"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file_whole(tmp_path, monkeypatch, failure):
    def fail(_):
        raise failure

    path = tmp_path / "report.html"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        write_whole(path, "new")
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_wrong_path_is_explained(tmp_path):
    with pytest.raises(FileNotFoundError, match="folder does not exist"):
        write_whole(tmp_path / "absent" / "report.html", "")
    with pytest.raises(IsADirectoryError, match="it is a folder"):
        write_whole(tmp_path, "")
    with pytest.raises(TypeError, match="path must be"):
        write_whole(None, "")


def test_a_path_of_another_format_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"should end in \.html"):
        write_whole(tmp_path / "report.pdf", "<p>")
    assert not list(tmp_path.iterdir())
