"""From the anchors along the slider to their description, which has each rule only once."""

from collections.abc import Iterable
from typing import cast

from anchors_widget.records.scene import Scene
from anchors_widget.results.anchor import Anchor
from anchors_widget.view.describe import ReplacedValues, describe, standing
from anchors_widget.view.description import PathPart, Position, View


class PathDescriber:
    """Describes a path part by part, as it becomes known. js/src/state/path.ts joins the parts."""

    def __init__(
        self,
        changed: ReplacedValues,
        examples: bool,
        most_samples: int | None = None,
        advises: bool = True,
    ) -> None:
        self._advises = advises
        self.thresholds: set[float] = set()
        self._changed, self._examples, self._most_samples = changed, examples, most_samples
        # By the id of the scene that one stop's anchors share. Holding it keeps the id unique.
        self._rules: dict[int, tuple[int, View, Scene]] = {}

    def add(self, anchors: Iterable[Anchor]) -> PathPart:
        part = PathPart(first=len(self._rules), rules=[], positions=[])
        for anchor in anchors:
            shown = anchor if self._examples else anchor.without_examples()
            if id(anchor.scene) not in self._rules:
                part["rules"].append(
                    describe(shown, self._changed, self._most_samples, self._advises)
                )
                self._rules[id(anchor.scene)] = len(self._rules), part["rules"][-1], anchor.scene
            number, view, _ = self._rules[id(anchor.scene)]
            fields = {
                key: new
                for key, new in standing(shown, self._advises).items()
                if new != view.get(key)
            }
            part["positions"].append(cast(Position, {"rule": number, **fields}))
            self.thresholds.add(anchor.threshold)
        return part
