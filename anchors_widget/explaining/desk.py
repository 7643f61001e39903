"""What an interactive display needs of an explainer, beyond its public methods."""

from collections.abc import Sequence
from typing import Any

from anchors_widget.explaining.caller import Caller
from anchors_widget.explaining.case import Case
from anchors_widget.explaining.checks import brief
from anchors_widget.explaining.explainer import Explainer
from anchors_widget.explaining.guard import ModelChanged
from anchors_widget.explaining.run import GuardedCalls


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
        explainer, case = self.explainer, self.case(row)
        guards = [o.guard for (key, _), o in list(explainer._openings.items()) if key == case.key]
        guards += [guard for guard in [explainer._baseline_guard()] if guard]
        with Caller(explainer._model, explainer._batch_size, progress=False) as caller:
            try:
                if not guards:
                    raise ModelChanged  # nothing is remembered, so nothing can be trusted
                GuardedCalls(
                    caller, case, [(guard, guard.picks.shape[1]) for guard in guards]
                ).settle()
            except ModelChanged:
                explainer._start_over(caller)
