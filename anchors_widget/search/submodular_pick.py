"""The submodular pick: a few rules that together cover the most rows."""

import numpy as np

from anchors_widget._utils.arrays import Bools, Floats, Ints

_COST_OF_A_WRONG_ROW = 2.0  # in rows covered rightly


def class_weights(classes: Ints) -> Floats:
    """Halfway between counting rows and counting classes, so that a rare class gets its share."""
    return np.asarray(1 / np.sqrt(np.bincount(classes)[classes]), dtype=np.float32)


def pick_rules(covers: Bools, rule_classes: Ints, row_classes: Ints, count: int) -> list[int]:
    """Choose greedily, then swap while that helps. Returns rules by what each adds, most first.

    `covers` has a row for each rule and a column for each row of data. Every class that has a rule
    gets one, as far as `count` allows.
    """
    right = rule_classes[:, None] == row_classes
    weights = class_weights(row_classes)
    worth = np.where(right, weights, -_COST_OF_A_WRONG_ROW * weights) * covers

    def gains(chosen: list[int], groups: int) -> Floats:
        found: Floats = worth @ (~covers[chosen].any(axis=0)).astype(np.float32)
        lacking = ~np.isin(rule_classes, rule_classes[chosen])
        found[chosen] = -np.inf
        if len(set(rule_classes[lacking])) >= groups:
            found[~lacking] = -np.inf
        # A class's first rule is taken even if it adds nothing.
        return np.where(lacking, np.maximum(found, 1e-9), found)

    chosen: list[int] = []
    while len(chosen) < count and (offered := gains(chosen, count - len(chosen))).max() > 0:
        chosen.append(int(offered.argmax()))
    for _ in range(3):
        for place in range(len(chosen)):
            offered = gains(chosen[:place] + chosen[place + 1 :], 1)
            if offered.max() > offered[chosen[place]] + 1e-6:
                chosen[place] = int(offered.argmax())

    ordered: list[int] = []
    while chosen:
        adds = (covers[chosen] & ~covers[ordered].any(axis=0)).sum(axis=1)
        best = chosen.pop(int(adds.argmax()))
        if adds.max() or rule_classes[best] not in rule_classes[ordered]:
            ordered.append(best)
    return ordered
