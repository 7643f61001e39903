import numpy as np
from playwright.sync_api import expect

import anchors_widget as aw
from tests.support.bridge import show
from tests.text.test_long_texts import WORDS


def test_the_rules_words_are_in_sight_and_the_text_and_its_examples_open_whole(page):
    words = np.random.default_rng(0).choice(WORDS, 900).tolist()
    text = " ".join([*words[:880], "not", "bad", *words[880:]])
    explainer = aw.TextExplainer(lambda texts: ["not" in t and "bad" in t for t in texts])
    widget = aw.AnchorWidget(explainer, [text, "not bad"], precompute=False)
    view = show(page, widget)
    expect(view.locator(".aw-rule .aw-chip")).to_have_text(["“not bad”"])
    expect(view.locator(".aw-one-of-many")).to_contain_text("holds only this text")
    for word in view.locator(".aw-word .aw-kept").all():
        expect(word).to_be_in_viewport()
    expect(view.locator(".aw-word")).to_have_count(26)
    example = view.locator(".aw-example-text").first
    expect(example.locator("del")).to_have_count(5)
    example.get_by_role("button", name="Open whole").click()
    assert example.locator("del").count() > 400
    view.get_by_role("button", name="Show the whole text").click()
    expect(view.locator(".aw-word")).to_have_count(902)
    widget.close()
