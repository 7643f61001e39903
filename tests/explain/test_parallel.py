import os
import threading

import numpy as np
import pytest

import anchors_widget as aw
from tests.support.models import Spy, loan_policy


@pytest.fixture(scope="module")
def one_by_one(loan_explainer, loans):
    return [loan_explainer.explain(loans.iloc[position]) for position in range(12)]


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_any_number_of_workers_gives_the_anchors_of_explain(
    loan_explainer, loans, one_by_one, n_jobs
):
    assert list(loan_explainer.explain_many(loans[:12], n_jobs=n_jobs)) == one_by_one


def test_rows_share_calls_on_the_callers_thread_within_the_batch_size(loans, capsys):
    spy, threads = Spy(loan_policy), threading.active_count()
    explainer = aw.TabularExplainer(spy, loans, batch_size=5000)
    spy.forget()
    anchors = explainer.explain_many(loans[:8], progress=False)
    assert len(spy.batches) < sum(anchor.cost.calls for anchor in anchors) / 2
    assert spy.rows - len(spy.batches[0]) == sum(anchor.cost.rows for anchor in anchors)
    assert max(map(len, spy.batches)) <= 5000
    assert all((batch.dtypes == loans.dtypes).all() for batch in spy.batches)
    assert spy.threads == {threading.current_thread()}
    assert threading.active_count() <= threads + 1  # tqdm may start its monitor


def test_a_progress_bar_counts_the_rows(loan_explainer, loans, capsys):
    loan_explainer.explain_many(loans[:3])
    assert "3/3" in "".join(capsys.readouterr())


def choking_on_a_zero_score(trouble):
    def model(rows):
        if (rows["credit_score"] == 0).any():
            trouble()
        return rows["credit_score"] > 640

    return model


def with_a_zero_score(loans, position):
    rows = loans[:6].copy()
    rows.loc[position, "credit_score"] = 0
    return rows


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_row_that_fails_is_reported_and_the_rest_are_kept(loans, n_jobs):
    explainer = aw.TabularExplainer(choking_on_a_zero_score(lambda: 1 / 0), loans)
    with pytest.warns(UserWarning, match="1 of 6 rows failed.*position 2.*ZeroDivisionError"):
        anchors = explainer.explain_many(with_a_zero_score(loans, 2), n_jobs=n_jobs)
    assert list(anchors.failures) == [2]
    assert [anchor is None for anchor in anchors] == [False, False, True, False, False, False]
    assert anchors[3] == explainer.explain(loans.iloc[3])
    assert anchors.to_frame()["status"].tolist() == ["found", "found", "failed", *["found"] * 3]
    assert aw.Anchors.from_jsonl(anchors.to_jsonl()).failures == anchors.failures


@pytest.mark.slow
def test_a_row_that_kills_its_worker_is_the_only_one_lost(loans):
    explainer = aw.TabularExplainer(choking_on_a_zero_score(lambda: os._exit(1)), loans)
    with pytest.warns(UserWarning, match="1 of 6 rows failed"):
        anchors = explainer.explain_many(with_a_zero_score(loans, 0), n_jobs=2)
    assert list(anchors.failures) == [0]


def test_when_every_row_fails_that_is_an_error(loan_explainer, loans):
    with pytest.raises(ValueError, match=r"None of the 3 rows.*missing the columns \['income'\]"):
        loan_explainer.explain_many(loans[:3].drop(columns="income"))


def test_an_interrupt_keeps_what_is_finished(loans):
    def interrupt():
        raise KeyboardInterrupt

    explainer = aw.TabularExplainer(choking_on_a_zero_score(interrupt), loans)
    rows = loans[:30].copy()
    rows.loc[20, "credit_score"] = 0
    with pytest.warns(UserWarning, match="Interrupted after 16 of 30"):
        anchors = explainer.explain_many(rows)
    assert anchors.interrupted
    assert anchors == explainer.explain_many(rows[:16])


def test_a_model_refitted_in_place_is_noticed(loans):
    cut = [640]
    explainer = aw.TabularExplainer(lambda rows: rows["credit_score"] > cut[0], loans)
    cut[0] = 700
    assert {str(a.rule)[-3:] for a in explainer.explain_many(loans[:8])} == {"700"}


def test_the_result_as_a_frame_and_as_json_lines(loan_explainer, loans):
    anchors = loan_explainer.explain_many(loans[5:9])
    frame = anchors.to_frame()
    assert frame.index.tolist() == [5, 6, 7, 8]
    assert frame["coverage"].tolist() == [anchor.coverage for anchor in anchors]
    lines = anchors.to_jsonl().splitlines()
    assert [aw.Anchor.from_json(line) for line in lines] == list(anchors)
    with pytest.raises(ValueError, match="Line 2 cannot be read"):
        aw.Anchors.from_jsonl(f"{lines[0]}\n{lines[1][:99]}")


def test_arrays_and_no_rows():
    data = np.random.default_rng(0).random((500, 3))
    explainer = aw.TabularExplainer(lambda x: x[:, 0] > 0.5, data)
    assert explainer.explain_many(data[:3]) == [explainer.explain(row) for row in data[:3]]
    assert explainer.explain_many(data[:0]).to_frame().empty
