"""With default options, nothing that is saved holds a private value of another row."""

import json
import pickle
import re
import warnings
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest

import anchors_widget as aw
from tests.support.bridge import Wire
from tests.support.leaks import (
    OUTLIER,
    RARE_JOB,
    leaks,
    page_text,
    people,
    pickle_text,
    result_text,
    salaries,
    stored_as,
    widget_text,
    workbook_text,
)

SAMPLERS = ("perturbed", "realistic", "observed")
FORMS = ("plain", "categories", "ordered", "text", "objects", "polars")
CASES = [
    (FORMS[seed % 6], SAMPLERS[(seed + seed // 6) % 3], (900, 60, 300, 2000)[seed % 4], seed)
    for seed in range(18)
]


def lender(rows):
    """Reads every kind of planted value, and leans on the rare job and the outlier."""
    job, illness = (np.asarray(rows[name], dtype=object) for name in ("job", "illness"))
    score = np.asarray(rows["age"]) + np.minimum(salaries(rows), 200_000) / 2000
    score = score + 8 * (job == "nurse") + 60 * (job == RARE_JOB) - 5 * (illness == "asthma")
    return np.where(score > 72, "approved", "denied")


def set_up(form, sampler, size, seed, model=lender):
    table = people(size, seed)
    data = pl.from_pandas(table) if form == "polars" else stored_as(table, form)
    options = {"exclude": ["illness"], "sampler": sampler, "random_state": seed}
    return table, data, aw.TabularExplainer(model, data, **options)


@pytest.mark.parametrize(("form", "sampler", "size", "seed"), CASES)
def test_no_saved_form_holds_a_value_of_another_row(form, sampler, size, seed, tmp_path):
    table, data, explainer = set_up(form, sampler, size, seed)
    threshold = 0.7 if sampler == "observed" else 0.95

    review = explainer.review(data[:2], threshold=threshold, progress=False)
    texts = {
        "review": result_text(review),
        "review page": page_text(review.save(tmp_path / "review.html")),
        "workbook": workbook_text(review.save_table(tmp_path / "review.xlsx")),
        "csv": review.save_table(tmp_path / "review.csv").read_text("utf-8"),
        "anchors": result_text(review.anchors),
        "recheck": result_text(explainer.recheck(review, progress=False)),
    }
    assert {
        name: found for name, text in texts.items() if (found := leaks(text, table, [0, 1]))
    } == {}

    case, widget = review[0], aw.AnchorWidget(explainer, data[:1], threshold=threshold)
    Wire(widget).send(type="ping")
    widget.showing = "real"
    texts = {
        "anchor": result_text(case.anchor),
        "examples": "".join(map(repr, [*case.anchor.holds.dtypes, *case.anchor.flips.dtypes])),
        "reasons": result_text(case.reasons),
        "counterfactuals": result_text(case.counterfactuals),
        "report": page_text(widget.save(tmp_path / "report.html")),
        "widget": widget_text(widget),
    }
    widget.close()
    assert {name: found for name, text in texts.items() if (found := leaks(text, table, [0]))} == {}


@pytest.mark.parametrize(("form", "sampler", "size", "seed"), [c for c in CASES if c[2] > 60][::2])
def test_a_summary_holds_no_value_of_any_row(form, sampler, size, seed, tmp_path):
    table, data, explainer = set_up(form, sampler, size, seed)
    widget = aw.SummaryWidget(explainer, data[-8:], threshold=0.8, progress=False)
    widget.selected = 0
    widget.detail.threshold = 0.7
    summary = widget.summary
    texts = {
        "summary": result_text(summary),
        "its anchors": "".join(map(result_text, summary.anchors)),
        "recheck": result_text(explainer.recheck(summary, progress=False)),
        "page": page_text(widget.save(tmp_path / "summary.html")),
        "page of the open rule": page_text(widget.detail.save(tmp_path / "detail.html")),
        "widgets": widget_text(widget) + widget_text(widget.detail),
    }
    widget.close()
    assert {name: found for name, text in texts.items() if (found := leaks(text, table))} == {}
    for anchor in summary.anchors:
        assert list(anchor.instance.index) == ["age", "salary", "job", "born"]
        assert anchor.rule.matches(anchor.instance).all()
        assert anchor.instance.name is None


def test_a_summarys_scores_do_not_give_an_excluded_value_away():
    table = people(400, 0)[["age", "salary", "born"]]
    options = {"exclude": ["salary"], "cutoffs": 2e7}
    explainer = aw.TabularExplainer(lambda d: d.salary + 3e7 * (d.age > 40), table, **options)
    assert not leaks(result_text(explainer.summarize(table[:8], progress=False)), table)


def test_the_search_finds_what_is_planted():
    table = people(100, 0)
    assert len(leaks(table.iloc[-2:].to_csv(), table, [0])) >= 8
    assert leaks(pickle_text(table["salary"].tolist()), table, [0])
    assert not leaks(table.iloc[:1].to_csv(), table, [0])


@pytest.mark.parametrize("form", FORMS)
def test_a_rare_job_that_flips_the_model_is_mentioned_and_not_named(form, tmp_path):
    def model(rows):
        return np.asarray(rows["job"], dtype=object) == RARE_JOB

    table, data, explainer = set_up(form, "perturbed", 50, 1, model)
    review = explainer.review(data[:1], threshold=0.99, progress=False)
    changes = review[0].counterfactuals
    assert not changes
    assert "A rare value of job would change the prediction" in changes.reason
    assert [point.feature for point in changes.flip_points if point.withheld == "rare"] == ["job"]
    page = page_text(review.save(tmp_path / "review.html"))
    assert "rare value" in page
    assert not leaks(page + result_text(review), table, [0])


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("cut", [1_000_000, 7_000_000])
def test_an_outlier_that_flips_the_model_gives_a_round_number(form, cut):
    table, data, explainer = set_up(form, "perturbed", 300, 2, lambda rows: salaries(rows) > cut)
    changes = explainer.counterfactuals(data[:1])
    (salary,) = salaries(changes[0].instance.to_frame().T)
    assert cut < salary < OUTLIER
    assert salary % 100_000 == 0
    assert not leaks(result_text(changes), table, [0])


def test_a_flip_at_the_outlier_alone_is_put_down_to_a_rare_value():
    table, data, explainer = set_up("plain", "perturbed", 300, 2, lambda d: d.salary >= OUTLIER)
    changes = explainer.counterfactuals(data[:1])
    assert "A rare value of salary would change the prediction" in changes.reason
    assert not leaks(result_text(changes), table, [0])


def test_a_group_takes_round_numbers_and_keeps_the_rows_own_id():
    table = people(400, 3)
    groups = {"person": ["email", "salary", "age", "job"]}
    explainer = aw.TabularExplainer(lender, table, groups=groups, exclude=["illness"])
    changes, anchor = explainer.counterfactuals(table[:1]), explainer.explain(table[:1])
    assert changes
    assert all(lender(each.instance.to_frame().T) != anchor.prediction for each in changes)
    assert not leaks(result_text(changes) + result_text(anchor), table, [0])


def test_a_label_that_the_user_asks_for_is_used_however_rare():
    _, data, explainer = set_up("plain", "perturbed", 50, 1, lambda d: d.job == RARE_JOB)
    changes = explainer.counterfactuals(data[:1], directions={"job": [RARE_JOB]})
    assert changes[0].changes == {"job": RARE_JOB}


def test_display_names_of_rare_labels_are_not_stored():
    table = people(200, 4)
    names = {"job": {RARE_JOB: "Lighthouse staff", "nurse": "Nursing"}}
    explainer = aw.TabularExplainer(lender, table, names=names, exclude=["illness"])
    stored = explainer.review(table[:1], progress=False).to_json()
    assert "Nursing" in stored
    assert "Lighthouse" not in stored
    assert "Lighthouse staff" in str(explainer.explain(table[-1:]))


def test_warnings_quote_only_values_that_rows_share():
    table = stored_as(people(300, 5), "text")
    table.loc[7, "salary"], table.loc[8, "job"] = "ask zq00007", "lighthouse KEEPER"
    anchor = aw.TabularExplainer(lambda rows: rows.age > 40, table).explain(table[:1])
    messages = {warning.code: warning.message for warning in anchor.warnings}
    assert {"numbers_as_text", "similar_labels"} <= messages.keys()
    assert not leaks(" ".join(messages.values()).replace("lighth", "Lighth"), people(300, 5))


def test_a_models_error_is_shown_on_request_and_never_saved(tmp_path):
    table = people(200, 6)

    def model(rows):
        if (rows["age"] == 99).any():
            raise ValueError(f"cannot score {table['email'].iloc[50]}")
        return lender(rows)

    explainer = aw.TabularExplainer(model, table, exclude=["illness"])
    rows = table[:2].assign(age=[30, 99])
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        review = explainer.review(rows, progress=False)
    assert "cannot score zq00050" in review.failures[1]
    assert "cannot score zq00050" in review.anchors.failures[1]
    texts = [str(each.message) for each in caught]
    texts += [result_text(review), result_text(review.anchors), repr(review[1])]
    texts.append(page_text(review.save(tmp_path / "review.html")))
    assert all("ValueError: cannot score" in text for text in texts)
    assert not leaks("\n".join(texts), table, [0, 1])
    assert aw.Review.from_json(review.to_json()) == pickle.loads(pickle.dumps(review)) == review


def test_a_widgets_log_and_snapshot_leave_out_a_models_message(caplog):
    table, failing = people(200, 6), []

    def model(rows):
        if failing:
            raise ValueError(f"cannot score {table['email'].iloc[50]}")
        return lender(rows)

    widget = aw.explore(model, table, table[:1], exclude=["illness"])
    failing.append(True)
    assert widget.reasons is None
    widget.threshold = 0.8
    assert "zq00050" in widget.error
    assert "ValueError" in caplog.text
    assert not leaks(caplog.text + widget_text(widget), table, [0])
    widget.close()


@pytest.mark.parametrize("n_words", [12, 90])
def test_a_text_report_holds_no_word_that_few_corpus_texts_have(n_words, tmp_path):
    rng = np.random.default_rng(n_words)
    common = ["good", "bad", "plot", "cast", "slow", "fine", "the", "was"]
    corpus = [
        " ".join([*rng.choice(common, 6), f"zq{i:05d}", f"zq9{i // 4:04d}"]) for i in range(300)
    ]

    def model(texts):
        return [text.count("good") + text.count("zq") / 4 > text.count("bad") for text in texts]

    text = " ".join(["good", "unheard", *rng.choice(common, n_words)])
    widget = aw.AnchorWidget(aw.TextExplainer(model, corpus), text, threshold=0.8)
    Wire(widget).send(type="ping")
    widget.showing = "real"
    anchor = widget.anchor
    saved = (
        page_text(widget.save(tmp_path / "text.html")) + widget_text(widget) + result_text(anchor)
    )
    widget.close()
    assert not re.findall(r"zq\d{5}", saved)
    assert set(model(anchor.holds)) == {anchor.prediction}
    assert set(model(anchor.flips)) == {not anchor.prediction}
    assert anchor.rule.matches([*anchor.holds, *anchor.flips]).all()


@pytest.mark.parametrize("kind", ["table", "text"])
def test_real_inputs_go_to_a_live_view_only_on_request(kind):
    table = people(200, 7)
    if kind == "table":
        widget = aw.explore(lender, table, table[:1], precompute=False)
    else:
        explainer = aw.TextExplainer(lambda texts: ["spoke" in t for t in texts], table["note"])
        widget = aw.AnchorWidget(explainer, "spoke of xk00000 on", threshold=0.5, precompute=False)
    wire = Wire(widget)

    def others(method):
        sent = [each for each in wire.drain() if each["method"] == method]
        return set(re.findall(r"xk\d{5}", json.dumps(sent))) - {"xk00000"}

    wire.watch()
    assert not others("custom")
    wire.set(showing="real")
    assert others("custom")
    widget.threshold = 0.6
    assert not others("update")
    assert not set(re.findall(r"xk\d{5}", widget_text(widget))) - {"xk00000"}
    widget.close()


@pytest.mark.parametrize("size", [12_000, 60_000])
def test_a_result_does_not_store_every_label_of_a_long_column(size):
    rng = np.random.default_rng(0)
    shops = pd.Categorical([f"shop {number % 10_000}" for number in range(size)])
    table = pd.DataFrame({"x": rng.random(size), "shop": shops})
    anchor = aw.TabularExplainer(lambda rows: rows.x > 0.5, table).explain(table[:1])
    assert len(anchor.to_json()) < 8000
    assert len(pickle.dumps(anchor)) < 8000
    assert anchor.holds["shop"].notna().all()


def test_a_rule_names_no_rare_label_and_no_rare_number():
    rng, size = np.random.default_rng(8), 150
    labels = rng.choice([f"town {number}" for number in range(30)], size, p=np.arange(1, 31) / 465)
    amounts = 4000 + 3 * rng.permutation(200)[:size] // 2 * 7 + 1
    table = pd.DataFrame({"town": labels, "amount": amounts})
    counts = Counter(labels)

    def model(rows):
        return (rows.town.str[-1] < "6") & (rows.amount > 4777)

    explainer = aw.TabularExplainer(model, table)
    for position, row in table[:12].iterrows():
        stored = explainer.explain(row).to_json() + explainer.counterfactuals(row).to_json()
        named = set(re.findall(r"town \d+", stored)) - {row.town}
        assert all(counts[label] >= 5 for label in named), position
        numbers = set(map(int, re.findall(r"(?<![\d.])[456]\d{3}(?![\d.])", stored)))
        assert not {n for n in numbers - {row.amount} if n % 10} & set(amounts), position
