import numpy as np
import pytest
from scipy.special import expit

import anchors_widget as aw
from anchors_widget.view.anchor import describe
from anchors_widget.view.examples import input_and_examples
from anchors_widget.view.types import Display
from tests.support.drawings import elements, said, texts, verdict
from tests.text.test_long_texts import STRONG, label, probability, synthetic_text


@pytest.fixture(scope="module")
def corpus():
    rng = np.random.default_rng(1)
    return [synthetic_text(rng, *rng.choice(list(STRONG), 8)) for _ in range(700)]


@pytest.fixture(scope="module")
def text():
    return synthetic_text(np.random.default_rng(2), *STRONG)


def real_texts(explainer, anchor):
    real = explainer.session(anchor.instance).real_examples(anchor)
    return input_and_examples(anchor, real, Display(), are_real=True)


def kept(tree):
    return set(texts(tree, "kept", "holds", "flips"))


@pytest.mark.parametrize("model", [probability, label])
def test_the_rules_words_are_in_sight_and_the_changes_shown_do_flip(model, corpus, text):
    explainer = aw.TextExplainer(model, corpus)
    anchor = explainer.evaluate(text, list(STRONG)[:2])
    drawn, words = describe(anchor)["examples"], set(anchor.rule.features)
    own = next(elements(drawn, "passage"))
    assert kept(own) == words
    assert len(said(own).split()) < 120
    assert texts(own, "passage", "text") == [text]
    flips = list(elements(drawn, "example-text"))[len(anchor.holds) :]
    assert flips
    for place, (example, sample) in enumerate(
        zip(anchor.scene.perturbed.flips, flips, strict=True)
    ):
        changed = text.split()
        for word in example.telling:
            changed[word] = example.input[2 * word + 1]
        assert not label([" ".join(changed)])[0]
        assert len(example.telling) < 20
        assert texts(sample, "changed", "flips") == [changed[w] for w in sorted(example.telling)]
        assert kept(sample) == words
        # The caption describes what is in sight.
        assert "alone flip" in said(sample, "flips")
        count = len(texts(sample, "changed", "flips", f"flips {place}"))
        assert texts(sample, "why", "flips", f"flips {place}") == [
            f"All {count} changes are shown."
        ]
    real = list(elements(real_texts(explainer, anchor), "example-text"))
    assert real
    assert all(kept(sample) == words for sample in real)
    assert aw.Anchor.from_json(anchor.to_json()) == anchor


def test_a_sample_of_the_corpus_is_called_a_sample(text):
    corpus = ["nothing here"] * 5000 + ["rare"]
    explainer = aw.TextExplainer(lambda texts: ["rare" in each for each in texts], corpus)
    view = describe(explainer.explain("a rare word"))
    assert "1 of 5,001 real texts have its words" in said(view["coverage"])
    assert "The model was run on 512 of the 5,001. No text among them" in said(view["details"])


def test_real_examples_mark_the_rules_words_whatever_their_capitals():
    corpus = ["A Terrible film.", "Not terribles, but terrible.", "Fine."] * 5
    explainer = aw.TextExplainer(lambda texts: ["terrible" in t.lower() for t in texts], corpus)
    samples = elements(real_texts(explainer, explainer.explain("TERRIBLE stuff")), "example-text")
    assert sorted(map(kept, samples), key=min) == [
        {"Terrible"},
        {"terrible"},
    ]


def test_a_text_that_needs_no_rule_names_its_heaviest_words():
    weights = {"superb": 3, "moving": 2, "dull": -1}

    def model(batch):
        return expit([4 + sum(weights.get(word, 0) for word in each.split()) for each in batch])

    anchor = aw.TextExplainer(model).explain("a moving and superb film that is never dull")
    assert anchor.status == "unconditional"
    assert verdict(anchor).startswith("No single passage decides it.")
    assert "weigh most are “superb” and “moving”." in verdict(anchor)
    assert "pass corpus=" in said(describe(anchor)["details"])
