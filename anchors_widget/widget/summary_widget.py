"""The live view of a summary."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import traitlets

from anchors_widget._utils.files import check_report_path, write_whole
from anchors_widget._utils.formatting import exact_percent, plural
from anchors_widget._utils.validation import brief, check_flag, check_integer
from anchors_widget.results.anchor import Anchor, holds_real_inputs
from anchors_widget.results.display_data import Scene
from anchors_widget.results.summary import Summary
from anchors_widget.tabular.display_data import names_only_public_values
from anchors_widget.tabular.explainer import TabularExplainer
from anchors_widget.tabular.summary import about_no_one
from anchors_widget.view.anchor import describe, screen
from anchors_widget.view.markup import Content, tag
from anchors_widget.view.report import OnDisplay, Report, file_name, page, small_enough
from anchors_widget.view.summary import summary_card
from anchors_widget.view.types import Display, View
from anchors_widget.widget.anchor_widget import AnchorWidget
from anchors_widget.widget.base import LiveWidget, SettingError
from anchors_widget.widget.messages import Payloads
from anchors_widget.widget.worker import ORIGIN

_EXAMPLES_KEPT = 4
_AS_LISTED = "This is the rule as it was listed, and it cannot be explored here."
_NOT_FOUND_AGAIN = f"The model no longer gives this rule for its row. {_AS_LISTED}"
_NAMES_A_RARE_VALUE = "This is the rule as it was listed. The one that was open names a rare value."
_REFITTED = "The model has changed since the summary was made, so this may not be the rule listed."


class _LiveOnlyWidget(AnchorWidget):
    """Shows the real row behind a rule, but keeps it out of the saved state and snapshots."""

    def _set_payloads(self, payloads: Payloads) -> None:
        super()._set_payloads(payloads._replace(state={"stamp": payloads.state["stamp"]}))

    def _drawing(self, result: dict[str, Any]) -> Content:
        return tag("p", "The real row behind a rule is shown only in the live view.")


class SummaryWidget(LiveWidget):
    """An interactive view of a summary: a few rules that together describe a model.

    Clicking a rule opens it in an anchor view. Call this as `SummaryWidget(explainer, rows)` to
    compute the summary, or as `SummaryWidget(summary)` to show one that you already have.

    Parameters
    ----------
    source : TabularExplainer or Summary
        With an explainer, an open rule can be explored, and is shown on the real row that it was
        found for. With a summary, and in everything that is saved, it is shown on a made-up row.
    rows : table, optional
        The rows to summarize. Required with an explainer, and not allowed with a summary.
    examples : bool, default=True
        If False, the widget, its snapshot and its report hold no rows at all.
    **options
        With an explainer, any keyword of `TabularExplainer.summarize`.

    Attributes
    ----------
    selected : int or None
        Input trait: the position of the open rule in `summary.anchors`.
    summary : Summary
        The summary on display. Read-only.
    detail : AnchorWidget or None
        The live view of the real row behind the open rule. It is read-only, and is never saved.
        None if no rule is open, if there is no explainer or `examples` is False, or if the model
        no longer gives the listed rule for that row.

    Examples
    --------
    >>> import anchors_widget as aw
    >>> X, _ = aw.make_loans(500)
    >>> explainer = aw.TabularExplainer(lambda rows: rows["credit_score"] > 640, X)
    >>> widget = aw.SummaryWidget(explainer, X.iloc[:3], progress=False)
    >>> widget.selected = 0
    >>> widget.detail.anchor.rule == widget.summary.anchors[0].rule
    True
    >>> widget.close()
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
        self._real_rows = self._explainer._rows_behind_summary if self._explainer else ()
        result = {"card": summary_card(summary), "views": _views(summary), "stamp": 0}
        super().__init__({"kind": "summary"})
        self._set_payloads(Payloads(result, result, result | {"views": []}))
        self.set_trait("summary", summary)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the summary as a self-contained HTML report.

        The report opens on the rule that is open in the widget, and shows it on a made-up row.

        Parameters
        ----------
        path : str or path-like
            The HTML file to write. An existing file is replaced.

        Returns
        -------
        pathlib.Path
            The path of the file.
        """
        check_report_path(path)  # fail before any model call
        return write_whole(path, self._report(self.detail and self.detail._completed()).html)

    def close(self) -> None:
        """Remove the live views, and release the model and the data."""
        self._explainer, self._real_rows = None, ()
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
        self._result = self._result | {"stamp": self._result["stamp"] + 1}
        self._update_snapshots()
        if change.new is None or self._explainer is None:
            return
        listed = self.summary.anchors[change.new]
        settings, shown = listed.settings, {"selected": change.new}
        try:
            detail = _LiveOnlyWidget(
                self._explainer,
                self._real_rows[change.new],
                threshold=listed.threshold,
                sampler=settings.sampler,
                confidence=settings.confidence,
                max_conditions=settings.max_conditions,
                max_samples=settings.max_samples,
            )
        except Exception as error:
            note = f"The model failed with {type(error).__name__}. {_AS_LISTED}"
            self._detail = shown | {"note": note}
            if ORIGIN.is_page:
                return
            raise
        if (detail.anchor.rule, detail.anchor.outcome) != (listed.rule, listed.outcome):
            detail.close()
            self._detail = shown | {"note": _NOT_FOUND_AGAIN}
            return
        version = detail.explainer.model_version

        def note_a_refit(_: Any) -> None:
            if detail.explainer.model_version != version:
                self._detail = self._detail | {"note": _REFITTED}

        detail.observe(note_a_refit, "anchor")
        detail._write_report = self._report
        self.set_trait("detail", detail)
        self._detail = shown | {"model": detail.model_id}

    def _close_detail(self) -> None:
        self._detail = {}
        if detail := self.detail:
            self.set_trait("detail", None)
            detail.close()

    def _without_real_row(self, detail: OnDisplay | None) -> OnDisplay | None:
        """Move the open rule onto a made-up row. None if its conditions name a rare value."""
        if detail is None or self._explainer is None:
            return None
        dataset, made_up = self._explainer._dataset, dict[int, Scene]()

        def shareable(anchor: Anchor) -> Anchor | None:
            if not names_only_public_values(dataset, anchor.rule):
                return None
            found = about_no_one(anchor, dataset)
            # The anchors of one rule must share a scene, so that the page stores the rule once.
            return replace(found, scene=made_up.setdefault(id(anchor.scene), found.scene))

        if (anchor := shareable(detail.anchor)) is None:
            return None
        path = list(filter(None, map(shareable, detail.path)))
        return OnDisplay(anchor, path, Display(), {})

    def _report(self, live: OnDisplay | None) -> Report:
        card, views = self._saved_result["card"], _views(self.summary, for_report=True)
        selected, note = self.selected if views else None, self._detail.get("note", "")
        detail = self._without_real_row(live)
        note = _NAMES_A_RARE_VALUE if live and not detail else note

        def write(most_examples: int | None) -> Report:
            static: list[Content] = [card]
            opened, name = None, ["summary", self.summary.anchors[0].settings.model]
            name.append(plural(len(self.summary.anchors), "rule"))
            if selected is not None:
                data = detail.data(most_examples) if detail else {"view": views[selected]}
                opened = {"position": selected, "note": note, **data}
                static.append(_open_rule(selected, data["view"], note))
                name.append(f"rule {selected + 1} at {exact_percent(data['view']['threshold'])}")
            data = {"kind": "summary", "card": card, "views": views, "opened": opened}
            return Report(file_name(*name), page("The rules that describe the model", data, static))

        return small_enough(write) if detail else write(None)

    def _handle(self, message: dict[str, Any]) -> None:
        if message["type"] == "report":  # while a live detail is open, the view asks that widget
            report = self._report(self.detail and self.detail._on_display())
            self.send({"type": "report", **report._asdict()})

    def _drawing(self, result: dict[str, Any]) -> Content:
        if self.selected is None or not result["views"]:
            return [result["card"]]
        return result["card"], _open_rule(self.selected, result["views"][self.selected])


def _open_rule(position: int, view: View, note: str = "") -> Content:
    heading = tag("h2", f"Rule {position + 1}, on a made-up row")
    return heading, note and tag("p.notice", note), screen(view)


def _views(summary: Summary, for_report: bool = False) -> list[View]:
    """Describe each rule on its made-up row.

    The list is empty if the summary has no rows, or has real ones because an earlier release wrote
    it.
    """
    anchors = summary.anchors
    if all(anchor.scene.withheld for anchor in anchors) or any(map(holds_real_inputs, anchors)):
        return []
    display = Display(most_examples=_EXAMPLES_KEPT, for_report=for_report)
    return [describe(anchor, display) for anchor in anchors]
