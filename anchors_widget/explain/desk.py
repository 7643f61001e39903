"""What an interactive display needs of an explainer, beyond its public methods."""

from collections.abc import Sequence
from typing import Any

from anchors_widget._utils.validation import brief
from anchors_widget.explain.caller import Caller
from anchors_widget.explain.case import Case
from anchors_widget.explain.explainer import Explainer


class Desk:
    def __init__(self, explainer: Explainer, rows: Any) -> None:
        if not isinstance(explainer, Explainer):
            raise TypeError(
                "explainer must be a TabularExplainer, a TextExplainer or an ImageExplainer; "
                f"got {brief(explainer)}."
            )
        self.explainer = explainer
        self.inputs: Sequence[Any] = explainer._inputs_of(rows)
        if not len(self.inputs):
            raise ValueError(f"rows must hold at least one {explainer.noun}; got {brief(rows)}.")

    @property
    def generation(self) -> int:
        return self.explainer._generation

    def case(self, row: Any) -> Case:
        return self.explainer._case(row)

    def check_model(self, row: Any) -> None:
        """Make one small call, and start a new generation if the model's answers have changed."""
        explainer = self.explainer
        with Caller(explainer._model, explainer._batch_size, progress=False) as caller:
            explainer._refresh(self.case(row), caller)
