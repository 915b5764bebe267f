"""JSON Schema for exact checks. No schema can make it read a file or an address."""

from typing import Any

from gradetui.gate.outcomes import PASSED, Outcome, failed, unknown
from gradetui.text import one_line

# The formats that need no optional package, so that every machine gives the same answer.
_FORMATS = ("date", "email", "ipv4", "ipv6", "uuid")
# Those that only describe, or that another keyword reads.
_PASSIVE_KEYWORDS = (
    *("title", "description", "default", "examples", "example", "deprecated", "id", "definitions"),
    *("readOnly", "writeOnly", "contentEncoding", "contentMediaType", "contentSchema", "nullable"),
    *("then", "else", "minContains", "maxContains", "exclusiveMinimum", "exclusiveMaximum"),
    "discriminator",
)


def schema_field(schema: object) -> str | None:
    """The field that `{from: FIELD}` names."""
    return str(schema["from"]) if isinstance(schema, dict) and list(schema) == ["from"] else None


def validator(schema: Any) -> Any:
    """Raises ValueError with the cause if this is not a schema."""
    from jsonschema import Draft202012Validator, FormatChecker, SchemaError
    from jsonschema.validators import validator_for
    from referencing import Registry

    if not isinstance(schema, dict) or not isinstance(schema.get("$schema", ""), str):
        raise ValueError("it must be an object, with any $schema as text")
    try:
        draft = validator_for(schema, default=Draft202012Validator)
        draft.check_schema(schema)
        _refuse_unknown_keywords(schema, draft)
    except SchemaError as error:
        raise ValueError(f"at {error.json_path}, {one_line(error.message, 160)}") from None
    except RecursionError:
        raise ValueError("it nests too deeply") from None
    # Without a registry of its own, jsonschema fetches whatever a `$ref` names.
    return draft(schema, registry=Registry(), format_checker=FormatChecker(_FORMATS))


def _refuse_unknown_keywords(schema: dict[str, Any], draft: Any) -> None:
    """JSON Schema ignores them, so a misspelt `required` would let everything through."""
    from referencing.jsonschema import specification_with

    specification = specification_with(draft.ID_OF(draft.META_SCHEMA))
    known, waiting = {*draft.VALIDATORS, *_PASSIVE_KEYWORDS}, [schema]
    while waiting:
        if isinstance(part := waiting.pop(), dict):
            for key in part.keys() - known:
                if not key.startswith(("x-", "$")):
                    raise ValueError(f"'{one_line(key, 40)}' is not a keyword, so checks nothing")
            waiting += specification.subresources_of(part)


def misfit(checker: Any, value: Any) -> Outcome:
    from referencing.exceptions import Unresolvable

    try:
        error = next(checker.iter_errors(value), None)
    except Unresolvable:
        return unknown("the schema has a $ref to something outside it, which is never fetched")
    if error is None:
        return PASSED
    return failed("it does not fit the schema", f"at {error.json_path}, {error.message[:300]}")
