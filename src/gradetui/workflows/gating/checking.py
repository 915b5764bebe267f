"""Putting each page of a run to the exact checks of every criterion."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from msgspec import Struct

from gradetui.errors import suggest
from gradetui.formats.criteria_file import LoadedCriteria
from gradetui.gate.outcomes import PASSED, REASON_WIDTH, Outcome, RunRow
from gradetui.items import Item
from gradetui.judges.checks.answers import no_answer
from gradetui.judges.checks.in_workers import from_reply
from gradetui.judges.checks.page import Page
from gradetui.judges.checks.runner import CheckRunner
from gradetui.store.check_results import check_names, check_results
from gradetui.workflows.gating.source import RunSource

NO_METRIC = Outcome("unknown", "the results file has no such metric for the item", by="judge")
_OUTCOMES_SHARED = 10_000


class CheckedOutputs(Struct):
    outcomes: list[Outcome] = []  # for each row that the criterion covers and that has no gap
    problem: str | None = None  # why the check cannot be trusted


class PageChecker:
    """Worker processes live as long as the `stack`."""

    def __init__(
        self, criteria: LoadedCriteria, source: RunSource, cases: Path | None, stack: ExitStack
    ) -> None:
        self.results: dict[str, CheckedOutputs] = {}
        self._runners: dict[str, CheckRunner] = {}
        self._metrics: dict[str, dict[int, Outcome]] = {}
        self._shared: dict[Outcome, Outcome] = {}
        for loaded in criteria.criteria:
            id, check = loaded.criterion.id, loaded.check
            if check and check.check.metric:
                self.results[id] = self._load_metric(id, check.check.metric, source)
            elif check:
                runner = CheckRunner(check, source.mapping, cases.parent if cases else None)
                self._runners[id] = stack.enter_context(runner)
                self.results[id] = CheckedOutputs(problem=runner.problem)

    def _load_metric(self, id: str, name: str, source: RunSource) -> CheckedOutputs:
        """Only assertions that are code are ever stored as check results."""
        assert source.session is not None
        replies = check_results(source.session, name)
        self._metrics[id] = {key: from_reply(one, "the assertion") for key, one in replies.items()}
        if replies:
            return CheckedOutputs()
        names = check_names(source.session)
        hint = f" {suggest(name, names)}" if names else ""
        return CheckedOutputs(
            problem=f"The run has no code assertion '{name}'.{hint} "
            "A metric that a model gave goes under `judge:`, and needs a certificate."
        )

    def check(self, rows: Sequence[RunRow], items: Sequence[Item]) -> None:
        """Check the items, which have no gap, and add to `results`."""
        page = Page(items)
        for id, found in self.results.items():
            covered = [at for at, row in enumerate(rows) if id in row.criteria]
            if found.problem or not covered:
                continue
            if id in self._runners:
                some = page if len(covered) == len(rows) else page.only(covered)
                outcomes = self._runners[id].run(some)
            else:
                given = self._metrics[id]
                outcomes = [
                    no_answer(items[at].output) or given.get(rows[at].key or 0, NO_METRIC)
                    for at in covered
                ]
            found.outcomes += [one if one is PASSED else self._small(one) for one in outcomes]

    def _small(self, outcome: Outcome) -> Outcome:
        """One copy of each outcome, with no more detail than a report shows."""
        if len(outcome.detail) > REASON_WIDTH:
            outcome = outcome._replace(detail=outcome.detail[: REASON_WIDTH + 1])
        if len(self._shared) < _OUTCOMES_SHARED:
            self._shared.setdefault(outcome, outcome)
        return self._shared.get(outcome, outcome)
