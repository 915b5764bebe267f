"""Reading a run in one pass, and putting its outputs to the exact checks."""

from collections.abc import Sequence
from contextlib import ExitStack
from hashlib import sha256
from pathlib import Path

import msgspec
from msgspec import Struct

from gradetui.errors import InputError, suggest
from gradetui.gate.cases import Pinned, failed_before, gap_of
from gradetui.gate.checks.asserts import JUDGED_TYPE, assertion_types, assertions_of
from gradetui.gate.checks.batch import Page
from gradetui.gate.checks.runner import CheckRunner
from gradetui.gate.checks.values import no_answer
from gradetui.gate.checks.whole_checks import from_reply
from gradetui.gate.criteria_file import LoadedCriteria
from gradetui.gate.decision import CasesFacts, RunFacts
from gradetui.gate.outcomes import PASSED, REASON_WIDTH, Outcome, RunRow
from gradetui.gate.rows import RowMaker, Scope, skipped_repeats
from gradetui.gate.rules import p95_of
from gradetui.gate.slices import slice_fields
from gradetui.gate.source import KeyedItem, RunSource, refuse_unknown_tags
from gradetui.model.hashing import digest, short_digest
from gradetui.model.items import Item, as_text
from gradetui.store.marks import marks
from gradetui.store.verdicts import check_names, check_results

# Putting each page of a run to the exact checks of every criterion.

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


# Reading a run in one pass: its facts, a row for each output, and what the checks found.

_canonical_json = msgspec.json.Encoder(order="sorted").encode


class Run(Struct, kw_only=True):
    source: RunSource
    pinned: Pinned | None
    facts: RunFacts
    cases: CasesFacts
    rows: list[RunRow]
    checked: dict[str, CheckedOutputs]  # by criterion
    scope: Scope
    causes: dict[int, str]  # from triage, by item key
    has_repeats: bool
    unjudged: int  # outputs whose code assertions are run, and whose `llm-rubric` nothing judges
    unpinned_regressions: int  # regression cases that the run has and the pinned cases lack
    outputs_sha256: str  # of a file's ids and outputs

    def with_case(self, item: Item) -> tuple[Item, Item]:
        """The item as checks see it, and the case that says which criteria it falls under."""
        case = self.pinned.cases.get(item.case) if self.pinned else None
        return (self.pinned.merge(item, case), case) if self.pinned and case else (item, item)


def read_run(
    source: RunSource,
    criteria: LoadedCriteria,
    pinned: Pinned | None,
    *,
    where_option: str | None = "--where",
    mark_questions: bool = False,
) -> Run:
    """With no `where_option`, every output gets a row: of any model, pinned or not.

    `mark_questions` is needed to compare the run with another.
    """
    if "repeat" in map(str.casefold, source.options.where):
        remedy = "Leave it out: the gate counts every repeat."
        raise InputError(f"{where_option} cannot choose among repeats.", remedy)
    scan = _Scan(source, criteria, pinned, mark_questions, every_output=where_option is None)
    checker = None
    with ExitStack() as stack:
        for page in source.pages():
            cases = Path(pinned.path) if pinned else None
            checker = checker or PageChecker(criteria, source, cases, stack)
            rows, items = scan.add(page)
            if len(scan.models) <= 1 or not where_option:
                checker.check(rows, items)
    if len(scan.models) > 1 and where_option:
        remedy = f"Add {where_option} model=NAME. {suggest('', sorted(scan.models))}"
        cause = f"it holds outputs of {len(scan.models):,} models."
        raise InputError(cause, remedy, file=source.file)
    scan.add_missing()
    noted = marks(source.saved) if source.saved else {}
    return Run(
        source=source,
        pinned=pinned,
        facts=scan.facts(),
        cases=scan.cases_facts(),
        rows=scan.rows,
        checked=checker.results if checker else {},
        scope=scan.maker.scope,
        causes={key: mark.cause for key, mark in noted.items() if mark.cause},
        outputs_sha256=scan.outputs.hexdigest(),
        unjudged=scan.unjudged,
        unpinned_regressions=len(scan.unpinned_regressions),
        has_repeats=len({row.case for row in scan.rows}) < len(scan.rows),
    )


class _Scan:
    """Keeps what the gate needs of each item, and none of its text."""

    def __init__(
        self,
        source: RunSource,
        criteria: LoadedCriteria,
        pinned: Pinned | None,
        mark_questions: bool,
        every_output: bool,
    ) -> None:
        self.source, self.criteria, self.pinned = source, criteria, pinned
        self.every_output = every_output
        scope = Scope(
            (one.criterion, one.rubric, None if one.covers_all else one.covers)
            for one in criteria.criteria
        )
        fields = [name for one in criteria.written.criteria for name in slice_fields(one)]
        self.maker = RowMaker(scope, fields, mark_questions)
        self.rows: list[RunRow] = []
        self.models: set[str] = set()
        self.count = self.unjudged = 0
        written = criteria.written.criteria
        self.asserting = {one.id for one in written if one.check and one.check.asserts}
        self.judging = {one.id for one in written if one.judge}
        self.answered: set[str] = set()
        self.unpinned_regressions: set[str] = set()
        self.questions: set[str] = set()  # retrieved context may change, so it is left out
        self.outputs = sha256(b"[[")  # of [[[id, output], …], where], a page at a time

    def add(self, page: list[KeyedItem]) -> tuple[list[RunRow], list[Item]]:
        """Returns the rows that can be checked, and their items."""
        items = [item for _, item in page]
        if not self.source.saved:
            pairs = _canonical_json([(item.id, item.output) for item in items])
            self.outputs.update(b"," if self.count else b"")
            self.outputs.update(memoryview(pairs)[1:-1])
        self.count += len(page)
        self.models.update([item.model for item in items if item.model])
        self.answered.update([item.case for item in items])
        if self.pinned is None:
            self.questions.update(
                [short_digest(i.case, as_text(i.input), as_text(i.expected)) for i in items]
            )
        ready: tuple[list[RunRow], list[Item]] = ([], [])
        for key, item in page:
            row, merged = self._row(key, item)
            if row is not None:
                self.rows.append(row)
                if self.asserting & row.criteria and not self.judging & row.criteria:
                    self.unjudged += JUDGED_TYPE in assertion_types(assertions_of(merged))
                if not row.gap:
                    ready[0].append(row)
                    ready[1].append(merged)
        return ready

    def _row(self, key: int, item: Item) -> tuple[RunRow | None, Item]:
        pinned, options = self.pinned, self.source.options
        case = pinned.cases.get(item.case) if pinned else None
        gap = gap_of(item, case)
        if options.where and (field := options.where_lacks(item)):
            gap = f"it has no {field} for --where to go by"
        if pinned is None:
            if item.criteria:
                refuse_unknown_tags(item, self.criteria, self.source.file)
            return self.maker.row(key, item, item, gap), item
        if case is None and failed_before(item) is not None:
            self.unpinned_regressions.add(item.case)
        if case is None and not self.every_output:
            return None, item
        merged = pinned.merge(item, case) if case else item
        row = self.maker.row(key, merged, case or item, gap)
        row.decides = case is not None and pinned.decides(item.case)
        return row, merged

    def add_missing(self) -> None:
        """Repeat numbers count only where the run gave them: an import numbers rows itself."""
        last: dict[str, int] = {}
        if self.source.setting("replayed") or "repeat" in self.source.mapping:
            for (model, case), repeat in self.source.last_repeats.items():
                if model is None or model in self.models:
                    last[case] = max(repeat, last.get(case, 1))
        if self.pinned:
            self.rows += self.maker.missing_pinned(self.rows, self.pinned, last)
        elif last:
            self.rows += skipped_repeats(self.rows, last)

    def facts(self) -> RunFacts:
        source = self.source
        where = [f"{key}={value}" for key, value in source.options.where.items()]
        uuid = source.saved.settings.uuid if source.saved else None
        whole = self.outputs.copy()
        whole.update(b"]," + _canonical_json(sorted(where)) + b"]")
        return RunFacts(
            id=(digest([uuid, sorted(where)]) if uuid else whole.hexdigest())[:16],
            latency_p95_ms=p95_of(self.rows),
            name=source.name,
            session=uuid,
            candidate=source.setting("candidate"),
            model=min(self.models) if self.models else source.setting("model"),
            prompt_sha256=source.setting("prompt_sha256"),
            where=where,
            items=self.count,
        )

    def cases_facts(self) -> CasesFacts:
        pinned, named = self.pinned, self.criteria.written.case_set
        if not (pinned and named):
            return CasesFacts(sha256=digest(sorted(self.questions)), count=len(self.answered))
        return CasesFacts(
            path=pinned.path,
            version=pinned.version,
            sha256=pinned.sha256,
            count=len(pinned.cases),
            holdout=len(pinned.holdout),
            missing=len(pinned.cases.keys() - self.answered),
            extra=len(self.answered - pinned.cases.keys()),
            owner=named.owner,
            limitations=named.limitations,
        )
