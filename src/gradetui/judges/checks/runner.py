"""Running one exact check over many outputs, a page at a time."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path
from typing import Self

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from gradetui.execution.workers import Load
from gradetui.gate.check import Check
from gradetui.gate.outcomes import PASSED, Outcome, failed, unknown
from gradetui.gate.rules import milliseconds
from gradetui.items import Item
from gradetui.judges.checks.answers import EMPTY_JSON
from gradetui.judges.checks.asserts import Asserts, is_judged_only
from gradetui.judges.checks.built_in import BuiltIn
from gradetui.judges.checks.in_workers import WorkerCheck, grader_test
from gradetui.judges.checks.page import Page, PreparedItem
from gradetui.judges.checks.values import as_json
from gradetui.judges.grader_source import Grader
from gradetui.judges.python_grader import GRADER_TIMEOUT, grader_loader
from gradetui.verdicts import Judge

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
