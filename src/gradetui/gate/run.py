"""Reading a run in one pass, and putting its outputs to the exact checks."""

from collections.abc import Sequence
from contextlib import ExitStack
from hashlib import sha256
from pathlib import Path

import msgspec
from msgspec import Struct

from gradetui.errors import InputError, suggest
from gradetui.gate.cases import (
    Pinned,
    failed_before,
    gap_of,
    origin_of,
    question_hash,
    same_question,
)
from gradetui.gate.cases_file import added_regressions, newest_cases, refuse_unknown_tags
from gradetui.gate.checks.asserts import JUDGED_TYPE, assertion_types, assertions_of
from gradetui.gate.checks.batch import Page
from gradetui.gate.checks.runner import CheckRunner
from gradetui.gate.checks.values import EMPTY_JSON, as_json, no_answer
from gradetui.gate.criteria_file import LoadedCriteria
from gradetui.gate.decision import CasesFacts, RunFacts
from gradetui.gate.outcomes import PASSED, REASON_WIDTH, Outcome, RunRow
from gradetui.gate.rows import ADDED_NOT_IN_RUN, RowMaker, Scope, skipped_repeats
from gradetui.gate.rules import p95_of
from gradetui.gate.source import KeyedItem, RunSource
from gradetui.model.hashing import digest, short_digest
from gradetui.model.items import Item, ShownField, as_text
from gradetui.model.text_keys import text_key
from gradetui.model.verdicts import Reply
from gradetui.store.items import item_keys
from gradetui.store.marks import marks
from gradetui.store.verdicts import check_names, check_results

_canonical_json = msgspec.json.Encoder(order="sorted").encode
Texts = dict[frozenset[ShownField], dict[int, str]]  # by what a rubric shows, then by item key


class CheckedOutputs(Struct):
    outcomes: list[Outcome] = []  # for each row that the criterion covers and that has no gap
    problem: str | None = None  # why the check cannot be trusted


class Run(Struct, kw_only=True):
    source: RunSource
    pinned: Pinned | None
    facts: RunFacts
    cases: CasesFacts
    rows: list[RunRow]
    checked: dict[str, CheckedOutputs]  # by criterion
    scope: Scope
    texts: Texts  # the hashes by which the ledger knows the outputs
    blank: set[int]  # keys of the outputs that say nothing, if a criterion has a rubric
    causes: dict[int, str]  # from triage, by item key
    unjudged: int  # outputs whose code assertions are run, and whose `llm-rubric` nothing judges
    outputs_sha256: str  # of a file's ids and outputs

    def with_case(self, item: Item) -> Item:
        """The item as checks see it, with whatever its pinned case says."""
        case = self.pinned.cases.get(item.case) if self.pinned else None
        return self.pinned.merge(item, case) if self.pinned and case else item


def read_run(
    source: RunSource,
    criteria: LoadedCriteria,
    pinned: Pinned | None,
    *,
    where_option: str | None = "--where",
    hash_cases: bool = False,
) -> Run:
    """With no `where_option`, every output gets a row: of any model, pinned or not.

    `hash_cases` is needed to compare the run with another.
    """
    if "repeat" in map(str.casefold, source.options.where):
        remedy = "Leave it out: the gate counts every repeat."
        raise InputError(f"{where_option} cannot choose among repeats.", remedy)
    scan = _Scan(source, criteria, pinned, hash_cases, every_output=where_option is None)
    with ExitStack() as stack:
        checker = _Checker(criteria, source, Path(pinned.path).parent if pinned else None, stack)
        for page in source.pages():
            ready = scan.add(page)
            if len(scan.models) <= 1 or not where_option:
                checker.check(ready)
    if len(scan.models) > 1 and where_option:
        remedy = f"Add {where_option} model=NAME. {suggest('', sorted(scan.models))}"
        cause = f"it holds outputs of {len(scan.models):,} models."
        raise InputError(cause, remedy, file=source.file)
    scan.add_missing()
    triaged = marks(source.saved) if source.saved else {}
    return Run(
        source=source,
        pinned=pinned,
        facts=scan.facts(),
        cases=scan.cases_facts(),
        rows=scan.rows,
        checked=checker.results,
        scope=scan.maker.scope,
        texts=scan.texts,
        blank=scan.blank,
        causes={key: mark.cause for key, mark in triaged.items() if mark.cause},
        outputs_sha256=scan.outputs.hexdigest(),
        unjudged=scan.unjudged,
    )


class _Checker:
    """Puts each page to the checks of every criterion. Workers live as long as the `stack`."""

    def __init__(
        self,
        criteria: LoadedCriteria,
        source: RunSource,
        cases_folder: Path | None,
        stack: ExitStack,
    ) -> None:
        self.results: dict[str, CheckedOutputs] = {}
        self._source = source
        self._runners: dict[str, CheckRunner] = {}
        for loaded in criteria.criteria:
            if check := loaded.check:
                name = check.check.metric
                metric = self._metric(name) if name else {}
                runner = stack.enter_context(
                    CheckRunner(check, source.mapping, cases_folder, metric)
                )
                problem = self._no_such_metric(name) if name and not metric else runner.problem
                self.results[loaded.criterion.id] = CheckedOutputs(problem=problem)
                if not problem:
                    self._runners[loaded.criterion.id] = runner

    def _metric(self, name: str) -> dict[str, Reply]:
        assert self._source.session is not None
        replies = check_results(self._source.session, name)
        keys = item_keys(self._source.session)
        return {id: replies[key] for id, key in keys.items() if key in replies}

    def _no_such_metric(self, name: str) -> str:
        assert self._source.session is not None
        names = check_names(self._source.session)
        hint = f" {suggest(name, names)}" if names else ""
        return (
            f"The run has no code assertion '{name}'.{hint} "
            "A metric that a model gave goes under `judge:`, and needs a certificate."
        )

    def check(self, ready: Sequence[tuple[RunRow, Item]]) -> None:
        page = Page(item for _, item in ready if self._runners)
        failures: dict[int, Item] = {}
        for id, runner in self._runners.items():
            covered = [at for at, (row, _) in enumerate(ready) if id in row.criteria]
            outcomes = runner.run(page if len(covered) == len(ready) else page.only(covered))
            for place, outcome in enumerate(outcomes):
                if outcome is not PASSED:
                    outcomes[place] = outcome._replace(detail=outcome.detail[: REASON_WIDTH + 1])
                    row, item = ready[covered[place]]
                    failures[row.key or 0] = item
            self.results[id].outcomes += outcomes
        self._source.remember(failures)


class _Scan:
    """Keeps what the gate needs of each item, and none of its text."""

    def __init__(
        self,
        source: RunSource,
        criteria: LoadedCriteria,
        pinned: Pinned | None,
        hash_cases: bool,
        every_output: bool,
    ) -> None:
        self.source, self.criteria, self.pinned = source, criteria, pinned
        self.every_output = every_output
        self.maker = RowMaker.of(criteria, hash_cases)
        self.rows: list[RunRow] = []
        self.models: set[str] = set()
        self.count = self.unjudged = 0
        written = criteria.written.criteria
        self.asserting = {c.id for c in written if c.check and c.check.asserts}
        self.judging = {c.id for c in written if c.judge}
        self.texts: Texts = {frozenset(c.rubric.show): {} for c in criteria.criteria if c.rubric}
        self.blank: set[int] = set()
        self.answered: set[str] = set()
        self.questions: set[str] = set()  # retrieved context may change, so it is left out
        self.outputs = sha256(b"[[")  # of [[[id, output], …], where], a page at a time
        self.owed = {case.case: case for case in added_regressions(criteria, pinned)}
        # Until it is pinned, an output for the case that it was made from answers it too.
        origins = {as_text((origin_of(c) or {}).get("case")): c for c in self.owed.values()}
        self.added = origins | self.owed

    def add(self, page: list[KeyedItem]) -> list[tuple[RunRow, Item]]:
        """Returns the rows that can be checked, with their items as checks see them."""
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
        ready = []
        for key, item in page:
            case = self.pinned.cases.get(item.case) if self.pinned else None
            merged = self.pinned.merge(item, case) if self.pinned and case else item
            if (row := self._row(key, item, merged, case)) is None:
                continue
            self.rows.append(row)
            if self.asserting & row.criteria and not self.judging & row.criteria:
                self.unjudged += JUDGED_TYPE in assertion_types(assertions_of(merged))
            if not row.gap:
                ready.append((row, merged))
                if self.texts:
                    self._note_for_rubrics(key, item)
        return ready

    def _row(self, key: int, item: Item, merged: Item, case: Item | None) -> RunRow | None:
        """A regression case is never left out, though only a pinned one counts toward a rate."""
        pinned, options = self.pinned, self.source.options
        gap = gap_of(item, case)
        if options.where and (field := options.where_lacks(item)):
            gap = f"it has no {field} for --where to go by"
        if pinned is None and item.criteria:
            refuse_unknown_tags(item, self.criteria, self.source.file)
        added = self.added.get(item.case)
        if added and not same_question(question_hash(merged), question_hash(added)):
            added = None
        if pinned and not (case or added or self.every_output) and failed_before(item) is None:
            return None
        row = self.maker.row(key, merged, case or (added if pinned else None) or item, gap)
        if pinned:
            row.decides = case is not None and pinned.decides(item.case)
        if added:
            row.failed_before = failed_before(added)
            self.owed.pop(added.case, None)
        return row

    def _note_for_rubrics(self, key: int, item: Item) -> None:
        for fields, texts in self.texts.items():
            shown = item.shown(fields)
            texts[key] = text_key(shown) or shown.content_hash()
        outcome = no_answer(item.output)
        # JSON with empty fields may be the right answer, which is for a judge or a person to say.
        is_empty_json = outcome is EMPTY_JSON and isinstance(as_json(item.output), list | dict)
        if outcome and not is_empty_json:
            self.blank.add(key)

    def add_missing(self) -> None:
        """Repeat numbers count only where the run gave them: an import numbers rows itself."""
        last: dict[str, int] = {}
        if self.source.setting("replayed") or "repeat" in self.source.mapping:
            for (model, name), repeat in self.source.last_repeats.items():
                if model is None or model in self.models:
                    last[name] = max(repeat, last.get(name, 1))
        if self.pinned:
            self.rows += self.maker.missing_pinned(self.rows, self.pinned, last)
        elif last:
            self.rows += skipped_repeats(self.rows, last)
        for case in self.owed.values() if self.criteria.written.regressions_must_pass else ():
            self.rows.append(row := self.maker.row(None, case, case, ADDED_NOT_IN_RUN))
            row.decides = False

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
        is_owed = self.owed and self.criteria.written.regressions_must_pass
        unanswered = str(newest_cases(self.criteria)) if is_owed else None
        if not (pinned and named):
            sha256 = digest(sorted(self.questions))
            return CasesFacts(sha256=sha256, count=len(self.answered), unanswered=unanswered)
        return CasesFacts(
            path=pinned.path,
            version=pinned.version,
            sha256=pinned.sha256,
            count=len(pinned.cases),
            holdout=len(pinned.holdout),
            missing=len(pinned.cases.keys() - self.answered),
            extra=len(self.answered - pinned.cases.keys() - self.added.keys()),
            unanswered=unanswered,
            owner=named.owner,
            limitations=named.limitations,
        )
