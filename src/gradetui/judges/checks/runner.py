"""Putting many outputs to one exact check."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import msgspec
from msgspec import Struct

from gradetui.execution.threads import CallFailure
from gradetui.gate.check import Check
from gradetui.gate.outcomes import PASSED, Outcome, failed, unknown
from gradetui.gate.rules import milliseconds
from gradetui.items import Item
from gradetui.judges.checks.built_in import BuiltIn
from gradetui.judges.checks.values import Searchable, is_blank, tool_names
from gradetui.judges.grader_source import Grader
from gradetui.verdicts import Judge, Reply

BLANK = failed("the output is blank")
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
        check = self.check
        examples = [one.as_item(f"example-{at}") for at, one in enumerate(check.examples, start=1)]
        outcomes = self._outcomes([*examples, *items], mapping, searchable)
        for at, (example, got) in enumerate(zip(check.examples, outcomes, strict=False), start=1):
            if got.verdict != example.label:
                why = f" ({got.cause})" if got.cause else ""
                return (
                    f"The check's example {at} should {example.label}, and gave {got.verdict}{why}."
                )
        outcomes = outcomes[len(examples) :]
        looks_for_calls = check.allowed_tools is not None and not check.field
        return _doubt_unrecorded(items, outcomes) if looks_for_calls else outcomes

    def _outcomes(
        self, items: list[Item], mapping: Mapping[str, str], searchable: Searchable
    ) -> list[Outcome]:
        check = self.check
        if self.grader or check.given("regex", "not_regex", "json_schema"):
            return self._in_workers(items, mapping)
        limit = check.latency_p95_ms
        test = partial(_latency, limit) if limit else BuiltIn(check, searchable)
        return [BLANK if is_blank(item.output) else test(item) for item in items]

    def _in_workers(self, items: list[Item], mapping: Mapping[str, str]) -> list[Outcome]:
        """A user's code or pattern may never end, and only a process can be stopped."""
        from gradetui.execution.workers import call_in_workers
        from gradetui.judges.python_grader import run_grader

        outcomes = [BLANK if is_blank(item.output) else _NOT_RUN for item in items]
        jobs = [(at, item) for at, item in enumerate(items) if outcomes[at] is _NOT_RUN]
        late: set[int] = set()

        def keep(results: list[tuple[int, Any]]) -> None:
            for at, result in results:
                outcome = outcomes[at] = _as_outcome(result)
                if outcome.verdict == "unknown" and " took over " in outcome.reason:
                    late.add(at)
            if len(late) >= _TIMEOUTS_TO_STOP:
                raise _TooSlow

        try:
            if self.grader:
                bound = self.check.heuristic
                run_grader(self.grader, jobs, keep, mapping=mapping, fingerprinted=bound)
            else:
                load = partial(BuiltIn, self.check)
                call_in_workers(load, jobs, keep, name="the check", timeout=PATTERN_TIMEOUT)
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


def _doubt_unrecorded(items: Sequence[Item], outcomes: list[Outcome]) -> list[Outcome]:
    """No record means no calls only in a run that records calls, and never records their lack."""
    calls = list(map(tool_names, items))
    if any(calls) and [] not in calls:
        return outcomes
    pairs = zip(calls, outcomes, strict=True)
    return [_NO_CALLS if names is None and found is PASSED else found for names, found in pairs]
