"""promptfoo's assertions and templates, and what each assertion said."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from gradetui.files.tables.table import Grade, names_file
from gradetui.files.tools.shapes import filled
from gradetui.model.chat.values import parsed
from gradetui.model.hashing import digest
from gradetui.model.items import as_text, lookup
from gradetui.model.verdicts import Verdict

_VARIABLE = re.compile(r"\{\{\s*([\w.]+)\s*\}\}")
_RUBRIC = "llm-rubric"
_SET = "assert-set"
HUMAN = "human"  # the type of a thumb up or down in promptfoo's viewer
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


class _Marks(Struct, rename="camel", gc=False):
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
    metadata: _Marks | None = None
    component_results: list["GradingResult"] | None = None


class OwnExpectations(Struct):
    """The llm-rubric metrics whose text belongs to each test, and not to the judge."""

    names: frozenset[str]
    vary: bool
    column = "llm-rubric text"

    @property
    def judge(self) -> str:
        return next(iter(self.names)) if len(self.names) == 1 else _RUBRIC


class _Asked(Struct, gc=False):
    assertion: Assertion
    grade: Grade
    text: str = ""  # the assertion's value, with the test's variables filled in


class TestGrades:
    """The grades of one test. `files` has the text behind each `file://` path that is known."""

    def __init__(self, test: Test, grading: GradingResult | None, files: Mapping[str, str]) -> None:
        self.options = test.options or _Options()
        self.variables = test.vars or {}
        self.files = files
        components = _without_details(grading.component_results or [grading]) if grading else ()
        self.asked = [asked for part in components if (asked := self._answered(part))]
        # After a provider's error the assertions were never run, and only the test lists them.
        if not self.asked:
            self.asked = list(self._unanswered(test.assertions or ()))

    def rubric_texts(self) -> dict[str, set[str]]:
        texts: dict[str, set[str]] = {}
        for asked in self.asked:
            if asked.assertion.type == _RUBRIC:
                text = as_text(self._loaded(asked.assertion.value))
                texts.setdefault(asked.grade.name, set()).add(text)
        return texts

    def expected(self, own: OwnExpectations) -> str:
        return "\n\n".join(dict.fromkeys(asked.text for asked in self._own(own)))

    def every_rubric(self) -> str:
        """All its llm-rubric texts, whether or not other tests share them."""
        return self.expected(OwnExpectations(frozenset(self.rubric_texts()), vary=True))

    def reference(self) -> str:
        return "\n\n".join(a.text for a in self.asked if a.assertion.type in _FACTUALITY)

    def grades(self, own: OwnExpectations) -> list[Grade]:
        moved = self._own(own)
        grades = [asked.grade for asked in self.asked if not (own.vary and asked in moved)]
        for asked in moved:
            parts = {name: part for name, part in asked.grade.parts.items() if name != "rubric"}
            grades.append(replace(asked.grade, name=own.judge, parts=parts, of_expectation=True))
        return grades

    def _own(self, own: OwnExpectations) -> list[_Asked]:
        return [a for a in self.asked if a.assertion.type == _RUBRIC and a.grade.name in own.names]

    def _answered(self, grading: GradingResult) -> _Asked | None:
        marks = grading.metadata or _Marks()
        assertion = marks.assertion_set or grading.assertion
        if assertion is None or assertion.type == HUMAN:
            return None
        # A set's children follow it in the flat list, so here they only describe it.
        inner = grading.component_results or () if marks.assertion_set else ()
        children = [asked.grade for part in inner if (asked := self._answered(part))]
        grade = self._grade(assertion, children)
        reason = grading.reason or ""
        unusable = (
            grading.passed is None
            or marks.grader_error
            or (not grading.score and _FAULT.match(reason))
            or any(child.verdict == "unknown" for child in children)
        )
        verdict: Verdict | None = "unknown" if unusable else "pass" if grading.passed else "fail"
        if verdict == "pass" and assertion.weight == 0 and assertion.type != _SET:
            verdict = _verdict_of_score(assertion, grading.score)
        score = None if unusable else grading.score
        text = as_text(marks.rendered_assertion_value or self._loaded(assertion.value))
        return _Asked(assertion, replace(grade, verdict=verdict, reason=reason, score=score), text)

    def _unanswered(self, assertions: Iterable[Assertion]) -> Iterator[_Asked]:
        for assertion in assertions:
            inner = list(self._unanswered(assertion.children))
            grade = self._grade(assertion, [asked.grade for asked in inner])
            text = as_text(self._loaded(assertion.value))
            yield _Asked(assertion, grade, text)
            yield from inner

    def _loaded(self, value: Any) -> Any:
        return self.files.get(value, value) if names_file(value) else value

    def _grade(self, assertion: Assertion, children: list[Grade]) -> Grade:
        """A grade with its judge's model and settings, and the verdict unknown."""
        parts = filled(type=assertion.type, threshold=assertion.threshold, weight=assertion.weight)
        if assertion.type == _SET:
            judges = [child for child in children if not child.is_code]
            is_code, models = not judges, {child.model or "" for child in judges}
            model = " + ".join(sorted(models)) if all(models) else None
            parts["assertions"] = digest([child.parts for child in children])
            unread = [v for child in judges for v in child.parts.values() if names_file(v)]
            parts |= filled(file=min(unread, default=None))
        else:
            is_code, model = bool(_CODE_TYPE.fullmatch(assertion.type)), None
            parts |= filled(
                rubric=None if assertion.type in _FACTUALITY else self._loaded(assertion.value),
                transform=assertion.transform,
                context_transform=assertion.context_transform,
                config=_settings(assertion.config),
            )
            if not is_code:
                model, settings = _provider(assertion.provider or self.options.provider)
                prompt = self._loaded(assertion.rubric_prompt or self.options.rubric_prompt)
                parts |= filled(settings=settings, prompt=prompt, scores=self.options.factuality)
        return Grade(
            name=fill_template(assertion.metric or "", self.variables) or assertion.type,
            verdict="unknown",
            reason="It was not run.",
            is_code=is_code,
            model=model or None,
            parts=parts,
        )


def human_rating(grading: GradingResult | None) -> GradingResult | None:
    """A person's override, which is a label and no judge's verdict."""
    for part in reversed(grading.component_results or [grading]) if grading else ():
        if grading and part.assertion and part.assertion.type == HUMAN and part.passed is not None:
            return replace(part, comment=part.comment or grading.comment)
    return None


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
        for name, texts in test.rubric_texts().items():
            seen.setdefault(name, set()).add(frozenset(texts))
    varying = frozenset(name for name, texts in seen.items() if len(texts) > 1)
    if varying or not always:
        return OwnExpectations(varying, vary=True)
    return OwnExpectations(frozenset([_RUBRIC] if _RUBRIC in seen else seen), vary=False)


def fill_template(template: str, variables: Mapping[str, Any]) -> str:
    """Fill in plain variables. One that the test lacks, or that has a filter, stays as written."""

    def value(match: re.Match[str]) -> str:
        variable = lookup(variables, match[1])
        return match[0] if variable is None else as_text(variable)

    return _VARIABLE.sub(value, template)


def blank_template(prompt: str, values: Iterable[Any]) -> str:
    """A rendered prompt with these values taken out again, as text or inside a JSON string."""
    texts = {as_text(form).strip() for value in values for form in (value, parsed(value))}
    texts |= {as_text([text])[2:-2] for text in texts}
    if not (longest_first := sorted(filter(None, texts), key=len, reverse=True)):
        return prompt
    pattern = "|".join(map(re.escape, longest_first))
    return re.sub(rf"(?:(?<!\w)|(?<=\\n))(?:{pattern})(?!\w)", "{{…}}", prompt)


def usual_template(blanked: Counter[str]) -> str:
    """An output such as `No` also blanks a word of the template, so the tests vote on it."""
    return min(blanked, key=lambda text: (-blanked[text], -len(text), text))
