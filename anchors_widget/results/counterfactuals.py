"""The changes to one row that would give another prediction."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from anchors_widget._utils.validation import check_flag
from anchors_widget.records.counterfactuals_record import Counterfactual, CounterfactualsRecord
from anchors_widget.records.wording import Names, Units
from anchors_widget.results import schema
from anchors_widget.results.codecs import Record
from anchors_widget.results.stored import StoredResult
from anchors_widget.view.reasons import (
    change_in_words,
    counterfactuals_outline,
    counterfactuals_prose,
    why_none,
)
from anchors_widget.view.render import Block, one_line


@dataclass(frozen=True, eq=False, repr=False)
class Counterfactuals(StoredResult, CounterfactualsRecord, Sequence[Counterfactual]):
    """The best first, each with its `changes`, `instance`, `prediction` and `score`.

    They say what the model would answer. They are not advice, and no claim of cause.

    Attributes
    ----------
    prediction
        That of the row as it is.
    model_score : ModelScore or None
        The model's score for the row as it is.
    flip_points : tuple
        For each `feature`, the `differences` by which it alone flips the prediction, if any of
        the values `tried` does. If that value cannot be named, `withheld` is "rare" or "excluded".
    """

    _kind = "counterfactuals"

    @property
    def reason(self) -> str | None:
        """Why there are none, and within what limits; None if there are some."""
        return None if self.found else why_none(self)

    def describe(
        self,
        *,
        names: Names | None = None,
        units: Units | None = None,
    ) -> str:
        """The changes in plain prose. `names` and `units` are those of `Anchor.describe`."""
        wording = self.wording.with_options(names, units, self._features)
        return counterfactuals_prose(self.without_examples(), wording)

    def to_frame(self) -> pd.DataFrame:
        """One row for each counterfactual."""
        rows = [(each.changes, each.prediction, each.score, each.distance) for each in self]
        return pd.DataFrame(rows, columns=["changes", "prediction", "score", "distance"])

    def to_json(self, *, examples: bool = True) -> str:
        """Strict, versioned JSON. `examples=False` also applies `without_examples`."""
        return StoredResult.to_json(
            self if check_flag("examples", examples) else self.without_examples()
        )

    @property
    def _features(self) -> set[Hashable]:
        changed = (each.feature for found in self.found for each in found.differences)
        return {*changed, *(point.feature for point in self.flip_points)}

    @classmethod
    def _schema(cls) -> Record:
        return schema.counterfactuals(cls)

    def _outline(self) -> Iterable[Block]:
        return counterfactuals_outline(self.without_examples())

    def __getitem__(self, index: Any) -> Any:
        return self.found[index]

    def __len__(self) -> int:
        return len(self.found)

    def __repr__(self) -> str:
        changes = (change_in_words(c.differences, self.wording) for c in self.without_examples())
        listed = "; ".join(changes) or "none found"
        return one_line(f"<Counterfactuals for {self.outcome}: {listed}>")
