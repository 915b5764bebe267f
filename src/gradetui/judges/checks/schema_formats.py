"""The values of JSON Schema's `format` that a check enforces.

jsonschema enforces most of them only if some optional package is installed. These need none, so
every machine gives the same answer.
"""

import re
from collections.abc import Callable
from datetime import datetime, time, timedelta
from functools import cache, partial
from typing import Annotated, Any

import msgspec
from msgspec import Meta

_FROM_JSONSCHEMA = ("date", "ipv4", "ipv6", "uuid", "regex")
# msgspec reads these as RFC 3339, ISO 8601 and base64 define them.
_TYPES: dict[str, Any] = {
    "date-time": Annotated[datetime, Meta(tz=True)],
    "time": Annotated[time, Meta(tz=True)],
    "duration": timedelta,
    "byte": bytes,
}
_URI_CHARACTERS = r"([-\w.~:/?#\[\]@!$&'()*+,;=]|%[\dA-Fa-f]{2})*"
_HOST_LABEL = r"[^\W_]([-a-zA-Z\d]{0,61}[^\W_])?"
_PATTERNS = {
    "email": r"[^@\s]+@[^@\s]+",
    "uri": rf"[a-zA-Z][-+.a-zA-Z\d]*:{_URI_CHARACTERS}",
    "uri-reference": _URI_CHARACTERS,
    "hostname": rf"(?!.{{254}}){_HOST_LABEL}(\.{_HOST_LABEL})*\.?",
}
_INTEGER_BITS = {"int32": 32, "int64": 64}
_ANY_VALUE = ("float", "double", "binary", "password")  # OpenAPI's, which only describe


@cache
def format_checker() -> Any:
    from jsonschema import FormatChecker

    tests: dict[str, Callable[[Any], bool]] = {
        **{name: partial(_converts, kind) for name, kind in _TYPES.items()},
        **{name: partial(_matches, pattern) for name, pattern in _PATTERNS.items()},
        **{name: partial(_fits_in, bits) for name, bits in _INTEGER_BITS.items()},
        **dict.fromkeys(_ANY_VALUE, lambda value: True),
    }
    checker = FormatChecker(_FROM_JSONSCHEMA)
    for name, test in tests.items():
        checker.checks(name, raises=msgspec.ValidationError)(test)
    return checker


def _converts(kind: Any, value: Any) -> bool:
    return not isinstance(value, str) or msgspec.convert(value, kind) is not None


def _matches(pattern: str, value: Any) -> bool:
    return not isinstance(value, str) or bool(re.fullmatch(pattern, value, re.ASCII))


def _fits_in(bits: int, value: Any) -> bool:
    limit = 1 << (bits - 1)
    return not isinstance(value, int | float) or -limit <= value < limit
