"""The fields of a summary of a model, apart from the ways of showing it."""

from collections.abc import Hashable
from dataclasses import dataclass

from anchors_widget.records.anchor_record import AnchorRecord
from anchors_widget.rules.count import Count


@dataclass(frozen=True)
class Contribution:
    """What one picked rule does on the scored rows."""

    adds: Count  # rows that no earlier rule covers, of all rows
    coverage: Count
    precision: Count  # of the rows that it covers, those that get its prediction
    seed_rows: tuple[int, ...] = ()  # the rows that it was found for, which `precision` leaves out


@dataclass(frozen=True)
class ClassCoverage:
    outcome: str
    covered: Count  # of the rows with this prediction, those that a rule for it covers


@dataclass(frozen=True)
class Disagreement:
    """Two picked rules with different predictions, and the number of rows that meet both."""

    first: int
    second: int
    rows: int


@dataclass(frozen=True)
class FeatureUse:
    name: Hashable
    anchors: Count  # certified anchors that name it, of all that were found
    importance: float | None
    flips: Count | None = None  # real rows whose prediction another value of it alone changes


@dataclass(frozen=True, eq=False, repr=False)
class SummaryRecord:
    anchors: tuple[AnchorRecord, ...]
    contributions: tuple[Contribution, ...]
    covered: Count
    agreeing: Count  # of the covered rows, those that get the prediction of their first rule
    classes: tuple[ClassCoverage, ...]
    disagreements: tuple[Disagreement, ...]
    uncovered: tuple[int, ...]
    features: tuple[FeatureUse, ...]
    importance_source: str
    certified: Count  # of the rows that were explained
    held_out: bool
    # The size of the scored table. It is None in a summary of release 0.1.0, whose classes count
    # the rows that meet any rule at all.
    data_rows: int | None = None
    sample: tuple[int, ...] = ()  # the positions of the scored rows, unless all were scored
    is_saturated: bool = False  # whether the pick stopped as the other rules add next to nothing
    errors: tuple[tuple[int, str], ...] = ()  # the items of `failures`
    interrupted: bool = False

    @property
    def failures(self) -> dict[int, str]:
        """The position of each row that could not be explained, and the type of its error."""
        return dict(self.errors)

    @property
    def coverage(self) -> float:
        """The share of the scored rows that meet at least one rule."""
        return self.covered.share or 0.0

    @property
    def precision(self) -> float | None:
        """The share of covered rows that get the prediction of the first rule that they meet."""
        return self.agreeing.share
