"""DeepEval's test runs."""

import re
from collections import Counter
from typing import Any

from msgspec import Struct

from gradetui.formats.limits import check_row
from gradetui.formats.tables.table import Grade, Row, Table
from gradetui.formats.tools.shapes import filled, shaped
from gradetui.items import as_text, case_of, item_id, lookup

_MADE_UP_NAME = re.compile(r"(conversational_)?test_case_\d+|.*\[\w+?\d+\]")  # by position
_SECTION = re.compile(r"^(Criteria|Evaluation Steps|Rubric|Score|Reason):", re.MULTILINE)
_WORDING = {"Criteria": "rubric", "Evaluation Steps": "steps", "Rubric": "scale"}


class _Metric(Struct, rename="camel"):
    name: str
    success: bool | None = None
    score: float | None = None
    threshold: float | None = None
    strict_mode: bool | None = None
    reason: str | None = None
    error: str | None = None
    evaluation_model: str | None = None
    verbose_logs: str | None = None


class _Turn(Struct, rename="camel"):
    role: str
    content: str
    retrieval_context: list[Any] | None = None


class _Case(Struct, rename="camel"):
    name: str | None = None
    input: Any = None
    actual_output: Any = None
    expected_output: Any = None
    expected_outcome: Any = None
    context: list[Any] | None = None
    retrieval_context: list[Any] | None = None
    turns: list[_Turn] | None = None
    tools_called: Any = None
    completion_time: float | None = None
    metadata: dict[str, Any] | None = None
    additional_metadata: dict[str, Any] | None = None
    metrics_data: list[_Metric] | None = None


class _Run(Struct, rename="camel"):
    test_cases: list[Any] = []
    conversational_test_cases: list[Any] = []
    hyperparameters: dict[str, Any] | None = None


def is_test_run(document: Any) -> bool:
    marks = {"conversationalTestCases", "metricsScores", "testPassed"}
    return isinstance(document, dict) and (
        "testRunData" in document or ("testCases" in document and bool(marks & document.keys()))
    )


def read_test_run(file: str, document: dict[str, Any]) -> Table:
    run = shaped(document.get("testRunData", document), _Run, "DeepEval", file)
    check_row(run.hyperparameters or {}, file, "hyperparameters")
    model = as_text(lookup(run.hyperparameters, "model")) or None
    rows, repeats = [], Counter[str]()
    for number, original in enumerate(run.test_cases + run.conversational_test_cases, start=1):
        place = f"test case {number}"
        case = shaped(original, _Case, "DeepEval", file, place)
        check_row(original, file, place)
        rows.append(Row(place, _values(case), [*map(_grade, case.metrics_data or ())], original))
    _drop_generated_steps([grade for row in rows for grade in row.grades or ()])
    by_text = [case_of(row.values["input"], row.values.get("context")) for row in rows]
    # One test function lends its name to all the cases that it makes.
    named = {(row.values.get("name"), text) for row, text in zip(rows, by_text, strict=True)}
    uses = Counter(name for name, _ in named)
    for row, text in zip(rows, by_text, strict=True):
        name = row.values.get("name")
        key = name if name and uses[name] == 1 and not _MADE_UP_NAME.fullmatch(name) else text
        repeats[key] += 1
        row.values.update(id=item_id(key, model, repeats[key]), case=key, repeat=repeats[key])
        row.values.update(filled(model=model))
    return Table(file=file, format="DeepEval test run", rows=rows, has_grades=True)


def _values(case: _Case) -> dict[str, Any]:
    asked, output = case.input, case.actual_output
    passages = [*(case.retrieval_context or ()), *(case.context or ())]
    if case.turns:
        asked = [{"role": turn.role, "content": turn.content} for turn in case.turns]
        if case.turns[-1].role == "assistant":
            output = asked.pop()["content"]
        else:  # the user spoke last, and what was judged is the whole chat
            asked, output = asked[:1], asked
        passages += [passage for turn in case.turns for passage in turn.retrieval_context or ()]
    seconds = case.completion_time
    return {
        **(case.metadata or case.additional_metadata or {}),
        **filled(
            context=list({as_text(passage): passage for passage in passages}.values()),
            expected=case.expected_output or case.expected_outcome,
            tools_called=case.tools_called,
            latency_ms=None if seconds is None else round(seconds * 1000, 3),
        ),
        "name": case.name,
        "input": asked,
        "output": output,
    }


def _grade(metric: _Metric) -> Grade:
    usable = not metric.error and metric.success is not None and metric.score is not None
    return Grade(
        name=metric.name,
        verdict=("pass" if metric.success else "fail") if usable else "unknown",
        reason=metric.error or metric.reason or "",
        score=metric.score if usable else None,
        is_code=not metric.evaluation_model and "GEval" not in metric.name,
        model=metric.evaluation_model,
        parts=filled(threshold=metric.threshold, strict=metric.strict_mode) | _wording(metric),
    )


def _wording(metric: _Metric) -> dict[str, str]:
    """A G-Eval metric's own words are recorded only at the head of its log."""
    log = metric.verbose_logs or ""
    if not log.startswith("Criteria:"):
        return {}
    pieces = _SECTION.split(log)[1:]
    wording: dict[str, str] = {}
    for title, text in zip(pieces[::2], pieces[1::2], strict=True):
        if title not in _WORDING and "steps" in wording:
            break  # the rest is about one output
        part = _WORDING.get(title) or next(reversed(wording))
        wording[part] = wording.get(part, "") + text.strip()
    return wording


def _drop_generated_steps(grades: list[Grade]) -> None:
    """Steps that differ under one criterion were written by the model, and are no setting."""
    steps: dict[tuple[str, str], set[str]] = {}
    with_steps = [g for g in grades if "steps" in g.parts and g.parts["rubric"] != "None"]
    for grade in with_steps:
        steps.setdefault((grade.name, grade.parts["rubric"]), set()).add(grade.parts["steps"])
    for grade in with_steps:
        if len(steps[grade.name, grade.parts["rubric"]]) > 1:
            del grade.parts["steps"]
