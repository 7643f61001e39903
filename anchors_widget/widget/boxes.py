"""A snapshot under each displayed box that holds widgets of ours, as exports cannot draw a box."""

import secrets
from collections.abc import Callable, Iterator
from typing import Any

import ipywidgets

from anchors_widget.widget.host import shell


class Boxable:
    _box_snapshots: list[Callable[[], None]]  # each one's update

    def _boxed_snapshot(self) -> dict[str, str]:
        raise NotImplementedError


def watch_boxes() -> None:
    """A box does not tell its children that it is displayed, so IPython has to."""
    if hasattr(ipython := shell(), "kernel"):
        ipython.display_formatter.ipython_display_formatter.for_type(ipywidgets.Box, _display)


def _display(box: Any) -> None:
    if box.comm is None:  # it is closed
        raise NotImplementedError  # which has IPython display it as usual
    is_ours = any(isinstance(each, Boxable) for each in _family(box))
    if hasattr(box, "_ipython_display_"):  # as in ipywidgets 7
        box._ipython_display_()
    elif is_ours:
        shell().display_pub.publish(box._repr_mimebundle_())
    else:
        raise NotImplementedError
    if is_ours:
        vars(box).setdefault("_anchors_snapshot", _BoxSnapshot(box)).publish(update=False)


def _family(widget: Any) -> Iterator[Any]:
    yield widget
    # A Stack draws one child alone, so no view would hide the snapshots of the others.
    if isinstance(widget, ipywidgets.Box) and widget._view_name != "StackView":
        for child in widget.children:
            yield from _family(child)


class _BoxSnapshot:
    def __init__(self, box: Any) -> None:
        self._box, self._id = box, secrets.token_hex(6)
        self._members: list[Any] = []

    def _update(self, *_: Any) -> None:
        self.publish(update=True)

    def publish(self, update: bool) -> None:
        before, self._members = self._members, list(dict.fromkeys(_family(self._box)))
        forms: dict[str, list[str]] = {}
        for member in self._members:
            if isinstance(member, Boxable):
                for kind, text in member._boxed_snapshot().items():
                    forms.setdefault(kind, []).append(text)
                if self._update not in member._box_snapshots:
                    member._box_snapshots.append(self._update)
            elif isinstance(member, ipywidgets.Box) and member not in before:
                member.observe(self._update, "children")
        data = {kind: "\n\n".join(texts) for kind, texts in forms.items()} or {"text/html": ""}
        shell().display_pub.publish(data, {}, transient={"display_id": self._id}, update=update)
