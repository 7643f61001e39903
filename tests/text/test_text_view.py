import numpy as np
import pytest

import anchors_widget as aw
from anchors_widget.view.anchor import describe, describe_real
from tests.text.test_long_texts import STRONG, label, probability, synthetic_text


@pytest.fixture(scope="module")
def corpus():
    rng = np.random.default_rng(1)
    return [synthetic_text(rng, *rng.choice(list(STRONG), 8)) for _ in range(700)]


@pytest.fixture(scope="module")
def text():
    return synthetic_text(np.random.default_rng(2), *STRONG)


def in_sight(pieces):
    return [piece for piece in pieces if not piece.get("folded")]


def kept(pieces):
    return {piece["text"] for piece in in_sight(pieces) if piece.get("mark") == "kept"}


def real_texts(explainer, anchor):
    return describe_real(anchor, explainer.session(anchor.instance).real_examples(anchor))


@pytest.mark.parametrize("model", [probability, label])
def test_the_rules_words_are_in_sight_and_the_changes_shown_do_flip(model, corpus, text):
    explainer = aw.TextExplainer(model, corpus)
    anchor = explainer.evaluate(text, list(STRONG)[:2])
    view, words = describe(anchor), set(anchor.rule.features)
    assert kept(view["instance"]["pieces"]) == words
    assert len(in_sight(view["instance"]["pieces"])) < 120
    assert "".join(piece["text"] for piece in view["instance"]["pieces"]) == text
    (perturbed,), real = view["samples"], real_texts(explainer, anchor)
    flips = zip(anchor.scene.perturbed.flips, perturbed["flips"]["samples"], strict=True)
    for (example, sample), whole in zip(flips, anchor.flips, strict=True):
        changed = text.split()
        for word in example.telling:
            changed[word] = example.input[2 * word + 1]
        assert not label([" ".join(changed)])[0]
        assert len(example.telling) < 20
        shown = [piece["text"] for piece in in_sight(sample["pieces"]) if "was" in piece]
        assert shown == [changed[word] for word in sorted(example.telling)]
        assert kept(sample["pieces"]) == words
        assert "".join(piece["text"] for piece in sample["pieces"]) == whole
    assert anchor.flips
    assert all(kept(sample["pieces"]) == words for sample in real["holds"]["samples"])
    assert real["holds"]["samples"]
    assert aw.Anchor.from_json(anchor.to_json()) == anchor


def test_a_sample_of_the_corpus_is_called_a_sample(text):
    corpus = ["nothing here"] * 5000 + ["rare"]
    explainer = aw.TextExplainer(lambda texts: ["rare" in each for each in texts], corpus)
    view = describe(anchor := explainer.explain("a rare word"))
    assert view["coverage"]["caption"].startswith("1 of 5,001 texts meet the rule")
    assert (
        real_texts(explainer, anchor)["holds"]["note"]
        == "no real text meets the rule, in a sample of 512"
    )


def test_real_examples_mark_the_rules_words_whatever_their_capitals():
    corpus = ["A Terrible film.", "Not terribles, but terrible.", "Fine."] * 5
    explainer = aw.TextExplainer(lambda texts: ["terrible" in t.lower() for t in texts], corpus)
    samples = real_texts(explainer, explainer.explain("TERRIBLE stuff"))["holds"]["samples"]
    assert sorted(map(kept, (each["pieces"] for each in samples)), key=min) == [
        {"Terrible"},
        {"terrible"},
    ]
