"""What the model says of changed rows. It is asked about each once."""

from collections.abc import Iterable
from itertools import compress
from typing import Any

import numpy as np

from anchors_widget._utils.arrays import Array
from anchors_widget._utils.tasks import Task
from anchors_widget.model.margins import Margins, margins_of
from anchors_widget.model.predictions import Predictions
from anchors_widget.model.run import Run
from anchors_widget.tabular.reasons.moves import Moves, State

_STAGE = "trying changes"
_REPEATS = (3, 20)  # for a random model: a few to weed out luck, and then enough to trust


class ChangedRows:
    def __init__(self, moves: Moves, run: Run, known: Predictions) -> None:
        self._moves, self._run, self._known = moves, run, known
        self.wanted: Any = None  # a label, or None for any but the row's own
        self.labels: dict[State, Any] = {}  # of valid rows only; the empty state is the row itself
        self._outputs: dict[State, Array] = {}
        self._seen: set[State] = set()
        self._margins: Margins | None = None
        self.is_random = known.noise is not None

    def ask(self, states: Iterable[State]) -> Task[None]:
        if not (new := [state for state in dict.fromkeys(states) if state not in self._seen]):
            return
        inputs, is_valid = self._moves.inputs(new)
        self._seen.update(new)
        if len(inputs):
            predict = self._run.predict if new[0] else self._run.predict_instance
            asked, valid = (yield from predict(inputs, _STAGE)), list(compress(new, is_valid))
            self.labels.update(zip(valid, asked.labels.tolist(), strict=True))
            self._outputs.update(zip(valid, asked.outputs, strict=True))
            for repeats in _REPEATS if self.is_random else ():
                yield from self.confirm(valid, repeats)

    def confirm(self, states: Iterable[State], repeats: int = _REPEATS[-1]) -> Task[bool]:
        """Ask again about those that flip. One that ever gets another label counts as no flip."""
        if not (flipping := list(filter(self.flips, states))):
            return True
        inputs, _ = self._moves.inputs(flipping)
        said = yield from self._run.predict(inputs[np.arange(len(inputs)).repeat(repeats)], _STAGE)
        draws = zip(flipping, said.labels.reshape(-1, repeats), strict=True)
        lucky = [state for state, labels in draws if (labels != self.labels[state]).any()]
        self.labels.update(dict.fromkeys(lucky, self.labels[()]))
        return not lucky

    def scored(self, states: list[State]) -> Task[tuple[Margins, Array]]:
        """The outputs that show how far valid states lean, after that of the row itself."""
        run, known, states = self._run, self._known, [(), *states]
        if self._margins is None and known.decoder.kind == "label" and run.has_scores(known):
            inputs, _ = self._moves.inputs(states)
            self._margins, outputs = yield from run.classifier_scores(
                inputs, _STAGE, known, self.labels[()]
            )
        elif self._margins and self._margins.method:
            inputs, _ = self._moves.inputs(states)
            outputs = yield from run.outputs_for(self._margins, inputs, _STAGE)
        self._margins = self._margins or margins_of(known)
        if self._margins.method is None:
            dtype = object if known.outputs.dtype == object else None
            outputs = np.array([self._outputs[state] for state in states], dtype=dtype)
        return self._margins, outputs

    def is_goal(self, label: Any) -> bool:
        return bool(label != self.labels[()] if self.wanted is None else label == self.wanted)

    def succeeds(self, state: State) -> bool:
        return state in self.labels and self.is_goal(self.labels[state])

    def flips(self, state: State) -> bool:
        return state in self.labels and self.labels[state] != self.labels[()]
