"""Writing text to a cell of a workbook so that it reads back unchanged.

A workbook holds `_x000D_` for a control character. XlsxWriter protects text that only looks like
such an escape, but not where the next one starts at its last underscore: `_x0041_x0042_`.
"""

import re
from typing import Any

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]")
_OVERLAP = re.compile(rf"_x[0-9A-Fa-f]{{4}}(_x[0-9A-Fa-f]{{4}}_|{_CONTROL.pattern})")
_INSIDE_ESCAPE = re.compile(r"(?<=_)(?=x[0-9A-Fa-f]{4})")


def can_write(text: str) -> bool:
    """XlsxWriter garbles a control character in the runs that overlapping escapes need."""
    return not (_OVERLAP.search(text) and _CONTROL.search(text))


def write_text(sheet: Any, row: int, column: int, text: str, style: Any) -> int:
    """Returns XlsxWriter's error code. No escape spans two runs of text, so runs break them up."""
    if not _OVERLAP.search(text):
        return int(sheet.write_string(row, column, text, style))
    runs = [part for run in _INSIDE_ESCAPE.split(text) for part in (style, run)]
    return int(sheet.write_rich_string(row, column, *runs, style))
