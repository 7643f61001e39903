"""What both widgets share: the front end, its messages, and the snapshot beside the live view."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import anywidget
import traitlets

from anchors_widget.view.page import STATIC
from anchors_widget.widget.host import shell

# Observers run on the kernel's threads and on workers, and traitlets is not safe across them.
# One lock for all widgets, as linked ones would deadlock on two.
LOCK = threading.RLock()
# Shared too, so that a widget linked to the one that was touched also uses its worker.
_ORIGIN = threading.local()


class SettingError(traitlets.TraitError, ValueError):
    """A trait was given a value that it cannot take."""


class LiveWidget(anywidget.AnyWidget):
    # As text: given a path, anywidget holds every widget for ever, to tell it of a changed file.
    _esm = (STATIC / "widget.js").read_text("utf-8")
    _css = (STATIC / "widget.css").read_text("utf-8")

    _setup: "traitlets.Dict[str, Any]" = traitlets.Dict().tag(sync=True)
    # Exports and saved notebooks store the traits of every widget, displayed or not. So this one
    # has no examples, and the whole result goes by message, which only a live view hears.
    _result: "traitlets.Dict[str, Any]" = traitlets.Dict().tag(sync=True)
    _whole_result: dict[str, Any]

    def __init__(self, setup: dict[str, Any], **traits: Any) -> None:
        self._id = secrets.token_hex(6)
        self._has_snapshot = self._has_viewer = False
        super().__init__(_setup={**setup, "id": self._id}, **traits)
        self.on_msg(self._on_message)

    def set_state(self, sync_data: dict[str, Any]) -> None:
        with self._acting_for_browser():
            try:
                super().set_state(sync_data)
            except traitlets.TraitError:
                self.send_state(list(sync_data))  # or the page would wait for an answer for ever

    @contextmanager
    def _acting_for_browser(self) -> Iterator[None]:
        with LOCK:
            _ORIGIN.is_browser = True
            try:
                yield
            finally:
                _ORIGIN.is_browser = False

    @property
    def _is_from_browser(self) -> bool:
        return getattr(_ORIGIN, "is_browser", False)

    def _on_message(self, _: Any, message: Any, buffers: Any) -> None:
        if message.get("type") == "ping":
            with LOCK:
                self._has_viewer = True
                self._send_result()
            self.send({"type": "pong"})
        self._handle(message)

    def _set_result(self, whole: dict[str, Any], without_examples: dict[str, Any]) -> None:
        self._whole_result = whole
        self._send_result()
        self._result = without_examples

    def _send_result(self) -> None:
        if self._has_viewer:
            self.send({"type": "result", "result": self._whole_result})

    def _handle(self, message: dict[str, Any]) -> None:
        raise NotImplementedError

    def _snapshot(self) -> dict[str, str]:
        """The static forms, by MIME type."""
        raise NotImplementedError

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

    def _update_snapshot(self) -> None:
        if self._has_snapshot:
            shell().display_pub.publish(
                self._snapshot(), {}, transient={"display_id": self._id}, update=True
            )
