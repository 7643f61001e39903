import numpy as np
import pytest
from scipy.special import expit

import anchors_widget as aw

WORDS = [f"w{number}" for number in range(400)]
WEIGHTS = dict(zip(WORDS, np.random.default_rng(0).normal(0, 0.05, len(WORDS)), strict=True))
STRONG = {f"superb{number}": 1.0 for number in range(6)}
WEIGHTS |= STRONG


def probability(texts):
    return expit([sum(WEIGHTS.get(word, 0) for word in text.split()) - 3.5 for text in texts])


def label(texts):
    return probability(texts) > 0.5


def synthetic_text(rng, *extra):
    return " ".join(rng.permutation([*rng.choice(WORDS, 200), *extra]))


@pytest.fixture(scope="module")
def corpus():
    rng = np.random.default_rng(1)
    return [synthetic_text(rng, *rng.choice(list(STRONG), 3)) for _ in range(200)]


@pytest.fixture(scope="module")
def text():
    return synthetic_text(np.random.default_rng(2), *STRONG)


@pytest.mark.parametrize("model", [probability, label])
def test_a_long_text_gets_a_short_rule_of_the_words_that_matter(model, corpus, text):
    anchor = aw.TextExplainer(model, corpus).explain(text)
    assert anchor.status == "found"
    assert len(anchor.rule) <= 8
    assert len(STRONG.keys() & anchor.rule.features) >= 3
    assert anchor.cost.rows < 10_000


def test_real_texts_that_disagree_do_not_take_the_rule_away(text):
    """Every real text with the rule's words also has a word that turns the model round."""

    def model(texts):
        return probability(texts) * ["never" not in text for text in texts]

    corpus = [f"never {' '.join(STRONG)}"] * 60 + [" ".join(STRONG)] * 2
    alone = aw.TextExplainer(model).explain(text)
    anchor = aw.TextExplainer(model, corpus, fill="drop").explain(text)
    assert anchor.status == alone.status == "found"
    assert len(anchor.rule) <= len(alone.rule) + 1
    assert "real_rows_disagree" in [warning.code for warning in anchor.warnings]


def test_scores_never_stand_in_for_the_labels_of_the_test():
    class Misleading:
        classes_ = (0, 1)

        def predict(self, texts):
            return [int("good" in text and "film" in text) for text in texts]

        def predict_proba(self, texts):
            chance = np.array([0.9 if "good" in text else 0.1 for text in texts])
            return np.column_stack([1 - chance, chance])

    anchor = aw.TextExplainer(Misleading()).explain(" ".join(["good", "film", *WORDS[:60]]))
    assert sorted(anchor.rule.features) == ["film", "good"]


@pytest.mark.parametrize("limit", [300, 1500, 4000])
def test_a_long_text_keeps_within_max_samples(limit, text):
    assert aw.TextExplainer(probability).explain(text, max_samples=limit).cost.rows <= limit


def test_where_only_most_of_the_words_would_do_the_best_short_rule_is_shown():
    anchor = aw.TextExplainer(lambda texts: [len(t.split()) > 110 for t in texts]).explain(
        " ".join(WORDS[:120])
    )
    assert anchor.status == "not_reached"
    assert len(anchor.rule) <= 12
