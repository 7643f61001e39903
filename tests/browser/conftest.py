import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import chromium, jupyter

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def browser(lacking):
    with sync_playwright() as playwright:
        launched = chromium.launch(playwright) or lacking("Chromium")
        yield launched
        launched.close()


@pytest.fixture
def page(browser):
    context = browser.new_context(viewport={"width": 1280, "height": 1400})
    context.set_default_timeout(60_000)
    yield context.new_page()
    context.close()


@pytest.fixture(scope="session")
def server(browser, tmp_path_factory):
    with jupyter.serve(tmp_path_factory.mktemp("jupyter")) as running:
        yield running
