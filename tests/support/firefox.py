"""A stock Firefox, cut off from the network. Playwright cannot drive one, so Marionette does."""

import gc
import shutil
import socket
from contextlib import contextmanager

from marionette_driver.marionette import Marionette

from tests.support.waiting import wait_until

_IN_VIEW = """const [selector, text] = arguments;
    return [...document.querySelectorAll(".aw-host")]
        .flatMap((host) => [...host.shadowRoot.querySelectorAll(selector)])
        .find((part) => part.checkVisibility() && part.textContent.includes(text));"""
_REACH = """const [part, answer] = arguments;
    part.scrollIntoView({ block: "center" });
    const { x, y, width, height } = part.getBoundingClientRect();
    const middle = [x + width / 2, y + height / 2].map(Math.floor);
    requestAnimationFrame(() => requestAnimationFrame(() =>
        answer(part.contains(part.getRootNode().elementFromPoint?.(...middle)) && middle)));"""


def find_firefox():
    return shutil.which("firefox-esr") or shutil.which("firefox")


class Firefox:
    def __init__(self, driver, downloads):
        self.driver, self.downloads = driver, downloads

    def run(self, script, *arguments):
        """In the page's own scope, where a notebook's globals are."""
        return self.driver.execute_script(script, arguments, sandbox=None)

    def part(self, selector, text=""):
        """Waits for a visible element of a view that has this text."""
        return wait_until(lambda: self.run(_IN_VIEW, selector, text))

    def click(self, selector, text=""):
        """With the mouse, once the part has come to rest where nothing covers it."""
        x, y = wait_until(
            lambda: self.driver.execute_async_script(
                _REACH, [self.part(selector, text)], sandbox=None
            )
        )
        mouse = self.driver.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        mouse.pointer_move(x, y).click().perform()

    def focus(self, selector):
        self.run("arguments[0].focus()", self.part(selector))

    def type(self, keys):
        """To whatever has the focus."""
        self.driver.actions.sequence("key", "keyboard").send_keys(keys).perform()


@contextmanager
def launch(home):
    downloads = home / "downloads"
    downloads.mkdir()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        free_port = probe.getsockname()[1]
    preferences = {
        "network.dns.disabled": True,
        "network.proxy.type": 0,
        "browser.download.folderList": 2,
        "browser.download.dir": str(downloads),
        "browser.download.alwaysOpenPanel": False,
    }
    driver = Marionette(
        bin=find_firefox(),
        port=free_port,
        headless=True,
        prefs=preferences,
        workspace=str(home),
        gecko_log=str(home / "firefox.log"),
    )
    try:
        driver.start_session()
        driver.set_window_rect(width=1400, height=1400)
        yield Firefox(driver, downloads)
    finally:
        driver.cleanup()
        driver.instance = None
        gc.collect()  # its profile cleans up when it is freed, which fails if Python is exiting
