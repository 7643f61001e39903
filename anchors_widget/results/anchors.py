"""Collections of anchors: one for each of many inputs, or several for one input."""

import json
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, overload

import numpy as np
import pandas as pd

from anchors_widget._utils.formatting import percent
from anchors_widget._utils.privacy import without_private_message
from anchors_widget._utils.types import Bools, OptionalKey
from anchors_widget._utils.validation import check_flag
from anchors_widget.results import serialize
from anchors_widget.results.anchor import Anchor

_COLUMNS: dict[str, Callable[[Anchor], Any]] = {
    "prediction": lambda anchor: anchor.prediction,
    "rule": lambda anchor: str(anchor.rule),
    "status": lambda anchor: anchor.status,
    "precision": lambda anchor: anchor.precision,
    "lower_bound": lambda anchor: anchor.evidence.lower_bound,
    "coverage": lambda anchor: anchor.coverage,
    "real_precision": lambda anchor: anchor.real_precision,
    "conditions": lambda anchor: len(anchor.rule),
    "warnings": lambda anchor: " ".join(warning.code for warning in anchor.warnings),
}


@dataclass(frozen=True)
class _Failure:
    """The line of JSON Lines that stands for an input that could not be explained."""

    error: str
    label: OptionalKey[Hashable] = None


class Anchors(Sequence[Anchor | None]):
    """A sequence of one `Anchor` for each input, in order, with None where an input failed.

    Attributes
    ----------
    failures : dict
        The position of each input that failed, and why. A model's own message is kept here, and
        never saved, since it may quote other rows.
    interrupted : bool
        Whether the run was stopped early, in which case the sequence is shorter than the inputs.
    """

    _labels: tuple[Hashable, ...] = ()  # only kept if an input failed: an anchor holds its own

    def __init__(
        self,
        outcomes: Iterable[Anchor | str],
        interrupted: bool = False,
        labels: Sequence[Hashable] = (),
    ) -> None:
        """Each outcome is an anchor or an error message. `labels` are the inputs' index labels."""
        self._outcomes, self.interrupted = tuple(outcomes), interrupted
        self.failures = {i: each for i, each in enumerate(self._outcomes) if isinstance(each, str)}
        if labels and len(labels) != len(self):
            raise ValueError(f"labels must have {len(self):,} items; got {len(labels):,}.")
        if labels and any(labels[position] is not None for position in self.failures):
            self._labels = tuple(labels)

    def to_frame(self) -> pd.DataFrame:
        """Return a table with one row for each input, indexed by their labels if all have one.

        If the explainer has protected columns, `protected` names those that are in each rule.
        """
        labels = [self._label(position) for position in range(len(self))]
        index = index_of(labels, [anchor is None for anchor in self])
        frame = pd.DataFrame(list(map(_table_row, self._outcomes)), index, [*_COLUMNS, "error"])
        if any(anchor and anchor.wording.protected for anchor in self):
            cells = (a.wording.protected_in_words(a.rule.features) if a else "" for a in self)
            frame["protected"] = list(cells)
        return frame

    def to_jsonl(self, *, examples: bool = True) -> str:
        """Write the anchors as JSON Lines, with one line for each input.

        Each line is an `Anchor.to_json`, or a failure with its error. The first line also has the
        number of results, so that a file that has been cut short can be detected.

        Parameters
        ----------
        examples : bool, default=True
            If False, leave out the examples and histograms, and keep only the type of each error.

        Returns
        -------
        text : str

        Examples
        --------
        >>> import anchors_widget as aw
        >>> X, _ = aw.make_loans(300)
        >>> explainer = aw.TabularExplainer(lambda rows: rows["credit_score"] > 640, X)
        >>> len(explainer.explain_many(X[:2]).to_jsonl().splitlines())
        2
        """
        check_flag("examples", examples)
        lines = [self._line(position, examples) for position in range(len(self))]
        # These keys go on existing lines, so that there is still one line for each input.
        if lines:
            lines[0]["results"] = len(lines)
        if self.interrupted:
            lines = lines or [serialize.header("anchors")]
            lines[-1]["interrupted"] = True
        return "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)

    @classmethod
    def from_jsonl(cls, text: str) -> "Anchors":
        """Read anchors that `to_jsonl` wrote, in this release or an earlier one.

        Parameters
        ----------
        text : str
            The JSON Lines themselves, not the path of a file. Several files may be concatenated.

        Returns
        -------
        anchors : Anchors

        Raises
        ------
        ValueError
            If a line is damaged, or the text has been cut short.

        Examples
        --------
        >>> import anchors_widget as aw
        >>> X, _ = aw.make_loans(300)
        >>> explainer = aw.TabularExplainer(lambda rows: rows["credit_score"] > 640, X)
        >>> anchors = explainer.explain_many(X[:2])
        >>> aw.Anchors.from_jsonl(anchors.to_jsonl()) == anchors
        True
        """
        if not isinstance(text, str):
            raise TypeError(
                f"from_jsonl takes the text that to_jsonl returned; got {type(text).__name__}."
            )
        outcomes: list[Anchor | str] = []
        labels, interrupted, expected = [], False, 0
        for number, line in enumerate(text.removeprefix("\ufeff").split("\n"), 1):
            if not line.strip():
                continue
            try:
                document = serialize.parse_json(line)
                keys = document if isinstance(document, dict) else {}
                interrupted |= keys.get("interrupted") is True
                # If several files were concatenated, each has its own count.
                expected += serialize.from_document(keys.get("results", 0), int, True, "results")
                if keys.get("format") == "anchors_widget.failure":
                    failure = serialize.read_json(document, "failure", _Failure)
                    outcomes.append(failure.error)
                    labels.append(failure.label)
                elif keys.get("format") != "anchors_widget.anchors":
                    anchor = serialize.read_json(document, "anchor", Anchor, Anchor._validate)
                    outcomes.append(anchor)
                    labels.append(None)
            except ValueError as error:
                raise ValueError(f"Line {number} cannot be read. {error}") from error
        if len(outcomes) < expected:
            raise ValueError(
                f"The text is cut short: it has {len(outcomes):,} of its {expected:,} results. "
                'To read those, remove the key "results" from the lines that have it.'
            )
        return cls(outcomes, interrupted, labels)

    def _label(self, position: int) -> Hashable:
        if anchor := self[position]:
            return getattr(anchor.scene, "label", None)
        return self._labels[position] if self._labels else None

    def _line(self, position: int, examples: bool) -> dict[str, Any]:
        outcome, label = self._outcomes[position], self._label(position)
        if isinstance(outcome, Anchor):
            return dict(json.loads(outcome.to_json(examples=examples)))
        failure = _Failure(outcome if examples else outcome.partition(":")[0], label)
        return dict(json.loads(serialize.write_json(failure, "failure")))

    @overload
    def __getitem__(self, index: int) -> Anchor | None: ...
    @overload
    def __getitem__(self, index: slice) -> "Anchors": ...
    def __getitem__(self, index: int | slice) -> "Anchor | Anchors | None":
        if isinstance(index, slice):
            return Anchors(self._outcomes[index], labels=self._labels[index])
        outcome = self._outcomes[index]
        return outcome if isinstance(outcome, Anchor) else None

    def __len__(self) -> int:
        return len(self._outcomes)

    def __eq__(self, other: object) -> bool:
        return list(self) == list(other) if isinstance(other, Sequence) else NotImplemented

    def __repr__(self) -> str:
        certified = sum(bool(anchor and anchor.evidence.certification) for anchor in self)
        counts = f"{certified:,} certified, {len(self.failures):,} failed"
        stopped = ", interrupted" if self.interrupted else ""
        return f"<Anchors for {len(self):,} inputs: {counts}{stopped}>"


def index_of(labels: list[Hashable], have_failed: list[bool]) -> "pd.Index[Any] | None":
    """Make an index of the inputs' labels, or return None if they have none.

    Only an input that failed may lack a label, since it may have failed before one could be read.
    """
    unknown = [failed for label, failed in zip(labels, have_failed, strict=True) if label is None]
    if len(unknown) == len(labels) or not all(unknown):
        return None
    try:
        return pd.Index(labels, dtype=object if unknown else None)
    except UnicodeEncodeError:  # pandas' own string type cannot hold badly decoded text
        return pd.Index(labels, dtype=object)


def _table_row(outcome: Anchor | str) -> dict[str, Any]:
    if isinstance(outcome, str):
        return {"status": "failed", "error": without_private_message(outcome)}
    return {name: cell(outcome) for name, cell in _COLUMNS.items()}


@dataclass(frozen=True, repr=False)
class Stability:
    """The anchors that several seeds give for one input, and how alike their rules are.

    Attributes
    ----------
    anchors : tuple of Anchor
        One for each seed.
    overlap : float
        The mean Jaccard index of the rows that two of the rules cover, over all pairs. Two rules
        that cover no row count as 1 if they are equal, and otherwise as 0.
    features : dict
        How many of the rules name each feature, commonest first.
    """

    anchors: tuple[Anchor, ...]
    overlap: float
    features: dict[Hashable, int]

    @classmethod
    def of(cls, anchors: Sequence[Anchor], covered: Sequence[Bools]) -> "Stability":
        """Compare anchors, given a mask of the rows that each one covers."""
        overlaps = [
            (a & b).sum() / (a | b).sum() if (a | b).any() else first.rule == second.rule
            for (first, a), (second, b) in combinations(zip(anchors, covered, strict=True), 2)
        ]
        named = Counter(feature for anchor in anchors for feature in anchor.rule.features)
        return cls(tuple(anchors), float(np.mean(overlaps)), dict(named.most_common()))

    def __repr__(self) -> str:
        lines = [f"  seed {a.settings.random_state} ({a.status}): {a.rule}" for a in self.anchors]
        heading = f"The rows that these rules cover overlap by {percent(self.overlap, 0)}:"
        return "\n".join([heading, *lines])
