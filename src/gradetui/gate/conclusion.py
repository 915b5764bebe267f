"""From the criteria's results to an open or a closed gate, and the words that bound it."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import chain, islice, zip_longest

from gradetui.gate.decision import (
    DECISION_FORMAT,
    CasesFacts,
    CriteriaFacts,
    CriterionResult,
    Decision,
    Quoted,
    RunFacts,
    TopFailure,
)
from gradetui.gate.evidence import CriterionEvidence
from gradetui.gate.outcomes import Outcome, RunRow, worst
from gradetui.gate.rules import by_cause
from gradetui.text import one_line, plural
from gradetui.verdicts import Verdict

TOP_FAILURES = 20
_REASON_WIDTH = 400
Assessed = Sequence[tuple[CriterionResult, CriterionEvidence]]


def conclude(
    assessed: Assessed,
    *,
    run: RunFacts,
    baseline: RunFacts | None,
    criteria: CriteriaFacts,
    cases: CasesFacts,
    warnings: Iterable[str],
    now: datetime,
) -> Decision:
    results = [result for result, _ in assessed]
    status, reason = _changed(criteria) if criteria.changed else _ruling(results)
    failed = {row.key for _, evidence in assessed for row, _ in evidence.failures}
    return Decision(
        format=DECISION_FORMAT,
        open=status == "pass",
        status=status,
        reason=reason,
        statement=_statement(results, run, criteria, cases),
        created_at=now,
        run=run,
        baseline=baseline,
        criteria_file=criteria,
        cases=cases,
        criteria=results,
        warnings=list(dict.fromkeys([*warnings, *_warnings(results, cases)])),
        quoted=Quoted(_top_failures(assessed), list(islice(_unknowns(assessed), TOP_FAILURES))),
        failure_causes=by_cause(sorted(filter(None, failed)), assessed[0][1].causes),
    )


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


def _unchecked_drops(results: Iterable[CriterionResult]) -> str:
    return ", ".join(one.id for one in results if one.max_drop is not None and not one.baseline)


def _statement(
    results: list[CriterionResult], run: RunFacts, criteria: CriteriaFacts, cases: CasesFacts
) -> str:
    """Which candidate passed which checks on which cases under which criteria."""
    model = f" (model {run.model})" if run.model else ""
    on = plural(cases.holdout, "holdout case") if cases.holdout else plural(cases.count, "case")
    on += f" of set {cases.version}" if cases.version else " that the run itself supplied"
    on += f", from rows where {' and '.join(run.where)}" if run.where else ""
    passed, failed, unknown = (_ids(results, status) for status in ("pass", "fail", "unknown"))
    gaps = [unknown] * bool(unknown) + [
        f"{plural(result.unknown, 'output')} under {result.id}"
        for result in results
        if result.unknown and result.status != "unknown"
    ]
    if drops := _unchecked_drops(results):
        gaps.append(f"any drop in {drops}")
    return (
        f"Under criteria {criteria.version}, on {on}, {run.candidate or run.name}{model} passed "
        f"{passed or 'no criterion'}{f' and failed {failed}' if failed else ''}. "
        f"Still unknown: {'; '.join(gaps) or 'nothing on these cases'}. "
        "This says nothing of other cases or behaviours."
    )


def _warnings(results: list[CriterionResult], cases: CasesFacts) -> Iterator[str]:
    if cases.missing:
        yield f"The run lacks {plural(cases.missing, 'pinned case')}."
    if cases.extra:
        yield f"{plural(cases.extra, 'case')} in the run, not being pinned, did not count."
    if drops := _unchecked_drops(results):
        yield f"Without --baseline, the max_drop of {drops} was not checked."


def _finding(result: CriterionResult, row: RunRow, outcome: Outcome) -> TopFailure:
    reason = one_line(outcome.reason, _REASON_WIDTH)
    return TopFailure(result.id, row.item.id, row.item.case, row.case.group, outcome.by, reason)


def _top_failures(assessed: Assessed) -> list[TopFailure]:
    """Those that block come first. Criteria take turns, so that one cannot crowd out the rest."""
    tiers: dict[tuple[bool, bool], list[list[TopFailure]]] = {}
    for result, evidence in assessed:
        new = set(result.baseline.newly_failing if result.baseline else ())
        fails = sorted(evidence.failures, key=lambda pair: pair[0].item.case not in new)
        findings = [_finding(result, *pair) for pair in fails[:TOP_FAILURES]]
        tiers.setdefault((not result.blocks, not result.required), []).append(findings)
    turns = chain.from_iterable(
        turn for tier in sorted(tiers) for turn in zip_longest(*tiers[tier])
    )
    chosen = list(islice(filter(None, turns), TOP_FAILURES))
    order = list(dict.fromkeys(finding.criterion for finding in chosen))
    return sorted(chosen, key=lambda finding: order.index(finding.criterion))


def _unknowns(assessed: Assessed) -> Iterator[TopFailure]:
    """One output for each cause of each criterion's unknowns."""
    for result, evidence in assessed:
        waiting = set(result.unknown_causes)
        for row, outcome in evidence.deciding():
            if not waiting:
                break
            if outcome.verdict == "unknown" and outcome.cause in waiting:
                waiting.remove(outcome.cause)
                yield _finding(result, row, outcome)
