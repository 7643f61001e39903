"""The result of explaining one prediction."""

from dataclasses import dataclass
from typing import Any

from anchors_widget._utils.formatting import percent
from anchors_widget._utils.validation import check_flag
from anchors_widget.records.anchor_record import AnchorRecord
from anchors_widget.records.scene import Examples
from anchors_widget.records.wording import Names, Units
from anchors_widget.results import schema, storage
from anchors_widget.results.equality import same
from anchors_widget.results.inputs import batch_of, instance_of
from anchors_widget.view.anchor import describe
from anchors_widget.view.evidence import sentence
from anchors_widget.view.prose import prose
from anchors_widget.view.render import one_line, static_forms
from anchors_widget.view.static import anchor_outline


@dataclass(frozen=True, eq=False, repr=False)
class Anchor(AnchorRecord):
    """A rule that explains one prediction, with all that its display needs and no model.

    Attributes
    ----------
    prediction
        What the model says of the explained input.
    score : float or None
        The probability or number that the prediction was cut from, if it was.
    cutoffs : tuple of float
        Where `score` was cut. Empty if there is no score, or release 0.1.0 stored the result.
    rule : Rule
    status : {"found", "unconditional", "not_reached", "evaluated"}
        Only the first two are certified.
    stop_reason : str
        Why the search ended.
    threshold, precision, coverage : float
    real_precision : float or None
    evidence : Evidence
        The counts and intervals behind the figures, and the certified lower bound.
    steps : tuple of Step
        The base rate, then the figures after each condition.
    warnings : tuple of Notice
        Each has a stable `code` and a `message`.
    settings : Settings
    cost : Cost
        Calls, rows and seconds. It is no part of equality.
    """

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

    def describe(
        self,
        *,
        names: Names | None = None,
        units: Units | None = None,
    ) -> str:
        """The explanation in plain prose, for a reader who is not technical.

        Parameters
        ----------
        names : dict, optional
            Names to show for features and labels, beside those that the explainer was given.
        units : dict, optional
            A unit for each feature, such as "years", or a pattern such as "${}".
        """
        return prose(
            self,
            self.wording.with_options(names, units, [each.name for each in self.scene.features]),
        )

    def to_json(self, *, examples: bool = True) -> str:
        """Strict, versioned JSON. With `examples=False` it has no examples or histograms."""
        shown = self if check_flag("examples", examples) else self.without_examples()
        return storage.dumps(shown, "anchor", schema.anchor(Anchor))

    @classmethod
    def from_json(cls, text: str | bytes) -> "Anchor":
        """Read what `to_json` wrote, in this release or an earlier one."""
        return storage.read(storage.parse(text), "anchor", schema.anchor(cls), exercise)

    @property
    def _examples(self) -> Examples[Any]:
        is_real = self.settings.sampler == "observed" and not self.scene.is_shareable
        return self.scene.real if is_real else self.scene.perturbed

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Anchor):
            return NotImplemented
        return hash(self) == hash(other) and same(self, other)

    def __hash__(self) -> int:
        # Not of the rule, as a copy of a user's label may hash otherwise.
        return hash((self.threshold, self.evidence))

    def __repr__(self) -> str:
        figures = (
            f"precision {percent(self.evidence.precision.share)}, coverage {percent(self.coverage)}"
        )
        return one_line(f"<Anchor ({self.status}): {sentence(self)}; {figures}>")

    def _forms(self) -> dict[str, str]:
        return static_forms(anchor_outline(describe(self)))

    def __str__(self) -> str:
        return self._forms()["text/plain"]

    def _repr_html_(self) -> str:
        return self._forms()["text/html"]

    def _repr_markdown_(self) -> str:
        return self._forms()["text/markdown"]

    def _repr_latex_(self) -> str:
        return self._forms()["text/latex"]

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self) if len(printer.stack) > 1 else str(self))


def exercise(anchor: Anchor) -> None:
    """Raise if the parts of a result that was read from a file do not fit together."""
    if [step.predicate for step in anchor.steps] != [None, *anchor.rule]:
        raise ValueError("its steps are not those of its rule")
    if not 0.5 <= anchor.threshold < 1 or not 0.5 <= anchor.evidence.confidence < 1:
        raise ValueError("its threshold or confidence is out of range")
    _check_certificate(anchor)
    _ = (
        describe(anchor),
        anchor.describe(),
        hash(anchor.rule),
        anchor.instance,
        anchor.holds,
        anchor.flips,
    )


def _check_certificate(anchor: Anchor) -> None:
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
