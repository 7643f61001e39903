from decimal import Decimal

import numpy as np
import pytest

from anchors_widget._utils.formatting import (
    exact_percent,
    format_cell,
    format_value,
    percent,
    rounded,
)

KINDS = [float, np.float64, np.float32, round, lambda number: Decimal(repr(number))]


@pytest.mark.parametrize("feature", ["loan", "income_per_year", "yearly_fee", "years_of_pay", 3])
def test_every_amount_has_its_thousands_marked(feature):
    texts = [format_cell(feature, value) for value in (999, 1000, 2000.5, -2000, 10_075)]
    assert texts == ["999", "1,000", "2,000.5", "-2,000", "10,075"]


@pytest.mark.parametrize("feature", ["year", "birth_year", "YearBuilt", "YrSold", "vintage"])
def test_a_year_has_no_comma(feature):
    texts = [format_cell(feature, value) for value in (1990, 2005.0, 12_000, 1_500_000, "1,990")]
    assert texts == ["1990", "2005", "12,000", "1,500,000", "1,990"]


def read(text):
    return Decimal(text.replace(",", "").removesuffix("%")) / (100 if "%" in text else 1)


def exactly(number):
    return Decimal(str(number))


def close_numbers(rng, size):
    """Of one random type and magnitude, with gaps of every size down to none."""
    centre = rng.choice([-1, 1]) * 10 ** rng.uniform(-12, 18)
    centre = float(f"{centre:.{rng.choice([1, 3, 17])}g}")
    gaps = rng.choice([-1, 0, 1, 1], size) * 10 ** rng.uniform(-17, 0, size)
    return list(map(KINDS[rng.integers(len(KINDS))], (centre * (1 + gaps)).tolist()))


@pytest.mark.parametrize("seed", range(4))
def test_printed_numbers_compare_as_the_real_ones_do(seed):
    rng = np.random.default_rng(seed)
    for _ in range(500):
        *values, bound = close_numbers(rng, 4)
        printed = [read(format_value(rounded(v, bounds=[bound], among=values))) for v in values]
        pairs = list(zip([*printed, exactly(bound)], map(exactly, [*values, bound]), strict=True))
        for shown, real in pairs:
            assert abs(shown - real) <= abs(real) / 200
            assert [shown.compare(a) for a, _ in pairs] == [real.compare(b) for _, b in pairs]


@pytest.mark.parametrize("seed", range(4))
def test_a_printed_change_reaches_the_new_value_and_is_about_its_real_size(seed):
    rng = np.random.default_rng(seed)
    for _ in range(500):
        old, new = close_numbers(rng, 2)
        start, end = (
            read(format_value(each))
            for each in (rounded(old, among=[new]), rounded(new, away_from=old))
        )
        if change := exactly(new) - exactly(old):
            assert (end - exactly(new)) / change >= 0
            assert Decimal("0.5") < (end - start) / change < 2


@pytest.mark.parametrize("seed", range(4))
def test_a_printed_share_is_on_its_own_side_of_the_threshold(seed):
    rng = np.random.default_rng(seed)
    for _ in range(500):
        threshold = round(rng.uniform(0.5, 0.99), int(rng.integers(2, 7)))
        share = threshold + rng.choice([-1, 0, 1]) * 10 ** rng.uniform(-9, -2.1)
        assert read(exact_percent(threshold)) == exactly(threshold)
        side = exactly(share).compare(exactly(threshold))
        near, below, above = (
            read(percent(share, int(rng.integers(2)), bounds=[threshold], away_from=origin))
            for origin in (None, 1, 0)
        )
        assert [each.compare(exactly(threshold)) for each in (near, below, above)] == [side] * 3
        assert below <= exactly(share) <= above


@pytest.mark.parametrize("value", [None, float("inf"), "0.123456789", True, 10**30 + 1, 1234.56])
def test_only_long_fractions_are_rounded(value):
    assert rounded(value, bounds=[None, "a", float("nan")]) == value
