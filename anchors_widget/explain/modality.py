"""What a kind of data provides: tables, texts or images. It holds the data, never the model."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, ClassVar, cast

from anchors_widget._utils.types import Task
from anchors_widget.explain.perturbed_sampler import PerturbedSampler
from anchors_widget.explain.sampler import Background, Measurement, Problem, Sampler
from anchors_widget.model.run import Run
from anchors_widget.results.display_data import PLAIN, Examples, Scene, Wording
from anchors_widget.results.evidence import Evidence, Notice, SamplerName
from anchors_widget.rules.predicates import Predicate
from anchors_widget.rules.rule import Rule
from anchors_widget.sampling import PerturbationSpace
from anchors_widget.search.space import LabelledSamples
from anchors_widget.search.surrogate import InitialFit


class Modality(ABC):
    noun: ClassVar[str]  # for one input
    samplers: ClassVar[Mapping[SamplerName, type[Sampler]]] = {"perturbed": PerturbedSampler}
    effort: ClassVar[float] = 1.0  # scales every sample size
    costs_by_sample: ClassVar[bool] = False  # and not by the call, so that sharing calls is no gain
    real_inputs_veto: ClassVar[bool] = True
    scores_examples = True  # whether examples are made up, and so need a model call of their own
    options: dict[str, Any]  # those that shape a result, for its settings

    @abstractmethod
    def split(self, rows: Any) -> Sequence[Any]:
        """The single inputs that `rows` holds: one, or many."""

    def split_copy(self, rows: Any) -> Sequence[Any]:
        """As `split`, but out of reach of later changes to `rows`."""
        return list(self.split(rows))

    def index_labels(self, inputs: Sequence[Any]) -> list[Any]:
        """For each of the inputs from `split`, its index label or None, readable or not."""
        return [None] * len(inputs)

    @abstractmethod
    def space(self, row: Any) -> PerturbationSpace: ...

    def background(self, run: Run, n_checked: int | None = None) -> Task[Any]:
        """The background predictions of the model as it is now. None with no real inputs."""
        if run.state.background is None:
            run.state.background = yield from self._label_background(run)
        else:
            run.rely_on(run.state.background.fingerprint[:n_checked])
        return run.state.background

    def _label_background(self, run: Run) -> Task[Background | None]:
        yield from ()
        return None

    def label(self, data: Any, run: Run) -> Task[Background]:
        """Other real inputs, such as held-out ones."""
        raise TypeError(f"This explainer has no real {self.noun}s to count, so it takes no data.")

    def counted(self, space: Any, background: Any) -> Background:
        """What coverage is a share of."""
        return cast(Background, background)

    @abstractmethod
    def initial_fit(
        self, space: Any, background: Any, samples: LabelledSamples, label: Any
    ) -> InitialFit: ...

    @abstractmethod
    def suggest(self, space: Any, background: Any, feature: Hashable, prediction: Any) -> Predicate:
        """A first condition on a feature that a user wants in the rule."""

    def flip_rate_share(self, sampler: SamplerName, background: Any) -> float:
        """How much of the flip rate that a threshold allows a rule may have on the samples."""
        return 1.0

    def is_too_small(self, sampler: SamplerName) -> bool:
        """Whether there is too little data for any rule to be trusted on new inputs."""
        return False

    def wording_for(self, space: Any) -> Wording:
        """The display names that a result about one input stores."""
        return PLAIN

    def with_examples(
        self, problem: Problem, rule: Rule, measured: Measurement
    ) -> Task[Measurement]:
        """For a kind of data whose sampler does not choose the examples itself."""
        yield from ()
        return measured

    def real_examples(self, space: Any, background: Any, rule: Rule, label: Any) -> Examples[Any]:
        """Real inputs that meet a rule. They are for a live view, and no result holds them."""
        return Examples()

    @abstractmethod
    def scene(
        self, problem: Problem, rule: Rule, measured: Measurement, evidence: Evidence
    ) -> tuple[Scene, list[Notice]]:
        """What the display needs, and the warnings that belong to this kind of data."""
