"""Running an exact check over many outputs, in workers where it may hang."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from gradetui.gate.checks.asserts import is_judged_only
from gradetui.gate.checks.check import Check
from gradetui.gate.checks.subject import PreparedItem
from gradetui.gate.checks.values import EMPTY_JSON, as_json
from gradetui.gate.checks.whole_checks import CheckSetting, InWorkers
from gradetui.gate.outcomes import PASSED, Outcome, unknown
from gradetui.judging.grader_source import Grader
from gradetui.judging.threads import CallFailure, Fatal
from gradetui.judging.workers import Load, WorkerPool
from gradetui.model.items import Item
from gradetui.model.verdicts import Judge, Reply

_TIMEOUTS_TO_STOP = 3
_NOT_RUN = unknown(f"the check was stopped after {_TIMEOUTS_TO_STOP} outputs took too long")
# Sending items one by one takes longer than a quick check does, so those get them in batches.
_BATCH = 125
_QUICK_SECONDS = 0.005
SMALL_PAGE = 100


class _TooSlow(Exception):
    pass


class WorkerCheck:
    """Runs a test in worker processes: a user's code or pattern may never end."""

    def __init__(self, test: InWorkers, stack: ExitStack) -> None:
        load = partial(_batch_test, test.load)
        self._pool = WorkerPool(load, name=test.name, timeout=test.timeout)
        stack.enter_context(self._pool)
        self._batch = 1
        self._batch_failed = False
        self._timeouts = 0

    def run(self, items: list[Item]) -> list[Outcome]:
        waiting = dict(enumerate(items))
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
        self._pool.call(jobs, keep, largest_chunk=_BATCH // size)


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
    """Runs one check. Its worker processes, if it has any, live as long as the `stack`.

    `mapping` gives each field's original column. `cases_folder` holds the pinned cases.
    """

    def __init__(
        self,
        loaded: LoadedCheck,
        stack: ExitStack,
        mapping: Mapping[str, str],
        cases_folder: Path | None = None,
        metric: Mapping[str, Reply] | None = None,
    ) -> None:
        self._check = check = loaded.check
        folders = [*filter(None, [cases_folder]), loaded.folder]
        test = check.start(CheckSetting(check.of, loaded.grader, mapping, folders, metric or {}))
        self._test = WorkerCheck(test, stack) if isinstance(test, InWorkers) else test
        # Workers idle between pages. Otherwise a large page only feeds the garbage collector.
        self.page_size = 4 * _BATCH if isinstance(test, InWorkers) else SMALL_PAGE

    def wrong_example(self) -> str | None:
        """Why the check cannot be trusted, if it gets one of its own examples wrong."""
        for number, example in enumerate(self._check.examples, start=1):
            [outcome] = self.run([PreparedItem(example.as_item(f"example-{number}"))])
            if outcome.verdict != example.label:
                gave = outcome.verdict + (f" ({outcome.cause})" if outcome.cause else "")
                return f"The check's example {number} should {example.label}, and gave {gave}."
        return None

    def run(self, page: Sequence[PreparedItem]) -> list[Outcome]:
        """An outcome for each item, in order."""
        if not isinstance(test := self._test, WorkerCheck):
            return [self._obstacle(prepared) or test(prepared) for prepared in page]
        obstacles = list(map(self._obstacle, page))
        pairs = zip(page, obstacles, strict=True)
        outcomes = iter(test.run([prepared.item for prepared, obstacle in pairs if not obstacle]))
        return [obstacle or next(outcomes) for obstacle in obstacles]

    def _obstacle(self, prepared: PreparedItem) -> Outcome | None:
        """The outcome of an item that gives the check nothing to look at."""
        no_answer, of = prepared.no_answer, self._check.of
        if no_answer and not (no_answer is EMPTY_JSON and self._empty_may_be_right(prepared.item)):
            return no_answer
        if of and prepared.subject(of) is None:
            return unknown(f"the item has no '{of}'")
        return None

    def _empty_may_be_right(self, item: Item) -> bool:
        """`[]` is an answer where the check states a JSON type, or the case expects just that."""
        check, schema = self._check, self._check.json_schema
        states_type = check.type or (isinstance(schema, dict) and schema.keys() & {"type", "from"})
        expects_it = item.expected is not None and as_json(item.expected) == as_json(item.output)
        return bool((states_type and not check.of) or expects_it)
