"""The live view of a summary."""

import os
from pathlib import Path
from typing import Any

import traitlets

from anchors_widget._utils.validation import brief, check_flag, check_integer
from anchors_widget.results.summary import Summary
from anchors_widget.tabular.explainer import TabularExplainer
from anchors_widget.view.describe import describe
from anchors_widget.view.describe_summary import describe_summary
from anchors_widget.view.description import View
from anchors_widget.view.documents import static_forms
from anchors_widget.view.outline import summary_outline
from anchors_widget.view.page import page, write_whole
from anchors_widget.widget.anchor_widget import AnchorWidget
from anchors_widget.widget.live import LiveWidget, SettingError

_SAMPLES_KEPT = 4


class SummaryWidget(LiveWidget):
    """Shows a summary of a model. A click on a rule opens its row in the anchor view.

    Parameters
    ----------
    source : TabularExplainer or Summary
        With an explainer, the anchor view is live. With a summary, it shows the stored anchor.
    rows : optional
        For an explainer, the rows to summarize.
    examples : bool
        False keeps every row's values out of the widget, its snapshot and its report.
    **options
        For an explainer, the keywords of `summarize`.

    Attributes
    ----------
    selected : int or None
        The position of the open rule in `summary.anchors`.
    summary : Summary
    detail : AnchorWidget or None
        The live view of the open rule's row.
    """

    selected = traitlets.Any(None).tag(sync=True)
    summary = traitlets.Instance(Summary, read_only=True)
    detail = traitlets.Instance(AnchorWidget, allow_none=True, read_only=True)

    _detail: "traitlets.Dict[str, Any]" = traitlets.Dict().tag(sync=True)

    def __init__(
        self,
        source: TabularExplainer | Summary,
        rows: Any = None,
        *,
        examples: bool = True,
        **options: Any,
    ) -> None:
        check_flag("examples", examples)
        if isinstance(source, TabularExplainer) and rows is not None:
            summary = source.summarize(rows, **options)
        elif isinstance(source, Summary) and rows is None and not options:
            summary = source
        else:
            raise TypeError(
                "SummaryWidget takes a Summary alone, or a TabularExplainer with rows and the "
                f"keywords of summarize; got {brief(source)}, rows={brief(rows)} "
                f"and the keywords {list(options)}."
            )
        summary = summary if examples else summary.without_examples()
        self._explainer = source if isinstance(source, TabularExplainer) and examples else None
        result = {"overview": describe_summary(summary), "views": _views(summary), "stamp": 0}
        super().__init__({"kind": "summary"})
        overview = describe_summary(summary.without_examples())
        self._set_result(result, {**result, "overview": overview, "views": []})
        self.set_trait("summary", summary)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write a self-contained HTML report, in which each rule still opens its row."""
        return write_whole(path, self._report())

    def close(self) -> None:
        """Remove the live views, and let go of the model and the data."""
        self._explainer = None
        if self._trait_values.get("detail"):
            self._close_detail()
        super().close()

    def __repr__(self) -> str:
        return f"<SummaryWidget showing {self.summary!r}>"

    @traitlets.validate("selected")
    def _check(self, proposal: Any) -> int | None:
        if proposal.value is None:
            return None
        try:
            return check_integer("selected", proposal.value, 0, len(self.summary.anchors) - 1)
        except (TypeError, ValueError) as error:
            raise SettingError(str(error)) from None

    @traitlets.observe("selected")
    def _open_detail(self, change: Any) -> None:
        self._close_detail()
        if change.new is None or self._explainer is None:
            return
        anchor = self.summary.anchors[change.new]
        settings = anchor.settings
        detail = AnchorWidget(
            self._explainer,
            anchor.instance,
            threshold=anchor.threshold,
            sampler=settings.sampler,
            confidence=settings.confidence,
            max_conditions=settings.max_conditions,
        )
        self.set_trait("detail", detail)
        self._detail = {"selected": change.new, "model": detail.model_id}

    def _close_detail(self) -> None:
        if detail := self.detail:
            self._detail = {}
            self.set_trait("detail", None)
            detail.close()

    def _report(self) -> str:
        data = {
            "kind": "summary",
            "summary": self._whole_result["overview"],
            "views": self._whole_result["views"],
        }
        return page("The rules that describe the model", data, summary_outline(data["summary"]))

    def _handle(self, message: dict[str, Any]) -> None:
        if message.get("type") == "report":
            self.send({"type": "report", "html": self._report()})

    def _snapshot(self) -> dict[str, str]:
        return static_forms(summary_outline(self._whole_result["overview"]), self._id, "0")


def _views(summary: Summary) -> list[View]:
    """Empty if the rows behind the rules were taken out."""
    with_rows = (anchor for anchor in summary.anchors if not anchor.scene.withheld)
    return [describe(anchor, most_samples=_SAMPLES_KEPT) for anchor in with_rows]
