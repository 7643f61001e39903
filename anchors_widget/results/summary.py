"""A few anchors that together describe a model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from anchors_widget._utils.formatting import percent, plural
from anchors_widget._utils.types import Bools
from anchors_widget._utils.validation import check_flag
from anchors_widget.records.scene import ColumnType
from anchors_widget.records.summary_record import SummaryRecord
from anchors_widget.results import schema, storage
from anchors_widget.results.anchor import Anchor, exercise
from anchors_widget.results.equality import same
from anchors_widget.view.render import static_forms
from anchors_widget.view.static import summary_outline
from anchors_widget.view.summary import describe_summary

WITHHELD = "withheld"


@dataclass(frozen=True, eq=False, repr=False)
class Summary(SummaryRecord):
    """The anchors that together cover the most rows. `SummaryWidget` shows it live.

    Its figures are counts on the scored rows: the held-out ones if any were given, else the
    explainer's data, in either case a seeded sample of 32,768 at most.

    Attributes
    ----------
    anchors : tuple of Anchor
        Class by class. Every figure takes them in this order. The `instance` of each is a made-up
        row that meets its rule, with no ID, free text or excluded column.
    contributions : tuple
        For each anchor, the counts `adds`, `coverage` and `precision`. The last leaves out
        `seed_rows`, the positions of the rows that the rule was found for.
    coverage, precision : float
        Of all the rules together, from the counts `covered` and `agreeing`.
    classes : tuple
        For each prediction, its `outcome` and how many of its rows are `covered` by its own rules.
    disagreements : tuple
        Pairs of anchors with different predictions, and how many `rows` meet both.
    uncovered : tuple of int
        The positions of the scored rows that no rule speaks for.
    features : tuple
        For each feature, its `name`, how many `anchors` use it, its global `importance`, and
        the count of real rows whose prediction it alone `flips`.
    data_rows : int
        The size of the table that the scored rows are from.
    sample : tuple of int
        The positions of the scored rows in it. Empty if all were scored.
    is_saturated : bool
        Whether fewer than `n_rules` were picked because the others add next to nothing.
    interrupted : bool
        Whether the run was stopped early, so that the rules are picked from fewer rows.
    """

    anchors: tuple[Anchor, ...]

    def matches(self, rows: Any) -> Bools:
        """Say, for each row, whether some rule speaks for it."""
        return np.asarray(np.any([anchor.rule.matches(rows) for anchor in self.anchors], axis=0))

    def to_frame(self) -> pd.DataFrame:
        """One row for each rule, with its figures on the scored rows."""
        return pd.DataFrame(
            {
                "prediction": anchor.prediction,
                "rule": str(anchor.rule),
                "adds": part.adds.share,
                "coverage": part.coverage.share,
                "precision": part.precision.share,
                "rows": part.coverage.hits,
                "precision_hits": part.precision.hits,
                "precision_total": part.precision.total,
            }
            for anchor, part in zip(self.anchors, self.contributions, strict=True)
        )

    def without_examples(self) -> "Summary":
        """The same summary with no rows in it at all."""
        return replace(self, anchors=tuple(map(without_its_row, self.anchors)))

    def to_json(self, *, examples: bool = True) -> str:
        """Strict, versioned JSON. With `examples=False` it has no rows at all."""
        shown = self if check_flag("examples", examples) else self.without_examples()
        return storage.dumps(shown, "summary", schema.summary(Summary, Anchor))

    @classmethod
    def from_json(cls, text: str | bytes) -> "Summary":
        """Read what `to_json` wrote, in this release or an earlier one."""
        return storage.read(storage.parse(text), "summary", schema.summary(cls, Anchor), _exercise)

    def __eq__(self, other: object) -> bool:
        return same(self, other) if isinstance(other, Summary) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.anchors)

    def __repr__(self) -> str:
        figures = f"coverage {percent(self.coverage)}, precision {percent(self.precision)}"
        stopped = ", interrupted" * self.interrupted
        return f"<Summary of {plural(len(self.anchors), 'rule')}: {figures}{stopped}>"

    def __str__(self) -> str:
        return self._repr_mimebundle_()["text/plain"]

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return static_forms(summary_outline(describe_summary(self)))


def without_its_row(anchor: Anchor) -> Anchor:
    scene: Any = anchor.without_examples().scene
    scene = replace(
        scene,
        row=(WITHHELD,) * len(scene.row),
        label=None,
        columns=tuple(ColumnType(column.name, "object") for column in scene.columns),
        features=tuple(replace(each, value=WITHHELD, dummy_labels=()) for each in scene.features),
    )
    return replace(anchor, scene=scene, warnings=(), score=None)


def _exercise(summary: Summary) -> None:
    covered, added = summary.covered, sum(part.adds.hits for part in summary.contributions)
    if (
        not added
        == summary.agreeing.total
        == covered.total - len(summary.uncovered)
        == covered.hits
    ):
        raise ValueError("its counts do not add up")
    describe_summary(summary)
    for anchor in summary.anchors:
        exercise(anchor)
