"""promptfoo's assertions and templates, and what each assertion said."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from gradetui.files.tables.table import Grade, names_file
from gradetui.model.chat.values import filled, without
from gradetui.model.hashing import digest
from gradetui.model.items import as_text, lookup
from gradetui.model.verdicts import Verdict

_VARIABLE = re.compile(r"\{\{\s*([\w.]+)\s*\}\}")
_RUBRIC = "llm-rubric"
_SET = "assert-set"
_HUMAN = "human"  # the type of a thumb up or down in promptfoo's viewer
_FACTUALITY = ("factuality", "model-graded-factuality")  # their value is the reference answer
# Any other type is taken for a judge, so that a new one never skips calibration.
_CODE_TYPE = re.compile(
    r"(not-)?(i?contains.*|is-.*|equals|regex|starts-with|javascript|python|ruby|latency|cost"
    r"|levenshtein|rouge-.*|bleu|gleu|meteor|perplexity.*|finish-reason|word-count|tool-call-f1"
    r"|trace-.*|trajectory:(tool|step)-.*)"
)
# Faults that carry no `graderError` mark: an older version's, and those of a user's own code.
_FAULT = re.compile(
    r"API (call )?error|Could not extract JSON|No output$|[\w-]+ produced malformed response"
    r"|Custom function threw error|(Python|Ruby) code execution failed|Error running \w+ script"
)
# Their threshold bounds some other quantity than their score.
_BOUNDED = ("latency", "cost", "levenshtein", "perplexity")
_USUAL_THRESHOLDS = {"g-eval": 0.7, "similar": 0.75}
_NOT_SETTINGS = re.compile(r"key|token$|secret|password|headers|basePath|url|host", re.IGNORECASE)


class Assertion(Struct, rename="camel", gc=False):
    type: str = ""
    metric: str | None = None
    value: Any = None
    threshold: float | None = None
    provider: Any = None
    rubric_prompt: Any = None
    transform: Any = None
    context_transform: Any = None
    config: Any = None
    weight: float | None = None
    children: list["Assertion"] = field(default=[], name="assert")


class _Options(Struct, rename="camel", gc=False):
    provider: Any = None
    rubric_prompt: Any = None
    factuality: Any = None


class Test(Struct, gc=False):
    description: Any = None
    vars: dict[str, Any] | None = None
    metadata: dict[str, Any] | None = None
    options: _Options | None = None
    assertions: list[Assertion] | None = field(default=None, name="assert")


class _ResultMetadata(Struct, rename="camel", gc=False):
    grader_error: Any = None
    rendered_assertion_value: Any = None
    rendered_grading_prompt: Any = None
    assertion_set: Assertion | None = None


class GradingResult(Struct, rename="camel", gc=False):
    passed: bool | None = field(default=None, name="pass")
    score: float | None = None
    reason: str | None = None
    comment: str | None = None
    assertion: Assertion | None = None
    metadata: _ResultMetadata | None = None
    component_results: list["GradingResult"] | None = None

    @property
    def parts(self) -> list["GradingResult"]:
        return self.component_results or [self]

    def human_rating(self) -> dict[str, str]:
        """A person's override, as columns. It is a label, and no judge's verdict."""
        for part in reversed(self.parts):
            if part.assertion and part.assertion.type == _HUMAN and part.passed is not None:
                comment = part.comment or self.comment or ""
                return {"human": "pass" if part.passed else "fail", "human.comment": comment}
        return {}


class OwnExpectations(Struct):
    """The llm-rubric metrics whose text belongs to each test, and not to the judge."""

    names: frozenset[str]
    vary: bool  # else they are also judges with their text, which all tests share
    column = "llm-rubric text"


class _Outcome(Struct, gc=False):
    """One assertion of a test, with its result."""

    assertion: Assertion
    result: GradingResult
    metadata: _ResultMetadata
    name: str  # of its metric


class TestGrades:
    """The grades of one test. `files` has the text behind each `file://` path that is known."""

    def __init__(self, test: Test, grading: GradingResult | None, files: Mapping[str, str]) -> None:
        self.options = test.options or _Options()
        self.variables = test.vars or {}
        self.files = files
        answered = self._outcomes(_without_details(grading.parts) if grading else ())
        # After a provider's error the assertions were never run, and only the test lists them.
        self.outcomes = answered or self._outcomes(_not_run(test.assertions or ()))
        self.rubrics = [outcome for outcome in self.outcomes if outcome.assertion.type == _RUBRIC]

    def expected(self, names: Container[str] | None = None) -> str:
        """The llm-rubric texts of these metrics, or of all."""
        rubrics = (outcome for outcome in self.rubrics if names is None or outcome.name in names)
        return "\n\n".join(dict.fromkeys(map(self._text, rubrics)))

    def reference(self) -> str:
        """The reference answers that its factuality assertions hold."""
        factual = (outcome for outcome in self.outcomes if outcome.assertion.type in _FACTUALITY)
        return "\n\n".join(map(self._text, factual))

    def grades(self, own: OwnExpectations) -> Iterator[Grade]:
        for outcome in self.outcomes:
            grade = self._grade(outcome)
            is_own = outcome.assertion.type == _RUBRIC and outcome.name in own.names
            if not (is_own and own.vary):
                yield grade
            if is_own:
                judge = outcome.name if len(own.names) == 1 else _RUBRIC
                parts = without(grade.parts, "rubric")
                yield replace(grade, name=judge, parts=parts, of_expectation=True)

    def filled_in(self, template: str) -> str:
        """With the test's variables. One that it lacks, or that has a filter, stays as written."""

        def value(match: re.Match[str]) -> str:
            variable = lookup(self.variables, match[1])
            return match[0] if variable is None else as_text(variable)

        return _VARIABLE.sub(value, template)

    def _outcomes(self, results: Iterable[GradingResult]) -> list[_Outcome]:
        outcomes = []
        for result in results:
            metadata = result.metadata or _ResultMetadata()
            assertion = metadata.assertion_set or result.assertion
            if assertion and assertion.type != _HUMAN:
                name = self.filled_in(assertion.metric or "") or assertion.type
                outcomes.append(_Outcome(assertion, result, metadata, name))
        return outcomes

    def _text(self, outcome: _Outcome) -> str:
        rendered = outcome.metadata.rendered_assertion_value
        return as_text(rendered or self.loaded(outcome.assertion.value))

    def loaded(self, value: Any) -> Any:
        return self.files.get(value, value) if names_file(value) else value

    def _grade(self, outcome: _Outcome) -> Grade:
        assertion, result, metadata = outcome.assertion, outcome.result, outcome.metadata
        parts = filled(type=assertion.type, threshold=assertion.threshold, weight=assertion.weight)
        grade = Grade(name=outcome.name, verdict="unknown", reason=result.reason or "", parts=parts)
        has_fault = metadata.grader_error or (not result.score and _FAULT.match(grade.reason))
        if assertion.type == _SET:
            # Its children follow it in the flat list, so here they only describe it.
            children = [*map(self._grade, self._outcomes(result.component_results or ()))]
            has_fault = has_fault or any(child.verdict == "unknown" for child in children)
            _describe_set(grade, children)
        else:
            self._describe(grade, assertion)
        if result.passed is not None and not has_fault:
            grade.verdict, grade.score = "pass" if result.passed else "fail", result.score
            if result.passed and assertion.weight == 0 and assertion.type != _SET:
                grade.verdict = _verdict_of_score(assertion, result.score)
        return grade

    def _describe(self, grade: Grade, assertion: Assertion) -> None:
        """Add its judge's model and settings."""
        grade.is_code = bool(_CODE_TYPE.fullmatch(assertion.type))
        grade.parts |= filled(
            rubric=None if assertion.type in _FACTUALITY else self.loaded(assertion.value),
            transform=assertion.transform,
            context_transform=assertion.context_transform,
            config=_settings(assertion.config),
        )
        if not grade.is_code:
            grade.model, settings = _provider(assertion.provider or self.options.provider)
            prompt = self.loaded(assertion.rubric_prompt or self.options.rubric_prompt)
            grade.parts |= filled(settings=settings, prompt=prompt, scores=self.options.factuality)


def _describe_set(grade: Grade, children: list[Grade]) -> None:
    judges = [child for child in children if not child.is_code]
    models = {child.model or "" for child in judges}
    grade.is_code = not judges
    grade.model = " + ".join(sorted(models)) if judges and all(models) else None
    unread = [part for child in judges for part in child.parts.values() if names_file(part)]
    grade.parts["assertions"] = digest([child.parts for child in children])
    grade.parts |= filled(file=min(unread, default=None))


def _not_run(assertions: Iterable[Assertion]) -> Iterator[GradingResult]:
    """Results as promptfoo would list them."""
    for assertion in assertions:
        inner = list(_not_run(assertion.children))
        yield GradingResult(reason="It was not run.", assertion=assertion, component_results=inner)
        yield from inner


def _without_details(results: list[GradingResult]) -> Iterator[GradingResult]:
    """promptfoo lists the parts of a script's result again after it, under the script's name."""
    details: list[GradingResult] = []
    for result in results:
        if details and (details[0].passed, details[0].reason) == (result.passed, result.reason):
            del details[0]
            continue
        is_set = result.metadata and result.metadata.assertion_set
        details = [] if is_set else list(result.component_results or ())
        yield result


def _verdict_of_score(assertion: Assertion, score: float | None) -> Verdict | None:
    """promptfoo marks every assertion of weight 0 as passed, and keeps only its score."""
    if score is None or (assertion.type == "cost" and assertion.metric):  # that score is the cost
        return "unknown"
    threshold = assertion.threshold
    if threshold is None:
        threshold = _USUAL_THRESHOLDS.get(assertion.type)
    if threshold is not None and not assertion.type.startswith(("not-", *_BOUNDED)):
        return "pass" if score >= threshold else "fail"
    if 0 < score < 1:
        return None  # for --pass-if
    return "pass" if score == 1 else "fail" if score == 0 else "unknown"


def _provider(provider: Any) -> tuple[str | None, Any]:
    """The model and its settings, from `id`, `{id, config}` or `{text: …, embedding: …}`."""
    if not isinstance(provider, dict):
        return as_text(provider) or None, None
    if inner := provider.get("text") or provider.get("embedding"):
        return _provider(inner)
    model = provider.get("id") or provider.get("modelName")
    return as_text(model) or None, _settings(provider.get("config"))


def _settings(config: Any) -> Any:
    """Keys and addresses do not shape a verdict, and must not be copied into a session."""
    if not isinstance(config, dict):
        return config
    return {name: value for name, value in config.items() if not _NOT_SETTINGS.search(name)}


def own_expectations(tests: Iterable[TestGrades], *, always: bool) -> OwnExpectations:
    """The metrics whose text differs between tests.

    `always` takes some even where none differs, so that a run of one test has the same judge.
    """
    seen: dict[str, set[frozenset[str]]] = {}
    for test in tests:
        by_metric = defaultdict[str, set[str]](set)
        for rubric in test.rubrics:
            by_metric[rubric.name].add(as_text(test.loaded(rubric.assertion.value)))
        for name, texts in by_metric.items():
            seen.setdefault(name, set()).add(frozenset(texts))
    varying = frozenset(name for name, texts in seen.items() if len(texts) > 1)
    if varying or not always:
        return OwnExpectations(varying, vary=True)
    return OwnExpectations(frozenset([_RUBRIC] if _RUBRIC in seen else seen), vary=False)
