"""DeepEval's test runs."""

import re
from collections import Counter
from typing import Any

from msgspec import Struct

from gradetui.files.tables.table import Grade, ReadHints, Row, Table
from gradetui.files.tools.shapes import filled, shaped
from gradetui.model.items import as_text, case_of, item_id, lookup
from gradetui.model.limits import check_row
from gradetui.model.verdicts import Verdict

_MADE_UP_NAME = re.compile(r"(conversational_)?test_case_\d+|.*\[\w+?\d+\]")  # by position
_SECTION = re.compile(r"^(Criteria|Evaluation Steps|Rubric|Score|Reason):", re.MULTILINE)
_WORDING = {"Criteria": "rubric", "Evaluation Steps": "steps", "Rubric": "scale"}
_DAG_NODE = re.compile(r"^\| \w+Node \| Level == \d+ \|$", re.MULTILINE)
_NODE_WORDING = re.compile(
    r"^Criteria:\n.*?(?=^Verdict:|^Evaluation Steps:|\Z)|^Instructions:\n.*?(?=\n\n[^\n]*:\n|\Z)",
    re.MULTILINE | re.DOTALL,
)
_EXPECTATIONS = "Expectations"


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


class _Condition(Struct):
    kind: str
    condition: str
    status: str = ""


class _Expectations(Struct, rename="camel"):
    success: bool | None = None
    score: float | None = None
    reason: str | None = None
    error: str | None = None
    evaluation_model: str | None = None
    verdicts: list[_Condition] = []

    @property
    def text(self) -> str:
        """For example `Must not: claim arrival`, a line for each condition."""
        lines = [
            f"{condition.kind.replace('_', ' ').capitalize()}: {condition.condition}"
            for condition in self.verdicts
        ]
        return "\n".join(lines)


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
    expectations_data: _Expectations | None = None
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


def read_test_run(file: str, document: dict[str, Any], hints: ReadHints) -> Table:
    run = shaped(document.get("testRunData", document), _Run, "DeepEval", file)
    check_row(run.hyperparameters or {}, file, "hyperparameters")
    model = as_text(lookup(run.hyperparameters, "model")) or None
    rows, expectations, repeats = [], [], Counter[str]()
    for number, original in enumerate(run.test_cases + run.conversational_test_cases, start=1):
        place = f"test case {number}"
        case = shaped(original, _Case, "DeepEval", file, place)
        check_row(original, file, place)
        rows.append(Row(place, _values(case), [*map(_grade, case.metrics_data or ())], original))
        if case.expectations_data:
            expectations.append((rows[-1], case.expectations_data))
    grades = [grade for row in rows for grade in row.grades or ()]
    _drop_generated_steps(grades)
    _pool_nodes(grades)
    are_own = _add_expectations(expectations, hints)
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
    return Table(file, "DeepEval test run", rows, has_grades=True, has_expectations=are_own)


def _add_expectations(cases: list[tuple[Row, _Expectations]], hints: ReadHints) -> bool:
    """Add their judge's grades, and say whether each case's conditions became its `expected`."""
    texts = {data.text for _, data in cases} - {""}
    are_own = bool(texts) and (len(texts) > 1 or hints.expectations)
    for row, data in cases:
        statuses = {condition.status for condition in data.verdicts}
        undecided = "unable_to_evaluate" in statuses and "fail" not in statuses
        usable = not (data.error or undecided or data.success is None)
        grade = Grade(
            name=_EXPECTATIONS,
            verdict=("pass" if data.success else "fail") if usable else "unknown",
            reason=data.error or data.reason or "",
            score=data.score if usable else None,
            model=data.evaluation_model,
            parts={} if are_own else {"rubric": data.text},
            of_expectation=are_own,
        )
        row.grades = [*(row.grades or ()), grade]
        if are_own and data.text:
            both = [as_text(row.values.get("expected")), data.text]
            row.values["expected"] = "\n\n".join(filter(None, both))
    return are_own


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
    usable = not metric.error and metric.score is not None
    verdict: Verdict | None = "pass" if metric.success else "fail"
    if metric.success is None:  # it has no threshold
        verdict = None
    return Grade(
        name=metric.name,
        verdict=verdict if usable else "unknown",
        needs_pass_if=True,
        reason=metric.error or metric.reason or "",
        score=metric.score if usable else None,
        is_code=not metric.evaluation_model and "GEval" not in metric.name,
        model=metric.evaluation_model,
        parts=filled(threshold=metric.threshold, strict=metric.strict_mode) | _wording(metric),
    )


def _wording(metric: _Metric) -> dict[str, Any]:
    """A metric's own words are recorded only in its log: at the head, or at each node of a DAG."""
    log = metric.verbose_logs or ""
    if nodes := _DAG_NODE.split(log)[1:]:
        wordings = filter(None, map(_NODE_WORDING.search, nodes))
        return {"nodes": [match[0].strip() for match in wordings]}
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


def _pool_nodes(grades: list[Grade]) -> None:
    """Each case logs only the path that it took through a DAG, so the metric is all of them."""
    of_dags = [grade for grade in grades if "nodes" in grade.parts]
    nodes: dict[str, set[str]] = {}
    for grade in of_dags:
        nodes.setdefault(grade.name, set()).update(grade.parts["nodes"])
    pooled = {name: "\n\n".join(sorted(texts)) for name, texts in nodes.items()}
    for grade in of_dags:
        grade.parts["nodes"] = pooled[grade.name]


def _drop_generated_steps(grades: list[Grade]) -> None:
    """Steps that differ under one criterion were written by the model, and are no setting."""
    steps: dict[tuple[str, str], set[str]] = {}
    with_steps = [g for g in grades if "steps" in g.parts and g.parts["rubric"] != "None"]
    for grade in with_steps:
        steps.setdefault((grade.name, grade.parts["rubric"]), set()).add(grade.parts["steps"])
    for grade in with_steps:
        if len(steps[grade.name, grade.parts["rubric"]]) > 1:
            del grade.parts["steps"]
