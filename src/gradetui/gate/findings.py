"""The few outputs that a report names: top failures, unknowns and a heuristic's flags."""

from collections.abc import Iterator, Sequence
from heapq import nsmallest
from itertools import chain, islice, zip_longest

from gradetui.gate.decision import CriterionResult, Quoted, TopFailure
from gradetui.gate.evidence import CriterionEvidence, RowResult
from gradetui.gate.outcomes import REASON_WIDTH
from gradetui.text import one_line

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
