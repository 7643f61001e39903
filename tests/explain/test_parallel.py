import os
import threading

import joblib
import numpy as np
import polars as pl
import pytest
import sklearn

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


@pytest.mark.parametrize("failing_call", [1, 2, 3])
@pytest.mark.parametrize("count", [1, 3])
def test_one_passing_error_loses_no_row(loans, failing_call, count):
    calls = []

    def model(rows):
        if calls and not calls.pop():
            raise ConnectionError("try again")
        return loan_policy(rows)

    explainer = aw.TabularExplainer(model, loans)
    calls += [False] + [True] * (failing_call - 1)
    anchors = explainer.explain_many(loans[:count])
    assert not calls
    assert anchors == [explainer.explain(loans.iloc[position]) for position in range(count)]


def needing_pandas_output(rows):
    assert sklearn.get_config()["transform_output"] == "pandas"
    return loan_policy(rows)


@pytest.mark.parametrize(
    "backend", ["threading", "multiprocessing", pytest.param("loky", marks=pytest.mark.slow)]
)
@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_every_backend_works_under_the_callers_configuration(loans, backend):
    with sklearn.config_context(transform_output="pandas"):
        explainer = aw.TabularExplainer(needing_pandas_output, loans)
        with joblib.parallel_config(backend):
            anchors = explainer.explain_many(loans[:4], n_jobs=2)
        assert anchors == explainer.explain_many(loans[:4])


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_row_that_cannot_be_read_is_the_only_one_lost(n_jobs):
    nanoseconds = pl.Series(np.arange(60) * 10**9 + (np.arange(60) == 1))
    data = pl.DataFrame({"at": nanoseconds.cast(pl.Time), "x": range(60)})
    explainer = aw.TabularExplainer(lambda rows: rows["x"] > 30, data)
    with joblib.parallel_config("threading"), pytest.warns(UserWarning, match="1 of 3 rows failed"):
        assert list(explainer.explain_many(data[:3], n_jobs=n_jobs).failures) == [1]


def test_labels_are_known_without_reading_the_rows(loan_explainer, loans):
    rows = [loans.iloc[4][:2], loans[5:6], next(loans[6:].itertuples()), {}]
    for given, labels in ((rows, [4, 5, 6, None]), (loans[7:9], [7, 8])):
        assert loan_explainer._index_labels(loan_explainer.split(given)) == labels
