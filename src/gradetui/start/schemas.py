"""JSON Schemas of gradetui's files, generated from the types that read and write them."""

from pkgutil import resolve_name
from typing import Any

import msgspec

from gradetui.errors import InputError, suggest

_TYPES = {
    "record": "gradetui.ledger.record:Record",
    "ledger": "gradetui.ledger.entries:Step",
    "decision": "gradetui.gate.decision:Decision",
    "kept-decision": "gradetui.gate.kept_decisions:KeptDecision",
    "rubric": "gradetui.model.rubric:Rubric",
    "judge": "gradetui.judging.judge_file:JudgeFile",
    "criteria": "gradetui.gate.criteria:Criteria",
}
SCHEMA_NAMES = tuple(_TYPES)
_TYPED_BY_PEOPLE = ("rubric", "judge", "criteria")
_PERCENTAGE = {"type": "string", "pattern": r"^\s*(100(\.0+)?|\d{1,2}(\.\d+)?)\s*%\s*$"}


def schema(name: str) -> dict[str, Any]:
    """The JSON Schema of one of gradetui's files, such as `record`, `ledger` or `criteria`."""
    if name not in _TYPES:
        raise InputError(f"there is no schema '{name}'.", suggest(name, _TYPES))
    kind = resolve_name(_TYPES[name])
    definitions: dict[str, dict[str, Any]] = msgspec.json.schema(kind)["$defs"]
    if name in _TYPED_BY_PEOPLE:
        for definition in definitions.values():
            properties = definition["properties"]
            properties.update({key: _as_typed(value) for key, value in properties.items()})
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    root = definitions.pop(kind.__name__)
    return head | root | {"title": f"gradetui {name}", "$defs": definitions}


def _as_typed(strict: dict[str, Any]) -> dict[str, Any]:
    """Widened to what a YAML parser makes of `version: 1`, `threshold: 95%` and `cites: P-7`."""
    kind = strict.get("type")
    if "anyOf" in strict:
        return strict | {"anyOf": [_as_typed(choice) for choice in strict["anyOf"]]}
    if kind == "string" and "format" not in strict:
        return strict | {"type": ["string", "number", "boolean"]}
    if kind == "number":
        return {"anyOf": [strict, _PERCENTAGE]}
    if kind == "array" and strict.get("items"):
        entry = _as_typed(strict["items"])
        many = strict | {"items": entry}
        return many if "$ref" in entry else {"anyOf": [many, entry]}
    if kind == "object" and strict.get("additionalProperties"):
        return strict | {"additionalProperties": _as_typed(strict["additionalProperties"])}
    if "null" in strict.get("enum", ()):
        return strict | {"enum": [*strict["enum"], None]}
    return strict
