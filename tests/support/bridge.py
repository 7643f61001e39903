"""A bare page that runs the real bundle against a real widget in this process, with no Jupyter."""

import json
import queue
from pathlib import Path

from anchors_widget.view.markup import STATIC

HOST_PAGES = {
    "light": '<body data-jp-theme-light="true" style="background:#fff">',
    "dark": '<body data-jp-theme-light="false" style="background:#111">',
    # A simulation of what VS Code's dark theme does to widget outputs.
    "vscode": """<style>
        body { --vscode-editor-background: #1f1f1f; --jp-ui-font-color1: #000;
               --jp-layout-color1: #fff; background: #1f1f1f; color: #ccc }
        .cell-output-ipywidget-background { background: white !important }
        table, th, tr { text-align: right; vertical-align: middle }
        thead { font-weight: bold; background-color: rgba(130, 130, 130, 0.16) }
        th, td { padding: 4px 8px }
        tr:nth-child(even) { background-color: rgba(130, 130, 130, 0.16) }
        </style><body class="vscode-dark">""",
}


class Wire:
    """Stands in for the kernel's end of a widget's comm, and for the browser's messages."""

    def __init__(self, widget):
        self.widget, self.outbox = widget, queue.SimpleQueue()
        widget._send = lambda message, buffers=None: self.outbox.put(
            json.dumps(message, allow_nan=False)
        )

    def set(self, **state):
        self.deliver({"method": "update", "state": state, "buffer_paths": []})

    def send(self, **content):
        self.deliver({"method": "custom", "content": content})

    def watch(self):
        """Do as a view does when it comes alive."""
        self.send(type="ping")
        self.send(type="chart")

    def paths(self):
        contents = (message.get("content", {}) for message in self.drain())
        return [content for content in contents if content.get("type") == "path"]

    def deliver(self, data):
        self.widget._handle_msg({"content": {"data": data}, "buffers": []})

    def drain(self):
        messages = []
        while not self.outbox.empty():
            messages.append(json.loads(self.outbox.get()))
        return messages


def painted(messages):
    """By threshold, the views that a page makes of the messages about a path."""
    rules = [rule for message in messages for rule in message["part"]["rules"]]
    positions = [dict(each) for message in messages for each in message["part"]["positions"]]
    views = [rules[position.pop("rule")] | position for position in positions]
    return {view["threshold"]: view for view in views}


def show(page, widget, host="light", views=1, late=()):
    """Draw a widget in a page, and return its first view. The `late` traits arrive after it."""
    wire = Wire(widget)
    page.expose_function("toKernel", wire.deliver)
    page.expose_function("fromKernel", wire.drain)
    html = f"""<!doctype html><html lang="en"><title>Test</title><meta charset="utf-8">
        {HOST_PAGES[host]}<main>
        {'<div class="cell-output-ipywidget-background"></div>' * views}</main>"""
    page.route(
        "http://localhost/", lambda route: route.fulfill(body=html, content_type="text/html")
    )
    page.goto("http://localhost/")
    page.add_style_tag(path=STATIC / "widget.css")
    state = json.loads(json.dumps(widget.get_state(), allow_nan=False))
    for name in late:
        state[name] = {}
        widget.send_state(name)
    page.evaluate(
        Path(__file__).with_name("bridge.js").read_text("utf-8").strip().removesuffix(";"), state
    )
    page.wait_for_function("window.kernelHasAnswered")  # the examples come with its answer
    return page.locator(".aw").first
