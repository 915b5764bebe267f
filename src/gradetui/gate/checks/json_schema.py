"""JSON Schema for exact checks. No schema can make it read a file or an address.

jsonschema is slow to import, so it is loaded only when a schema is used.
"""

from collections.abc import Iterator
from datetime import datetime, time, timedelta
from fractions import Fraction
from functools import cache, lru_cache, partial
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from gradetui.errors import suggest
from gradetui.gate.outcomes import PASSED, Outcome, failed, unknown
from gradetui.model.text import one_line

# jsonschema enforces other formats only if an optional package is there, so machines would differ.
_FROM_JSONSCHEMA = ("date", "ipv4", "ipv6", "uuid", "regex")
_URI_CHARACTERS = r"([-\w.~:/?#\[\]@!$&'()*+,;=]|%[\dA-Fa-f]{2})*"
_HOST_LABEL = r"[^\W_]([-a-zA-Z\d]{0,61}[^\W_])?"
_PATTERNS = {
    "email": r"[^@\s]+@[^@\s]+",
    "uri": rf"[a-zA-Z][-+.a-zA-Z\d]*:{_URI_CHARACTERS}",
    "uri-reference": _URI_CHARACTERS,
    "hostname": rf"(?!.{{254}}){_HOST_LABEL}(\.{_HOST_LABEL})*\.?",
}
# What msgspec must be able to read a text as. It follows RFC 3339, ISO 8601 and base64.
_TYPES: dict[str, Any] = {
    "date-time": Annotated[datetime, Meta(tz=True)],
    "time": Annotated[time, Meta(tz=True)],
    "duration": timedelta,
    "byte": bytes,
    **{name: Annotated[str, Meta(pattern=rf"(?a)^{rule}\Z")] for name, rule in _PATTERNS.items()},
    **dict.fromkeys(("float", "double", "binary", "password"), str),  # OpenAPI's only describe
}
_INTEGER_BITS = {"int32": 32, "int64": 64}


@cache
def format_checker() -> Any:
    from jsonschema import FormatChecker

    checker = FormatChecker(_FROM_JSONSCHEMA)
    for name, kind in _TYPES.items():
        checker.checks(name, raises=msgspec.ValidationError)(partial(_converts, kind))
    for name, bits in _INTEGER_BITS.items():
        checker.checks(name)(partial(_fits_in, bits))
    return checker


def _converts(kind: Any, value: Any) -> bool:
    return not isinstance(value, str) or msgspec.convert(value, kind) is not None


def _fits_in(bits: int, value: Any) -> bool:
    limit = 1 << (bits - 1)
    return not isinstance(value, int | float) or -limit <= value < limit


# Keywords that only describe, or that another keyword reads.
_PASSIVE_KEYWORDS = (
    *("title", "description", "default", "examples", "example", "deprecated", "id", "definitions"),
    *("readOnly", "writeOnly", "contentEncoding", "contentMediaType", "contentSchema", "nullable"),
    *("then", "else", "minContains", "maxContains", "exclusiveMinimum", "exclusiveMaximum"),
    "discriminator",
)
# Keywords that could refuse a null, which OpenAPI's `nullable: true` allows.
_REFUSING_NULL = ("type", "enum", "const", "$ref", "allOf", "anyOf", "oneOf")


def schema_field(schema: object) -> str | None:
    """The field that `{from: FIELD}` names."""
    return str(schema["from"]) if isinstance(schema, dict) and list(schema) == ["from"] else None


def validator(schema: Any) -> Any:
    """A checker for `check_against`. Raises ValueError with the cause if this is not a schema."""
    if not isinstance(schema, dict) or not isinstance(schema.get("$schema", ""), str):
        raise ValueError("it must be an object, with any $schema as text")
    try:
        return _validator(msgspec.json.encode(schema))
    except RecursionError:
        raise ValueError("it nests too deeply") from None


@lru_cache(256)  # checking a schema takes far longer than using it, and cases share theirs
def _validator(encoded: bytes) -> Any:
    from jsonschema import Draft202012Validator, SchemaError
    from jsonschema.validators import extend, validator_for
    from referencing import Registry
    from referencing.jsonschema import specification_with

    schema = msgspec.json.decode(encoded)
    draft: Any = validator_for(schema, default=Draft202012Validator)
    try:
        draft.check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"at {error.json_path}, {one_line(error.message, 160)}") from None
    specification, parts = specification_with(draft.ID_OF(draft.META_SCHEMA)), [schema]
    while parts:
        if isinstance(part := parts.pop(), dict):
            _refuse_ignored(part, draft)
            part.pop("$schema", None)  # which would switch back to the draft's own keywords
            parts += specification.subresources_of(part)
    keywords: dict[str, Any] = {"multipleOf": _multiple_of}
    for name in draft.VALIDATORS.keys() & _REFUSING_NULL:
        keywords[name] = partial(_unless_nullable, draft.VALIDATORS[name])
    extended = extend(draft, keywords)  # type: ignore[no-untyped-call]
    # Without a registry of its own, jsonschema fetches whatever a `$ref` names.
    return extended(schema, registry=Registry(), format_checker=format_checker())


def _refuse_ignored(part: dict[str, Any], draft: Any) -> None:
    """JSON Schema ignores what it does not know, so a misspelt `required` would check nothing."""
    for key in part.keys() - {*draft.VALIDATORS, *_PASSIVE_KEYWORDS}:
        if not key.startswith(("x-", "$")):
            raise ValueError(f"'{one_line(key, 40)}' is not a keyword, so checks nothing")
    formats = sorted(format_checker().checkers)
    if "format" in part and part["format"] not in formats:
        name = one_line(part["format"], 40)
        choices = suggest(name, formats).removesuffix(".")
        raise ValueError(f"'{name}' is not a known format, so checks nothing. {choices}")
    if not part.keys().isdisjoint(("then", "else")) and "if" not in part:
        raise ValueError("'then' or 'else' has no 'if', so checks nothing")


def _unless_nullable(keyword: Any, checker: Any, wanted: Any, value: Any, schema: Any) -> Any:
    is_allowed = value is None and schema.get("nullable") is True
    return () if is_allowed else keyword(checker, wanted, value, schema)


def _multiple_of(checker: Any, step: float, value: Any, schema: dict[str, Any]) -> Iterator[Any]:
    """In decimals, as the numbers were written: in binary, 19.99 is no multiple of 0.01."""
    from jsonschema import ValidationError

    if checker.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError(f"{value} is not a multiple of {step}")


def check_against(checker: Any, value: Any) -> Outcome:
    from referencing.exceptions import Unresolvable

    try:
        error = next(checker.iter_errors(value), None)
    except Unresolvable:
        return unknown("the schema has a $ref to something outside it, which is never fetched")
    if error is None:
        return PASSED
    return failed("it does not fit the schema", f"at {error.json_path}, {error.message[:300]}")
