import base64
import csv
import gzip
import pickle
import re

import openpyxl
import pandas as pd
import pytest

import anchors_widget as aw
from tests.support import reviews


@pytest.fixture(scope="module")
def explainer():
    return reviews.explainer()


@pytest.fixture(scope="module")
def review(explainer):
    with pytest.warns(UserWarning, match="1 of 6 rows failed"):
        return explainer.review(reviews.rows(), y=reviews.TRUTH, progress=False)


def everything_in(path):
    html = path.read_text("utf-8")
    packed = re.findall(r'id="aw-data[-\d]*">([^<]*)', html)
    return html + "".join(gzip.decompress(base64.b64decode(each)).decode() for each in packed)


def test_each_case_has_what_the_single_calls_give(explainer, review):
    for case, (_, row) in zip(review[:5], reviews.rows().iterrows(), strict=False):
        assert case.anchor == explainer.explain(row)
        assert case.reasons == explainer.reasons(row)
        assert case.counterfactuals == explainer.counterfactuals(row)
    assert list(review.failures) == [5]
    assert review.summary.anchors


def test_the_frame_has_a_line_for_each_row_under_its_own_index(review):
    frame = review.to_frame()
    pd.testing.assert_index_equal(frame.index, reviews.rows().index)
    line = frame.loc["007"]
    assert (line.prediction, line.truth, line.is_right) == ("declined", "approved", False)
    assert line.score == pytest.approx(1100 / 1500)
    assert aw.Rule(line.rule) == review[2].anchor.rule
    assert "employed = not stated" in line.reasons
    assert line.counterfactual.startswith("“approved” if ")
    assert frame["status"].iloc[-1] == "failed"
    assert "negative debt" in frame["error"].iloc[-1]


def test_accuracy_is_counted_on_the_reviewed_rows(review):
    accuracy = review[0].accuracy
    assert (accuracy.overall.hits, accuracy.overall.total) == (4, 5)
    assert accuracy.covered.total == review[0].anchor.rule.matches(reviews.rows()[:5]).sum()


def test_each_letter_has_the_reasons_and_the_changes_in_the_readers_terms(review):
    letters = review.describe()
    assert len(letters) == 6
    assert "1. Monthly debt: $900" in letters[0]
    assert "it would have been “approved”" in letters[0]
    assert "emp_unk" not in letters[2]
    assert letters[5] == "This case could not be explained."
    assert "Your debt: $900" in review.describe(names={"debt": "Your debt"})[0]


def test_a_review_is_stored_whole(review):
    assert aw.Review.from_json(review.to_json()) == review == pickle.loads(pickle.dumps(review))


@pytest.mark.slow
def test_workers_give_the_same_review(explainer, review):
    with pytest.warns(UserWarning, match="failed"):
        other = explainer.review(reviews.rows(), y=reviews.TRUTH, n_jobs=2, progress=False)
    assert other[:5] == review[:5]
    assert other.summary == review.summary


def test_an_interrupt_keeps_the_finished_cases():
    rows = reviews.applicants().head(10).assign(debt=[500] * 9 + [123_456])

    def model(table):
        if (table["debt"] == 123_456).any():
            raise KeyboardInterrupt
        return reviews.risk(table)

    with pytest.warns(UserWarning, match="Interrupted after 8 of 10"):
        review = aw.TabularExplainer(model, reviews.applicants()).review(rows, progress=False)
    assert review.interrupted
    assert review.to_frame().index.equals(rows.index[:8])


def test_a_case_keeps_its_anchor_when_its_counterfactuals_fail(explainer, monkeypatch, tmp_path):
    def fail(*_):
        raise RuntimeError("no luck")
        yield

    monkeypatch.setattr(aw.TabularExplainer, "_find_changes", fail)
    with pytest.warns(UserWarning, match="1 of 1 rows failed"):
        review = explainer.review(reviews.rows()[:1], progress=False)
    assert (review[0].anchor.status, review[0].counterfactuals) == ("found", None)
    assert review.failures == {0: "RuntimeError: no luck"}
    assert "no luck" in review.save(tmp_path / "review.html").read_text("utf-8")


def test_no_other_rows_value_is_written(review, tmp_path):
    def others(text):
        found = {int(each.replace(",", "")) for each in re.findall(r"\b7,?0\d\d,?\d{3}\b", text)}
        return found & set(reviews.applicants()["secret"][6:])

    assert not others(everything_in(review.save(tmp_path / "all.html")))
    assert not others(everything_in(review.save(tmp_path / "own.html", examples=False)))
    assert not others(review.to_json(examples=False))
    assert not others(review.save_table(tmp_path / "own.csv", examples=False).read_text("utf-8"))


def test_in_a_spreadsheet_text_stays_text(review, tmp_path):
    sheet = openpyxl.load_workbook(review.save_table(tmp_path / "review.xlsx")).active
    assert [cell.value for cell in sheet["A"]] == ["applicant", *reviews.rows().index]
    assert not [cell for row in sheet for cell in row if cell.data_type == "f"]
    assert sheet["C2"].value == pytest.approx(0.6)
    with review.save_table(tmp_path / "review.csv").open(encoding="utf-8-sig") as file:
        lines = list(csv.DictReader(file))
    assert lines[1]["applicant"] == "'=cmd()"
    assert "Monthly debt" in lines[0]["rule"]
    assert len(reviews.rows()[:1].query(lines[0]["query"])) == 1
    with pytest.raises(ValueError, match=r"\.xlsx or \.csv"):
        review.save_table(tmp_path / "review.html")


def test_bad_input_is_refused_before_any_work(explainer):
    with pytest.raises(ValueError, match="at least one row"):
        explainer.review(reviews.rows()[:0])
    with pytest.raises(ValueError, match="one value for each of the 6 rows"):
        explainer.review(reviews.rows(), y=[1])
    with pytest.raises(ValueError, match="the model's outcomes"):
        explainer.review(reviews.rows(), y=["yes"] * 6)
