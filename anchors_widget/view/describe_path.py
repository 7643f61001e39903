"""From the anchors along the slider to their description, which has each rule only once."""

from collections.abc import Callable, Iterable
from typing import Any, cast

from anchors_widget.records.anchor_record import AnchorRecord
from anchors_widget.records.scene import Scene
from anchors_widget.view.describe import ReplacedValues, describe, standing
from anchors_widget.view.description import PathPart, Position, View


class PathDescriber:
    """Describes a path part by part, as it becomes known. js/src/state/path.ts joins the parts."""

    def __init__(
        self,
        changed: ReplacedValues,
        as_shown: Callable[[Any], AnchorRecord],
        most_samples: int | None = None,
    ) -> None:
        """`as_shown` may take an anchor's examples out."""
        self.thresholds: set[float] = set()
        self._changed, self._as_shown, self._most_samples = changed, as_shown, most_samples
        # By the id of the scene that one stop's anchors share. Holding it keeps the id unique.
        self._rules: dict[int, tuple[int, View, Scene]] = {}

    def add(self, anchors: Iterable[AnchorRecord]) -> PathPart:
        part = PathPart(first=len(self._rules), rules=[], positions=[])
        for anchor in anchors:
            shown = self._as_shown(anchor)
            if id(anchor.scene) not in self._rules:
                part["rules"].append(describe(shown, self._changed, self._most_samples))
                self._rules[id(anchor.scene)] = len(self._rules), part["rules"][-1], anchor.scene
            number, view, _ = self._rules[id(anchor.scene)]
            fields = {key: new for key, new in standing(shown).items() if new != view.get(key)}
            part["positions"].append(cast(Position, {"rule": number, **fields}))
            self.thresholds.add(anchor.threshold)
        return part
