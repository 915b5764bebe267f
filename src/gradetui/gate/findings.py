"""What a decision says beyond its statuses: its statement, the outputs it shows, and its pack."""

import re
from collections.abc import Iterable, Iterator, Sequence
from heapq import nsmallest
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from gradetui.gate.baselines import Baselines
from gradetui.gate.decision import CriterionResult, Decision, Excerpt, Finding, Quoted
from gradetui.gate.evidence import CriterionEvidence
from gradetui.gate.outcomes import REASON_WIDTH, RowResult, RunRow
from gradetui.gate.run import Run
from gradetui.model.chat.envelopes import read_passages
from gradetui.model.chat.plain import plain_text
from gradetui.model.files import next_free_name
from gradetui.model.hashing import place_in_order
from gradetui.model.items import SHOWN_FIELDS, Item
from gradetui.model.text import one_line, plural

TOP_FAILURES = 20
NEWLY_FAILING = 100
_HASH = re.compile(r"[0-9a-f]{16,}")
Evidence = dict[str, CriterionEvidence]  # by criterion
_Shown = tuple[str, RowResult]  # with its criterion's id


class _Ranked(NamedTuple):
    tier: tuple[bool, ...]
    turn: int  # among its criterion's failures
    place: int  # of its criterion
    shown: _Shown


def quote(
    results: list[CriterionResult], evidence: Evidence, run: Run, baselines: Baselines, text: bool
) -> Quoted:
    """Without `text`, a reason is only its cause, which never quotes an item."""

    def first(shown: Iterable[_Shown], most: int = TOP_FAILURES) -> list[Finding]:
        findings = []
        for id, (row, outcome) in islice(shown, most):
            reason = outcome.reason if text else outcome.cause or f"the {outcome.by} failed it"
            reason = one_line(reason, REASON_WIDTH)
            findings.append(Finding(id, row.id, row.case, row.group, outcome.by, reason))
        return findings

    failures = first(_top_failures(results, evidence))
    newly = first(_newly_failing(results, evidence), NEWLY_FAILING)
    flagged = first((id, flag) for id, own in evidence.items() for flag in own.flagged)
    outputs = _excerpts([*failures, *flagged], newly, run, baselines) if text else {}
    return Quoted(failures, first(_unknowns(evidence)), newly, flagged, outputs)


def _top_failures(results: list[CriterionResult], evidence: Evidence) -> list[_Shown]:
    """Regression cases first, then what blocks. Criteria take turns, so none crowds out another."""
    ranked = []
    for place, result in enumerate(results):
        again, new = set(result.regressions), set(result.newly_failing)
        fails = [
            (row, outcome)
            for row, outcome in evidence[result.id].results()
            if outcome.verdict == "fail" and (row.decides or row.case in again)
        ]
        fails.sort(key=lambda fail: (fail[0].case not in again, fail[0].case not in new))
        for turn, (row, outcome) in enumerate(fails[:TOP_FAILURES]):
            tier = (row.case not in again, not result.blocks, not result.required)
            ranked.append(_Ranked(tier, turn, place, (result.id, (row, outcome))))
    chosen = nsmallest(TOP_FAILURES, ranked)
    return [fail.shown for fail in sorted(chosen, key=lambda fail: (fail.tier, fail.place))]


def _newly_failing(results: list[CriterionResult], evidence: Evidence) -> Iterator[_Shown]:
    """One failed output for each such case, those that block first."""
    for result in sorted(results, key=lambda result: not result.blocks):
        waiting = set(result.newly_failing)
        for row, outcome in evidence[result.id].failures:
            if row.case in waiting:
                waiting.remove(row.case)
                yield result.id, (row, outcome)


def _unknowns(evidence: Evidence) -> Iterable[_Shown]:
    """One output for each cause of each criterion's unknowns."""
    firsts: dict[tuple[str, str], _Shown] = {}
    for id, own in evidence.items():
        for row, outcome in own.unknowns:
            firsts.setdefault((id, outcome.cause), (id, (row, outcome)))
    return firsts.values()


def _excerpts(
    findings: list[Finding], newly_failing: list[Finding], run: Run, baselines: Baselines
) -> dict[str, Excerpt]:
    wanted = {finding.item for finding in (*findings, *newly_failing)}
    keys = (row.key for row in run.rows if row.id in wanted and row.key is not None)
    items = [run.with_case(run.source.item(key)) for key in keys]
    old = baselines.old_outputs({finding.case: finding.criterion for finding in newly_failing})
    return {item.id: _excerpt(item, old.get(item.case)) for item in items}


def _excerpt(item: Item, before: Item | None) -> Excerpt:
    shown = dict(item.shown(SHOWN_FIELDS).sections())
    context = shown.get("context")
    passages = [
        ": ".join(filter(None, (passage.title or passage.source, passage.text)))
        for passage in read_passages(context) or ()
    ]
    return Excerpt(
        input=plain_text(shown.get("input", "")),
        output=plain_text(shown.get("output", "")),
        before=_excerpt(before, None).output if before else None,
        passages=passages or ([plain_text(context)] if context else []),
        expected=plain_text(shown.get("expected", "")),
    )


def write_disputed_pack(path: Path, decision: Decision, evidence: Evidence, run: Run) -> str | None:
    """A blind pack of the outputs to check, if there are any. Returns where it was written.

    An earlier pack may hold answers by now, so this one then takes the next free name.
    """
    from gradetui.labelling.packs.writing import Disputed, disputed_pack, write_pack

    if any(r.blocks and r.status == "fail" and not r.to_check for r in decision.criteria):
        return None  # these outputs will be replaced, so an expert's time would be wasted
    work = []
    for loaded, result in zip(run.criteria.criteria, decision.criteria, strict=True):
        if loaded.rubric and (ids := set(result.to_check)):
            doubted = [row for row in evidence[result.id].rows if row.id in ids]
            others = (row for row in evidence[result.id].unchecked("pass") if row.id not in ids)
            passed = nsmallest(len(doubted), others, key=lambda row: place_in_order(0, row.id))
            items = ([run.source.item(row.key or 0) for row in rows] for rows in (doubted, passed))
            shown = ([item.shown(loaded.rubric.show) for item in part] for part in items)
            work.append(Disputed(loaded.rubric, *shown))
    if not work:
        return None
    path = next_free_name(path) if path.exists() else path
    write_pack(disputed_pack(work), path)
    return str(path)


def case_ids(results: list[CriterionResult], rows: Sequence[RunRow]) -> dict[str, str]:
    """A promptfoo test's case is a hash of its variables, and people know it by its id."""
    listed = {case for result in results for case in result.flaky}
    for compared in filter(None, (result.baseline for result in results)):
        listed.update(compared.newly_failing, compared.newly_passing)
    hashes = set(filter(_HASH.fullmatch, listed))
    named = (row for row in reversed(rows) if row.case in hashes) if hashes else ()
    return {row.case: row.id for row in named if row.case not in row.id}


def _names(decision: Decision, status: str) -> str:
    return ", ".join(result.name for result in decision.criteria if result.status == status)


def statement(decision: Decision, unjudged: int) -> str:
    """Which candidate passed which checks on which cases under which criteria."""
    run, cases = decision.run, decision.cases
    model = f" (model {run.model})" if run.model else ""
    on = plural(cases.holdout, "holdout case") if cases.holdout else plural(cases.count, "case")
    on += f" in {cases.path}" if cases.path else " that the run itself supplied"
    on += f", from rows where {' and '.join(run.where)}" if run.where else ""
    passed, failed = _names(decision, "pass"), _names(decision, "fail")
    text = f"Under criteria {decision.criteria_file.version}, on {on}, {run.title}{model} passed "
    text += (passed or "no criterion") + (f" and failed {failed}." if failed else ".")
    if unknown := "; ".join(_still_unknown(decision, unjudged)):
        text += f" Still unknown: {unknown}."
    return f"{text} This says nothing of other cases or behaviours."


def _still_unknown(decision: Decision, unjudged: int) -> Iterator[str]:
    results = decision.criteria
    if unknown := _names(decision, "unknown"):
        yield unknown
    for result in results:
        if result.unknown and result.status != "unknown":
            yield f"{plural(result.unknown, 'output')} under {result.id}"
    if decision.uncovered:
        yield f"{plural(decision.uncovered, 'output')} that no criterion covers"
    if drops := [r.id for r in results if r.max_drop is not None and not r.baseline]:
        yield f"any fall in {', '.join(drops)}, which has no release to compare with"
    counted = (judge for result in results for judge in result.judges if judge.certificate)
    if not decision.run.model and any(judge.model for judge in counted):
        yield "whether a judge graded its own model, as the run names none"
    if unjudged:
        yield f"the llm-rubric of {plural(unjudged, 'output')}, which no criterion judges"


def warnings_on_cases(results: list[CriterionResult], run: Run) -> Iterator[str]:
    cases = run.cases
    if cases.missing:
        yield f"The run lacks {plural(cases.missing, 'pinned case')}."
    if cases.extra:
        yield f"{plural(cases.extra, 'case')} in the run, not being pinned, did not count."
    if cases.extra and cases.missing == cases.count:
        yield (
            "No output names a pinned case. Give each the `case` or `id` that its case has. "
            "A promptfoo test's is a hash, so replay those with `gradetui run`."
        )
    sliced = {part.field for result in results for part in result.slices}
    for criterion in run.criteria.written.criteria:
        for field in criterion.slice_fields if criterion.slice_by else ():
            if field not in sliced:
                yield f"No case has a {field}, so there are no slices by it."
