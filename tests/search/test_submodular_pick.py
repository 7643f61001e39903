import numpy as np

from anchors_widget.tabular.summary import pick_precise_rules, pick_rules


def covering(*spans, rows=100):
    return np.array([np.isin(np.arange(rows), span) for span in spans])


def test_a_swap_mends_a_greedy_first_choice():
    covers = covering(range(20, 80), range(50), range(50, 100))
    assert sorted(pick_rules(covers, np.zeros(3, int), np.zeros(100, int), 2)) == [1, 2]


def test_a_rule_that_adds_nothing_is_left_out():
    covers = covering(range(30), range(60))
    assert pick_rules(covers, np.zeros(2, int), np.zeros(100, int), 5) == [1]


def test_a_rare_class_gets_a_rule():
    covers = covering(range(50), range(50, 99), range(99, 100))
    assert pick_rules(covers, np.array([0, 0, 1]), np.arange(100) // 99, 2) == [0, 2]


def test_a_rule_that_is_often_wrong_loses_to_a_smaller_right_one():
    covers = covering(range(80), range(40))
    assert pick_rules(covers, np.zeros(2, int), np.arange(100) // 50, 1) == [1]


def test_rules_that_together_fall_under_the_threshold_are_not_all_picked():
    # Each is right on 97 of 100 rows, of which 85 are the same for all.
    covers, rows = np.zeros((5, 290), dtype=bool), np.arange(290) // 160  # classes of one size
    for rule in range(5):
        covers[rule, :85] = covers[rule, 85 + 15 * rule : 100 + 15 * rule] = True
        rows[85 + 15 * rule : 88 + 15 * rule] = 1
    classes = np.zeros(5, dtype=int)
    assert len(pick_precise_rules(covers, classes, rows, 5, threshold=0.8)) == 5
    assert len(pick_precise_rules(covers, classes, rows, 5, threshold=0.95)) == 1
