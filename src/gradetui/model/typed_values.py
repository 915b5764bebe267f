"""Numbers and dates as people type them. Each raises ValueError with the cause."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?")
_GROUPING_SPACE = re.compile(r"(?<=\d)[ '’](?=\d{3}(?!\d))")
# Thousands that cannot be decimals, as they have a second mark: `1,200.5` and `1.200.000`.
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,.])\d{3}(?=[,.])(\1\d{3})*((?!\1)[,.]\d+)?")
_DAY_AND_MONTH = re.compile(r"\s*(\d\d?)([-/.])\s?(\d\d?)\2\s?(\d{4}|\d\d)(?!\d)")
_SERIAL_DAY = re.compile(r"[4-6]\d{4}([.,]\d+)?")  # as a spreadsheet counts 2009 to 2091
_DECIMAL_COMMA = re.compile(r"[-+]?(0,\d+|\d+,(\d{1,2}|\d{4,}))")
_NOTHING = ("", "-", "na", "n/a", "nan", "nat", "none", "null")
# What Excel, Google Sheets and LibreOffice show for a formula that failed.
_ERROR_CELL = re.compile(
    r"\s*(#N/A|#NAME\?|#GETTING_DATA|Err:5\d\d|#(DIV/0|NULL|NUM|REF|VALUE|SPILL|CALC"
    r"|ERROR|BLOCKED|UNKNOWN|FIELD|CONNECT|BUSY|PYTHON|TIMEOUT)!|#NV|#WERT!|#BEZUG!|#VALEUR!"
    r"|#N/D|#¡VALOR!|#VALOR!)\s*"
)


def is_error_cell(value: object) -> bool:
    """Whether this is a spreadsheet's error, such as `#N/A`, in place of a value."""
    return type(value) is str and _ERROR_CELL.fullmatch(value) is not None


def is_nothing(text: str) -> bool:
    """Whether a cell for a number or a date says that there is none."""
    return text.strip().casefold() in _NOTHING or is_error_cell(text)


def parse_number(text: str) -> float:
    """Takes `0.75`, `0,75`, `75%`, `1 200` and `1,200.5`."""
    if text.isdecimal() and len(text) < 16:  # the usual cell
        return float(text)
    text = unicodedata.normalize("NFKC", text)
    digits = _GROUPING_SPACE.sub("", text.strip().removesuffix("%").strip())
    if grouped := _GROUPED.fullmatch(digits):
        digits = digits.replace(grouped[1], "").replace(",", ".")
    elif _DECIMAL_COMMA.fullmatch(digits):
        digits = digits.replace(",", ".")
    if not _NUMBER.fullmatch(digits):
        hint = ", written without thousands separators" if "," in digits else ""
        raise ValueError(f"needs a number{hint}")
    number = float(Decimal(digits) / (100 if "%" in text else 1))
    if abs(number) == float("inf"):
        raise ValueError("needs a smaller number")
    return number


def day_comes_first(texts: Iterable[str]) -> bool | None:
    """For a column of past dates such as `03/04/2026`. None unless just one order fits all."""
    matches = [match for text in texts if (match := _DAY_AND_MONTH.match(text))]
    if any(match[2] == "." for match in matches):  # nobody writes the month first with dots
        return True
    tomorrow, fitting = date.today() + timedelta(days=1), []
    for day_first in (True, False):
        with suppress(ValueError):
            if all(_ordered_date(match, day_first) <= tomorrow for match in matches):
                fitting.append(day_first)
    return fitting[0] if len(fitting) == 1 else None


def _ordered_date(match: re.Match[str], day_first: bool) -> date:
    day, month = (match[1], match[3]) if day_first else (match[3], match[1])
    return date(int(match[4]) + (2000 if len(match[4]) == 2 else 0), int(month), int(day))


def parse_time(text: str, day_first: bool | None = None) -> float:
    """Seconds since 1970, from ISO 8601, a date, a spreadsheet's serial day or a Unix time."""
    if match := re.fullmatch(r"(\d{10})(\d{3}|\d{6}|\d{9})?(\.\d*)?", text):
        return float(match[1])
    if _SERIAL_DAY.fullmatch(text):
        moment = datetime(1899, 12, 30) + timedelta(days=float(text.replace(",", ".")))
    elif (match := _DAY_AND_MONTH.match(text)) and (day_first is not None or match[1] == match[3]):
        try:
            moment = datetime.combine(_ordered_date(match, bool(day_first)), time())
        except ValueError:
            raise ValueError("needs a date that exists") from None
    else:
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            moment = datetime.combine(parse_date(text), time())
    try:
        return moment.timestamp()
    except (ValueError, OverflowError, OSError):
        raise ValueError("needs a date after 1970") from None


def parse_date(text: str) -> date:
    """Takes any spelling that has one reading, such as `2026-10-01` or `1 Oct 2026`."""
    if match := re.match(r"\s*(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?!\d)", text):
        try:
            return date(*map(int, match.groups()))
        except ValueError:
            raise ValueError("needs a date that exists, as year-month-day") from None
    from dateutil.parser import parse

    try:
        # Two readings differ when day and month can be swapped, or when a part is left out.
        readings = {
            parse(text, dayfirst=True, default=datetime(2000, 1, 1)).date(),
            parse(text, dayfirst=False, default=datetime(2004, 3, 2)).date(),
        }
    except (ValueError, OverflowError):
        readings = set()
    if len(readings) != 1 or not re.search(r"\d{4}", text):
        raise ValueError("needs a date that can be read only one way, such as 2026-10-31")
    return readings.pop()
