"""Running one exact check over many outputs, a page at a time."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import msgspec
from msgspec import Struct

from gradetui.execution.threads import CallFailure
from gradetui.execution.workers import WorkerPool
from gradetui.gate.check import Check
from gradetui.gate.outcomes import PASSED, Outcome, failed, unknown
from gradetui.gate.rules import milliseconds
from gradetui.items import Item
from gradetui.judges.checks.answers import BLANK as BLANK
from gradetui.judges.checks.answers import no_answer
from gradetui.judges.checks.built_in import BuiltIn
from gradetui.judges.checks.page import Page
from gradetui.judges.checks.values import Searchable, tool_names
from gradetui.judges.grader_source import Grader
from gradetui.judges.python_grader import GRADER_TIMEOUT, grader_loader
from gradetui.verdicts import Judge, Reply

PATTERN_TIMEOUT = 5.0
_TIMEOUTS_TO_STOP = 3
_NOT_RUN = unknown(f"the check was stopped after {_TIMEOUTS_TO_STOP} outputs took too long")
_NO_CALLS = unknown("there is no record of its tool calls")


class _TooSlow(Exception):
    pass


class LoadedCheck(Struct, frozen=True):
    """A check with its schema read in and its grader found."""

    check: Check
    grader: Grader | None = None

    def identity(self, name: str) -> Judge:
        """A grader has the fingerprint that it would have in a judge file."""
        if self.grader:
            return Judge(name=name, kind="python", parts=self.grader.parts())
        rule = msgspec.structs.replace(self.check, examples=[], heuristic=False)
        return Judge(name=name, kind="python", parts={"check": msgspec.to_builtins(rule)})

    def run(
        self, items: Sequence[Item], mapping: Mapping[str, str], searchable: Searchable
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
        self._timeouts = 0
        self._exit = ExitStack()
        self._pool: WorkerPool | None = None
        # A user's code or pattern may never end, and only a process can be stopped.
        if grader := loaded.grader:
            load = grader_loader(grader, mapping, check.heuristic)
            self._pool = WorkerPool(load, name=grader.path, timeout=GRADER_TIMEOUT)
        elif check.given("regex", "not_regex", "json_schema"):
            load = partial(BuiltIn, check)
            self._pool = WorkerPool(load, name="the check", timeout=PATTERN_TIMEOUT)

    def __enter__(self) -> Self:
        if self._pool:
            self._exit.enter_context(self._pool)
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
        check = self._check
        if self._pool:
            return self._in_workers(self._pool, page.items)
        limit = check.latency_p95_ms
        test = partial(_latency, limit) if limit else BuiltIn(check, page.searchable)
        outcomes = [no_answer(item.output) or test(item) for item in page.items]
        if check.allowed_tools is None or check.field:
            return outcomes
        return [
            _NO_CALLS if outcome is PASSED and tool_names(item) is None else outcome
            for item, outcome in zip(page.items, outcomes, strict=True)
        ]

    def _in_workers(self, pool: WorkerPool, items: list[Item]) -> list[Outcome]:
        outcomes = [no_answer(item.output) or _NOT_RUN for item in items]
        jobs = [(at, item) for at, item in enumerate(items) if outcomes[at] is _NOT_RUN]

        def keep(results: list[tuple[int, Any]]) -> None:
            for at, result in results:
                outcomes[at] = _as_outcome(result)
                self._timeouts += isinstance(result, CallFailure) and "took over" in result.cause
            if self._timeouts >= _TIMEOUTS_TO_STOP:
                raise _TooSlow

        if self._timeouts < _TIMEOUTS_TO_STOP:
            try:
                pool.call(jobs, keep)
            except _TooSlow:
                return outcomes
        return outcomes


def _as_outcome(result: Outcome | Reply | CallFailure) -> Outcome:
    if isinstance(result, CallFailure):
        return unknown(f"the check {result.cause}", result.detail)
    if isinstance(result, Reply):
        return from_reply(result, "the grader")
    return PASSED if result.verdict == "pass" else result


def from_reply(reply: Reply, who: str) -> Outcome:
    if reply.verdict == "unknown":
        return unknown(f"{who} gave no usable verdict", reply.reason)
    if reply.verdict == "fail":
        return failed("" if reply.reason else f"{who} failed it", reply.reason)
    return PASSED


def _latency(limit: float, item: Item) -> Outcome:
    if item.latency_ms is None:
        return unknown("the item has no latency_ms")
    if item.latency_ms > limit:
        return failed("it was too slow", milliseconds(item.latency_ms))
    return PASSED
