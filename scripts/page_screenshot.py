"""Draw docs/page.png from a real page in Chromium, on the invented example of screenshot.py.

python scripts/page_screenshot.py [FILE.png]
"""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright
from screenshot import RUBRIC, invented_item

from gradetui.labelling.packs.model import ItemToAsk, build_pack
from gradetui.labelling.packs.writing import write_pack

SIZE = {"width": 1080, "height": 700}


def screenshot(file, target):
    asked = [ItemToAsk(RUBRIC, invented_item(n).shown(RUBRIC.show), n) for n in range(20)]
    write_pack(build_pack(asked, "sample", "Ana"), file)
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-lcd-text"])
        page = browser.new_page(viewport=SIZE)
        page.goto(file.as_uri())
        page.press("#known button", "Enter")
        for key in "fffffff]]":
            page.wait_for_timeout(250)
            page.keyboard.press(key)
        page.screenshot(path=target, animations="disabled")


if __name__ == "__main__":
    target = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1] / "docs/page.png"
    with TemporaryDirectory() as folder:
        screenshot(Path(folder, "pack.html"), target)
