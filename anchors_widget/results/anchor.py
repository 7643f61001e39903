"""The result of explaining one prediction."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self, TypeAlias

from anchors_widget._utils.formatting import percent
from anchors_widget._utils.types import OptionalKey
from anchors_widget.results.base import ResultWithExamples, view
from anchors_widget.results.display_data import (
    PLAIN,
    Examples,
    Names,
    Scene,
    Units,
    Wording,
    batch_of,
    instance_of,
    without_others,
)
from anchors_widget.results.evidence import (
    Cost,
    Evidence,
    Notice,
    Settings,
    Status,
    Step,
    StopReason,
)
from anchors_widget.results.reasons import ModelScore
from anchors_widget.rules.rule import Rule

_WARNINGS_THAT_QUOTE_THE_DATA = ("numbers_as_text", "similar_labels")
OutcomeKind: TypeAlias = Literal["class", "rest", "score", "probability"]


@dataclass(frozen=True)
class ModelOutcome:
    """A prediction in the model's own terms, without `class_names`.

    A recheck uses it to recognise the prediction when the new explainer has other class names.

    Attributes
    ----------
    kind : {"class", "rest", "score", "probability"}
        The class `label`, every class except `label`, or a band of a score or of a probability.
    label : object
        The class, as the model gives it.
    bounds : tuple of (str, float)
        The limits of the band, such as `((">", 0.5),)`.
    target : str or None
        The name of the output that `target=` picked or named.
    column : int or None
        The position of that output, if the model has several.
    """

    kind: OutcomeKind
    label: OptionalKey[Any] = None
    bounds: OptionalKey[tuple[tuple[str, float], ...]] = ()
    target: OptionalKey[str | None] = None
    column: OptionalKey[int | None] = None


@dataclass(frozen=True, eq=False, repr=False)
class Anchor(ResultWithExamples):
    """A rule that explains one prediction, with the evidence for it.

    An anchor is frozen and can be pickled. It holds all that its display needs, but not the model.

    Attributes
    ----------
    instance : Series, str or ndarray
        The explained input.
    prediction : object
        The model's prediction for that input.
    outcome : str
        The prediction as text.
    model_outcome : ModelOutcome or None
        The prediction without `class_names`. None in a result of release 0.2.0 or earlier.
    score : float or None
        The probability or number that was compared with `cutoffs` to give the prediction, if any.
    model_score : ModelScore or None
        The score that the display shows. A classifier has one even if its label is explained. It is
        None for a model that gives only labels, and in a result of release 0.2.0 or earlier.
    cutoffs : tuple of float
        Where `score` was cut. Empty if there is no score, and in a result of release 0.1.0.
    score_range : (float, float) or None
        The 5th and 95th percentiles, rounded, of a regressor's predictions under the rule. None
        for other models, and under the observed sampler.
    rule : Rule
        The conditions. The explained input meets them all.
    threshold : float
        The precision that was required of the rule.
    status : {"found", "unconditional", "not_reached", "evaluated"}
        Only the first two are certified. "unconditional" means that no condition is needed, and
        "evaluated" that the rule was your own.
    stop_reason : str
        Why the search ended.
    precision : float
        The share of fresh samples under the rule that keep the prediction. It is NaN if the
        observed sampler has no held-out row that meets the rule.
    coverage : float
        The share of the data that meets the rule.
    real_precision : float or None
        The share of the real rows under the rule that get the prediction. None if there are none.
    evidence : Evidence
        The counts and intervals behind these figures, and the certified `lower_bound`.
    steps : tuple of Step
        The base rate, and then the figures after each condition is added.
    holds, flips : DataFrame, list of str or ndarray
        Made-up inputs that meet the rule, and keep or change the prediction. There are up to
        twelve of each, or three for a long text.
    warnings : tuple of Notice
        Each has a stable `code` and a `message`.
    settings : Settings
        The model's name, and the sampler, seed, limits and options of the run.
    cost : Cost
        The model calls, rows and seconds spent. It is ignored when anchors are compared.
    """

    prediction: Any
    outcome: str
    score: float | None
    rule: Rule
    status: Status
    stop_reason: StopReason
    threshold: float
    evidence: Evidence
    steps: tuple[Step, ...]
    warnings: tuple[Notice, ...]
    settings: Settings
    scene: Scene  # the display data
    cost: Cost = field(default=Cost())
    cutoffs: OptionalKey[tuple[float, ...]] = ()
    score_range: OptionalKey[tuple[float, float] | None] = None
    wording: OptionalKey[Wording] = PLAIN  # the display names
    model_outcome: OptionalKey[ModelOutcome | None] = None
    model_score: OptionalKey[ModelScore | None] = None

    _kind = "anchor"

    @property
    def precision(self) -> float:
        """The share of fresh samples under the rule that keep the prediction."""
        share = self.evidence.precision.share
        return float("nan") if share is None else share

    @property
    def coverage(self) -> float:
        """The share of the data that meets the rule."""
        return self.evidence.coverage.share or 0.0

    @property
    def real_precision(self) -> float | None:
        """The share of the real rows under the rule that get the prediction, if there are any."""
        return self.evidence.real_precision.share

    @property
    def instance(self) -> Any:
        """The explained input: a Series, a string or an array."""
        return instance_of(self.scene)

    @property
    def holds(self) -> Any:
        """Made-up inputs that meet the rule and keep the prediction, most different first."""
        return batch_of(self.scene, self._examples.holds)

    @property
    def flips(self) -> Any:
        """Made-up inputs that meet the rule and get another prediction, nearest first."""
        return batch_of(self.scene, self._examples.flips)

    @property
    def _examples(self) -> Examples[Any]:
        # Releases up to 0.2.0 stored real rows as the examples of the observed sampler.
        is_real = self.settings.sampler == "observed" and not self.scene.is_shareable
        return self.scene.real if is_real else self.scene.perturbed

    def describe(self, *, names: Names | None = None, units: Units | None = None) -> str:
        """Put the explanation into plain prose, for a reader who is not technical.

        Parameters
        ----------
        names : dict, optional
            Display names for features and labels, added to those that the explainer was given.
            A feature may also map to a dict of display names for its own labels.
        units : dict, optional
            A unit for each feature, such as "years", or a pattern such as "${}".

        Returns
        -------
        text : str
            The prediction, the rule's conditions, and how far the rule can be relied on.

        Examples
        --------
        >>> import anchors_widget as aw
        >>> X, _ = aw.make_loans(300)
        >>> explainer = aw.TabularExplainer(lambda rows: rows["credit_score"] > 640, X)
        >>> anchor = explainer.explain(X.iloc[0])
        >>> "Bureau score" in anchor.describe(names={"credit_score": "Bureau score"})
        True
        """
        features = [each.name for each in self.scene.features]
        return view.prose(self, self.wording.with_options(names, units, features))

    def without_examples(self) -> Self:
        """Return a copy with no examples, no histograms, and no warning that quotes the data."""
        kept = (each for each in self.warnings if each.code not in _WARNINGS_THAT_QUOTE_THE_DATA)
        return replace(self, scene=without_others(self.scene), warnings=tuple(kept))

    def _validate(self) -> None:
        if [step.predicate for step in self.steps] != [None, *self.rule]:
            raise ValueError("its steps are not those of its rule")
        if not 0.5 <= self.threshold < 1 or not 0.5 <= self.evidence.confidence < 1:
            raise ValueError("its threshold or confidence is out of range")
        _check_certificate(self)
        # Compute all that a user can ask for, so that any other damage raises here.
        _ = view.describe(self), self.describe(), hash(self.rule)
        _ = self.instance, self.holds, self.flips

    def _drawing(self) -> "view.Content":
        return view.screen(view.describe(self))

    def __hash__(self) -> int:
        # The rule is left out, because a copy of a user's label may have another hash.
        return hash((self.threshold, self.evidence))

    def __repr__(self) -> str:
        figures = f"precision {percent(self.precision)}, coverage {percent(self.coverage)}"
        return view.one_line(f"<Anchor ({self.status}): {view.sentence(self)}; {figures}>")

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """In IPython, print the whole explanation, or one line if the anchor is in a container."""
        printer.text(repr(self) if len(printer.stack) > 1 else str(self))


def holds_real_inputs(anchor: Anchor) -> bool:
    """Whether an anchor may hold other people's rows, as those of releases up to 0.2.0 did.

    The examples of such an anchor must be left out of any report that is made from it.
    """
    scene = anchor.scene
    return bool(anchor.settings.data_rows) and not (scene.is_shareable or scene.withheld)


def _check_certificate(anchor: Anchor) -> None:
    """Raise unless the status, the counts and the certified bound agree with one another."""
    evidence, last, status = anchor.evidence, anchor.steps[-1], anchor.status
    counts = evidence.precision, evidence.real_precision, evidence.coverage
    if counts != (last.precision_count, last.real_count, last.coverage_count):
        raise ValueError("its counts are not those of its last step")
    count, bound = evidence.certification, evidence.lower_bound
    if (status == "evaluated") != (anchor.stop_reason == "evaluated"):
        raise ValueError(f"its status {status!r} does not fit its stop_reason")
    if status not in ("found", "unconditional"):
        if count is not None or bound is not None or anchor.stop_reason == "certified":
            raise ValueError(f"its status is {status!r}, yet it has a certificate")
    elif (status == "found") != bool(anchor.rule):
        raise ValueError(f"its status {status!r} does not fit its rule")
    elif count is None or bound is None or not anchor.threshold <= bound <= (count.share or 0):
        raise ValueError(
            f"its status is {status!r}, which takes a lower_bound from its threshold up to the "
            f"share of its certification; got {bound}"
        )
