"""A stored review and recheck open whole. Each pickle has one, and the records within it."""

import pickle

import anchors_widget as aw
from tests.results.saved_results import SAVED


def both_forms(kind, name):
    result, *records = pickle.loads((SAVED / f"{name}-v1.pickle").read_bytes())
    assert kind.from_json((SAVED / f"{name}-v1.json").read_bytes()) == result
    return result, records


def test_review(tmp_path):
    review, records = both_forms(aw.Review, "review")
    assert records == [review[0], review[0].anchor.evidence.accuracy]
    assert review.to_frame()["status"].tolist() == ["found", "failed"]
    assert "2. Monthly debt: $700" in review.describe()[0]
    assert (review[0].truth, review[0].is_right) == ("approved", False)
    assert "employed = not stated" in review.save(tmp_path / "review.html").read_text("utf-8")


def test_recheck():
    recheck, records = both_forms(aw.Recheck, "recheck")
    assert records == [recheck[0]]
    assert recheck.to_frame()["verdict"].to_dict() == {"007": "holds", "id-5": "undecided"}


def test_a_long_text_with_phrases_and_telling_changes():
    anchor = aw.Anchor.from_json((SAVED / "long-text-v1.json").read_bytes())
    assert str(anchor.rule) == "“Not bad”"
    assert anchor.rule.matches(["not BAD"]).all()
    assert anchor.scene.perturbed.holds[0].telling
