"""Finding and starting Chromium, cut off from the network."""

import shutil
import subprocess
import sys
from pathlib import Path

OFFLINE = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    "--disable-background-networking",
    "--disable-component-update",
]


def find_chromium(playwright):
    """The Chromium on PATH, or else Playwright's own, fetched if need be. None if there is none."""
    if found := shutil.which("chromium") or shutil.which("chromium-browser"):
        return found
    own = Path(playwright.chromium.executable_path)
    if not own.exists():
        subprocess.run(
            [sys.executable, "-m", "playwright", "install", "chromium"], capture_output=True
        )
    return str(own) if own.exists() else None


def launch(playwright):
    path = find_chromium(playwright)
    return path and playwright.chromium.launch(executable_path=path, args=OFFLINE)
