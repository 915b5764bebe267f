"""From the criteria's results to an open or a closed gate."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from heapq import nsmallest
from itertools import chain, islice, zip_longest

from gradetui.gate.criteria import Criteria
from gradetui.gate.decision import (
    DECISION_FORMAT,
    CasesFacts,
    CriteriaFacts,
    CriterionEvidence,
    CriterionResult,
    Decision,
    Quoted,
    RowResult,
    RunFacts,
    TopFailure,
)
from gradetui.gate.outcomes import REASON_WIDTH, RunRow, worst
from gradetui.gate.rules import RunContext, by_cause
from gradetui.gate.slices import slice_fields
from gradetui.model.text import one_line, plural
from gradetui.model.verdicts import Verdict

# The few outputs that a report names: top failures, unknowns and a heuristic's flags.

TOP_FAILURES = 20
NEWLY_FAILING = 100
Assessed = Sequence[tuple[CriterionResult, CriterionEvidence]]


def quote(assessed: Assessed, text: bool) -> Quoted:
    """Without `text`, a reason is only its cause, which never quotes an item."""

    def findings(found: Iterator[tuple[str, RowResult]], most: int) -> list[TopFailure]:
        return [_finding(id, result, text) for id, result in islice(found, most)]

    flagged = ((one.id, result) for one, evidence in assessed for result in evidence.flagged)
    return Quoted(
        failures=findings(_top_failures(assessed), TOP_FAILURES),
        unknowns=findings(_unknowns(assessed), TOP_FAILURES),
        newly_failing=findings(_newly_failing(assessed), NEWLY_FAILING),
        flagged=findings(flagged, TOP_FAILURES),
    )


def _finding(criterion_id: str, result: RowResult, text: bool) -> TopFailure:
    row, outcome = result
    reason = outcome.reason if text else outcome.cause or f"the {outcome.by} failed it"
    reason = one_line(reason, REASON_WIDTH)
    return TopFailure(criterion_id, row.id, row.case, row.group, outcome.by, reason)


def _top_failures(assessed: Assessed) -> Iterator[tuple[str, RowResult]]:
    """Regression cases first, then what blocks. Criteria take turns, so none crowds out another."""
    tiers: dict[tuple[bool, ...], list[list[tuple[str, RowResult]]]] = {}
    for result, evidence in assessed:
        again = set(result.regressions)
        new = set(result.baseline.newly_failing if result.baseline else ())
        everything = zip(evidence.rows, evidence.outcomes, strict=True) if again else ()
        regressed = (one for one in everything if one[0].case in again and one[1].verdict == "fail")
        others = (one for one in evidence.with_verdict("fail") if one[0].case not in again)
        first_new = nsmallest(TOP_FAILURES, others, key=lambda one: one[0].case not in new)
        for is_other, fails in ((False, islice(regressed, TOP_FAILURES)), (True, first_new)):
            tier = tiers.setdefault((is_other, not result.blocks, not result.required), [])
            tier.append([(result.id, one) for one in fails])
    room = TOP_FAILURES
    for rank in sorted(tiers):
        turns = filter(None, chain.from_iterable(zip_longest(*tiers[rank])))
        chosen = list(islice(turns, room))
        room -= len(chosen)
        order = list(dict.fromkeys(id for id, _ in chosen))
        yield from sorted(chosen, key=lambda pair: order.index(pair[0]))


def _newly_failing(assessed: Assessed) -> Iterator[tuple[str, RowResult]]:
    """One failed output for each such case, those that block first."""
    for result, evidence in sorted(assessed, key=lambda pair: not pair[0].blocks):
        waiting = set(result.baseline.newly_failing if result.baseline else ())
        for row, outcome in evidence.with_verdict("fail") if waiting else ():
            if row.case in waiting:
                waiting.remove(row.case)
                yield result.id, (row, outcome)


def _unknowns(assessed: Assessed) -> Iterator[tuple[str, RowResult]]:
    """One output for each cause of each criterion's unknowns."""
    for result, evidence in assessed:
        waiting = set(result.unknown_causes)
        for row, outcome in evidence.with_verdict("unknown"):
            if outcome.cause in waiting:
                waiting.remove(outcome.cause)
                yield result.id, (row, outcome)


# From the criteria's results to an open or a closed gate, and the words that bound it.

_HASH = re.compile(r"[0-9a-f]{16,}")
_WHERE_TO_NAME = {
    "candidate": "name it with --candidate",
    "model": "name it with --tested-model",
    "prompt": "give `run` its --prompt",
    "cases": "pin them with `cases:`",
}


def unmet_requirements(criteria: Criteria, run: RunFacts) -> str | None:
    """Why a run falls short of `require:`, if it does."""
    has = {
        "candidate": run.candidate,
        "model": run.model,
        "prompt": run.prompt_sha256,
        "cases": criteria.cases,
    }
    lacking = [
        f"The criteria require the run's {name}: {_WHERE_TO_NAME[name]}."
        for name in dict.fromkeys(criteria.require)
        if not has[name]
    ]
    return " ".join(lacking) or None


def unchecked_regressions(criteria: Criteria, rows: Sequence[RunRow], unpinned: int) -> str | None:
    """Why `regressions: must_pass` would let a regression case through unseen, if it would."""
    if not criteria.regressions_must_pass:
        return None
    if unpinned:
        cases = plural(unpinned, "regression case")
        return f"The run has {cases} that the pinned cases lack: pin the newer version in `cases:`."
    if uncovered := {
        row.case for row in rows if row.failed_before is not None and not row.criteria
    }:
        cases = plural(len(uncovered), "regression case")
        return f"No criterion covers {cases}, and each must pass: correct the tags or `applies_to`."
    return None


def conclude(
    assessed: Assessed,
    context: RunContext,
    *,
    run: RunFacts,
    rows: Sequence[RunRow],
    criteria: CriteriaFacts,
    cases: CasesFacts,
    warnings: Iterable[str],
    now: datetime,
    text: bool,
    unjudged: int = 0,
) -> Decision:
    results = [result for result, _ in assessed]
    status, reason = _changed(criteria) if criteria.changed else _ruling(results)
    failed = (row.key for _, evidence in assessed for row, _ in evidence.with_verdict("fail"))
    decision = Decision(
        format=DECISION_FORMAT,
        open=status == "pass",
        status=status,
        reason=reason,
        statement="",
        created_at=now,
        run=run,
        baseline=context.baseline.facts,
        baseline_kept=context.baseline.kept,
        criteria_file=criteria,
        cases=cases,
        criteria=results,
        warnings=list(dict.fromkeys([*warnings, *_warnings(results, context.criteria, cases)])),
        quoted=quote(assessed, text),
        failure_causes=by_cause(sorted(set(filter(None, failed))), context.causes),
        regressions=sorted({case for result in results for case in result.regressions}),
        uncovered=sum(not row.criteria and row.key is not None for row in rows),
        case_ids=_case_ids(results, rows),
    )
    decision.statement = _statement(decision, unjudged)
    return decision


def _case_ids(results: list[CriterionResult], rows: Sequence[RunRow]) -> dict[str, str]:
    """A promptfoo test's case is a hash of its variables, and people know it by its id."""
    listed = {case for result in results for case in result.flaky}
    for compared in filter(None, (result.baseline for result in results)):
        listed.update(compared.newly_failing, compared.newly_passing)
    hashes = set(filter(_HASH.fullmatch, listed))
    named = (row for row in reversed(rows) if row.case in hashes) if hashes else ()
    return {row.case: row.id for row in named if row.case not in row.id}


def _changed(criteria: CriteriaFacts) -> tuple[Verdict, str]:
    return "unknown", (
        f"The criteria are unapproved, as they differ from those of a decision kept under version "
        f"{criteria.version}: {'; '.join(criteria.changed)}."
    )


def _ruling(results: list[CriterionResult]) -> tuple[Verdict, str]:
    required = [result for result in results if result.required]
    if not required:
        return "unknown", "No criterion is required, so nothing can open the gate."
    if blocking := [result for result in required if result.blocks]:
        blocking.sort(key=lambda result: result.status != "fail")
        parts = [
            result.id
            + (f" ({one_line(result.behaviour, 60)})" if result.behaviour else "")
            + (" failed" if result.status == "fail" else " is not known")
            for result in blocking
        ]
        return worst(result.status for result in blocking), f"{'; '.join(parts)}."
    if excepted := [result.id for result in required if result.status != "pass"]:
        return "pass", f"Open by exception: {', '.join(excepted)} did not pass."
    return "pass", "Every required criterion passed."


def _ids(results: Iterable[CriterionResult], status: str) -> str:
    return ", ".join(
        result.id
        + ("" if result.required else " (advisory)")
        + (" (excepted)" if result.exception and not result.exception.expired else "")
        for result in results
        if result.status == status
    )


def _statement(decision: Decision, unjudged: int) -> str:
    """Which candidate passed which checks on which cases under which criteria."""
    run, cases = decision.run, decision.cases
    model = f" (model {run.model})" if run.model else ""
    on = plural(cases.holdout, "holdout case") if cases.holdout else plural(cases.count, "case")
    on += f" of set {cases.version}" if cases.version else " that the run itself supplied"
    on += f", from rows where {' and '.join(run.where)}" if run.where else ""
    passed, failed = _ids(decision.criteria, "pass"), _ids(decision.criteria, "fail")
    unknown = [*_still_unknown(decision)]
    if unjudged:
        unknown.append(f"the llm-rubric of {plural(unjudged, 'output')}, which no criterion judges")
    return (
        f"Under criteria {decision.criteria_file.version}, on {on}, "
        f"{run.candidate or run.name}{model} passed "
        f"{passed or 'no criterion'}{f' and failed {failed}' if failed else ''}. "
        f"Still unknown: {'; '.join(unknown) or 'nothing on these cases'}. "
        "This says nothing of other cases or behaviours."
    )


def _still_unknown(decision: Decision) -> Iterator[str]:
    results = decision.criteria
    if unknown := _ids(results, "unknown"):
        yield unknown
    for result in results:
        if result.unknown and result.status != "unknown":
            yield f"{plural(result.unknown, 'output')} under {result.id}"
    if decision.uncovered:
        yield f"{plural(decision.uncovered, 'output')} that no criterion covers"
    if drops := [one.id for one in results if one.max_drop is not None and not one.baseline]:
        yield f"any drop in {', '.join(drops)}, as there is no baseline"
    counted = (judge for one in results for judge in one.judges if judge.certificate)
    if not decision.run.model and any(judge.model for judge in counted):
        yield "whether a judge graded its own model, as the run names none"


def _warnings(
    results: list[CriterionResult], criteria: Criteria, cases: CasesFacts
) -> Iterator[str]:
    if cases.missing:
        yield f"The run lacks {plural(cases.missing, 'pinned case')}."
    if cases.extra:
        yield f"{plural(cases.extra, 'case')} in the run, not being pinned, did not count."
    if cases.extra and cases.missing == cases.count:
        yield (
            "No output names a pinned case. Give each the `case` or `id` that its case has. "
            "A promptfoo test's is a hash, so replay those with `gradetui run`."
        )
    sliced = {one.field for result in results for one in result.slices}
    for criterion in criteria.criteria:
        for field in slice_fields(criterion) if criterion.slice_by else ():
            if field not in sliced:
                yield f"No case has a {field}, so there are no slices by it."
