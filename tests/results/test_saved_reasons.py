"""Stored reasons and counterfactuals open whole. Each pickle has one, and the records within it."""

import pickle

import anchors_widget as aw
from tests.results.saved_results import SAVED


def both_forms(kind, name):
    result, *records = pickle.loads((SAVED / f"{name}-v1.pickle").read_bytes())
    assert kind.from_json((SAVED / f"{name}-v1.json").read_bytes()) == result
    assert "“denied”" in result.describe()
    return result, records


def test_reasons():
    reasons, records = both_forms(aw.Reasons, "reasons")
    assert records == [reasons[0], reasons.model_score]
    assert (reasons[0].feature, reasons.model_score.cutoffs) == ("credit_score", (540,))


def test_counterfactuals():
    found, records = both_forms(aw.Counterfactuals, "counterfactuals")
    assert records == [found[0], found[0].differences[0], found.flip_points[0]]
    assert (found[0].changes, found[0].prediction) == ({"credit_score": 631}, "approved")
