"""Reasons for many rows in one frame, and the marks on protected columns. Synthetic data."""

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import anchors_widget as aw
from tests.support.models import Spy

DATA = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 4)), columns=list("abcd"))
DATA = DATA.set_axis(pd.Index(range(1000, 1400), name="applicant"))
MEANS = DATA[DATA.sum(axis=1) <= 0].mean()


def total(rows):
    return rows.a + rows.b + rows.c + rows.d


def with_effects(*effects):
    return (MEANS + list(effects)).to_frame().T


@pytest.mark.parametrize("options", [{}, {"budget": 500}])
def test_they_are_each_rows_reasons_under_its_own_index(options):
    explainer = aw.TabularExplainer(lambda d: total(d) + d.a * d.b * d.c, DATA, **options)
    rows = DATA.iloc[[7, 3, 3, 20]]
    frame = explainer.reason_codes(rows, n=2, progress=False)
    assert " ".join(frame) == "prediction score reason_1 reason_2 value_1 value_2 near_tie error"
    pd.testing.assert_index_equal(frame.index, rows.index)
    for (_, row), coded in zip(rows.iterrows(), frame.itertuples(), strict=True):
        reasons = explainer.reasons(row, n=2)
        listed = [(coded.reason_1, coded.value_1), (coded.reason_2, coded.value_2)]
        assert [pair for pair in listed if pair[0]] == [(r.feature, r.value) for r in reasons]
        assert (coded.prediction, coded.score) == (reasons.prediction, reasons.model_score.value)
    with joblib.parallel_config("threading"):
        assert explainer.reason_codes(rows, n=2, n_jobs=2, progress=False).equals(frame)
    assert list(explainer.reason_codes(DATA[:0], n=2, progress=False)) == list(frame)


def test_rows_share_the_calls_for_a_classifiers_scores():
    class Counting(LogisticRegression):
        calls = 0

        def decision_function(self, rows):
            self.calls += 1
            return super().decision_function(rows)

    model = Counting().fit(DATA, total(DATA) > 0)
    explainer, model.calls = aw.TabularExplainer(model, DATA), 0
    explainer.reason_codes(DATA[:16], progress=False)
    assert model.calls < 16


def test_features_that_share_a_code_are_added_up():
    explainer, row = aw.TabularExplainer(total, DATA, cutoffs=0), with_effects(3, 2, 2, -1)
    codes = {"a": 1, "b": 20, "c": 20, "d": 4, "unused": 5}
    [coded] = explainer.reason_codes(row, codes=codes, progress=False).itertuples()
    assert (coded.reason_1, coded.reason_2, coded.reason_3) == (20, 1, None)
    assert (coded.value_1, coded.value_2) == ({"b": row.b[0], "c": row.c[0]}, row.a[0])


@pytest.mark.parametrize(
    ("codes", "message"),
    [({"a": 1, "c": 3, "d": 4}, r"lacks \['b'\]"), (["a"], "a dict"), ({"a": None}, "a dict")],
)
def test_bad_codes_are_refused_before_any_work(codes, message):
    model = Spy(total)
    explainer = aw.TabularExplainer(model, DATA)
    model.batches.clear()
    with pytest.raises((TypeError, ValueError), match=message):
        explainer.reason_codes(DATA, codes=codes)
    assert not model.batches


def test_a_group_takes_its_own_code_or_the_one_that_its_columns_share():
    explainer = aw.TabularExplainer(total, DATA, cutoffs=0, groups={"ab": ["a", "b"]})
    for codes in ({"ab": "X"}, {"a": "X", "b": "X"}):
        codes |= {"c": "C", "d": "D"}
        assert explainer.reason_codes(with_effects(3, 2, 1, 1), codes=codes).reason_1[0] == "X"


def test_a_near_tie_at_the_last_place_is_marked():
    rows = pd.concat([with_effects(4, 2, 1.9, 0), with_effects(4, 2, 1, 0)])
    frame = aw.TabularExplainer(total, DATA, cutoffs=0).reason_codes(rows, n=2, progress=False)
    assert frame.near_tie.tolist() == [True, False]


def test_a_row_without_a_clear_reason_still_gets_one():
    lots = np.random.default_rng(0)
    explainer = aw.TabularExplainer(lambda d: lots.normal(size=len(d)), DATA, cutoffs=0)
    frame = explainer.reason_codes(DATA[:3], progress=False)
    assert frame.reason_1.notna().all()


@pytest.mark.parametrize("error", [RuntimeError, KeyboardInterrupt])
def test_finished_rows_are_kept(error):
    def model(rows):
        if (rows.a == 99).any():
            raise error
        return total(rows)

    rows = DATA[:10].assign(a=[1.0] * 9 + [99])
    with pytest.warns(UserWarning, match='see the column "error"|Interrupted after 8'):
        frame = aw.TabularExplainer(model, DATA).reason_codes(rows, progress=False)
    assert frame.reason_1.notna().tolist() == {8: [True] * 8, 10: [True] * 9 + [False]}[len(frame)]
    assert frame.error.notna().sum() == (error is RuntimeError)


def test_every_frame_marks_a_protected_reason_or_condition():
    explainer = aw.TabularExplainer(lambda d: (d.a > 1) | (d.b > 1), DATA, protected=["a"])
    rows = pd.DataFrame({"a": [2.0, -1], "b": [-1.0, 2], "c": 0.0, "d": 0.0})
    review = explainer.review(rows, n_rules=0, progress=False)
    for frame in (explainer.reason_codes(rows), review.to_frame(), review.anchors.to_frame()):
        assert frame.protected.tolist() == ["a", ""]
    assert [case.reasons.to_frame().is_protected.tolist() for case in review] == [[True], [False]]
