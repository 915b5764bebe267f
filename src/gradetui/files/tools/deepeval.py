"""DeepEval's test runs."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from gradetui.files.spool import Spool
from gradetui.files.tables.table import Grade, ReadHints, Row, Table
from gradetui.files.tools.shapes import records, shaped, with_shared_judges
from gradetui.model.chat.values import as_object, filled, object_at
from gradetui.model.items import as_text, case_of, item_id, lookup
from gradetui.model.limits import check_row

_CASE_KEYS = ("testCases", "conversationalTestCases")
LISTS = [(*outer, key) for outer in ((), ("testRunData",)) for key in _CASE_KEYS]
_MADE_UP_NAME = re.compile(r"(conversational_)?test_case_\d+|.*\[\w+?\d+\]")  # by position
_SECTION = re.compile(r"^(Criteria|Evaluation Steps|Rubric|Score|Reason):", re.MULTILINE)
_WORDING = {"Criteria": "rubric", "Evaluation Steps": "steps", "Rubric": "scale"}
_DAG_NODE = re.compile(r"^\| \w+Node \| Level == \d+ \|$", re.MULTILINE)
_NODE_WORDING = re.compile(
    r"^Criteria:\n.*?(?=^Verdict:|^Evaluation Steps:|\Z)|^Instructions:\n.*?(?=\n\n[^\n]*:\n|\Z)",
    re.MULTILINE | re.DOTALL,
)


class _Outcome(Struct, rename="camel", kw_only=True):
    success: bool | None = None  # None for a metric that has no threshold
    score: float | None = None
    reason: str | None = None
    error: str | None = None
    evaluation_model: str | None = None

    def grade(self, name: str, parts: dict[str, Any], *, is_usable: bool) -> Grade:
        grade = Grade(name=name, verdict="unknown", model=self.evaluation_model, parts=parts)
        grade.reason = self.error or self.reason or ""
        if is_usable and not self.error:
            grade.verdict = None if self.success is None else "pass" if self.success else "fail"
            grade.score = self.score
        return grade


class _Metric(_Outcome):
    name: str
    threshold: float | None = None
    strict_mode: bool | None = None
    verbose_logs: str | None = None


class _Condition(Struct):
    kind: str
    condition: str
    status: str = ""


class _Expectations(_Outcome):
    verdicts: list[_Condition] = []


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


def is_test_run(document: Any) -> bool:
    keys = as_object(document).keys()
    marks = {"conversationalTestCases", "metricsScores", "testPassed"}
    return "testRunData" in keys or ("testCases" in keys and bool(marks & keys))


def read_test_run(file: str, document: dict[str, Any], hints: ReadHints) -> Table:
    run = shaped(document.get("testRunData", document), dict[str, Any], "DeepEval")
    check_row(settings := object_at(run, "hyperparameters"), file, "hyperparameters")
    model = as_text(lookup(settings, "model")) or None
    spool, wordings = Spool(Row), _Wordings()
    names_and_hashes, conditions = [], set()
    originals = chain(*(records(run, key, "DeepEval") for key in _CASE_KEYS))
    for number, original in enumerate(originals, start=1):
        case = shaped(original, _Case, "DeepEval", place := f"test case {number}")
        check_row(original, file, place)
        values = _values(case) | filled(model=model)
        names_and_hashes.append((case.name or "", case_of(values["input"], values.get("context"))))
        grades = [wordings.add(_grade(metric)) for metric in case.metrics_data or ()]
        if case.expectations_data:
            grades.append(_expectations_grade(case.expectations_data))
            conditions.add(grades[-1].parts["rubric"])
        spool.add(Row(place, values, grades, original if hints.mapping else None))
    # Conditions that differ between cases are each case's `expected`, and no part of the judge.
    are_own = len(conditions - {""}) > 1 or (any(conditions) and hints.expectations)
    repeats = Counter[str]()

    def finished(row: Row, case: str) -> Row:
        repeats[case] += 1
        row.values.update(id=item_id(case, model, repeats[case]), case=case, repeat=repeats[case])
        for grade in row.grades or ():
            wordings.settle(grade)
            grade.of_expectation &= are_own
            if grade.of_expectation and (text := grade.parts.pop("rubric")):
                both = [as_text(row.values.get("expected")), text]
                row.values["expected"] = "\n\n".join(filter(None, both))
        return row

    rows = with_shared_judges(map(finished, spool, _cases(names_and_hashes)))
    return Table(file, "DeepEval test run", rows, has_grades=True, has_expectations=are_own)


def _cases(names_and_hashes: list[tuple[str, str]]) -> Iterator[str]:
    """A name that is the case's own, else the hash. A test function lends its name to many."""
    uses = Counter(name for name, _ in set(names_and_hashes))
    for name, text_hash in names_and_hashes:
        yield name if name and uses[name] == 1 and not _MADE_UP_NAME.fullmatch(name) else text_hash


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


def _expectations_grade(data: _Expectations) -> Grade:
    """Its rubric has a line for each condition, such as `Must not: claim arrival`."""
    lines = (f"{v.kind.replace('_', ' ').capitalize()}: {v.condition}" for v in data.verdicts)
    statuses = {condition.status for condition in data.verdicts}
    is_undecided = "unable_to_evaluate" in statuses and "fail" not in statuses
    is_usable = not is_undecided and data.success is not None
    grade = data.grade("Expectations", {"rubric": "\n".join(lines)}, is_usable=is_usable)
    return replace(grade, of_expectation=True)


def _grade(metric: _Metric) -> Grade:
    parts = filled(threshold=metric.threshold, strict=metric.strict_mode) | _wording(metric)
    grade = metric.grade(metric.name, parts, is_usable=metric.score is not None)
    is_code = not metric.evaluation_model and "GEval" not in metric.name
    return replace(grade, is_code=is_code, needs_pass_if=True)


def _wording(metric: _Metric) -> dict[str, Any]:
    """A metric's own words are recorded only in its log: at the head, or at each node of a DAG."""
    log = metric.verbose_logs or ""
    if nodes := _DAG_NODE.split(log)[1:]:
        wordings = filter(None, map(_NODE_WORDING.search, nodes))
        return {"nodes": [match[0].strip() for match in wordings]}
    pieces = _SECTION.split(log)[1:] if log.startswith("Criteria:") else []
    wording: dict[str, str] = {}
    for title, text in zip(pieces[::2], pieces[1::2], strict=True):
        if title not in _WORDING and "steps" in wording:
            break  # the rest is about one output
        part = _WORDING.get(title) or next(reversed(wording))
        wording[part] = wording.get(part, "") + text.strip()
    return wording


class _Wordings:
    """Gives each metric one wording in all its cases. Add every grade before settling any."""

    def __init__(self) -> None:
        self._nodes = defaultdict[str, set[str]](set)
        self._steps = defaultdict[tuple[str, str], set[str]](set)  # by metric and criteria

    def add(self, grade: Grade) -> Grade:
        self._nodes[grade.name].update(grade.parts.get("nodes", ()))
        if "steps" in grade.parts and grade.parts["rubric"] != "None":
            self._steps[grade.name, grade.parts["rubric"]].add(grade.parts["steps"])
        return grade

    def settle(self, grade: Grade) -> None:
        if "nodes" in grade.parts:  # a case logs only the path that it took through a DAG
            grade.parts["nodes"] = "\n\n".join(sorted(self._nodes[grade.name]))
        if "steps" in grade.parts and len(self._steps[grade.name, grade.parts["rubric"]]) > 1:
            del grade.parts["steps"]  # the model wrote them, so they are no setting
