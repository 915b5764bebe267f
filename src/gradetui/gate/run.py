"""Reading a run in one pass, and putting its outputs to the exact checks."""

from collections.abc import Iterator
from contextlib import ExitStack
from hashlib import sha256
from itertools import starmap
from pathlib import Path

import msgspec

from gradetui.errors import InputError, suggest
from gradetui.gate import cases
from gradetui.gate.checks.asserts import JUDGED_TYPE, assertion_types
from gradetui.gate.checks.runner import SMALL_PAGE, CheckRunner
from gradetui.gate.checks.subject import PreparedItem
from gradetui.gate.checks.values import EMPTY_JSON, as_json
from gradetui.gate.criteria_file import LoadedCriteria
from gradetui.gate.decision import CasesFacts, RunFacts
from gradetui.gate.falls import same_question
from gradetui.gate.outcomes import PASSED, REASON_WIDTH, Outcome, RunRow
from gradetui.gate.rows import ADDED_NOT_IN_RUN, NO_OUTPUT, RowMaker
from gradetui.gate.rules import p95_of
from gradetui.gate.source import KeyedItem, RunSource
from gradetui.model.chat.replies import is_answer
from gradetui.model.hashing import digest, short_digest
from gradetui.model.items import Item, ShownField, as_text
from gradetui.model.paging import in_pages, keyed_item_size
from gradetui.model.text_keys import text_key
from gradetui.store.items import item_keys
from gradetui.store.marks import marks
from gradetui.store.verdicts import check_names, check_results

_canonical_json = msgspec.json.Encoder(order="sorted").encode
Texts = dict[frozenset[ShownField], dict[int, str]]  # the ledger's hashes, by fields and item key
_Checkable = tuple[RunRow, PreparedItem]


class Run:
    """What the gate keeps of a run after one pass over it: rows, hashes and outcomes, but no text.

    With no `where_option`, every output gets a row: of any model, pinned or not.
    `hash_cases` is needed to compare the run with another.
    """

    def __init__(
        self,
        source: RunSource,
        criteria: LoadedCriteria,
        where_option: str | None = "--where",
        hash_cases: bool = False,
    ) -> None:
        if "repeat" in map(str.casefold, source.options.where):
            remedy = "Leave it out: the gate counts every repeat."
            raise InputError(f"{where_option} cannot choose among repeats.", remedy)
        self.source, self.criteria, self._every_output = source, criteria, not where_option
        self.maker = RowMaker(criteria.criteria, hash_cases)
        self.rows: list[RunRow] = []
        # By criterion: an outcome for each row that it covers and that has no gap, or else why not.
        self.checked: dict[str, list[Outcome]] = {id: [] for id in criteria.terms}
        self.check_problems: dict[str, str] = {}
        self.texts: Texts = {frozenset(c.rubric.show): {} for c in criteria.criteria if c.rubric}
        self.blank: set[int] = set()  # keys of the outputs that say nothing, if there is a rubric
        self.unjudged = 0  # outputs whose assertions are run, and whose `llm-rubric` nothing judges
        self._count = 0
        self._models: set[str] = set()
        self._answered: set[str] = set()
        self._questions: set[str] = set()  # retrieved context may change, so it is left out
        self._outputs = sha256(b"[[")  # of [[[id, output], …], where], a page at a time
        self._owed = cases.added_regressions(criteria, criteria.pinned)
        # Until it is pinned, an output for the case that it was made from answers it too.
        origins = {as_text((cases.origin_of(c) or {}).get("case")): c for c in self._owed.values()}
        self._added = origins | self._owed
        with ExitStack() as stack:
            runners = self._start_checks(stack)
            size = max((runner.page_size for runner in runners.values()), default=SMALL_PAGE)
            for page in in_pages(source.items(), size, keyed_item_size):
                self._note_page([item for _, item in page])
                if len(self._models) <= 1 or not where_option:
                    self._check([*self._add_rows(page)], runners)
        if len(self._models) > 1 and where_option:
            remedy = f"Add {where_option} model=NAME. {suggest('', sorted(self._models))}"
            cause = f"it holds outputs of {len(self._models):,} models."
            raise InputError(cause, remedy, file=source.file)
        self._add_missing_rows()
        self.facts, self.cases = self._facts(), self._cases_facts()
        triaged = marks(source.saved) if source.saved else {}
        self.causes = {key: mark.cause for key, mark in triaged.items() if mark.cause}

    def with_case(self, item: Item) -> Item:
        """The item as checks see it, with whatever its pinned case says."""
        case = pinned.cases.get(item.case) if (pinned := self.criteria.pinned) else None
        return pinned.merge(item, case) if pinned and case else item

    @property
    def origin(self) -> object:
        """Equal for the same rows of one session or file, however it was named or filtered."""
        place = self.facts.session or Path(self.source.name).resolve()
        return place, self._outputs.digest(), [row.id for row in self.rows]

    def _start_checks(self, stack: ExitStack) -> dict[str, CheckRunner]:
        pinned, session, runners = self.criteria.pinned, self.source.session, {}
        cases_folder = Path(pinned.path).parent if pinned else None
        for id, check in ((each.id, each.check) for each in self.criteria.criteria if each.check):
            metric, problem = {}, None
            if session and (name := check.check.metric):  # what another tool's assertion said
                replies = check_results(session, name)
                metric = {id: replies[k] for id, k in item_keys(session).items() if k in replies}
                problem = None if metric else _no_such_metric(name, check_names(session))
            runner = CheckRunner(check, stack, self.source.mapping, cases_folder, metric)
            if problem := problem or runner.wrong_example():
                self.check_problems[id] = problem
            else:
                runners[id] = runner
        return runners

    def _check(self, ready: list[_Checkable], runners: dict[str, CheckRunner]) -> None:
        for id, runner in runners.items():
            covered = [pair for pair in ready if id in pair[0].criteria]
            outcomes = runner.run([prepared for _, prepared in covered])
            for (row, prepared), outcome in zip(covered, outcomes, strict=True):
                if outcome is not PASSED:
                    outcome = outcome._replace(detail=outcome.detail[: REASON_WIDTH + 1])
                    self.source.remember(row.key or 0, prepared.item)
                self.checked[id].append(outcome)

    def _note_page(self, items: list[Item]) -> None:
        if not self.source.saved:
            pairs = _canonical_json([(item.id, item.output) for item in items])
            self._outputs.update(b"," if self._count else b"")
            self._outputs.update(memoryview(pairs)[1:-1])
        self._count += len(items)
        self._models.update([item.model for item in items if item.model])
        self._answered.update([item.case for item in items])
        if not self.criteria.pinned:
            asked = ((item.case, as_text(item.input), as_text(item.expected)) for item in items)
            self._questions.update(starmap(short_digest, asked))

    def _add_rows(self, page: list[KeyedItem]) -> Iterator[_Checkable]:
        """Yields those that can be assessed."""
        pinned, written = self.criteria.pinned, self.criteria.written.criteria
        asserting = {c.id for c in written if c.check and c.check.asserts}
        judging = {c.id for c in written if c.judge}
        for key, item in page:
            case = pinned.cases.get(item.case) if pinned else None
            prepared = PreparedItem(pinned.merge(item, case) if pinned and case else item)
            if (row := self._row(key, item, prepared.item, case)) is None:
                continue
            if prepared.no_answer and not is_answer(item.output):
                row.gap = NO_OUTPUT
            if self.source.options.where and (field := self.source.options.where_lacks(item)):
                row.gap = f"it has no {field} for --where to go by"
            self.rows.append(row)
            if asserting and asserting & row.criteria and not judging & row.criteria:
                self.unjudged += JUDGED_TYPE in assertion_types(prepared.item)
            if not row.gap:
                if self.texts:
                    self._note_for_rubrics(key, item, prepared.no_answer)
                yield row, prepared

    def _row(self, key: int, item: Item, merged: Item, case: Item | None) -> RunRow | None:
        """A regression case is never left out, though only a pinned one counts toward a rate."""
        pinned, added = self.criteria.pinned, self._added.get(item.case)
        if pinned is None and item.criteria:
            cases.refuse_unknown_tags(item, self.criteria, self.source.file)
        if added and not same_question(*map(cases.question_hash, (merged, added))):
            added = None
        is_extra = pinned and not (case or added or self._every_output)
        if is_extra and cases.failed_before(item) is None:
            return None
        gap = cases.gap_of(item, case) if case else None
        row = self.maker.row(key, merged, case or (added if pinned else None) or item, gap)
        if pinned:
            row.decides = case is not None and pinned.decides(item.case)
        if added:
            row.failed_before = cases.failed_before(added)
            self._owed.pop(added.case, None)
        return row

    def _note_for_rubrics(self, key: int, item: Item, no_answer: Outcome | None) -> None:
        for fields, texts in self.texts.items():
            shown = item.shown(fields)
            texts[key] = text_key(shown) or shown.content_hash()
        # JSON with empty fields may be the right answer, which is for a judge or a person to say.
        is_empty_json = no_answer is EMPTY_JSON and isinstance(as_json(item.output), list | dict)
        if no_answer and not is_empty_json:
            self.blank.add(key)

    def _add_missing_rows(self) -> None:
        """Repeat numbers count only where the run gave them: an import numbers rows itself."""
        last: dict[str, int] = {}
        if self.source.setting("replayed") or "repeat" in self.source.mapping:
            for (model, name), repeat in self.source.last_repeats.items():
                if model is None or model in self._models:
                    last[name] = max(repeat, last.get(name, 1))
        self.rows += self.maker.missing(self.rows, self.criteria.pinned, last)
        for case in self._owed.values() if self.criteria.written.regressions_must_pass else ():
            self.rows.append(row := self.maker.row(None, case, case, ADDED_NOT_IN_RUN))
            row.decides = False

    def _facts(self) -> RunFacts:
        source = self.source
        where = [f"{key}={value}" for key, value in source.options.where.items()]
        uuid = source.saved.settings.uuid if source.saved else None
        whole = self._outputs.copy()
        whole.update(b"]," + _canonical_json(sorted(where)) + b"]")
        return RunFacts(
            id=(digest([uuid, sorted(where)]) if uuid else whole.hexdigest())[:16],
            latency_p95_ms=p95_of(self.rows),
            name=source.name,
            session=uuid,
            candidate=source.setting("candidate"),
            model=min(self._models) if self._models else source.setting("model"),
            prompt_sha256=source.setting("prompt_sha256"),
            where=where,
            items=self._count,
        )

    def _cases_facts(self) -> CasesFacts:
        pinned, named = self.criteria.pinned, self.criteria.written.case_set
        is_owed = self._owed and self.criteria.written.regressions_must_pass
        unanswered = str(cases.newest_cases(self.criteria)) if is_owed else None
        if not (pinned and named):
            sha256 = digest(sorted(self._questions))
            return CasesFacts(sha256=sha256, count=len(self._answered), unanswered=unanswered)
        return CasesFacts(
            path=pinned.path,
            version=pinned.version,
            sha256=pinned.sha256,
            count=len(pinned.cases),
            holdout=len(pinned.holdout),
            missing=len(pinned.cases.keys() - self._answered),
            extra=len(self._answered - pinned.cases.keys() - self._added.keys()),
            unanswered=unanswered,
            owner=named.owner,
            limitations=named.limitations,
        )


def _no_such_metric(name: str, names: list[str]) -> str:
    hint = f" {suggest(name, names)}" if names else ""
    remedy = "A metric that a model gave goes under `judge:`, and needs a certificate."
    return f"The run has no code assertion '{name}'.{hint} {remedy}"
