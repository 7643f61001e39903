"""The values that contributed most to one row's prediction."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from anchors_widget.records.reasons_record import Reason, ReasonsRecord
from anchors_widget.records.wording import Names, Units
from anchors_widget.results import schema
from anchors_widget.results.codecs import Record
from anchors_widget.results.stored import StoredResult
from anchors_widget.view.reasons import reasons_outline, reasons_prose
from anchors_widget.view.render import Block, one_line


@dataclass(frozen=True, eq=False, repr=False)
class Reasons(StoredResult, ReasonsRecord, Sequence[Reason]):
    """At most `n` reasons, strongest first, each with a `feature`, its `value` and an `effect`.

    An effect is a Shapley value for the model's score toward the prediction. That score is
    negated for the lowest band, and for a middle band it is the signed distance to the band. The
    row is compared with the rows that got another prediction, or with all rows if fewer than five
    did.

    Attributes
    ----------
    prediction
    against : tuple
        The values that clearly count against the prediction.
    features : tuple
        Every feature, by falling effect, with the effect's standard `error`.
    baseline : float or None
        The compared rows' mean score toward this row's prediction. Adding all the `effects` gives
        the row's own. It is None in an older file, and for data of fewer than five rows.
    unit : {"log odds", "output", "agreement"}
        That of the effects and baseline: for a probability, a score, or only labels.
    model_score : ModelScore or None
        The `name` and `value` of the row's score, the `cutoffs`, and whether it `is_close`.
    """

    _kind = "reasons"

    @property
    def effects(self) -> dict[Hashable, float]:
        """Every feature's signed effect. A positive one counts for the prediction."""
        return {each.feature: each.effect for each in self.features}

    def describe(
        self,
        *,
        names: Names | None = None,
        units: Units | None = None,
    ) -> str:
        """The reasons in plain prose. `names` and `units` are those of `Anchor.describe`."""
        return reasons_prose(self, self.wording.with_options(names, units, self.effects))

    def to_frame(self) -> pd.DataFrame:
        """One row for each reason."""
        rows = [(each.feature, each.value, each.effect, each.error) for each in self]
        return pd.DataFrame(rows, columns=["feature", "value", "effect", "error"])

    @classmethod
    def _schema(cls) -> Record:
        return schema.reasons(cls)

    def _outline(self) -> Iterable[Block]:
        return reasons_outline(self)

    def __getitem__(self, index: Any) -> Any:
        return self.strongest[index]

    def __len__(self) -> int:
        return len(self.strongest)

    def __repr__(self) -> str:
        name = self.wording.name
        listed = ", ".join(f"{name(each.feature)} {each.effect:+.3g}" for each in self) or "none"
        return one_line(f"<Reasons for {self.outcome}: {listed}>")
