"""Running an exact check over many outputs, in workers where it may hang."""

import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from gradetui.gate.checks import text_checks, tool_calls
from gradetui.gate.checks.asserts import Asserts, is_judged_only
from gradetui.gate.checks.batch import Page, PreparedItem, Subject
from gradetui.gate.checks.check import BUILT_IN, TOOL_KEYS, Check, FromCase
from gradetui.gate.checks.json_schema import check_against, schema_field, validator
from gradetui.gate.checks.values import (
    ABSENT,
    EMPTY_JSON,
    CannotCheck,
    as_json,
    case_number,
    case_value,
)
from gradetui.gate.outcomes import PASSED, Outcome, failed, unknown
from gradetui.judging.grader_source import Grader
from gradetui.judging.python_grader import GRADER_TIMEOUT, grader_loader
from gradetui.judging.threads import CallFailure, Fatal
from gradetui.judging.workers import Load, WorkerPool
from gradetui.model.items import Item
from gradetui.model.text import milliseconds, one_line
from gradetui.model.verdicts import Judge, Reply

# The built-in exact checks, on one output at a time.

NOT_JSON = failed("it is not JSON")
_TYPES: dict[type, str] = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    list: "array",
    dict: "object",
    type(None): "null",
}


class BuiltIn:
    """Call it with an item that has what the check looks at. The first key to fail says why."""

    def __init__(self, check: Check) -> None:
        self._check = check
        tests: dict[str, Callable[[Check, Any, Item], Outcome]] = {
            "type": _type,
            "min": _min,
            "max": _max,
            "json_schema": _case_schema,
            "allowed_tools": tool_calls.allowed_tools,
            "required_tools": tool_calls.required_tools,
            "max_steps": tool_calls.max_steps,
            "contains": text_checks.contains,
            "forbidden": text_checks.forbidden,
            "cites": text_checks.cites,
            "regex": text_checks.regex,
            "not_regex": text_checks.not_regex,
            "max_length": text_checks.max_length,
        }
        if check.json_schema is not None and not schema_field(check.json_schema):
            tests["json_schema"] = partial(_own_schema, validator(check.json_schema))
        self._tests = [(key, tests[key]) for key in check.given(*BUILT_IN) if key in tests]

    def __call__(self, prepared: PreparedItem) -> Outcome:
        check = self._check
        subject = whole = prepared.subject(check.of)
        assert whole is not None
        if check.field:
            subject = whole.part(check.field)
        if subject is None:
            return NOT_JSON if whole.json is ABSENT else failed(f"it has no field '{check.field}'")
        outcome = PASSED
        for key, test in self._tests:
            try:
                looked_at = _calls(subject, prepared) if key in TOOL_KEYS else subject
                found = test(check, looked_at, prepared.item)
            except CannotCheck as lack:
                found = unknown(str(lack))
            if found is not PASSED:
                outcome = found
                if found.verdict == "fail":
                    break
        return outcome


def _calls(subject: Subject, prepared: PreparedItem) -> tool_calls.RecordedCalls:
    return prepared.calls if subject.is_output else tool_calls.calls_in_field(subject.value)


def _type(check: Check, subject: Subject, item: Item) -> Outcome:
    if (value := subject.json) is ABSENT:
        return NOT_JSON
    found = _TYPES[type(value)]
    whole = found == "integer" or (found == "number" and value.is_integer())
    if found == check.type or (whole and check.type in ("number", "integer")):
        return PASSED
    return failed(f"it is not of type {check.type}", f"it is of type {found}")


def _min(check: Check, subject: Subject, item: Item) -> Outcome:
    return _bounded(subject, case_number(check.min, item), "under")


def _max(check: Check, subject: Subject, item: Item) -> Outcome:
    return _bounded(subject, case_number(check.max, item), "over")


def _bounded(subject: Subject, bound: float, side: str) -> Outcome:
    if type(number := subject.json) not in (int, float):
        return failed("it is not a number", one_line(subject.text, 60))
    within = number >= bound if side == "under" else number <= bound
    return PASSED if within else failed("it is out of range", f"{number} is {side} {bound:.15g}")


def _own_schema(checker: Any, check: Check, subject: Subject, item: Item) -> Outcome:
    return NOT_JSON if subject.json is ABSENT else check_against(checker, subject.json)


def _case_schema(check: Check, subject: Subject, item: Item) -> Outcome:
    if subject.json is ABSENT:
        return NOT_JSON
    name = schema_field(check.json_schema) or ""
    try:
        checker = validator(as_json(case_value(FromCase(name), item)))
    except ValueError:
        raise CannotCheck(f"the case's '{name}' is not a JSON Schema") from None
    return check_against(checker, subject.json)


# Running a check in worker processes: a user's code or pattern may never end, and only a
# process can be stopped. Each worker imports this module, so keep its imports light.

_TIMEOUTS_TO_STOP = 3
_NOT_RUN = unknown(f"the check was stopped after {_TIMEOUTS_TO_STOP} outputs took too long")
# Sending items one by one takes longer than a quick check does, so those get them in batches.
_BATCH = 125
_QUICK_SECONDS = 0.005


class _TooSlow(Exception):
    pass


class WorkerCheck:
    """`load()` gives the test that a worker puts each prepared item to."""

    def __init__(self, load: Load, name: object, timeout: float) -> None:
        self.pool = WorkerPool(partial(_batch_test, load), name=name, timeout=timeout)
        self._batch = 1
        self._batch_failed = False
        self._timeouts = 0

    def run(self, prepared: list[PreparedItem]) -> list[Outcome]:
        waiting = dict(enumerate(one.item for one in prepared))
        outcomes, began = [_NOT_RUN] * len(waiting), time.monotonic()
        with suppress(_TooSlow):
            while waiting and self._timeouts < _TIMEOUTS_TO_STOP:
                self._try(waiting, outcomes)
        quick = time.monotonic() - began < _QUICK_SECONDS * len(outcomes)
        self._batch = _BATCH if quick and not self._batch_failed else 1
        return outcomes

    def _try(self, waiting: dict[int, Item], outcomes: list[Outcome]) -> None:
        """A batch that fails stays waiting, and is then tried singly to find the item at fault."""
        places, size = tuple(waiting), self._batch

        def keep(results: list[tuple[tuple[int, ...], Any]]) -> None:
            for batch, result in results:
                if isinstance(result, CallFailure):
                    if len(batch) > 1:
                        self._batch, self._batch_failed = 1, True
                        continue
                    if result.cause.startswith("took over"):
                        self._timeouts += 1
                    result = [unknown(f"the check {result.cause}", result.detail)]
                for at, outcome in zip(batch, result, strict=True):
                    outcomes[at] = outcome or PASSED
                    waiting.pop(at, None)
            if self._timeouts >= _TIMEOUTS_TO_STOP:
                raise _TooSlow

        batches = (places[start : start + size] for start in range(0, len(places), size))
        jobs = ((batch, [waiting[at] for at in batch]) for batch in batches if self._batch == size)
        self.pool.call(jobs, keep, largest_chunk=_BATCH // size)


def _batch_test(load: Load) -> Callable[[list[Item]], list[Outcome | None] | Fatal]:
    """A pass travels back as None, so that all passes stay one object."""
    test = load()

    def run(items: list[Item]) -> list[Outcome | None] | Fatal:
        outcomes = []
        for item in items:
            if isinstance(outcome := test(PreparedItem(item)), Fatal):
                return outcome
            outcomes.append(None if outcome is PASSED else outcome)
        return outcomes

    return run


def grader_test(load: Load, of: str | None) -> Callable[[PreparedItem], Outcome | Fatal]:
    """A Python grader as a test. With `of`, it gets that field as the output."""
    grade = load()

    def test(prepared: PreparedItem) -> Outcome | Fatal:
        item = prepared.item
        result = grade(replace(item, output=item.field(of)) if of else item)
        if isinstance(result, CallFailure):
            return unknown(*result)
        return result if isinstance(result, Fatal) else from_reply(result, "the grader")

    return test


def from_reply(reply: Reply, who: str) -> Outcome:
    """A verdict as an outcome. `who` gave it, as in "the grader"."""
    if reply.verdict == "unknown":
        return unknown(f"{who} gave no usable verdict", reply.reason)
    if reply.verdict == "fail":
        return failed("" if reply.reason else f"{who} failed it", reply.reason)
    return PASSED


# Running one exact check over many outputs, a page at a time.

PATTERN_TIMEOUT = 5.0

_Test = Callable[[PreparedItem], Outcome]


class LoadedCheck(Struct, frozen=True):
    """A check with its schema read in and its grader found. `folder` holds the criteria file."""

    check: Check
    grader: Grader | None = None
    folder: Path = Path()

    def identity(self, name: str) -> Judge:
        """The check as a judge. A grader has the fingerprint that it has in a judge file."""
        if self.grader:
            field = {"of": self.check.of} if self.check.of else {}
            return Judge(name=name, kind="python", parts=self.grader.parts() | field)
        rule = replace(self.check, examples=[], heuristic=False)
        return Judge(name=name, kind="python", parts={"check": msgspec.to_builtins(rule)})

    def covers(self, case: Item) -> bool:
        """A promptfoo test that has nothing but llm-rubrics is for a judged criterion."""
        return not (self.check.asserts and is_judged_only(case))


class CheckRunner:
    """Runs any check but a `metric`. Use it in a `with`, which ends its worker processes.

    `mapping` gives each field's original column. `cases_folder` holds the pinned cases.
    """

    def __init__(
        self, loaded: LoadedCheck, mapping: Mapping[str, str], cases_folder: Path | None = None
    ) -> None:
        self._check = check = loaded.check
        self._exit = ExitStack()
        self._test: _Test | WorkerCheck
        load: Load
        if grader := loaded.grader:
            load = partial(grader_test, grader_loader(grader, mapping), check.of)
            self._test = WorkerCheck(load, grader.path, GRADER_TIMEOUT)
        elif check.asserts:
            folders = [*filter(None, [cases_folder]), loaded.folder]
            load = partial(Asserts, check.of, dict(mapping), folders)
            self._test = WorkerCheck(load, "the assertions", GRADER_TIMEOUT)
        elif check.given("regex", "not_regex", "json_schema"):
            self._test = WorkerCheck(partial(BuiltIn, check), "the check", PATTERN_TIMEOUT)
        elif check.latency_p95_ms:
            self._test = partial(_latency, check.latency_p95_ms)
        else:
            self._test = BuiltIn(check)

    def __enter__(self) -> Self:
        if isinstance(self._test, WorkerCheck):
            self._exit.enter_context(self._test.pool)
        return self

    def __exit__(self, *_: object) -> None:
        self._exit.close()

    @cached_property
    def problem(self) -> str | None:
        """Why the check cannot be trusted: it got one of its own examples wrong."""
        examples = dict(enumerate(self._check.examples, start=1))
        page = Page(example.as_item(f"example-{at}") for at, example in examples.items())
        for (at, example), got in zip(examples.items(), self.run(page), strict=True):
            if got.verdict != example.label:
                why = f" ({got.cause})" if got.cause else ""
                return (
                    f"The check's example {at} should {example.label}, and gave {got.verdict}{why}."
                )
        return None

    def run(self, page: Page) -> list[Outcome]:
        """An outcome for each item, in order."""
        test, obstacles = self._test, [self._obstacle(one) for one in page.prepared]
        todo = [one for one, found in zip(page.prepared, obstacles, strict=True) if not found]
        outcomes = iter(test.run(todo)) if isinstance(test, WorkerCheck) else map(test, todo)
        return [found or next(outcomes) for found in obstacles]

    def _obstacle(self, prepared: PreparedItem) -> Outcome | None:
        """The outcome of an item that gives the check nothing to look at."""
        found, of = prepared.no_answer, self._check.of
        if found and not (found is EMPTY_JSON and self._empty_may_be_right(prepared.item)):
            return found
        if of and prepared.subject(of) is None:
            return unknown(f"the item has no '{of}'")
        return None

    def _empty_may_be_right(self, item: Item) -> bool:
        """`[]` is an answer where the check states a JSON type, or the case expects just that."""
        check, schema = self._check, self._check.json_schema
        states_type = check.type or (isinstance(schema, dict) and schema.keys() & {"type", "from"})
        expects_it = item.expected is not None and as_json(item.expected) == as_json(item.output)
        return bool((states_type and not check.of) or expects_it)


def _latency(limit: float, prepared: PreparedItem) -> Outcome:
    if (latency_ms := prepared.item.latency_ms) is None:
        return unknown("the item has no latency_ms")
    return failed("it was too slow", milliseconds(latency_ms)) if latency_ms > limit else PASSED
