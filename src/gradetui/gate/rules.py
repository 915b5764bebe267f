"""From the evidence on one criterion to its status. Nothing is averaged across criteria."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from datetime import date
from math import ceil

from gradetui.gate.baseline import compare, hold_to_max_drop
from gradetui.gate.check import BUILT_IN
from gradetui.gate.criteria import P95, Criteria, Criterion, exactly
from gradetui.gate.decision import CriterionResult, Excepted, SliceResult
from gradetui.gate.evidence import CriterionEvidence
from gradetui.gate.outcomes import NO_CAUSE, Outcome, RunRow, Tally, tally, worst
from gradetui.items import as_text
from gradetui.text import one_line, plural, share
from gradetui.verdicts import Verdict

_USUAL_GROUPS = {"golden": 0, "edge": 1, "adversarial": 2, "regression": 3}
Ruling = tuple[Verdict, str]


def assess(
    criteria: Criteria,
    criterion: Criterion,
    evidence: CriterionEvidence,
    today: date,
    baseline: CriterionEvidence | None = None,
    unapproved: str | None = None,
) -> CriterionResult:
    """An `unapproved` criterion is unknown, and no exception can excuse it."""
    counts, slices = evidence.counts, slices_of(criterion, evidence)
    deciding = evidence.deciding() if counts.unknown else ()
    causes = Counter(outcome.cause for _, outcome in deciding if outcome.verdict == "unknown")
    comparison = compare(evidence, baseline) if baseline else None
    p95 = p95_of(evidence.rows) if criterion.is_latency else None
    rulings = [_against_threshold(criterion, counts, p95, evidence.problems, causes)]
    if criterion.every_slice and counts.total:
        rulings += _against_slices(criterion, slices)
    if comparison and criterion.max_drop is not None:
        rulings.append(hold_to_max_drop(criterion.max_drop, counts, comparison))
    rulings += [
        ("unknown", f"This run needs a spot check of '{judge}': run `{command}`.")
        for judge, command in evidence.spot_checks_due.items()
    ]
    status = worst(verdict for verdict, _ in rulings)
    reasons = [why for verdict, why in rulings if why and (verdict != "pass" or status == "pass")]
    if unapproved:
        status, reasons = "unknown", [unapproved, *reasons]
    may_be_excepted = status != "pass" and not unapproved
    exception = _exception(criteria, criterion, today) if may_be_excepted else None
    everyone_decides = counts.total == len(evidence.rows)
    pairs = () if everyone_decides else zip(evidence.rows, evidence.outcomes, strict=True)
    development = tally(outcome for row, outcome in pairs if not row.decides)
    check = criterion.check
    return CriterionResult(
        id=criterion.id,
        behaviour=criterion.behaviour,
        required=criterion.required,
        status=status,
        passed=counts.passed,
        failed=counts.failed,
        unknown=counts.unknown,
        reason=" ".join(reasons),
        threshold=criterion.bar,
        every_slice=criterion.every_slice,
        max_drop=criterion.max_drop,
        blocks=criterion.required and status != "pass" and (not exception or exception.expired),
        approved=criteria.approval_of(criterion),
        exception=exception,
        check=check.given(*BUILT_IN, "python", "metric", "latency_p95_ms") if check else [],
        check_sha256=evidence.check_sha256,
        latency_limit_ms=check.latency_p95_ms if check else None,
        latency_p95_ms=p95,
        rubric=evidence.rubric,
        judges=evidence.judges,
        labelled=evidence.labelled,
        overrides=evidence.overrides,
        unknown_causes=dict(causes.most_common()),
        failure_causes=by_cause((row.key for row, _ in evidence.failures), evidence.causes),
        spot_check_due=list(evidence.spot_checks_due),
        slices=slices,
        development=development if development.total else None,
        failing=[row.item.id for row, _ in evidence.failures],
        flaky=_flaky(evidence),
        baseline=comparison,
    )


def _flaky(evidence: CriterionEvidence) -> list[str]:
    failing = {row.item.case for row, _ in evidence.failures}
    pairs = evidence.deciding() if failing else ()
    return sorted(
        {r.item.case for r, got in pairs if r.item.case in failing and got.verdict == "pass"}
    )


def by_cause(failed: Iterable[int | None], causes: Mapping[int, str]) -> dict[str, int]:
    """The commonest first, and then those that have none."""
    counts = Counter(causes.get(key or 0) for key in failed) if causes else Counter()
    named: dict[str, int] = {cause: n for cause, n in counts.most_common() if cause}
    return named | {NO_CAUSE: counts[None]} if named and counts[None] else named


def slices_of(criterion: Criterion, evidence: CriterionEvidence) -> list[SliceResult]:
    written: dict[str | None, list[Outcome]] = defaultdict(list)
    for row, outcome in evidence.deciding():
        written[row.case.group].append(outcome)
    names: dict[str, str] = {}  # `Edge` and `edge ` are one group, under its first spelling
    groups: dict[str, list[Outcome]] = {}
    for group, outcomes in written.items():
        name = as_text(group).strip()
        names.setdefault(name.casefold(), name)
        groups.setdefault(name.casefold(), []).extend(outcomes)
    if not any(groups):
        return []
    slices, bar = [], exactly(criterion.bar)
    for key in sorted(groups, key=lambda key: (not key, _USUAL_GROUPS.get(key, 4), key)):
        one = tally(groups[key])
        slices.append(
            SliceResult(one.passed, one.failed, one.unknown, names[key] or None, one.against(bar))
        )
    return slices


def _against_threshold(
    criterion: Criterion,
    counts: Tally,
    p95: float | None,
    problems: list[str],
    causes: Counter[str],
) -> Ruling:
    if not counts.total:
        return "unknown", "No deciding case falls under it."
    status = counts.against(exactly(criterion.bar))
    got = f"{share(counts.passed, counts.total)} passed, where {bar_text(criterion.bar)} is needed."
    if p95 is not None and criterion.check and (limit := criterion.check.latency_p95_ms):
        got = f"p95 is {milliseconds(p95)}, where the limit is {milliseconds(limit)}. {got}"
    if status == "pass" or not counts.unknown:
        return status, got
    if status == "fail":
        return status, f"{got} It falls short even with the {counts.unknown:,} unknown."
    some = f"{got} {plural(counts.unknown, 'is', 'are')} unknown"
    lead = "No output could be counted" if counts.unknown == counts.total else some
    if problems:
        return status, " ".join([f"{lead}.", *problems])
    return status, f"{lead}: {causes_text(dict(causes.most_common(3)))}."


def causes_text(causes: dict[str, int]) -> str:
    return "; ".join(f"{cause} ({count:,})" for cause, count in causes.items())


def _against_slices(criterion: Criterion, slices: list[SliceResult]) -> list[Ruling]:
    if not slices:
        return [("unknown", "It is required of every slice, and no case has a group.")]
    rulings: list[Ruling] = []
    verdict: Verdict
    for verdict, verb in (("fail", "is missed"), ("unknown", "is not yet shown")):
        if short := [one for one in slices if one.status == verdict]:
            named = ", ".join(
                f"{one_line(one.group or 'no group', 40)} at {share(one.passed, one.total)}"
                for one in short[:5]
            )
            more = f" and {len(short) - 5:,} more" if len(short) > 5 else ""
            needed = f"Every slice needs {bar_text(criterion.bar)}"
            rulings.append((verdict, f"{needed}, which {verb} in {named}{more}."))
    return rulings


def p95_of(rows: Iterable[RunRow]) -> float | None:
    """By nearest rank, over the deciding outputs that have a latency."""
    times = [row.item.latency_ms for row in rows if row.decides and not row.gap]
    known = sorted(time for time in times if time is not None and time >= 0)
    return known[ceil(exactly(P95) * len(known)) - 1] if known else None


def _exception(criteria: Criteria, criterion: Criterion, today: date) -> Excepted | None:
    waiver = criteria.waiver_of(criterion)
    if waiver is None:
        return None
    return Excepted(
        approver=waiver.approver,
        reason=waiver.reason,
        expires=waiver.expires,
        expired=waiver.expires < today,
    )


def bar_text(threshold: float) -> str:
    """Never rounded: 99.99% is not 99.9%."""
    return f"{float(exactly(threshold) * 100):.12g}%"


def milliseconds(time: float) -> str:
    return f"{ceil(time):,} ms"
