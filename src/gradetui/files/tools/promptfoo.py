"""promptfoo's results files."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from msgspec import Struct

from gradetui.files.spool import Spool
from gradetui.files.tables.column_names import name_key
from gradetui.files.tables.columns import names_of
from gradetui.files.tables.item_rows import ITEM_FIELDS
from gradetui.files.tables.table import Place, ReadHints, Row, Table, names_file
from gradetui.files.tools.promptfoo_assertions import (
    GradingResult,
    Test,
    TestGrades,
    own_expectations,
)
from gradetui.files.tools.shapes import shaped, with_shared_judges
from gradetui.model.chat.messages import read_chat
from gradetui.model.chat.turns import as_messages
from gradetui.model.chat.values import filled, parsed
from gradetui.model.hashing import digest
from gradetui.model.items import as_text, item_id

LISTS = [("results", "results"), ("results", "table", "body"), ("config", "tests"), ("traces",)]
# Columns made for the variables that no field's name claims.
LEFT_OVER = {"input": "all vars", "context": "other vars"}
_PROVIDER_ERROR = 2


def case_names(tests: Iterable[Test]) -> list[str]:
    """A hash of each test's variables, and of what else tells apart tests that share them."""
    hashes = [(_hash_of_vars(test.vars or {}), _hash_of_rest(test)) for test in tests]
    variants = Counter(name for name, _ in set(hashes))
    return [name if variants[name] == 1 else digest([name, rest])[:16] for name, rest in hashes]


def _hash_of_rest(test: Test) -> str:
    assertions = [(assertion.type, as_text(assertion.value)) for assertion in test.assertions or ()]
    conversation = (test.metadata or {}).get("conversationId")
    return digest([as_text(test.description), as_text(conversation), assertions])


def _hash_of_vars(variables: dict[str, Any]) -> str:
    """promptfoo respaces a variable that holds JSON, and a test list may leave numbers as text."""
    values = {name: parsed(value) for name, value in variables.items() if name[:1] != "_"}
    texts = {k: v if isinstance(v, list | dict) else as_text(v).strip() for k, v in values.items()}
    return digest(texts)[:16]


def values_of(test: Test, hints: ReadHints) -> dict[str, Any]:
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
        for field, column in hints.mapping.items()
        if (key := name_key(column.removeprefix("vars."))) in keys or field in hints.map
    }
    usual = {field: names_of(ITEM_FIELDS, field) for field in shown if field not in mapped}
    # A reference answer is no part of what the model was given.
    claimed = names_of(ITEM_FIELDS, *usual, "output", "group", "criteria") | set(mapped.values())
    rest = {name: value for name, value in variables.items() if name_key(name) not in claimed}
    free = next((field for field in LEFT_OVER if field in usual and not usual[field] & keys), None)
    if rest and free:
        values[LEFT_OVER[free]] = next(iter(rest.values())) if len(rest) == 1 else rest
    return values | filled(description=test.description)


class _Provider(Struct, gc=False):
    id: str | None = None
    label: str | None = None


class _Response(Struct):
    output: Any = None
    error: Any = None


class _Prompt(Struct, gc=False):
    raw: Any = None
    label: Any = None


class _Result(Struct, rename="camel", gc=False):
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

    @property
    def grading(self) -> GradingResult:
        return self.grading_result or GradingResult()


class _SpooledResult(NamedTuple):
    place: Place
    result: _Result
    original: Any  # the file's own row, if --map may need it


def matches(row: dict[str, Any], hints: ReadHints) -> bool:
    return isinstance(row.get("testCase"), dict) and "provider" in row


def read(table: Table, hints: ReadHints) -> Table:
    spool, order, is_rated = Spool(_SpooledResult), [], False
    texts = defaultdict[str, Counter[str]](Counter)
    for row in table.rows:
        result = shaped(row.values, _Result, "promptfoo", row.place)
        result.test_case.vars = result.test_case.vars or result.vars
        _count_file_texts(result, texts)
        is_rated = is_rated or bool(result.grading.human_rating())
        index = spool.add(_SpooledResult(row.place, result, row.values if hints.mapping else None))
        order.append((result.test_idx, result.prompt_idx, index))
    files = {path: _usual_text(counts) for path, counts in texts.items()}
    cases = case_names(result.test_case for _, result, _ in spool)
    tests = (TestGrades(result.test_case, result.grading, files) for _, result, _ in spool)
    own = own_expectations(tests, always=hints.expectations)
    repeats = Counter[str]()

    def make_row(index: int) -> Row:
        place, result, original = spool[index]
        test = TestGrades(result.test_case, result.grading, files)
        values = _result_values(result, cases[index], hints, repeats)
        if expected := test.expected(own.names):
            values[own.column] = expected
        elif reference := test.reference():
            values.setdefault("expected", reference)
        if (rubrics := test.expected()) and rubrics != expected:
            values["case_expected"] = rubrics  # what this test has when it is pinned as a case
        return Row(place, values | result.grading.human_rating(), [*test.grades(own)], original)

    return Table(
        table.file,
        "promptfoo results",
        with_shared_judges(make_row(index) for _, _, index in sorted(order)),
        preferred=LEFT_OVER | {"note": "human.comment"},
        questions=["human"] if is_rated else None,
        has_grades=True,
        has_expectations=bool(own.names),
        fixed={"expected": own.column} if own.names else {},
        judged_at=table.judged_at,
    )


def _usual_text(counts: Counter[str]) -> str:
    """An output such as `No` also blanks a word of the template, so the tests vote on it."""
    return min(counts, key=lambda text: (-counts[text], -len(text), text))


def _count_file_texts(result: _Result, texts: dict[str, Counter[str]]) -> None:
    """Count the text behind each `file://` rubric and grading prompt, as this result shows it."""
    test, output = result.test_case, result.response and result.response.output
    for part in result.grading.parts:
        if not (part.assertion and part.metadata):
            continue
        value, rubric = part.assertion.value, part.metadata.rendered_assertion_value
        if names_file(value) and rubric:
            texts[value][as_text(rubric)] += 1
        prompt = part.assertion.rubric_prompt or (test.options and test.options.rubric_prompt)
        if names_file(prompt) and (rendered := part.metadata.rendered_grading_prompt):
            given = [output, rubric or value, *(test.vars or {}).values()]
            texts[as_text(prompt)][_as_template(as_text(rendered), given)] += 1


def _as_template(prompt: str, values: Iterable[Any]) -> str:
    """A rendered prompt with these values taken out again, as text or inside a JSON string."""
    texts = {as_text(form).strip() for value in values for form in (value, parsed(value))}
    texts |= {as_text([text])[2:-2] for text in texts}
    if not (longest_first := sorted(filter(None, texts), key=len, reverse=True)):
        return prompt
    pattern = "|".join(map(re.escape, longest_first))
    return re.sub(rf"(?:(?<!\w)|(?<=\\n))(?:{pattern})(?!\w)", "{{…}}", prompt)


def _result_values(
    result: _Result, case: str, hints: ReadHints, repeats: Counter[str]
) -> dict[str, Any]:
    test, provider, response = result.test_case, result.provider, result.response or _Response()
    values = values_of(test, hints) | {"case": case}
    if not test.vars and result.prompt:
        values["input"] = parsed(result.prompt.raw)
    elif result.prompt and not (hints.cases or "input" in hints.map):
        _add_earlier_turns(values, result.prompt)
    prompt_id = result.prompt_id[:8]
    tested = "/".join(filter(None, [provider.id, provider.label, prompt_id]))
    repeats[run := item_id(case, tested, 1)] += 1
    error = result.error if result.failure_reason == _PROVIDER_ERROR else None
    return values | {
        "id": item_id(case, tested, repeats[run]),
        "repeat": repeats[run],
        "output": None if response.error else response.output,
        "model": provider.id,
        # How quickly a call failed is no latency.
        "latency_ms": None if response.error or response.output is None else result.latency_ms,
        **filled(provider_label=provider.label, prompt_id=prompt_id, error=error),
    }


def _add_earlier_turns(values: dict[str, Any], prompt: _Prompt) -> None:
    """A prompt that uses `_conversation` holds the turns before this test's own question."""
    turns = read_chat(prompt.raw) or []
    has_history = "conversationId" in values and any(turn.role == "assistant" for turn in turns)
    if has_history or "_conversation" in as_text(prompt.label):
        usual = names_of(ITEM_FIELDS, "input") | {name_key(LEFT_OVER["input"])}
        for name in [name for name in values if name_key(name) in usual]:
            values["case_input"] = values.pop(name)
        values["input"] = as_messages(turns) or prompt.raw
