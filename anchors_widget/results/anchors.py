"""The results for many inputs."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, overload

import pandas as pd

from anchors_widget.results import schema, storage
from anchors_widget.results.anchor import Anchor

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
        The position of each input that failed, and why.
    interrupted : bool
        Whether the run was stopped early, in which case the sequence is shorter than the inputs.
    """

    def __init__(self, outcomes: Iterable[Anchor | str], interrupted: bool = False) -> None:
        self._outcomes, self.interrupted = tuple(outcomes), interrupted
        self.failures = {i: each for i, each in enumerate(self._outcomes) if isinstance(each, str)}

    def to_frame(self) -> pd.DataFrame:
        """One row for each input, under the input's own index label where all have one."""
        labels = [anchor and getattr(anchor.scene, "label", None) for anchor in self]
        known = [label for label, anchor in zip(labels, self, strict=True) if anchor]
        index = (
            None
            if not known or any(label is None for label in known)
            else pd.Index(labels, dtype=object if self.failures else None)
        )
        return pd.DataFrame(list(map(_record, self._outcomes)), index=index, columns=list(_COLUMNS))

    def to_jsonl(self, *, examples: bool = True) -> str:
        """JSON Lines: on each line an `Anchor.to_json`, or a failure."""
        lines = (
            each.to_json(examples=examples)
            if isinstance(each, Anchor)
            # An error's message can quote the rows that the model was given.
            else json.dumps(
                storage.header("failure") | {"error": each if examples else each.partition(":")[0]}
            )
            for each in self._outcomes
        )
        return "".join(f"{line}\n" for line in lines)

    @classmethod
    def from_jsonl(cls, text: str) -> "Anchors":
        """Read what `to_jsonl` wrote."""
        if not isinstance(text, str):
            raise TypeError(
                f"from_jsonl takes the text that to_jsonl returned; got {type(text).__name__}."
            )
        outcomes: list[Anchor | str] = []
        for number, line in enumerate(text.split("\n"), 1):
            try:
                if "anchors_widget.failure" in line[:40]:
                    failure: dict[str, str] = storage.loads(line, "failure", schema.FAILURE)
                    outcomes.append(failure["error"])
                elif line.strip():
                    outcomes.append(Anchor.from_json(line))
            except ValueError as error:
                raise ValueError(f"Line {number} cannot be read. {error}") from error
        return cls(outcomes)

    @overload
    def __getitem__(self, index: int) -> Anchor | None: ...
    @overload
    def __getitem__(self, index: slice) -> "Anchors": ...
    def __getitem__(self, index: int | slice) -> "Anchor | Anchors | None":
        if isinstance(index, slice):
            return Anchors(self._outcomes[index])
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


def _record(outcome: Anchor | str) -> dict[str, Any]:
    if isinstance(outcome, str):
        return {"status": "failed", "error": outcome}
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
