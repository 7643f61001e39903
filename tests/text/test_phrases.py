import pickle

import pytest

import anchors_widget as aw

CORPUS = ["Terrible film."] * 3 + ["It was terrible."] * 30 + ["A fine film."] * 67


def needing(*parts):
    return lambda texts: [all(part in text for part in parts) for text in texts]


@pytest.mark.parametrize(
    ("text", "parts", "printed"),
    [
        ("The plot is not bad at all.", ["bad", "not"], "“not bad”"),
        ("この映画はつまらないです。", ["つまらない"], "“つまらない”"),
        ("Not, I think, bad.", ["bad", "Not"], "“Not” AND “bad”"),
        ("It is not. Bad news.", ["Bad", "not"], "“not” AND “Bad”"),
        ("A well-made film", ["well-made"], "“well-made”"),
    ],
)
def test_neighbouring_words_read_as_a_phrase_in_reading_order(text, parts, printed):
    anchor = aw.TextExplainer(needing(*parts)).explain(text)
    assert str(anchor.rule) == printed
    assert f"IF {printed} THEN" in repr(anchor)
    for copy in (aw.Anchor.from_json(anchor.to_json()), pickle.loads(pickle.dumps(anchor))):
        assert copy == anchor
        assert str(copy.rule) == printed


def test_a_repeated_word_is_listed_once():
    explainer = aw.TextExplainer(lambda texts: [text.count("no") == 3 for text in texts])
    assert str(explainer.explain("no, I said no and no").rule) == "“no” ×3"


def test_coverage_ignores_capitals_where_the_model_does():
    explainer = aw.TextExplainer(lambda texts: ["terrible" in t.lower() for t in texts], CORPUS)
    anchor = explainer.explain("Terrible acting all round.")
    assert anchor.evidence.coverage.hits == 33
    stored = aw.Anchor.from_json(anchor.to_json())
    assert stored.rule.matches(CORPUS).sum() == 33
    assert explainer.evaluate("Terrible acting", ["Terrible"]).evidence.coverage.hits == 33


def test_coverage_keeps_capitals_where_the_model_does():
    anchor = aw.TextExplainer(needing("Terrible"), CORPUS).explain("Terrible acting all round.")
    assert anchor.evidence.coverage.hits == 3
