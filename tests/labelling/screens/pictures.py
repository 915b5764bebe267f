"""What a running app has on screen, and comparing that with a saved picture."""

import html
import os
import re
from pathlib import Path

from rich.cells import cell_len

_CELL_WIDTH, _ROW_HEIGHT = 12.2, 24.4
_TEXT = re.compile(r'<text class="[^"]*-r\d+" x="([\d.]+)" y="([\d.]+)"[^>]*>([^<]*)</text>')


def screen_text(app):
    """The screen's characters, read back from Textual's own screenshot."""
    rows = [""] * app.size.height
    for x, y, text in _TEXT.findall(app.export_screenshot()):
        row = int(float(y) / _ROW_HEIGHT)
        gap = round(float(x) / _CELL_WIDTH) - cell_len(rows[row])
        rows[row] += " " * gap + html.unescape(text).replace("\xa0", " ").rstrip("\n")
    return "\n".join(row.rstrip() for row in rows) + "\n"


def assert_snapshot(app, path: Path):
    """Run the tests with UPDATE_SNAPSHOTS=1 to save new pictures."""
    if os.environ.get("UPDATE_SNAPSHOTS"):
        path.parent.mkdir(exist_ok=True)
        path.write_text(screen_text(app), encoding="utf-8")
    assert screen_text(app) == path.read_text(encoding="utf-8")
