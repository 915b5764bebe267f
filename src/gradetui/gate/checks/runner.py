"""Running an exact check over many outputs, in workers where it may hang."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import Struct, to_builtins
from msgspec.structs import replace

from gradetui.gate.checks.asserts import JUDGED_TYPE, assertion_types
from gradetui.gate.checks.check import Check
from gradetui.gate.checks.subject import PreparedItem
from gradetui.gate.checks.values import EMPTY_JSON, as_json
from gradetui.gate.checks.whole_checks import CheckSetting, InWorkers
from gradetui.gate.outcomes import PASSED, Outcome, unknown
from gradetui.judging.grader_source import Grader
from gradetui.judging.llm.throttle import GaveUp
from gradetui.judging.threads import CallFailure
from gradetui.judging.workers import Load, WorkerPool
from gradetui.model.items import Item
from gradetui.model.paging import batched
from gradetui.model.verdicts import Judge, Reply

_TIMEOUTS_TO_STOP = 3
_NOT_RUN = unknown(f"the check was stopped after {_TIMEOUTS_TO_STOP} outputs took too long")
# Sending items one by one takes longer than a quick check does, so those get them in batches.
_BATCH = 125
_QUICK_SECONDS = 0.005
SMALL_PAGE = 100


class WorkerCheck:
    """Runs a test in worker processes: a user's code or pattern may never end."""

    def __init__(self, test: InWorkers, stack: ExitStack) -> None:
        pool = WorkerPool(partial(_batch_test, test.load), name=test.name, timeout=test.timeout)
        self._pool = stack.enter_context(pool)
        self._batch = 1
        self._timeouts = 0

    def run(self, items: list[Item]) -> list[Outcome]:
        """A batch that fails is tried again singly, to find the item at fault."""
        if self._timeouts >= _TIMEOUTS_TO_STOP:
            return [_NOT_RUN] * len(items)
        outcomes, began = dict[int, Outcome](), time.monotonic()
        try:
            for size in (self._batch, 1):
                batches = batched([at for at in range(len(items)) if at not in outcomes], size)
                jobs = ((places, [items[at] for at in places]) for places in batches)
                self._pool.call(jobs, partial(self._keep, outcomes), largest_chunk=_BATCH // size)
        except GaveUp:
            self._pool.close()
        self._batch = _BATCH if time.monotonic() - began < _QUICK_SECONDS * len(items) else 1
        return [outcomes.get(at, _NOT_RUN) for at in range(len(items))]

    def _keep(self, outcomes: dict[int, Outcome], results: list[tuple[list[int], Any]]) -> None:
        for places, result in results:
            if not isinstance(result, CallFailure):
                for at, outcome in zip(places, result, strict=True):
                    outcomes[at] = PASSED if outcome == PASSED else outcome  # one object for all
            elif len(places) == 1:
                outcomes[places[0]] = unknown(f"the check {result.cause}", result.detail)
                self._timeouts += result.cause.startswith("took over")
        if self._timeouts >= _TIMEOUTS_TO_STOP:
            raise GaveUp


def _batch_test(load: Load) -> Callable[[list[Item]], list[Outcome]]:
    test = load()
    return lambda items: [test(PreparedItem(item)) for item in items]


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
        return Judge(name=name, kind="python", parts={"check": to_builtins(rule)})

    def covers(self, case: Item) -> bool:
        """A promptfoo test that has nothing but llm-rubrics is for a judged criterion."""
        return not (self.check.asserts and set(assertion_types(case)) == {JUDGED_TYPE})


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
        folders = (cases_folder, loaded.folder) if cases_folder else (loaded.folder,)
        setting = CheckSetting(check.of, loaded.grader, dict(mapping), folders, metric or {})
        test = check.start(setting)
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
