"""Running one exact check over many outputs, a page at a time."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from gradetui.execution.threads import CallFailure, Fatal
from gradetui.execution.workers import Load, WorkerPool
from gradetui.gate.check import Check
from gradetui.gate.outcomes import PASSED, Outcome, failed, unknown
from gradetui.gate.rules import milliseconds
from gradetui.items import Item
from gradetui.judges.checks.answers import BLANK as BLANK
from gradetui.judges.checks.answers import EMPTY_JSON
from gradetui.judges.checks.asserts import Asserts, is_judged_only
from gradetui.judges.checks.built_in import BuiltIn
from gradetui.judges.checks.page import Page, PreparedItem
from gradetui.judges.checks.values import as_json
from gradetui.judges.grader_source import Grader
from gradetui.judges.python_grader import GRADER_TIMEOUT, grader_loader
from gradetui.verdicts import Judge, Reply

PATTERN_TIMEOUT = 5.0
_TIMEOUTS_TO_STOP = 3
_BATCH = 100
_NOT_RUN = unknown(f"the check was stopped after {_TIMEOUTS_TO_STOP} outputs took too long")

_Test = Callable[[PreparedItem], Outcome]


class _TooSlow(Exception):
    pass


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

    def run(
        self, items: Sequence[Item], mapping: Mapping[str, str], searchable: object
    ) -> list[Outcome] | str:
        """An outcome for each item, or why the check cannot be trusted. Not for `metric`."""
        with CheckRunner(self, mapping) as runner:
            return runner.problem or runner.run(Page(items))


class CheckRunner:
    """Runs any check but a `metric`. Use it in a `with`, which ends its worker processes.

    `mapping` gives each field's original column. `cases_folder` holds the pinned cases.
    """

    def __init__(
        self, loaded: LoadedCheck, mapping: Mapping[str, str], cases_folder: Path | None = None
    ) -> None:
        self._check = check = loaded.check
        self._exit = ExitStack()
        self._test: _Test | _InWorkers
        load: Load
        # A user's code or pattern may never end, and only a process can be stopped.
        if grader := loaded.grader:
            load = partial(_grader, grader_loader(grader, mapping), check.of)
            self._test = _InWorkers(load, grader.path, GRADER_TIMEOUT, batch=1)
        elif check.asserts:
            folders = [*filter(None, [cases_folder]), loaded.folder]
            load = partial(Asserts, check.of, dict(mapping), folders)
            self._test = _InWorkers(load, "the assertions", GRADER_TIMEOUT, batch=1)
        elif check.given("regex", "not_regex", "json_schema"):
            self._test = _InWorkers(partial(BuiltIn, check), "the check", PATTERN_TIMEOUT, _BATCH)
        elif check.latency_p95_ms:
            self._test = partial(_latency, check.latency_p95_ms)
        else:
            self._test = BuiltIn(check)

    def __enter__(self) -> Self:
        if isinstance(self._test, _InWorkers):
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
        outcomes = iter(test.run(todo)) if isinstance(test, _InWorkers) else map(test, todo)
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


class _InWorkers:
    """Runs a test in worker processes, on batches of items, and gives up if it keeps hanging."""

    def __init__(self, load: Load, name: object, timeout: float, batch: int) -> None:
        self.pool = WorkerPool(partial(_batch_test, load), name=name, timeout=timeout)
        self._batch = batch
        self._timeouts = 0

    def run(self, prepared: list[PreparedItem]) -> list[Outcome]:
        waiting = dict(enumerate(one.item for one in prepared))
        outcomes = [_NOT_RUN] * len(waiting)
        with suppress(_TooSlow):
            while waiting and self._timeouts < _TIMEOUTS_TO_STOP:
                self._try(waiting, outcomes)
        return outcomes

    def _try(self, waiting: dict[int, Item], outcomes: list[Outcome]) -> None:
        """A batch that fails stays waiting, and is then tried singly to find the item at fault."""
        places, size = tuple(waiting), self._batch

        def keep(results: list[tuple[tuple[int, ...], Any]]) -> None:
            for batch, result in results:
                if isinstance(result, CallFailure):
                    if len(batch) > 1:
                        self._batch = 1
                        continue
                    self._timeouts += result.cause.startswith("took over")
                    result = [unknown(f"the check {result.cause}", result.detail)]
                for at, outcome in zip(batch, result, strict=True):
                    outcomes[at] = outcome or PASSED
                    waiting.pop(at, None)
            if self._timeouts >= _TIMEOUTS_TO_STOP:
                raise _TooSlow

        batches = (places[start : start + size] for start in range(0, len(places), size))
        jobs = ((batch, [waiting[at] for at in batch]) for batch in batches if self._batch == size)
        self.pool.call(jobs, keep, largest_chunk=256 // size)


def _batch_test(load: Load) -> Callable[[list[Item]], list[Outcome | None] | Fatal]:
    """Runs in a worker. A pass travels back as None, so that all passes stay one object."""
    test = load()

    def run(items: list[Item]) -> list[Outcome | None] | Fatal:
        outcomes = []
        for item in items:
            if isinstance(outcome := test(PreparedItem(item)), Fatal):
                return outcome
            outcomes.append(None if outcome is PASSED else outcome)
        return outcomes

    return run


def _grader(load: Load, of: str | None) -> Callable[[PreparedItem], Outcome | Fatal]:
    grade = load()

    def test(prepared: PreparedItem) -> Outcome | Fatal:
        item = prepared.item
        result = grade(replace(item, output=item.field(of)) if of else item)
        if isinstance(result, CallFailure):
            return unknown(*result)
        return result if isinstance(result, Fatal) else from_reply(result, "the grader")

    return test


def from_reply(reply: Reply, who: str) -> Outcome:
    if reply.verdict == "unknown":
        return unknown(f"{who} gave no usable verdict", reply.reason)
    if reply.verdict == "fail":
        return failed("" if reply.reason else f"{who} failed it", reply.reason)
    return PASSED


def _latency(limit: float, prepared: PreparedItem) -> Outcome:
    if (latency_ms := prepared.item.latency_ms) is None:
        return unknown("the item has no latency_ms")
    return failed("it was too slow", milliseconds(latency_ms)) if latency_ms > limit else PASSED
