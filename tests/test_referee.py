"""The benchmark's referee, on models whose precision can be worked out on paper."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.referee import Array, Condition, Referee, is_broken, matches

# Every pair of digits once, so that shares are exact.
GRID = np.array([(a, b) for a in range(10) for b in range(10)], dtype=float)
ROW = np.array([[9.0, 9.0]])


def both_high(rows: Array) -> Array:
    return (rows[:, 0] >= 5) & (rows[:, 1] >= 2)


@pytest.mark.parametrize(
    ("rule", "precision", "covered", "agreeing"),
    [
        ([], 0.4, 100, 40),
        ([Condition(0, low=4)], 0.8, 50, 40),
        ([Condition(0, low=4, low_closed=True)], 2 / 3, 60, 40),
        ([Condition(0, allowed=(5, 9)), Condition(1, excluded=(0, 1))], 1.0, 16, 16),
    ],
)
def test_known_scores(rule: list[Condition], precision: float, covered: int, agreeing: int) -> None:
    score = Referee(both_high, GRID, GRID).score(rule, ROW)
    assert score.precision == pytest.approx(precision, abs=0.01)
    assert (score.test_covered, score.test_agreeing) == (covered, agreeing)
    assert score.coverage == covered / 100


def test_a_mere_correlate_is_precise_on_real_rows_only() -> None:
    twins = GRID[GRID[:, 0] == GRID[:, 1]]
    score = Referee(lambda rows: rows[:, 0] >= 5, twins, twins).score([Condition(1, low=4)], ROW)
    assert score.precision == pytest.approx(0.5, abs=0.01)
    assert score.test_agreeing == score.test_covered


def test_cells_that_pass_are_kept() -> None:
    twins = GRID[GRID[:, 0] == GRID[:, 1]]
    sample = Referee(both_high, twins, twins).draw([Condition(1, low=4)], ROW)
    kept = sample[sample[:, 0] >= 5]
    assert (kept[:, 0] == kept[:, 1]).all()


def test_the_row_is_the_donor_of_last_resort() -> None:
    sample = Referee(both_high, GRID, GRID).draw([Condition(0, low=20)], np.array([[25.0, 3.0]]))
    assert (sample[:, 0] == 25).all()


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        (Condition(0, excluded=("a",)), [False, True, False]),
        (Condition(0, allowed=("a",), missing=True), [True, False, True]),
        (Condition(0, allowed=(), missing=True), [False, False, True]),
        (Condition(1), [True, False, True]),
        (Condition(1, high=2, high_closed=False), [True, False, False]),
    ],
)
def test_empty_cells_pass_only_when_admitted(condition: Condition, expected: list[bool]) -> None:
    frame = pd.DataFrame({"kind": ["a", "b", None], "size": [1.0, np.nan, 2.0]})
    assert condition.matches(frame).tolist() == expected
    referee = Referee(lambda rows: np.zeros(len(rows)), frame, frame)
    sample = referee.draw([condition], frame[expected].head(1), 100)
    assert matches([condition], sample).all()


def test_a_rule_that_the_row_fails_is_refused() -> None:
    with pytest.raises(ValueError, match="does not satisfy"):
        Referee(both_high, GRID, GRID).score([Condition(0, high=3)], ROW)


def test_spare_conditions() -> None:
    rule = [Condition(0, low=4), Condition(1, low=1)]
    assert not Referee(both_high, GRID, GRID).has_spare_condition(rule, ROW, 0.97)
    assert Referee(lambda rows: rows[:, 0] >= 5, GRID, GRID).has_spare_condition(rule, ROW, 0.97)


def test_only_a_claim_well_under_the_threshold_is_broken() -> None:
    assert is_broken(claimed=True, precision=0.946, threshold=0.95)
    assert not is_broken(claimed=True, precision=0.948, threshold=0.95)
    assert not is_broken(claimed=False, precision=0.5, threshold=0.95)
