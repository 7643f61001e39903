"""What release 0.1.0 stored opens whole. Its files are never edited or written again."""

import dataclasses
import json
import pickle
import re
import subprocess
import sys

import pytest

import anchors_widget as aw
from anchors_widget.results.evidence import Cost
from tests.results.saved_results import RELEASED, SAVED, unpickled

DOCUMENTS = sorted(path.stem for path in RELEASED.glob("*.json"))


def content(text):
    """Every byte but those of the version."""
    return re.sub(r'"format_version": ?\d+', "", text.strip())


@pytest.mark.parametrize("name", DOCUMENTS)
def test_the_json_and_the_pickle_hold_all_that_was_written(name):
    text = (RELEASED / f"{name}.json").read_text("utf-8")
    kind = aw.Summary if "summary" in name else aw.Anchor
    read, restored = kind.from_json(text), unpickled(name)
    assert type(restored) is kind
    assert content(read.to_json()) == content(restored.to_json()) == content(text)
    assert read == restored == pickle.loads(pickle.dumps(restored))
    assert str(read) == str(restored)


def test_many_anchors_keep_their_failures():
    text = (RELEASED / "anchors.jsonl").read_text("utf-8")
    read, restored = aw.Anchors.from_jsonl(text), unpickled("anchors")
    assert read == restored
    assert list(read.failures) == [1]
    assert read.failures == restored.failures
    assert restored.to_frame()["status"].tolist() == ["found", "failed", "found"]
    first, *others = map(json.loads, text.splitlines())
    assert list(map(json.loads, read.to_jsonl().splitlines())) == [first | {"results": 3}, *others]
    assert unpickled("interrupted").interrupted


def test_a_rule_still_selects_its_rows():
    rule, (X, _) = unpickled("rule"), aw.make_loans(500)
    expected = (X.credit_score <= 640) & (X.housing != "own") & X.income.notna()
    assert (rule.matches(X) == (expected & (X.education == "bachelor"))).all()
    assert len(X.query(rule.to_query())) == rule.matches(X).sum() > 0


def test_the_parts_of_a_result_open_by_themselves():
    anchor, summary = unpickled("perturbed"), unpickled("summary")
    parts = unpickled("evidence")
    assert parts[:4] == (anchor.evidence, anchor.steps, anchor.settings, anchor.cost)
    assert parts[4] == unpickled("observed").warnings
    assert parts[5:] == (summary.contributions, summary.classes, summary.features)
    assert unpickled("stability").anchors[0] == anchor


def test_a_pickle_opens_before_the_package_is_imported():
    program = "import pickle, sys; print(pickle.load(sys.stdin.buffer)[0].coverage)"
    stored = (RELEASED / "evidence.pickle").read_bytes()
    shown = subprocess.check_output([sys.executable, "-c", program], input=stored)
    assert b"Count(hits=265, total=1500)" in shown


def test_a_field_added_since_gets_its_default(monkeypatch):
    later = dataclasses.make_dataclass(
        "Cost",
        [("retries", int, 3), ("notes", list, dataclasses.field(default_factory=list))],
        bases=(Cost,),
        frozen=True,
    )
    monkeypatch.setattr(sys.modules["anchors_widget.rules.evidence"], "Cost", later)
    cost = unpickled("perturbed").cost
    assert (cost.retries, cost.notes) == (3, [])
    assert cost.rows > 0


@pytest.mark.parametrize(
    ("name", "kind", "shown"),
    [
        ("text", aw.Anchor, "“not”"),
        ("image", aw.Anchor, "patch 3"),
        ("summary", aw.Summary, "2 rules cover"),
    ],
)
def test_a_file_of_version_1_opens_whole(name, kind, shown):
    text = (SAVED / f"{name}-v1.json").read_text("utf-8")
    assert content(kind.from_json(text).to_json()) == content(text)
    assert shown in str(kind.from_json(text))


def test_json_lines_of_version_1_open_whole():
    anchors = aw.Anchors.from_jsonl((SAVED / "anchors-v1.jsonl").read_text("utf-8"))
    assert str(anchors[0].rule) == "x0 > 0.5"
    assert list(anchors.failures) == [1]


@pytest.mark.parametrize(("module", "name"), [("scene", "TableScene"), ("wording", "Wording")])
def test_display_data_that_release_0_2_0_pickled_by_class_is_found(module, name):
    reference = f"canchors_widget.records.{module}\n{name}\n.".encode()
    assert pickle.loads(reference).__name__ == name
