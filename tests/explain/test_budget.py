"""`budget=` and `rows_scored`, with the rows counted inside the model."""

import joblib
import pytest

import anchors_widget as aw

X, Y = aw.make_loans(2000)


def test_rows_scored_counts_what_copies_and_workers_send(tmp_path):
    log = tmp_path / "rows"

    def model(rows):
        with log.open("a") as file:
            print(len(rows), file=file)
        return rows["credit_score"] / 1000

    explainer = aw.TabularExplainer(model, X, cutoffs=0.64, budget=500)
    explainer.stability(X.iloc[0], n_seeds=2)
    explainer._with_cutoffs(0.6).explain(X.iloc[0])
    with joblib.parallel_config("threading"):
        anchors = explainer.explain_many(X[:4], n_jobs=2, progress=False)
    assert explainer.rows_scored == sum(map(int, log.read_text().split()))
    assert ("budget", "500") in anchors[0].settings.options


@pytest.mark.parametrize("budget", [0, 500.5, "500", True])
def test_a_budget_is_a_positive_whole_number(budget):
    with pytest.raises((TypeError, ValueError), match="budget"):
        aw.TextExplainer(len, budget=budget)
