"""Running a check in worker processes: a user's code or pattern may never end, and only a
process can be stopped. Each worker imports this module, so keep its imports light.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from msgspec.structs import replace

from gradetui.execution.threads import CallFailure, Fatal
from gradetui.execution.workers import Load, WorkerPool
from gradetui.gate.outcomes import PASSED, Outcome, failed, unknown
from gradetui.items import Item
from gradetui.judges.checks.page import PreparedItem
from gradetui.verdicts import Reply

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
