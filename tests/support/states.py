"""A widget in each state that the front end can draw."""

import numpy as np
import pandas as pd

import anchors_widget as aw
from tests.support.models import (
    fit_loan_pipeline,
    has_red_square,
    loan_policy,
    not_bad,
    red_square_image,
    synthetic_reviews,
)

QUIET = {"precompute": False}


def _loans():
    X, y = aw.make_loans(3000)
    return X, fit_loan_pipeline(X, y), X.query("credit_score < 600 and debt_to_income > 0.42")


def found():
    X, model, denied = _loans()
    return aw.explore(model, X, denied)


def edited():
    widget = found()
    widget.changes = {"late_payments": 4}
    widget.rule = "credit_score <= 640 and housing != 'own' and applied_on > '2023-06-01'"
    widget.expanded = ["features", "flips", "help", "warnings", "facts"]
    return widget


def narrow():
    X, _, denied = _loans()
    row = {**denied.iloc[0], "purpose": "yacht"}
    return aw.explore(lambda rows: rows["purpose"] == "yacht", X, row, **QUIET)


def unconditional():
    X, _, denied = _loans()
    return aw.explore(
        lambda rows: np.where(rows["income"] > 2e5, "gold", "plain"), X, denied.iloc[0], **QUIET
    )


def not_reached():
    X, _, denied = _loans()
    return aw.explore(loan_policy, X, denied.iloc[0], max_conditions=1)


def observed():
    X, model, _ = _loans()
    return aw.explore(model, X, X.iloc[0], sampler="observed", examples=False, **QUIET)


def wide():
    names = [f"sensor_{number:03}_rolling_mean_of_the_last_ninety_days" for number in range(500)]
    X = pd.DataFrame(np.random.default_rng(0).random((1000, 500)), columns=names)
    row = X.iloc[0].clip(lower=0.5)
    return aw.explore(lambda rows: (rows[names[:12]] > 0.2).all(axis=1), X, row, **QUIET)


def regressor():
    X, _, denied = _loans()
    row = {**denied.iloc[0], "income": 150_000}
    return aw.explore(
        lambda rows: 2.1 * rows["income"].fillna(0) + 10.5 * rows["credit_score"],
        X,
        row,
        target="limit",
        output="score",
        **QUIET,
    )


def text():
    explainer = aw.TextExplainer(not_bad, synthetic_reviews()[0])
    return aw.AnchorWidget(explainer, ["Honestly, the plot is not bad at all.", "It is dull."])


def image():
    return aw.AnchorWidget(aw.ImageExplainer(has_red_square), red_square_image(), **QUIET)


def summary():
    X, model, _ = _loans()
    return aw.SummaryWidget(aw.TabularExplainer(model, X), X[:24], n_rules=5, progress=False)


STATES = [
    found,
    edited,
    narrow,
    unconditional,
    not_reached,
    observed,
    wide,
    regressor,
    text,
    image,
    summary,
]
