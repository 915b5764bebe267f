"""From the evidence on one criterion to its status. Nothing is averaged across criteria."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from math import ceil

from msgspec import Struct, field

from gradetui.gate.criteria import P95, Criteria, Criterion, bar_text, exactly
from gradetui.gate.decision import CriterionEvidence, CriterionResult, Excepted, RowResult
from gradetui.gate.falls import (
    Baseline,
    compare,
    hold_overturns_to_max_drop,
    hold_to_max_drop,
    letters_by_case,
    rate_by_case,
)
from gradetui.gate.outcomes import NO_CAUSE, Ruling, RunRow, Tally, tally, unearned_lift, worst
from gradetui.gate.slices import against_every_slice, slice_fields, slices_of, values_of
from gradetui.model.text import milliseconds, one_line, percent, plural, share


class RunContext(Struct, kw_only=True):
    """What every criterion of one gate is assessed with."""

    criteria: Criteria
    today: date
    baseline: Baseline = field(default_factory=Baseline)
    causes: Mapping[int, str] = {}  # from triage, by item key
    has_repeats: bool = True


def assess(
    criterion: Criterion, evidence: CriterionEvidence, context: RunContext, veto: str | None = None
) -> CriterionResult:
    """A `veto`, such as a missing approval, makes it unknown, and no exception excuses that."""
    criteria, counts, check = context.criteria, evidence.counts, criterion.check
    slices = slices_of(criterion, evidence)
    causes = Counter(outcome.cause for _, outcome in evidence.with_verdict("unknown"))
    comparison = compare(criterion.id, evidence, context.baseline, criteria.cases is not None)
    p95 = p95_of(evidence.rows) if criterion.is_latency else None
    regressions = regression_results(criterion, evidence)
    hidden_fails = _hidden_fails(criterion, evidence)

    rulings = [_against_threshold(criterion, counts, p95, evidence.problems, causes)]
    if context.has_repeats and counts.total:
        rulings += _against_uneven_repeats(criterion, evidence)
    if criterion.every_slice and counts.total:
        rulings += against_every_slice(criterion, slices)
    if (max_drop := criterion.max_drop) is not None:
        baseline = context.baseline
        rulings.append(hold_to_max_drop(max_drop, comparison, baseline.problem))
        rulings.append(
            hold_overturns_to_max_drop(criterion.id, max_drop, evidence, baseline, comparison)
        )
    if criteria.regressions_must_pass:
        rulings[:0] = _against_regressions(regressions)
    rulings += [("unknown", doubt) for doubt in _doubts(evidence, hidden_fails)]
    status = worst(verdict for verdict, _ in rulings)
    reasons = [why for verdict, why in rulings if why and (verdict != "pass" or status == "pass")]
    if veto:
        status, reasons = "unknown", [veto, *reasons]
    may_be_excepted = status != "pass" and not veto
    exception = _exception(criteria, criterion, context.today) if may_be_excepted else None
    failed = [row for row, _ in evidence.with_verdict("fail")]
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
        check=check.tested_keys() if check else [],
        check_sha256=evidence.check_sha256,
        latency_limit_ms=check.latency_p95_ms if check else None,
        latency_p95_ms=p95,
        rubric=evidence.rubric,
        judges=evidence.judges,
        labelled=evidence.labelled,
        overrides=evidence.overrides,
        hidden_fails=hidden_fails,
        unknown_causes=dict(causes.most_common()),
        failure_causes=by_cause((row.key for row in failed), context.causes),
        spot_check_due=list(evidence.spot_checks_due),
        slices=slices,
        development=_development(evidence),
        failing=[row.id for row in failed],
        unknown_items=[row.id for row, _ in evidence.with_verdict("unknown")],
        flagged=[row.id for row, _ in evidence.flagged],
        regressions=sorted({row.case for row, got in regressions if got.verdict == "fail"}),
        flaky=_flaky(evidence, failed) if context.has_repeats else [],
        baseline=comparison,
    )


def _development(evidence: CriterionEvidence) -> Tally | None:
    if evidence.counts.total == len(evidence.rows):
        return None
    results = zip(evidence.rows, evidence.outcomes, strict=True)
    return tally(outcome for row, outcome in results if not row.decides)


def _flaky(evidence: CriterionEvidence, failed: list[RunRow]) -> list[str]:
    failing = {row.case for row in failed}
    passed = evidence.with_verdict("pass") if failing else ()
    return sorted({row.case for row, _ in passed if row.case in failing})


def by_cause(failed: Iterable[int | None], causes: Mapping[int, str]) -> dict[str, int]:
    """The commonest first, and then those that have none."""
    counts = Counter(causes.get(key or 0) for key in failed) if causes else Counter()
    named: dict[str, int] = {cause: n for cause, n in counts.most_common() if cause}
    return named | {NO_CAUSE: counts[None]} if named and counts[None] else named


def regression_results(criterion: Criterion, evidence: CriterionEvidence) -> list[RowResult]:
    """Beside a holdout too. One slow answer is a regression only if slowness was its fault."""
    return [
        (row, outcome)
        for row, outcome in zip(evidence.rows, evidence.outcomes, strict=True)
        if row.failed_before is not None
        if not criterion.is_latency or criterion.id in row.failed_before
    ]


def _against_regressions(results: list[RowResult]) -> Iterator[Ruling]:
    if failed := len({row.case for row, outcome in results if outcome.verdict == "fail"}):
        yield "fail", f"{plural(failed, 'regression case')} failed again, and each must pass."
    if unknown := len({row.case for row, outcome in results if outcome.verdict == "unknown"}):
        cases = plural(unknown, "regression case is", "regression cases are")
        yield "unknown", f"{cases} unknown, and each must pass."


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


def _against_uneven_repeats(criterion: Criterion, evidence: CriterionEvidence) -> Iterator[Ruling]:
    """Repeating only the cases that pass must not lift the rate: overall or in a slice."""
    bar, short = exactly(criterion.bar), []
    for where, results in _held_to_threshold(criterion, evidence):
        if tally(outcome for _, outcome in results).against(bar) == "pass":
            least, most = rate_by_case(letters_by_case(results).values())
            if least < bar:
                short.append((most, least, where))
    if short:
        most, least, where = min(short)
        got = f"With each case counted once, however often it ran, {percent(float(least))} passed"
        yield (
            "fail" if most < bar else "unknown",
            f"{one_line(got + where, 160)}, where {bar_text(criterion.bar)} is needed.",
        )


def _held_to_threshold(
    criterion: Criterion, evidence: CriterionEvidence
) -> Iterable[tuple[str, list[RowResult]]]:
    """All deciding results and, with `every_slice`, each slice's, with words that say which."""
    parts = defaultdict(list, {"": list(evidence.deciding())})
    for name in slice_fields(criterion) if criterion.every_slice else ():
        for result in evidence.deciding():
            for key in values_of(result[0], name):
                parts[f" in {name} '{key}'" if key else f" with no {name}"].append(result)
    return parts.items()


def _hidden_fails(criterion: Criterion, evidence: CriterionEvidence) -> float | None:
    """The judge's likely misses, where they undo what overturning gained: overall or in a slice."""
    if not evidence.reviews:
        return None
    lifts = (
        unearned_lift(review, results, exactly(criterion.bar))
        for _, results in _held_to_threshold(criterion, evidence)
        for review in evidence.reviews
    )
    return next(map(float, filter(None, lifts)), None)


def _doubts(evidence: CriterionEvidence, hidden_fails: float | None) -> Iterator[str]:
    yield from evidence.doubts
    if hidden_fails:
        yield (
            "It reaches its threshold only because people overturned the judge's fails. "
            f"The passes that nobody checked likely hide {ceil(hidden_fails * 10) / 10:g} more "
            "fails, and with those it falls short. Have more outputs labelled."
        )
    for judge, command in evidence.spot_checks_due.items():
        yield f"This run needs a spot check of '{judge}': run `{command}`."


def causes_text(causes: dict[str, int]) -> str:
    return "; ".join(f"{cause} ({count:,})" for cause, count in causes.items())


def p95_of(rows: Iterable[RunRow]) -> float | None:
    """By nearest rank, over the deciding outputs that have a latency."""
    times = [row.latency_ms for row in rows if row.decides and not row.gap]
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
