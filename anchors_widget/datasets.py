"""A synthetic table to try the package on."""

from typing import Any

import numpy as np
import pandas as pd

from anchors_widget._utils.types import Floats
from anchors_widget._utils.validation import check_integer


def make_loans(
    n_rows: int = 6000, *, random_state: int = 0
) -> "tuple[pd.DataFrame, pd.Series[Any]]":
    """Generate synthetic loan applications. No real person or lender is behind them.

    The columns mix numbers, labels, an ordered category, a flag and a date. Several are correlated,
    and two have missing values.

    Parameters
    ----------
    n_rows : int, default=6000
        The number of applications, from 1 to 10,000,000.
    random_state : int, default=0
        The seed. The same seed gives the same table.

    Returns
    -------
    X : DataFrame of shape (n_rows, 11)
        The applications.
    y : Series of shape (n_rows,)
        The decisions, "approved" or "denied", from a made-up policy with some noise.

    Examples
    --------
    >>> X, y = make_loans(1000)
    >>> X.shape, sorted(y.unique())
    ((1000, 11), ['approved', 'denied'])
    """
    size = check_integer("n_rows", n_rows, 1, 10_000_000)
    rng = np.random.default_rng(check_integer("random_state", random_state, 0))

    def noise(scale: float) -> Floats:
        return rng.normal(0, scale, size)

    age = np.clip(21 + rng.gamma(3, 6.5, size), 21, 78).astype(int)
    schooling = rng.choice(4, size, p=[0.15, 0.4, 0.33, 0.12])
    years = np.clip((age - 19) * rng.beta(1.6, 3, size), 0, None).round()
    income = np.exp(10.35 + 0.2 * schooling + 0.015 * years + noise(0.38)).round(-2)
    care = noise(1)  # This latent variable makes several columns correlated.
    late = rng.poisson(np.exp(-0.5 - 0.7 * care))
    score = np.clip(672 + 48 * care + 0.9 * (age - 40) - 9 * late + noise(28), 300, 850).astype(int)
    amount = (income * np.exp(-1.3 + noise(0.5))).round(-2)
    debt = np.clip(0.2 + 0.3 * amount / income - 0.04 * care + noise(0.09), 0.01, 0.9).round(2)
    settled = 0.04 * (age - 38) + np.log(income / 50_000) + noise(0.8)
    housing = np.select(
        [rng.random(size) < 0.07, settled < 0, settled < 1.1], ["other", "rent", "mortgage"], "own"
    )
    purpose = rng.choice(
        ["car", "home repair", "debt", "education", "business"], size, p=[0.3, 0.22, 0.28, 0.1, 0.1]
    )
    cosigner = rng.random(size) < 0.16
    risk = (
        (645 - score) / 26
        + 11 * (debt - 0.33)
        + 1.1 * np.isin(housing, ["rent", "other"])
        + 0.3 * late
        - 0.9 * np.log(income / 50_000)
        - 1.6 * cosigner
        + 0.7 * (purpose == "business")
        - 0.9
    )
    levels = ["school", "college", "bachelor", "graduate"]
    X = pd.DataFrame(
        {
            "credit_score": score,
            "debt_to_income": debt,
            "housing": housing,
            "income": np.where(rng.random(size) < 0.04, np.nan, income),
            "late_payments": late,
            "years_employed": np.where(rng.random(size) < 0.08, np.nan, years),
            "loan_amount": amount,
            "purpose": purpose,
            "education": pd.Categorical.from_codes(schooling, pd.Index(levels), ordered=True),
            "has_cosigner": cosigner,
            "applied_on": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(rng.integers(0, 730, size), "D"),
        }
    )
    denied = risk + rng.logistic(0, 0.6, size) > 0
    return X, pd.Series(np.where(denied, "denied", "approved"), name="decision")
