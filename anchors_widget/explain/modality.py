"""The interface between the shared engine and one kind of data: tables, texts or images."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, ClassVar, Generic, TypeAlias, TypeVar

from anchors_widget._utils.types import Task
from anchors_widget.explain.sampler import Background, Measurement, Problem, Sampler
from anchors_widget.model.run import ModelCache, Run
from anchors_widget.results.display_data import PLAIN, Examples, Scene, Wording
from anchors_widget.results.evidence import Evidence, Notice, SamplerName
from anchors_widget.rules.predicates import Predicate
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling import PerturbationSpace
from anchors_widget.search.space import LabelledSamples
from anchors_widget.search.surrogate import InitialFit

Space = TypeVar("Space", bound=PerturbationSpace)
RealInputs = TypeVar("RealInputs", bound=Background | None)


class Modality(ABC, Generic[Space, RealInputs]):
    """An explainer's data, and everything that depends on whether it is tables, texts or images."""

    noun: ClassVar[str]  # for one input
    effort: ClassVar[float] = 1.0  # scales every sample size
    costs_by_sample: ClassVar[bool] = False  # if so, sharing model calls saves no time
    real_inputs_veto: ClassVar[bool] = True  # whether real inputs that flip can refute a rule
    scores_examples = True  # whether examples are made up, and so need a model call of their own

    def __init__(self, options: Mapping[str, object]) -> None:
        self.options = options  # those that shape a result, and are listed in its settings
        self.backgrounds = ModelCache[RealInputs]()

    @abstractmethod
    def split(self, rows: Any) -> Sequence[Any]:
        """The single inputs in what the user passed, which may be one input or many."""

    def split_copy(self, rows: Any) -> Sequence[Any]:
        """As `split`, but later changes to `rows` do not affect the result."""
        return list(self.split(rows))

    def index_labels(self, inputs: Sequence[Any]) -> list[Any]:
        """The index label, or None, of each input from `split`, even of an unreadable one."""
        return [None] * len(inputs)

    @abstractmethod
    def space(self, row: Any) -> Space:
        """Check one input, and return the space of samples around it."""

    @abstractmethod
    def sampler(self, problem: Problem[Space, RealInputs]) -> Sampler: ...

    def background(self, run: Run, n_checked: int | None = None) -> Task[RealInputs]:
        """The real inputs with the model's current labels, or None if there are no real inputs."""
        if run.state not in self.backgrounds:
            self.backgrounds[run.state] = yield from self._label_background(run)
        elif (known := self.backgrounds[run.state]) is not None:
            run.queue_refit_check(known.fingerprint[:n_checked])
        return self.backgrounds[run.state]

    @abstractmethod
    def _label_background(self, run: Run) -> Task[RealInputs]: ...

    def label(self, data: Any, run: Run) -> Task[Background]:
        """Send other real inputs, such as held-out ones, to the model."""
        raise TypeError(f"This explainer has no real {self.noun}s to count, so it takes no data.")

    @abstractmethod
    def counted(self, space: Space, background: RealInputs) -> Background:
        """The inputs that coverage is a share of."""

    @abstractmethod
    def initial_fit(
        self, space: Space, background: RealInputs, samples: LabelledSamples, label: Any
    ) -> InitialFit:
        """The starting point of every search for one input."""

    @abstractmethod
    def suggest(
        self, space: Space, background: RealInputs | None, feature: Hashable, prediction: Any
    ) -> Predicate:
        """A first condition on a feature that the user wants to add to the rule."""

    def flip_rate_share(self, sampler: SamplerName, background: RealInputs) -> float:
        """The share of 1 - threshold that a rule may use. Under 1, it is a safety margin."""
        return 1.0

    def is_too_small(self, sampler: SamplerName) -> bool:
        """Whether there is too little data for any rule to be trusted on new inputs."""
        return False

    def wording_for(self, space: Space) -> Wording:
        """The display names that a result about one input stores."""
        return PLAIN

    def real_examples(
        self, space: Space, background: RealInputs, rule: Rule, label: Any
    ) -> Examples[Any]:
        """Real inputs that meet a rule. Only a live view shows them, and no result stores them."""
        return Examples()

    @abstractmethod
    def display_data(
        self, problem: Problem[Space, RealInputs], measured: Measurement, evidence: Evidence
    ) -> Task[tuple[Scene, list[Notice]]]:
        """The input and examples that a result shows, and the warnings for this kind of data."""


AnyModality: TypeAlias = Modality[Any, Any]
