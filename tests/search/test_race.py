import numpy as np
import pytest

from anchors_widget.rules.count import Count
from anchors_widget.search.budget import Plan
from anchors_widget.search.proposer import Proposal
from anchors_widget.search.race import Race

ALPHA = 0.035


@pytest.fixture
def race():
    return Race(Plan(0.95, 0.95), {})


def sample(race, sizes):
    """A rule is named by its flip rate, and flips just that often."""
    for rate, size in sizes.items():
        race.record(rate, Count(size - round(rate * size), size))
    return sizes


def test_a_bad_rule_is_ruled_out_and_its_samples_go_to_the_others(race):
    rounds = [sample(race, race.share_out({0.01: 2, 0.06: 1, 0.3: 1}, 600)) for _ in range(2)]
    # The rule at 0.06 is bad too, but its samples cannot show that yet.
    assert rounds == [{0.01: 300, 0.06: 150, 0.3: 150}, {0.01: 400, 0.06: 200}]
    assert race.counts == {0.01: Count(693, 700), 0.06: Count(329, 350), 0.3: Count(105, 150)}
    assert [race.is_ruled_out(rule) for rule in (0.01, 0.06, 0.3)] == [False, False, True]


def test_a_retired_rule_gets_no_samples(race):
    race.retired.add(0.01)
    assert race.share_out({0.01: 1}, 600) == {}
    assert race.ranked([Proposal(0.01, 0.01, 0)], ALPHA) == []


def test_samples_outweigh_the_surrogate_as_they_grow(race):
    hopeful, rates = Proposal(0.045, 0.01, 0), []
    for size in (0, 400, 40_000):
        sample(race, {0.045: size})
        rates.append(race.posterior(hopeful)[0])
    assert rates == pytest.approx([0.01, 0.026, 0.045], abs=0.001)
    assert (
        race.chance_of_passing(hopeful, ALPHA)
        < 0.3
        < 0.99
        < race.chance_of_passing(Proposal(0, 0.01, 0), ALPHA)
    )


def test_the_leader_trades_coverage_against_the_chance_of_passing(race, monkeypatch):
    def leader(flip_rate, coverage):
        rivals = [
            Proposal("safe", 0.01, np.log(0.1)),
            Proposal("bold", flip_rate, np.log(coverage)),
        ]
        return race.ranked(rivals, ALPHA)[0].candidate

    assert race.chance_of_passing(Proposal("bold", 0.036, 0), ALPHA) == pytest.approx(0.7, abs=0.05)
    assert leader(0.036, 0.2) == "bold"
    assert leader(0.036, 0.11) == "safe"
    assert leader(0.06, 1.0) == "safe"  # no coverage makes up for a long shot
    monkeypatch.setattr("anchors_widget.search.race._CHANCE_WEIGHT", 0)
    assert leader(0.036, 0.11) == "bold"
