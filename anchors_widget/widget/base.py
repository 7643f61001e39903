"""What both widgets share: the front end, its messages, and the static snapshot.

A widget is displayed as two outputs: the live view, and a snapshot for wherever that cannot run. A
box of ipywidgets is followed by the snapshots of the widgets inside it.
"""

import secrets
from collections.abc import Callable, Iterator
from typing import Any

import anywidget
import ipywidgets
import traitlets

from anchors_widget.view.documents import static_forms
from anchors_widget.view.markup import STATIC, Content
from anchors_widget.widget.messages import Payloads
from anchors_widget.widget.worker import LOCK, ORIGIN, shell


class SettingError(traitlets.TraitError, ValueError):
    """A trait was given a value that it cannot take."""


class LiveWidget(anywidget.AnyWidget):
    """A widget with a live view and a snapshot. Subclasses define `_handle` and `_drawing`."""

    # Given as text. Given a path, anywidget would watch the file and never free the widget.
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
        self._box_snapshots: list[Callable[[], None]] = []  # each updates a box's snapshot
        self._boxed: tuple[str, dict[str, str]] = "", {}
        super().__init__(_setup={**setup, "id": self._id}, **traits)
        self.on_msg(self._on_message)
        watch_boxes()

    def set_state(self, sync_data: dict[str, Any]) -> None:
        with ORIGIN.page():
            try:
                super().set_state(sync_data)
            except traitlets.TraitError:
                self.send_state(list(sync_data))  # or the page would keep the refused value

    def _on_message(self, _: Any, message: Any, buffers: Any) -> None:
        """Handle a message, and reply even on failure: a view waits for that to send the next."""
        if message.get("type") == "ping":
            with LOCK:
                self._has_viewer = True
                self._greet()
            self.send({"type": "pong"})
            return
        if message.get("type") == "probe":  # a view asks whether a silent kernel is still there
            self.send({"type": "alive"})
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

    def _set_payloads(self, payloads: Payloads) -> None:
        self._live_result, self._saved_result = payloads.live, payloads.saved
        self._send_result()
        self._result = payloads.state

    def _send_result(self) -> None:
        if self._has_viewer:
            self.send({"type": "result", "result": self._live_result})

    def _handle(self, message: dict[str, Any]) -> None:
        """Act on a message from a view. Raise ValueError to show the user a refusal."""
        raise NotImplementedError

    def _drawing(self, result: dict[str, Any]) -> Content:
        """Draw a result for its snapshot."""
        raise NotImplementedError

    def _snapshot(self) -> dict[str, str]:
        """The static forms, by MIME type."""
        return static_forms(self._drawing(self._saved_result), self._id, str(self._result["stamp"]))

    def _boxed_snapshot(self) -> dict[str, str]:
        """The snapshot for a box. It has no examples, and does not hide the output above it."""
        result = self._result
        marks = f"aw-snapshot-{self._id} aw-stamp-{result['stamp']}"
        if self._boxed[0] != marks:  # a box asks all of its widgets when one of them changes
            forms = static_forms(self._drawing(result))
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
        _output(self._snapshot(), self._id, update=False)
        self._has_snapshot = hasattr(shown, "kernel")

    def _update_snapshots(self) -> None:
        if self._has_snapshot:
            _output(self._snapshot(), self._id, update=True)
        for update in list(self._box_snapshots):
            update()


def _output(forms: dict[str, str], display_id: str, update: bool) -> None:
    """Add an output to the running cell, or `update` the one that has this id."""
    shell().display_pub.publish(forms, {}, transient={"display_id": display_id}, update=update)


# Widgets inside boxes


def watch_boxes() -> None:
    """Register `_display` as IPython's way to display a box.

    ipywidgets 8 does not tell a widget that the box around it is being displayed. IPython's
    `for_type` is the only public hook for that.
    """
    if hasattr(ipython := shell(), "kernel"):
        ipython.display_formatter.ipython_display_formatter.for_type(ipywidgets.Box, _display)


def _display(box: Any) -> None:
    """Display a box, followed by the snapshots of any of our widgets inside it."""
    if box.comm is None:  # it is closed
        raise NotImplementedError  # tells IPython to display it in the usual way
    is_ours = any(isinstance(each, LiveWidget) for each in _family(box))
    if hasattr(box, "_ipython_display_"):  # as in ipywidgets 7
        box._ipython_display_()
    elif is_ours:
        shell().display_pub.publish(box._repr_mimebundle_())
    else:
        raise NotImplementedError
    if is_ours:
        vars(box).setdefault("_anchors_snapshot", _BoxSnapshot(box)).publish(update=False)


def _family(widget: Any) -> Iterator[Any]:
    """A widget and all the widgets nested inside it."""
    yield widget
    # A Stack draws one child alone, so no view would hide the snapshots of the others.
    if isinstance(widget, ipywidgets.Box) and widget._view_name != "StackView":
        for child in widget.children:
            yield from _family(child)


class _BoxSnapshot:
    """The output after a box. It is updated when a widget in the box, or the box, changes."""

    def __init__(self, box: Any) -> None:
        self._box, self._id = box, secrets.token_hex(6)
        self._members: list[Any] = []

    def _update(self, *_: Any) -> None:
        self.publish(update=True)

    def publish(self, update: bool) -> None:
        before, self._members = self._members, list(dict.fromkeys(_family(self._box)))
        forms: dict[str, list[str]] = {}
        for member in self._members:
            if isinstance(member, LiveWidget):
                for kind, text in member._boxed_snapshot().items():
                    forms.setdefault(kind, []).append(text)
                if self._update not in member._box_snapshots:
                    member._box_snapshots.append(self._update)
            elif isinstance(member, ipywidgets.Box) and member not in before:
                member.observe(self._update, "children")
        data = {kind: "\n\n".join(texts) for kind, texts in forms.items()} or {"text/html": ""}
        _output(data, self._id, update)
