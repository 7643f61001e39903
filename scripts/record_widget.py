"""Record the README's pictures from the quickstart notebook, live in JupyterLab.

Run it from the top of the checkout: python -m scripts.record_widget
"""

import io
import tempfile
from pathlib import Path

import nbformat
from PIL import Image
from playwright.sync_api import Page, expect, sync_playwright

from tests.support import chromium, jupyter

_IMAGES = Path("docs/images")
_THRESHOLDS = [(95, 2200), (97, 900), (99, 1500), (90, 900), (85, 900), (80, 1500), (95, 1200)]


def _picture(page: Page) -> Image.Image:
    expect(page.locator(".aw-card")).to_have_attribute("data-behind", "false")
    page.evaluate("document.activeElement.blur()")
    page.mouse.move(0, 0)
    return Image.open(io.BytesIO(page.locator(".aw-card").screenshot())).convert("RGB")


def _record(page: Page) -> list[tuple[Image.Image, int]]:
    frames = []
    for percent, milliseconds in _THRESHOLDS:
        page.get_by_label("Required precision", exact=True).fill(str(percent / 100))
        expect(page.locator(".aw .aw-verdict").first).to_contain_text(f"at least {percent}%")
        frames.append((_picture(page), milliseconds))
    for name in ("Reasons", "What would change it"):
        page.locator(".aw").get_by_role("tab", name=name).click()
        expect(page.locator(".aw").get_by_role("tabpanel").get_by_role("table")).to_be_visible()
        frames.append((_picture(page), 2600))
    return frames


def main() -> None:
    cells = nbformat.read("notebooks/quickstart.ipynb", as_version=4).cells
    code = [cell.source for cell in cells if cell.cell_type == "code"][:2]
    expect.set_options(timeout=60_000)
    with (
        tempfile.TemporaryDirectory() as home,
        sync_playwright() as playwright,
        jupyter.serve(Path(home)) as server,
    ):
        page = chromium.launch(playwright).new_page(viewport={"width": 1440, "height": 1900})
        server.open(page, code).run_all()
        expect(page.locator(".aw-card")).to_have_attribute("data-known", "50")
        frames = _record(page)

    _IMAGES.mkdir(exist_ok=True)
    frames[0][0].save(_IMAGES / "widget.png", optimize=True)
    size = frames[0][0].width, max(picture.height for picture, _ in frames)
    sheets = [Image.new("RGB", size, "white") for _ in frames]
    for sheet, (picture, _) in zip(sheets, frames, strict=True):
        sheet.paste(picture)
    durations = [milliseconds for _, milliseconds in frames]
    sheets[0].save(
        _IMAGES / "widget.gif", save_all=True, append_images=sheets[1:], duration=durations, loop=0
    )


if __name__ == "__main__":
    main()
