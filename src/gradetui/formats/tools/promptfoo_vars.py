"""From a promptfoo test's variables to an item's fields and case."""

from collections.abc import Sequence
from typing import Any

from gradetui.formats.json_text import embedded_json
from gradetui.formats.tables.columns import name_key, names_of
from gradetui.formats.tables.item_rows import ITEM_FIELDS
from gradetui.formats.tables.table import Wanted
from gradetui.formats.tools.promptfoo_grades import Test
from gradetui.formats.tools.shapes import filled
from gradetui.hashing import digest
from gradetui.items import as_text

# Columns made for the variables that no field's name claims.
LEFT_OVER = {"input": "all vars", "context": "other vars"}


def case_names(tests: Sequence[Test], wanted: Wanted) -> list[str]:
    """A hash of each test's variables, and of what else tells apart tests that share them."""
    plain = [_hash_of_vars(test.vars or {}) for test in tests]
    if wanted.literal:
        return plain
    marks = [
        digest(
            [
                as_text(test.description),
                as_text((test.metadata or {}).get("conversationId")),
                [(one.type, as_text(one.value)) for one in test.assertions or ()],
            ]
        )
        for test in tests
    ]
    sharing: dict[str, set[str]] = {}
    for name, mark in zip(plain, marks, strict=True):
        sharing.setdefault(name, set()).add(mark)
    return [
        name if len(sharing[name]) == 1 else digest([name, mark])[:16]
        for name, mark in zip(plain, marks, strict=True)
    ]


def _hash_of_vars(variables: dict[str, Any]) -> str:
    """promptfoo respaces a variable that holds JSON, and a test list may leave numbers as text."""
    values = {name: embedded_json(value) for name, value in variables.items() if name[:1] != "_"}
    texts = {k: v if isinstance(v, list | dict) else as_text(v).strip() for k, v in values.items()}
    return digest(texts)[:16]


def values_of(test: Test, wanted: Wanted) -> dict[str, Any]:
    """A test's variables are what the model was given, so those left over become its context."""
    variables = {name: value for name, value in (test.vars or {}).items() if name[:1] != "_"}
    # The test's own id or model is not the item's.
    reserved = names_of(ITEM_FIELDS, "id", "case", "model", "repeat", "latency_ms", "output")
    metadata = {name: value for name, value in (test.metadata or {}).items() if name[:1] != "_"}
    values = {
        f"vars.{name}" if name_key(name) in reserved else name: value
        for name, value in (metadata | variables).items()
    }
    keys = {name_key(name) for name in variables}
    shown = ("input", "context", "expected")
    mapped = {
        field: key
        for field, column in (wanted.usual | wanted.chosen).items()
        if (key := name_key(column.removeprefix("vars."))) in keys or field in wanted.chosen
    }
    usual = {field: names_of(ITEM_FIELDS, field) for field in shown if field not in mapped}
    # A reference answer is no part of what the model was given.
    claimed = set(mapped.values()).union(
        *usual.values(), names_of(ITEM_FIELDS, "output", "group", "criteria")
    )
    rest = {name: value for name, value in variables.items() if name_key(name) not in claimed}
    free = next((field for field in LEFT_OVER if field in usual and not usual[field] & keys), None)
    if rest and free:
        values[LEFT_OVER[free]] = next(iter(rest.values())) if len(rest) == 1 else rest
    return values | filled(description=test.description)
