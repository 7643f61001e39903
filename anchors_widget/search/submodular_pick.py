"""The submodular pick: a few rules that together cover the most rows."""

import numpy as np

from anchors_widget._utils.arrays import Bools, Floats, Ints
from anchors_widget.search import config


def _class_weights(classes: Ints) -> Floats:
    """Halfway between counting rows and counting classes, so that a rare class gets its share."""
    return np.asarray(1 / np.sqrt(np.bincount(classes)[classes]), dtype=np.float32)


def pick_precise_rules(
    covers: Bools, rule_classes: Ints, row_classes: Ints, count: int, threshold: float
) -> list[int]:
    """Charge more for a wrong row until the rules together are precise enough, or else at most.

    Rules overlap where they are right, so together they are less precise than each alone.
    """
    for cost in config.PICK_WRONG_ROW_COSTS:
        chosen = pick_rules(covers, rule_classes, row_classes, count, cost)
        covered = covers[chosen].any(axis=0)
        is_wrong = rule_classes[chosen][covers[chosen].argmax(axis=0)] != row_classes
        if is_wrong[covered].sum() <= config.PICK_FLIP_SHARE * (1 - threshold) * covered.sum():
            break
    return chosen


def pick_rules(
    covers: Bools, rule_classes: Ints, row_classes: Ints, count: int, wrong_row_cost: float = 2
) -> list[int]:
    """Choose greedily, then swap while that helps. Returns rules in the order to list them.

    That is class by class, and otherwise by what each adds, most first.
    `covers` has a row for each rule and a column for each row of data. Every class that has a rule
    gets one, as far as `count` allows, and no further rule is taken that adds next to nothing.
    """
    right = rule_classes[:, None] == row_classes
    weights = _class_weights(row_classes)
    row_gains = np.where(right, weights, -wrong_row_cost * weights) * covers

    speaks_for = covers & right
    least = np.maximum(config.PICK_LEAST_SHARE * right.sum(axis=1), config.PICK_LEAST_ROWS)

    def gains(chosen: list[int], places_left: int) -> Floats:
        gain: Floats = row_gains @ (~covers[chosen].any(axis=0)).astype(np.float32)
        lacking = ~np.isin(rule_classes, rule_classes[chosen])
        gain[chosen] = -np.inf
        adds = np.count_nonzero(speaks_for[:, ~covers[chosen].any(axis=0)], axis=1)
        gain[(adds < least) & ~lacking] = -np.inf
        if len(set(rule_classes[lacking])) >= places_left:
            gain[~lacking] = -np.inf
        # A class's first rule is taken even if it adds nothing.
        return np.where(lacking, np.maximum(gain, 1e-9), gain)

    chosen: list[int] = []
    while len(chosen) < count and (gain := gains(chosen, count - len(chosen))).max() > 0:
        chosen.append(int(gain.argmax()))
    for _ in range(config.PICK_SWAP_PASSES):
        for place in range(len(chosen)):
            gain = gains(chosen[:place] + chosen[place + 1 :], 1)
            if gain.max() > gain[chosen[place]] + 1e-6:
                chosen[place] = int(gain.argmax())

    ordered: list[int] = []
    while chosen:
        rivals = [rule for rule in chosen if rule_classes[rule] in rule_classes[ordered]] or chosen
        adds = (covers[rivals] & ~covers[ordered].any(axis=0)).sum(axis=1)
        chosen.remove(best := rivals[int(adds.argmax())])
        if adds.max() >= least[best] or rule_classes[best] not in rule_classes[ordered]:
            ordered.append(best)
    return ordered
