"""Outputs that are no answer, and so must not pass a check by holding nothing forbidden."""

import re
from typing import Any

from gradetui.chat import is_answer
from gradetui.gate.outcomes import Outcome, failed, unknown
from gradetui.judges.checks.phrases import is_blank
from gradetui.judges.checks.values import ABSENT, as_json, nested

BLANK = failed("the output is blank")
EMPTY_JSON = failed("the output is JSON with nothing in it")
_PLACEHOLDER = unknown("the output is a placeholder for a missing value, such as #N/A")
# What spreadsheets, pandas and JavaScript write in place of a value.
_PLACEHOLDERS = re.compile(
    r"\s*(#(N/A|N/V|NV|N/D|GETTING_DATA|[A-Z/0]{3,12}[!?])|Err:5\d\d"
    r"|nan|NaN|<NA>|NULL|undefined|\[object Object\])\s*"
)
_MAY_BE_JSON = re.compile(r'\s*([\[{"]|null\s*$)')


def no_answer(output: Any) -> Outcome | None:
    """The outcome of any check on an output that is no answer. None for a real answer."""
    if isinstance(output, str):
        if is_blank(output):
            return BLANK
        if _PLACEHOLDERS.fullmatch(output):
            return _PLACEHOLDER
        if not _MAY_BE_JSON.match(output) or (output := as_json(output)) is ABSENT:
            return None
    if not any(map(_says_something, nested(output))):
        return EMPTY_JSON
    return None if is_answer(output) else BLANK


def _says_something(value: Any) -> bool:
    return not is_blank(value) if isinstance(value, str) else isinstance(value, int | float)
