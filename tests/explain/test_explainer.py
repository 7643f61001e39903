"""Limits, costs and repeatability, which all explainers share."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

import anchors_widget as aw
from tests.support.models import Spy, loan_policy


@pytest.fixture
def spied(loan_pipeline, loans):
    spy = Spy(loan_pipeline.predict)
    explainer = aw.TabularExplainer(spy, loans)
    spy.forget()
    return spy, explainer


def test_cost_counts_every_call_and_row(spied, denied_row):
    spy, explainer = spied
    for threshold in (0.95, 0.9):  # the second run reuses the survey
        spy.forget()
        cost = explainer.explain(denied_row, threshold=threshold).cost
        assert (cost.calls, cost.rows) == (len(spy.batches), spy.rows)
        assert cost.calls <= 8


def test_the_predictor_counts_every_row_that_the_model_gets(loans):
    # A small table with an index of its own makes set-up check the index and the smoothed values.
    spy, data = Spy(loan_policy), loans[:200].set_axis(range(200, 400))
    explainer = aw.TabularExplainer(spy, data)
    assert explainer.rows_scored == spy.rows
    explainer.review(data[:2], progress=False)
    assert explainer.rows_scored == spy.rows


def test_the_result_does_not_depend_on_what_was_asked_before(loan_pipeline, loans, denied_row):
    first = aw.TabularExplainer(loan_pipeline, loans).explain(denied_row)
    explainer = aw.TabularExplainer(loan_pipeline, loans)
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    for turn in range(10):
        explainer.explain(loans.iloc[turn], threshold=0.8 + turn / 60)
        explainer.explain(denied_row, threshold=0.6, max_samples=500 * (turn + 1))
        assert explainer.explain(denied_row) == first
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002
    assert pickle.loads(pickle.dumps(explainer)).explain(denied_row) == first
    assert aw.TabularExplainer(loan_pipeline, loans, random_state=1).explain(denied_row) != first


def test_another_process_with_no_ipython_gives_the_same_result(loans):
    program = """
import sys
for name in ("IPython", "ipywidgets", "anywidget", "traitlets", "sklearn", "skimage", "PIL"):
    sys.modules[name] = None
import anchors_widget as aw
X, _ = aw.make_loans(3000)
anchor = aw.TabularExplainer(lambda rows: rows.income > 5e4, X).explain(X.iloc[0])
assert str(anchor)
print(anchor.to_json())
"""
    output = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    here = aw.TabularExplainer(lambda rows: rows.income > 5e4, loans).explain(loans.iloc[0])
    assert aw.Anchor.from_json(output.stdout) == here


@pytest.mark.parametrize("limit", [20, 100, 700, 3000])
def test_max_samples_is_never_exceeded(spied, denied_row, limit):
    spy, explainer = spied
    for _ in range(2):
        spy.forget()
        anchor = explainer.explain(denied_row, max_samples=limit)
        assert anchor.cost.rows == spy.rows <= limit
        assert (anchor.status, anchor.stop_reason) in {
            ("found", "certified"),
            ("not_reached", "max_samples"),
        }
        assert anchor.rule.matches(denied_row).all()
    assert limit > 100 or anchor.stop_reason == "max_samples"


def test_max_seconds_returns_the_best_rule_so_far_and_leaves_no_trace(loans, denied_row):
    explainer = aw.TabularExplainer(loan_policy, loans)
    hurried = explainer.explain(denied_row, max_seconds=0)
    assert (hurried.status, hurried.stop_reason) == ("not_reached", "max_seconds")
    assert hurried.precision > 0.9
    assert explainer.explain(denied_row) == aw.TabularExplainer(loan_policy, loans).explain(
        denied_row
    )


@pytest.mark.parametrize(
    ("limit", "status"), [(0, "not_reached"), (1, "not_reached"), (2, "found")]
)
def test_max_conditions(loans, denied_row, limit, status):
    explainer = aw.TabularExplainer(loan_policy, loans)
    anchor = explainer.explain(denied_row, max_conditions=limit)
    assert (anchor.status, len(anchor.rule)) == (status, limit)
    assert anchor.stop_reason == ("certified" if status == "found" else "max_conditions")


@pytest.mark.parametrize("call", [0, 1, 2])
def test_an_interrupt_at_any_call_leaves_the_explainer_usable(
    spied, loan_explainer, denied_row, call
):
    _, explainer = spied

    def interrupt(progress):
        if progress.calls == call:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        explainer.explain(denied_row, progress=interrupt)
    assert explainer.explain(denied_row).evidence == loan_explainer.explain(denied_row).evidence


def test_progress_names_each_stage_on_a_wide_table():
    data, stages = np.random.default_rng(0).random((2000, 100)), []
    explainer = aw.TabularExplainer(lambda x: x[:, 7] + x[:, 70] > 1, data)
    anchor = explainer.explain(data[0], progress=lambda progress: stages.append(progress.stage))
    assert list(dict.fromkeys(stages)) == [
        "sampling around the input",
        "comparing rules",
        "testing the rule",
        "making examples",
    ]
    assert len(stages) == anchor.cost.calls <= 8


@pytest.mark.parametrize("sampler", ["perturbed", "realistic", "observed"])
def test_the_checks_of_a_new_row_take_no_call_of_their_own(loans, denied_row, sampler):
    starts = []
    aw.TabularExplainer(loan_policy, loans).explain(
        denied_row, sampler=sampler, progress=starts.append
    )
    assert "checking the model" not in [start.stage for start in starts]


def test_a_slow_run_prints_its_progress(loans, denied_row, capsys, monkeypatch):
    loan_explainer = aw.TabularExplainer(loan_policy, loans)
    monkeypatch.setattr("anchors_widget.model.run._PATIENCE", 0)
    loan_explainer.explain(denied_row)
    assert "Testing the rule" in "".join(capsys.readouterr())
    loan_explainer.explain(denied_row, progress=False)
    assert not "".join(capsys.readouterr())


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"threshold": 95}, ValueError, r"threshold .* 0.5 to 0.999; got 95.*Did you mean 0.95"),
        ({"threshold": 1.0}, ValueError, "threshold .* got 1.0"),
        ({"threshold": "high"}, TypeError, "threshold .* got 'high'"),
        ({"confidence": 1}, ValueError, "confidence .* got 1"),
        ({"max_samples": 0}, ValueError, "max_samples .* got 0"),
        ({"max_conditions": 1.5}, TypeError, "max_conditions .* got 1.5"),
        (
            {"sampler": "real"},
            ValueError,
            "sampler .* 'perturbed', 'realistic', 'observed'; got 'real'",
        ),
        ({"tau": 0.1}, TypeError, "tau"),
    ],
)
def test_a_wrong_option_fails_before_the_model_is_called(
    spied, denied_row, options, error, message
):
    spy, explainer = spied
    with pytest.raises(error, match=message):
        explainer.explain(denied_row, **options)
    assert not spy.batches


def test_stability_is_the_overlap_of_the_rows_covered_under_other_seeds(
    loan_pipeline, loan_explainer, loans, denied_row
):
    stability = loan_explainer.stability(denied_row, n_seeds=3)
    assert stability.anchors[0] == loan_explainer.explain(denied_row)
    assert [anchor.settings.random_state for anchor in stability.anchors] == [0, 1, 2]
    assert stability.anchors[2] == aw.TabularExplainer(
        loan_pipeline, loans, random_state=2
    ).explain(denied_row)
    a, b, c = (anchor.rule.matches(loans) for anchor in stability.anchors)
    overlaps = [(x & y).sum() / (x | y).sum() for x, y in [(a, b), (a, c), (b, c)]]
    assert stability.overlap == pytest.approx(np.mean(overlaps))
    assert stability.features["credit_score"] == 3


def test_the_observed_sampler_keeps_to_the_limits_too():
    data, spy = np.random.default_rng(0).random((20_000, 3)), Spy(lambda x: x[:, 0] > 0.5)
    explainer = aw.TabularExplainer(spy, data)
    spy.forget()
    limited = explainer.explain(data[0], sampler="observed", max_samples=2000)
    assert limited.cost.rows == spy.rows <= 2000
    assert explainer.explain(data[0], sampler="observed").cost.rows > 10_000
    assert explainer.explain(data[0], sampler="observed", max_samples=2000) == limited
    hurried = explainer.explain(data[0], sampler="observed", max_conditions=0, max_seconds=0)
    assert hurried.stop_reason == "max_seconds"
