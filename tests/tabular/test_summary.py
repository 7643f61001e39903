import numpy as np
import pandas as pd
import pytest

import anchors_widget as aw
from tests.support.models import loan_policy


@pytest.fixture(scope="module")
def held_out():
    return aw.make_loans(1000, random_state=1)[0]


@pytest.fixture(scope="module")
def summary(loan_explainer, loans, held_out):
    return loan_explainer.summarize(loans[:32], n_rules=6, data=held_out, threshold=0.8)


def test_every_figure_is_a_count_on_the_held_out_rows(summary, loan_pipeline, held_out):
    predicted, spoken_for = loan_pipeline.predict(held_out), np.zeros(len(held_out), dtype=bool)
    agreeing, covers = 0, [anchor.rule.matches(held_out) for anchor in summary.anchors]
    by_own_rule = spoken_for.copy()
    for anchor, meets, part in zip(summary.anchors, covers, summary.contributions, strict=True):
        right = predicted == anchor.prediction
        assert (part.adds.hits, part.coverage.hits) == ((meets & ~spoken_for).sum(), meets.sum())
        assert part.precision.share == right[meets].mean()
        by_own_rule |= right & meets
        agreeing += (right & meets & ~spoken_for).sum()
        spoken_for |= meets
    assert summary.coverage == spoken_for.mean() == summary.matches(held_out).mean() > 0.8
    assert summary.precision == agreeing / spoken_for.sum()
    assert list(summary.uncovered) == np.flatnonzero(~spoken_for).tolist()
    assert {each.outcome: each.covered.hits for each in summary.classes} == dict(
        pd.Series(predicted[by_own_rule]).value_counts()
    )
    assert summary.disagreements
    for pair in summary.disagreements:
        assert summary.anchors[pair.first].prediction != summary.anchors[pair.second].prediction
        assert pair.rows == (covers[pair.first] & covers[pair.second]).sum()


def test_held_out_rows_play_no_part_in_the_pick(summary, loan_explainer, loans):
    on_the_data = loan_explainer.summarize(loans[:32], n_rules=6, threshold=0.8)
    assert on_the_data.anchors == summary.anchors
    assert on_the_data.covered.total == len(loans)


def test_a_rare_class_gets_a_rule_from_a_long_table(loans):
    def model(rows):
        return np.select(
            [rows["credit_score"] > 800, rows["credit_score"] > 640], ["top", "fair"], "low"
        )

    summary = aw.TabularExplainer(model, loans).summarize(loans, max_rows=9, n_rules=3)
    assert (model(loans) == "top").mean() < 0.02
    assert {anchor.prediction for anchor in summary.anchors} == {"top", "fair", "low"}
    assert summary.certified.total == 9
    assert summary.coverage > 0.99


def test_features_are_set_beside_their_importance(loans):
    explainer = aw.TabularExplainer(loan_policy, loans)
    features = explainer.summarize(loans[:16]).features
    assert {use.name for use in features if use.anchors.hits} == {"credit_score", "debt_to_income"}
    assert {use.name for use in features if use.importance} == {"credit_score", "debt_to_income"}
    matrix = np.tile([[1.0], [-3.0]], loans.shape[1])
    for given, expected in [({"income": 0.5}, 0.5), (pd.Series({"income": 4}), 4), (matrix, 2)]:
        summary = explainer.summarize(loans[:2], importance=given)
        assert {use.name: use.importance for use in summary.features}["income"] == expected


def test_it_survives_json_and_displays_with_no_model(summary):
    restored = aw.Summary.from_json(summary.to_json())
    assert restored == summary
    assert restored.to_frame()["adds"].sum() == pytest.approx(summary.coverage)
    forms = restored._repr_mimebundle_()
    assert set(forms) == {"text/html", "text/markdown", "text/latex", "text/plain"}
    assert all("overlap and disagree" in " ".join(form.split()) for form in forms.values())


def test_without_examples_no_row_is_left(loans):
    people = loans.assign(name=[f"private {number}" for number in range(len(loans))])
    summary = aw.TabularExplainer(loan_policy, people).summarize(people[:8])
    assert "private" not in summary.to_json()
    bare = summary.to_json(examples=False)
    widget = aw.SummaryWidget(summary, examples=False)
    assert "private" not in bare + str(widget._result) + str(widget._snapshot())
    restored = aw.Summary.from_json(bare)
    assert restored.coverage == summary.coverage
    assert all(set(anchor.instance) == {"withheld"} for anchor in restored.anchors)
    assert all(str(anchor.rule) in " ".join(str(anchor).split()) for anchor in restored.anchors)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (0, {}, "at least one row"),
        (2, {"n_rules": 0}, "n_rules must be"),
        (2, {"importance": {"shoe size": 1}}, "importance .* got .*shoe size"),
        (2, {"max_conditions": 0}, "None of the 2 rows got a certified rule"),
    ],
)
def test_bad_input_names_its_cause(loan_explainer, loans, rows, options, message):
    with pytest.raises(ValueError, match=message):
        loan_explainer.summarize(loans[:rows], **options)
