"""What both widgets share: the front end, its messages, and the snapshot beside the live view."""

import secrets
from collections.abc import Iterable
from typing import Any

import anywidget
import traitlets

from anchors_widget.view.blocks import Block
from anchors_widget.view.documents import static_forms
from anchors_widget.view.page import STATIC
from anchors_widget.widget.boxes import Boxable, watch_boxes
from anchors_widget.widget.host import shell
from anchors_widget.widget.messages import Result
from anchors_widget.widget.origin import LOCK, ORIGIN


class SettingError(traitlets.TraitError, ValueError):
    """A trait was given a value that it cannot take."""


class LiveWidget(anywidget.AnyWidget, Boxable):
    # As text: given a path, anywidget holds every widget for ever, to tell it of a changed file.
    _esm = (STATIC / "widget.js").read_text("utf-8")
    _css = (STATIC / "widget.css").read_text("utf-8")

    _setup: "traitlets.Dict[str, Any]" = traitlets.Dict().tag(sync=True)
    # Exports and saved notebooks store the traits of every widget, displayed or not. So this one
    # has no examples, and the whole result goes by message, which only a live view hears.
    _result: "traitlets.Dict[str, Any]" = traitlets.Dict().tag(sync=True)
    _live_result: dict[str, Any]
    _saved_result: dict[str, Any]

    def __init__(self, setup: dict[str, Any], **traits: Any) -> None:
        self._id = secrets.token_hex(6)
        self._has_snapshot = self._has_viewer = False
        self._box_snapshots = []
        self._boxed: tuple[str, dict[str, str]] = "", {}
        super().__init__(_setup={**setup, "id": self._id}, **traits)
        self.on_msg(self._on_message)
        watch_boxes()

    def set_state(self, sync_data: dict[str, Any]) -> None:
        with ORIGIN.page():
            try:
                super().set_state(sync_data)
            except traitlets.TraitError:
                self.send_state(list(sync_data))  # or the page would keep the value

    def _on_message(self, _: Any, message: Any, buffers: Any) -> None:
        """Whatever happens, a request is answered: a view sends its next one only then."""
        if message.get("type") == "ping":
            with LOCK:
                self._has_viewer = True
                self._greet()
            self.send({"type": "pong"})
            return
        refusal = None
        try:
            with ORIGIN.page():
                try:
                    self._handle(message)
                except (ValueError, LookupError) as error:
                    refusal = str(error)
        finally:
            self.send({"type": "done", "id": message.get("id"), "refusal": refusal})

    def _greet(self) -> None:
        self._send_result()

    def _set_result(self, result: Result) -> None:
        self._live_result, self._saved_result = result.live, result.saved
        self._send_result()
        self._result = result.state

    def _send_result(self) -> None:
        if self._has_viewer:
            self.send({"type": "result", "result": self._live_result})

    def _handle(self, message: dict[str, Any]) -> None:
        raise NotImplementedError

    def _outline(self, result: dict[str, Any]) -> Iterable[Block]:
        raise NotImplementedError

    def _snapshot(self) -> dict[str, str]:
        """The static forms, by MIME type."""
        return static_forms(self._outline(self._saved_result), self._id, str(self._result["stamp"]))

    def _boxed_snapshot(self) -> dict[str, str]:
        """With no examples, and without the style that hides the output above: that is the box."""
        result = self._result
        marks = f"aw-snapshot-{self._id} aw-stamp-{result['stamp']}"
        if self._boxed[0] != marks:  # a box asks all of its widgets when one of them changes
            forms = static_forms(self._outline(result))
            forms["text/html"] = f'<div class="{marks}">{forms["text/html"]}</div>'
            self._boxed = marks, forms
        return self._boxed[1]

    def _ipython_display_(self) -> None:
        # Two outputs, so that the snapshot shows wherever the widget cannot, and can be updated
        # without rebuilding the live view.
        shown = shell()
        if shown is None:
            print(self._snapshot()["text/plain"])
            return
        if self.comm is not None and (bundle := self._repr_mimebundle_()):
            shown.display_pub.publish({**bundle[0], "text/plain": ""}, bundle[1])
        shown.display_pub.publish(self._snapshot(), {}, transient={"display_id": self._id})
        self._has_snapshot = hasattr(shown, "kernel")

    def _update_snapshots(self) -> None:
        if self._has_snapshot:
            shell().display_pub.publish(
                self._snapshot(), {}, transient={"display_id": self._id}, update=True
            )
        for update in list(self._box_snapshots):
            update()
