"""A real Chromium for the few tests that need one. It is the system's: nothing is downloaded."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

CHROMIUM = shutil.which("chromium")
needs_browser = pytest.mark.skipif(not CHROMIUM, reason="chromium is not installed")
LAPTOP = {"viewport": {"width": 1280, "height": 720}}
PHONE = {"viewport": {"width": 375, "height": 667}, "has_touch": True, "is_mobile": True}


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@contextmanager
def tab(context, file):
    """A file as a double click opens it. It must fetch nothing, and log no error."""
    page, address, trouble = context.new_page(), Path(file).resolve().as_uri(), []
    page.set_default_timeout(20_000)
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", trouble.append)
    page.on("request", lambda request: request.url == address or trouble.append(request.url))
    page.goto(address)
    yield page
    page.close()
    assert trouble == []


def overflows_sideways(page):
    return page.evaluate("document.documentElement.scrollWidth") > page.viewport_size["width"]
