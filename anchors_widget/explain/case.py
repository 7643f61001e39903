"""What one kind of data must provide for one explained input."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from anchors_widget._utils.arrays import Array, Bools, Floats, Ints
from anchors_widget._utils.formatting import format_value
from anchors_widget._utils.validation import brief
from anchors_widget.model.decoder import OutputDecoder
from anchors_widget.records.evidence import Evidence, Notice, Step
from anchors_widget.records.scene import Scene
from anchors_widget.rules.count import Count
from anchors_widget.rules.predicates import Predicate
from anchors_widget.rules.rule import Rule
from anchors_widget.search.space import Candidate, SearchSpace

# A batch of samples: one row for each part of the input and one column for each sample. An entry
# says where that part's content comes from, such as a row of the data.
Donors: TypeAlias = Ints
INSTANCE = -1  # the explained input's own content


@dataclass(frozen=True)
class Target:
    """The prediction that is being explained."""

    reading: OutputDecoder
    label: Any
    _names: dict[Any, str] = field(default_factory=dict, compare=False)

    def name_of(self, label: Any) -> str:
        if label not in self._names:
            self._names[label] = format_value(self.reading.prediction(label))
        return self._names[label]


@dataclass(frozen=True)
class Measurement:
    """The figures of a final rule, and the labelled samples behind its precision."""

    steps: tuple[Step, ...]
    picks: Donors
    labels: Array
    valid: Count | None = None
    notices: tuple[Notice, ...] = ()


class Case(ABC):
    parts: int  # rows of a Picks array
    key: bytes  # equal for equal inputs, in any process
    base_rate_is_real = False  # whether a sample under no condition is simply a real input
    samples_repeat = False  # whether equal samples are common enough to remember their labels
    largest_batch: int | None = None  # that memory allows

    def own(self) -> Donors:
        return np.full((self.parts, 1), INSTANCE)

    @abstractmethod
    def survey(self, size: int, rng: np.random.Generator) -> Donors:
        """Samples that keep the input's own content in some parts."""

    @abstractmethod
    def draw(self, rule: Rule, size: int, rng: np.random.Generator) -> tuple[Donors, Count | None]:
        """Independent samples under a rule, and the share of draws that were valid."""

    @abstractmethod
    def inputs(self, picks: Donors) -> Any:
        """The samples as the model takes them, in a new object that it may change."""

    @abstractmethod
    def cells(self, picks: Donors) -> Ints:
        """The samples as the engine sees them."""

    @abstractmethod
    def space(self, target: Target) -> SearchSpace: ...

    def prior(self, target: Target) -> Floats | None:
        """Surrogate weights learnt before this input was seen."""
        return None

    @abstractmethod
    def rule_of(self, candidate: Candidate) -> Rule: ...

    @abstractmethod
    def adopt(self, rule: Any) -> Rule:
        """Check a user's rule against this input, and tie it to the data."""

    @abstractmethod
    def suggest(self, feature: Hashable, prediction: Any) -> Predicate:
        """A first condition on a feature that a user wants in the rule."""

    def parse(self, feature: Hashable, text: str) -> Any:
        """The value of a feature that a user typed."""
        return text

    def value_of(self, feature: Hashable) -> Any:
        """The input's own value, for a feature that `with_changes` can replace."""
        raise NotImplementedError

    def with_changes(self, changes: Mapping[Hashable, Any]) -> Any:
        """The input with some values replaced."""
        raise ValueError(f"changes apply to the rows of a table only; got {brief(dict(changes))}.")

    @abstractmethod
    def coverage(self, rule: Rule) -> Sequence[Count]:
        """The coverage of each prefix of a rule, from the empty one to the whole."""

    @abstractmethod
    def covered(self, rule: Rule) -> Bools:
        """Which of the inputs that coverage counts meet a rule."""

    @abstractmethod
    def real(self, rule: Rule, target: Target) -> Sequence[Count]:
        """The precision on real inputs of each prefix of a rule."""

    @abstractmethod
    def report(
        self, rule: Rule, target: Target, measured: Measurement, evidence: Evidence
    ) -> tuple[Scene, list[Notice]]:
        """What the display needs, and the warnings that belong to this kind of data."""
