import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import anchors_widget as aw
from tests.support.models import Spy, not_bad, synthetic_reviews

TEXT = "Honestly, the plot is not bad at all."


@pytest.mark.parametrize("fill", ["drop", "mask"])
def test_the_planted_words_are_found(fill):
    anchor = aw.TextExplainer(not_bad, fill=fill).explain(TEXT)
    assert (anchor.status, anchor.prediction, anchor.instance) == ("found", "positive", TEXT)
    assert set(anchor.rule.features) == {"not", "bad"}
    assert anchor.rule.matches(anchor.holds).all()
    assert any("UNK" in text for text in anchor.holds) == (fill == "mask")
    assert aw.Anchor.from_json(anchor.to_json()) == anchor


def test_with_no_corpus_coverage_is_never_passed_off_as_real():
    anchor = aw.TextExplainer(not_bad).explain(TEXT)
    assert anchor.coverage == pytest.approx(0.25, abs=0.03)
    assert anchor.real_precision is None
    assert "made-up texts meet the rule" in " ".join(str(anchor).split())
    assert "broad" not in str(anchor)


def test_a_corpus_gives_the_replacements_and_the_real_figures():
    corpus, _ = synthetic_reviews()
    anchor = aw.TextExplainer(not_bad, corpus).explain("zzz not yyy bad")
    meeting = [text for text in corpus if {"not", "bad"} <= set(text.split())]
    assert set(anchor.rule.features) == {"not", "bad"}
    assert anchor.coverage == len(meeting) / len(corpus) == anchor.rule.matches(corpus).mean()
    assert anchor.real_precision == 1
    assert {len(text.split()) for text in anchor.holds} == {4}
    assert set(" ".join(anchor.holds).split()) - {"zzz", "yyy"} <= set(" ".join(corpus).split())


def test_a_tfidf_pipeline_and_its_true_precision():
    corpus, labels = synthetic_reviews()
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=20)).fit(corpus, labels)
    words = ["the", "plot", "was", "great", "but", "the", "cast", "felt", "dull", "and", "great"]
    anchor = aw.TextExplainer(model).explain(" ".join(words))
    assert anchor.status == "found"
    assert {predicate.word for predicate in anchor.rule} == {"great"}
    kept = np.random.default_rng(0).random((4000, len(words))) < 0.5
    kept[:, [{"great": 3, "great #2": 10}[name] for name in anchor.rule.features]] = True
    fresh = [" ".join(np.array(words)[flags]) for flags in kept]
    assert np.mean(model.predict(fresh) == anchor.prediction) >= 0.95


def test_repeated_words_stay_distinct():
    explainer = aw.TextExplainer(lambda texts: [t.endswith("very") for t in texts], fill="mask")
    anchor = explainer.explain("very good, so very")
    assert anchor.rule.features == ("very #2",)
    both = explainer.evaluate("very good, so very", ["very", "very #2"])
    assert both.rule.matches(["very", "very very", "every very"]).tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("यह फ़िल्म बहुत अच्छी है।", "अच्छी"),
        ("这部电影很好。", "好"),
        ("الفيلم  جيّد جدا!", "جيّد"),
        ("It isn't\t<b>$5</b> 👍🏽", "isn't"),
        ("It isn't\t<b>$5</b> 👍🏽", "👍🏽"),
    ],
)
def test_words_are_found_in_any_script_and_the_rest_is_kept(text, word):
    spy = Spy(lambda texts: [word in each for each in texts])
    anchor = aw.TextExplainer(spy).explain(text)
    assert anchor.rule.features == (word,)
    assert spy.batches[0][0] == text
    assert anchor.rule.matches([text, "other"]).tolist() == [True, False]


@pytest.mark.parametrize("tokenizer", [lambda text: ["un", "happy"], lambda text: [(0, 2), (2, 7)]])
def test_a_users_tokenizer_may_cut_inside_a_word(tokenizer):
    explainer = aw.TextExplainer(lambda texts: ["un" in t for t in texts], tokenizer=tokenizer)
    anchor = explainer.explain("unhappy")
    assert anchor.rule.features == ("un",)
    assert anchor.rule.matches("unhappy").all()


def test_a_fill_function_gets_drafts_and_is_repeatable():
    def fill(drafts, rng):
        return [[f"w{rng.integers(9)}" for piece in draft if piece is None] for draft in drafts]

    explainer = aw.TextExplainer(not_bad, fill=fill)
    anchor = explainer.explain(TEXT)
    assert set(anchor.rule.features) == {"not", "bad"}
    assert all(" w" in text and text.endswith(".") for text in anchor.holds)
    assert explainer.explain(TEXT) == anchor == aw.TextExplainer(not_bad, fill=fill).explain(TEXT)


@pytest.mark.slow
def test_two_words_among_five_thousand():
    words = [f"w{number}" for number in np.random.default_rng(0).integers(3000, size=5000)]
    words[1234], words[4000] = "not", "bad"
    anchor = aw.TextExplainer(not_bad).explain(" ".join(words), progress=False)
    assert set(anchor.rule.features) == {"not", "bad"}


def test_outside_its_test_a_short_text_is_scored_once_for_each_distinct_sample():
    stages = {}
    explainer = aw.TextExplainer(not_bad)
    anchor = explainer.explain(
        "it is not bad", progress=lambda p: stages.setdefault(p.stage, p.rows)
    )
    initial = stages.get("comparing rules", stages["testing the rule"])
    assert anchor.cost.rows - initial - anchor.evidence.precision.total <= 2**4 + 12  # asked again


@pytest.mark.parametrize("corpus", [None, synthetic_reviews()[0]])
def test_a_model_refitted_in_place_is_noticed(corpus):
    word = ["bad"]
    explainer = aw.TextExplainer(lambda texts: [word[0] in t for t in texts], corpus, fill="drop")
    assert explainer.explain(TEXT).rule.features == ("bad",)
    word[0] = "plot"
    assert explainer.explain(TEXT).rule.features == ("plot",)


def test_a_rule_is_measured_on_held_out_texts():
    anchor = aw.TextExplainer(not_bad).evaluate(TEXT, "bad", data=["bad", "not bad", "good", "ok"])
    assert (anchor.status, anchor.coverage, anchor.real_precision) == ("evaluated", 0.5, 0.5)
    assert "2 of 4 real texts have its words" in " ".join(str(anchor).split())


@pytest.mark.parametrize(
    ("options", "text", "message"),
    [
        ({}, "", "from 1 to 10,000 words; got 0"),
        ({}, " ?! ", "from 1 to 10,000 words; got 0"),
        ({}, "a " * 10_001, "got 10,001"),
        ({}, ["a list"], "must be a string"),
        ({"fill": "unk"}, TEXT, "'drop', 'mask', 'corpus'; got 'unk'"),
        ({"fill": "corpus"}, TEXT, "needs a corpus"),
        ({"fill": lambda drafts, rng: drafts[:1]}, TEXT, "one string for each None"),
        ({"corpus": ["fine", None]}, TEXT, "item 1 is None"),
        ({"tokenizer": lambda text: ["PLOT"]}, TEXT, "'PLOT', which is not in"),
    ],
    ids=range(9),
)
def test_bad_input_names_its_cause(options, text, message):
    with pytest.raises((TypeError, ValueError), match=message):
        aw.TextExplainer(not_bad, **options).explain(text)


@pytest.mark.parametrize("seed", range(4))
def test_a_limit_that_a_random_models_checks_use_up_gives_an_uncertified_result(seed):
    rng = np.random.default_rng(seed)
    explainer = aw.TextExplainer(lambda texts: [("bad" in t) ^ (rng.random() < 0.3) for t in texts])
    anchor = explainer.explain("the plot is not bad at all", max_samples=60)
    assert (anchor.status, anchor.stop_reason) == ("not_reached", "max_samples")
    assert str(anchor)
    assert aw.Anchor.from_json(anchor.to_json()) == anchor
