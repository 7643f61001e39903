"""Files of each kind, as format 1 wrote them, must keep opening whole."""

import json
from pathlib import Path

import pytest

import anchors_widget as aw

SAVED = Path(__file__).with_name("saved")


@pytest.mark.parametrize(
    ("name", "kind", "shown"),
    [
        ("text", aw.Anchor, "“not”"),
        ("image", aw.Anchor, "patch 3"),
        ("summary", aw.Summary, "2 rules speak"),
    ],
)
def test_a_saved_result_opens_whole(name, kind, shown):
    text = (SAVED / f"{name}-v1.json").read_text("utf-8")
    assert json.loads(kind.from_json(text).to_json()) == json.loads(text)
    assert shown in str(kind.from_json(text))


def test_saved_json_lines_open_whole():
    anchors = aw.Anchors.from_jsonl((SAVED / "anchors-v1.jsonl").read_text("utf-8"))
    assert str(anchors[0].rule) == "x0 > 0.5"
    assert list(anchors.failures) == [1]
