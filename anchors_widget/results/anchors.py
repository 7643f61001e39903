"""The results for many inputs."""

import json
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, overload

import pandas as pd

from anchors_widget._utils.privacy import without_private_message
from anchors_widget._utils.validation import check_flag
from anchors_widget.results import schema, storage
from anchors_widget.results.anchor import Anchor, exercise
from anchors_widget.results.json_values import encode_value

_COLUMNS = (
    "prediction",
    "rule",
    "status",
    "precision",
    "lower_bound",
    "coverage",
    "real_precision",
    "conditions",
    "warnings",
    "error",
)


class Anchors(Sequence[Anchor | None]):
    """One `Anchor` for each input, in order, and None where an input failed.

    Attributes
    ----------
    failures : dict
        The position of each input that failed, and why. A model's own message is kept here, and
        never saved, since it may quote other rows.
    interrupted : bool
        Whether the run was stopped early, in which case the sequence is shorter than the inputs.
    """

    _labels: tuple[Hashable, ...] = ()  # kept only if an input failed, as an anchor has its own
    _states_count = True  # False for an older file, which is written back as it was read

    def __init__(
        self,
        outcomes: Iterable[Anchor | str],
        interrupted: bool = False,
        labels: Iterable[Hashable] = (),
    ) -> None:
        """`labels` has the index label of each outcome's input, or None where it has none."""
        self._outcomes, self.interrupted = tuple(outcomes), interrupted
        self.failures = {i: each for i, each in enumerate(self._outcomes) if isinstance(each, str)}
        given = tuple(labels)
        if given and len(given) != len(self):
            raise ValueError(f"labels must have {len(self):,} items; got {len(given):,}.")
        if given and any(given[position] is not None for position in self.failures):
            self._labels = given

    def to_frame(self) -> pd.DataFrame:
        """One row for each input, under the input's own index label where all have one."""
        labels = [self._label(position) for position in range(len(self))]
        index = index_of(labels, [anchor is None for anchor in self])
        return pd.DataFrame(list(map(_record, self._outcomes)), index=index, columns=list(_COLUMNS))

    def to_jsonl(self, *, examples: bool = True) -> str:
        """JSON Lines: on each line an `Anchor.to_json`, or a failure. The first has the count."""
        check_flag("examples", examples)
        lines = [self._line(position, examples) for position in range(len(self))]
        # These keys go on existing lines, so that there is still one line for each input.
        if lines and self._states_count:
            lines[0] = _with_keys(lines[0], results=len(lines))
        if self.interrupted:
            last = lines.pop() if lines else json.dumps(storage.header("anchors"))
            lines.append(_with_keys(last, interrupted=True))
        return "".join(f"{line}\n" for line in lines)

    @classmethod
    def from_jsonl(cls, text: str) -> "Anchors":
        """Read what `to_jsonl` wrote."""
        if not isinstance(text, str):
            raise TypeError(
                f"from_jsonl takes the text that to_jsonl returned; got {type(text).__name__}."
            )
        outcomes: list[Anchor | str] = []
        labels, interrupted, expected, record = [], False, 0, schema.anchor(Anchor)
        for number, line in enumerate(text.removeprefix("\ufeff").split("\n"), 1):
            if not line.strip():
                continue
            try:
                document = storage.parse(line)
                keys = document if isinstance(document, dict) else {}
                interrupted |= keys.get("interrupted") is True
                # Files that were joined have a count each.
                expected += schema.INT.read(keys.get("results", 0), True, "results")
                if keys.get("format") == "anchors_widget.failure":
                    failure: dict[str, Any] = storage.read(document, "failure", schema.FAILURE)
                    outcomes.append(failure["error"])
                    labels.append(failure.get("label"))
                elif keys.get("format") != "anchors_widget.anchors":
                    outcomes.append(storage.read(document, "anchor", record, exercise))
                    labels.append(None)
            except ValueError as error:
                raise ValueError(f"Line {number} cannot be read. {error}") from error
        if len(outcomes) < expected:
            raise ValueError(
                f"The text is cut short: it has {len(outcomes):,} of its {expected:,} results. "
                'To read those, remove the key "results" from the lines that have it.'
            )
        anchors = cls(outcomes, interrupted, labels)
        anchors._states_count = bool(expected)
        return anchors

    def _label(self, position: int) -> Hashable:
        if anchor := self[position]:
            return getattr(anchor.scene, "label", None)
        return self._labels[position] if self._labels else None

    def _line(self, position: int, examples: bool) -> str:
        outcome, label = self._outcomes[position], self._label(position)
        if isinstance(outcome, Anchor):
            return outcome.to_json(examples=examples)
        error = without_private_message(outcome) if examples else outcome.partition(":")[0]
        failure = {"error": error}
        failure |= {} if label is None else {"label": encode_value(label)}
        return json.dumps(storage.header("failure") | failure)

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
        stopped = ", interrupted" * self.interrupted
        return (
            f"<Anchors for {len(self):,} inputs: {certified:,} certified, {len(self.failures):,} "
            f"failed{stopped}>"
        )


def index_of(labels: list[Hashable], have_failed: list[bool]) -> "pd.Index[Any] | None":
    """None unless every input has a label, or else failed before one could be read."""
    unknown = [failed for label, failed in zip(labels, have_failed, strict=True) if label is None]
    if len(unknown) == len(labels) or not all(unknown):
        return None
    try:
        return pd.Index(labels, dtype=object if unknown else None)
    except UnicodeEncodeError:  # pandas' own string type cannot hold badly decoded text
        return pd.Index(labels, dtype=object)


def _with_keys(line: str, **keys: Any) -> str:
    return json.dumps(json.loads(line) | keys, separators=(",", ":"))


def _record(outcome: Anchor | str) -> dict[str, Any]:
    if isinstance(outcome, str):
        return {"status": "failed", "error": without_private_message(outcome)}
    return {
        "prediction": outcome.prediction,
        "rule": str(outcome.rule),
        "status": outcome.status,
        "precision": outcome.precision,
        "lower_bound": outcome.evidence.lower_bound,
        "coverage": outcome.coverage,
        "real_precision": outcome.real_precision,
        "conditions": len(outcome.rule),
        "warnings": " ".join(warning.code for warning in outcome.warnings),
    }
