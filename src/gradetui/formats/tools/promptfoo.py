"""promptfoo's results files and test lists."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from gradetui.formats.json_text import embedded_json
from gradetui.formats.tables.columns import name_key, names_of
from gradetui.formats.tables.item_rows import ITEM_FIELDS
from gradetui.formats.tables.table import Place, Row, Table, Wanted
from gradetui.formats.tools.promptfoo_grades import (
    GradingResult,
    Test,
    TestGrades,
    own_expectations,
)
from gradetui.formats.tools.shapes import filled, shaped
from gradetui.hashing import digest
from gradetui.items import as_text, item_id

_PROVIDER_ERROR = 2
# Columns made for the variables that no field's name claims.
_LEFT_OVER = {"input": "all vars", "context": "other vars"}


class _Provider(Struct):
    id: str | None = None
    label: str | None = None


class _Response(Struct):
    output: Any = None
    error: Any = None


class _Prompt(Struct):
    raw: Any = None


class _Result(Struct, rename="camel"):
    test_case: Test
    provider: _Provider
    vars: dict[str, Any] | None = None
    prompt: _Prompt | None = None
    prompt_id: str = ""
    prompt_idx: int = 0
    test_idx: int = 0
    response: _Response | None = None
    latency_ms: float | None = None
    failure_reason: int | None = None
    error: str | None = None
    grading_result: GradingResult | None = None


def is_result(row: dict[str, Any]) -> bool:
    return "testCase" in row and "provider" in row


def is_test(row: dict[str, Any]) -> bool:
    return isinstance(row.get("vars"), dict) and not names_of(ITEM_FIELDS, "output") & set(row)


def case_of_vars(variables: dict[str, Any]) -> str:
    """promptfoo respaces a variable that holds JSON, and a test list may leave numbers as text."""
    values = {name: embedded_json(value) for name, value in variables.items()}
    texts = {k: v if isinstance(v, list | dict) else as_text(v).strip() for k, v in values.items()}
    return digest(texts)[:16]


def read_tests(file: str, rows: Iterable[Row], wanted: Wanted) -> Table:
    made = []
    for row in rows:
        test = shaped(row.values, Test, "promptfoo", file, row.place)
        given = {name: row.values[name] for name in row.values.keys() & ITEM_FIELDS.keys()}
        values = _test_values(test, test.vars or {}, wanted) | given
        made.append(Row(row.place, values, original=row.values))
    return Table(file=file, format="promptfoo tests", rows=made, preferred=_LEFT_OVER)


def read_results(file: str, rows: Iterable[Row], wanted: Wanted) -> Table:
    results: list[tuple[Place, _Result, Any]] = []
    for row in rows:
        result = shaped(row.values, _Result, "promptfoo", file, row.place)
        results.append((row.place, result, row.values if wanted.chosen or wanted.usual else None))
    results.sort(key=lambda entry: (entry[1].test_idx, entry[1].prompt_idx))
    graded = [TestGrades(result.test_case, result.grading_result) for _, result, _ in results]
    own = own_expectations(graded, always=wanted.expectations)
    repeats: Counter[str] = Counter()
    made = []
    for (place, result, original), test in zip(results, graded, strict=True):
        values = _result_values(result, wanted, repeats)
        if expected := test.expected(own):
            values[own.column] = expected
        elif reference := test.reference():
            values.setdefault("expected", reference)
        made.append(Row(place, values, test.grades(own), original))
    return Table(
        file=file,
        format="promptfoo results",
        rows=made,
        preferred=_LEFT_OVER,
        has_grades=True,
        has_expectations=bool(own.names),
        fixed={"expected": own.column} if own.names else {},
    )


def _result_values(result: _Result, wanted: Wanted, repeats: Counter[str]) -> dict[str, Any]:
    test, provider, response = result.test_case, result.provider, result.response or _Response()
    values = _test_values(test, test.vars or result.vars or {}, wanted)
    if not (test.vars or result.vars) and result.prompt:
        values["input"] = embedded_json(result.prompt.raw)
    prompt_id = result.prompt_id[:8]
    tested = "/".join(filter(None, [provider.id, provider.label, prompt_id]))
    repeats[run := item_id(values["case"], tested, 1)] += 1
    failed = result.failure_reason == _PROVIDER_ERROR
    return values | {
        "id": item_id(values["case"], tested, repeats[run]),
        "repeat": repeats[run],
        "output": None if response.error else response.output,
        "model": provider.id,
        # How quickly a call failed is no latency.
        "latency_ms": None if response.error or response.output is None else result.latency_ms,
        **filled(
            provider_label=provider.label,
            prompt_id=prompt_id,
            error=(failed and result.error) or None,
        ),
    }


def _test_values(test: Test, variables: dict[str, Any], wanted: Wanted) -> dict[str, Any]:
    """A test's variables are what the model was given, so those left over become its context."""
    variables = {name: value for name, value in variables.items() if not name.startswith("_")}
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
    free = next((field for field in _LEFT_OVER if field in usual and not usual[field] & keys), None)
    if rest and free:
        values[_LEFT_OVER[free]] = next(iter(rest.values())) if len(rest) == 1 else rest
    return values | filled(description=test.description) | {"case": case_of_vars(variables)}
