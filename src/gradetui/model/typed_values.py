"""Numbers and dates as people type them. Each raises ValueError with the cause."""

import re
import unicodedata
from datetime import date, datetime, time
from decimal import Decimal

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?")
_GROUPING_SPACE = re.compile(r"(?<=\d) (?=\d{3}(?!\d))")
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
    """Takes `0.75`, `0,75`, `75%` and `1 200`."""
    if text.isdecimal() and len(text) < 16:  # the usual cell
        return float(text)
    text = unicodedata.normalize("NFKC", text)
    digits = _GROUPING_SPACE.sub("", text.strip().removesuffix("%").strip())
    if _DECIMAL_COMMA.fullmatch(digits):
        digits = digits.replace(",", ".")
    if not _NUMBER.fullmatch(digits):
        hint = ", written without thousands separators" if "," in digits else ""
        raise ValueError(f"needs a number{hint}")
    number = float(Decimal(digits) / (100 if "%" in text else 1))
    if abs(number) == float("inf"):
        raise ValueError("needs a smaller number")
    return number


def parse_time(text: str) -> float:
    """Seconds since 1970, from ISO 8601, a date, or Unix seconds or milliseconds."""
    if match := re.fullmatch(r"(\d{10})(\d{3}|\d{6}|\d{9})?(\.\d*)?", text):
        return float(match[1])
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
