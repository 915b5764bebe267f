"""From the evidence on a criterion to its status, and from the statuses to the gate.

These are rules 9 and 11 to 14 of docs/rules.md. Nothing is averaged across criteria.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from fractions import Fraction
from math import ceil
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import asdict, replace

from gradetui.gate.criteria import P95, Criteria, Criterion, bar_text, exactly
from gradetui.gate.decision import CriterionResult, Excepted, FalseAlarm, SliceResult
from gradetui.gate.evidence import CriterionEvidence, false_alarm_rate, letters_by_case
from gradetui.gate.falls import Baseline, against_first, against_last, fell_with_labels
from gradetui.gate.outcomes import GROUP, PASSED, RowResult, Ruling, RunRow, pass_rate, tally, worst
from gradetui.model.exact_tests import at_least
from gradetui.model.hashing import place_in_order
from gradetui.model.text import milliseconds, one_line, percent, plural, share
from gradetui.model.verdicts import Verdict

USUAL_CAUSES = ("prompt", "retrieval", "tool", "unclear rule")  # a cause may be any other tag too
NO_CAUSE = "not triaged"
_SLICES_NAMED = 5
_MOST_TO_CHECK = 100  # one sitting, with as many passes mixed in
_LIKELY = 0.1


class RunContext(Struct):
    """What every criterion of one gate is assessed with."""

    criteria: Criteria
    today: date
    veto: str | None = None  # makes each one unknown, and no exception excuses that
    is_approved: bool = True
    causes: Mapping[int, str] = {}  # from triage, by item key


class _LikelyMisses(NamedTuple):
    fails: float
    passes_to_check: list[RunRow]  # so many that the rest could not hide enough
    reason: str


class _Measured:
    """One criterion's figures, and what each rule makes of them."""

    def __init__(
        self, criterion: Criterion, evidence: CriterionEvidence, baseline: Baseline, must_pass: bool
    ) -> None:
        """`must_pass` says whether every regression case must."""
        self.criterion, self.evidence, self._baseline = criterion, evidence, baseline
        self._must_pass, self.threshold = must_pass, exactly(criterion.bar)
        self.rate = pass_rate(evidence.letters.values())
        self.p95 = p95_of(evidence.rows) if criterion.latency_limit_ms else None
        self.unknown_causes = Counter(outcome.cause for _, outcome in evidence.unknowns)
        self._slices = {field: evidence.slices(field) for field in criterion.slice_fields}
        self.slices = list(self._slice_results())
        self.last, self.first = baseline.comparisons(criterion.id, evidence)
        # Beside a holdout too. One slow answer is a regression only if slowness was its fault.
        self._regressions = [
            (row, outcome)
            for row, outcome in evidence.results()
            if row.failed_before is not None
            if not criterion.latency_limit_ms or criterion.id in row.failed_before
        ]
        self.rulings = list(self._rulings())
        self.passes = all(ruling.status == "pass" for ruling in self.rulings)
        self.is_in_doubt = self.passes and fell_with_labels(self.last, criterion.max_drop)

    def _slice_results(self) -> Iterator[SliceResult]:
        for field, slices in self._slices.items():
            for value, results in slices.items():
                cases = letters_by_case(results).values()
                counts, status = asdict(tally(cases)), pass_rate(cases).against(self.threshold)
                yield SliceResult(**counts, group=value or None, status=status, field=field)

    def _rulings(self) -> Iterator[Ruling]:
        """Rules 11 and 13."""
        if self._must_pass:
            yield from self._against_regressions()
        yield (overall := self._against_threshold())
        if self.criterion.every_slice and self.evidence.counts.total:
            yield from self._against_every_slice()
        if (max_drop := self.criterion.max_drop) is not None and self.last:
            ruling = against_last(max_drop, self.last)
            # Where the run's unknowns leave both open, they are named once.
            said = self.last.comparable and ruling.status == overall.status == "unknown"
            yield Ruling("unknown") if said else ruling
            if self.first and ruling.status != "fail":
                yield against_first(max_drop, self.first)

    def _against_threshold(self) -> Ruling:
        criterion, counts = self.criterion, self.evidence.counts
        if not counts.total:
            return Ruling("unknown", "No case falls under it.")
        status, passed = self.rate.against(self.threshold), share(counts.passed, counts.total)
        if self.rate.least != Fraction(counts.passed, counts.total):
            passed = f"With each case weighing the same, {percent(float(self.rate.least))}"
        result = f"{passed} passed, where {bar_text(criterion.bar)} is needed."
        if self.p95 is not None and (limit := criterion.latency_limit_ms):
            p95 = milliseconds(self.p95)
            result = f"p95 is {p95}, where the limit is {milliseconds(limit)}. {result}"
        if status == "fail" and counts.unknown:
            short = f"It falls short even with the {counts.unknown:,} unknown."
            result = " ".join([result, short, *self.evidence.problems])
        if status != "unknown":
            return Ruling(status, result)
        lead = f"{result} {plural(counts.unknown, 'is', 'are')} unknown"
        if counts.unknown == counts.total:
            lead = "No output has a result"
        if self.evidence.problems:
            return Ruling(status, " ".join([f"{lead}.", *self.evidence.problems]))
        causes = dict(self.unknown_causes.most_common(3))
        return Ruling(status, f"{lead}: {causes_text(causes) if len(causes) > 1 else min(causes)}.")

    def _against_every_slice(self) -> Iterator[Ruling]:
        for field in (field for field, slices in self._slices.items() if not slices):
            yield Ruling("unknown", f"It is required of every slice, and no case has a {field}.")
        verbs: dict[Verdict, str] = {"fail": "is missed", "unknown": "is not yet shown"}
        for status, verb in verbs.items():
            if short := [part for part in self.slices if part.status == status]:
                named = ", ".join(map(_slice_text, short[:_SLICES_NAMED]))
                if len(short) > _SLICES_NAMED:
                    named += f" and {len(short) - _SLICES_NAMED:,} more"
                needed = f"Every slice needs {bar_text(self.criterion.bar)}"
                yield Ruling(status, f"{needed}, which {verb} in {named}.")

    def regressions(self, verdict: Verdict) -> list[str]:
        """The regression cases that have an output with this verdict."""
        return sorted({row.case for row, got in self._regressions if got.verdict == verdict})

    def _against_regressions(self) -> Iterator[Ruling]:
        if failed := self.regressions("fail"):
            cases = plural(len(failed), "regression case")
            yield Ruling("fail", f"{cases} failed again, and each must pass.")
        if unknown := self.regressions("unknown"):
            cases = plural(len(unknown), "regression case has", "regression cases have")
            names = one_line(", ".join(unknown), 80)
            yield Ruling("unknown", f"{cases} no result ({names}), and each must pass.")

    def likely_misses(self) -> _LikelyMisses | None:
        """Rule 12, overall and in each slice that must pass."""
        if not (self.evidence.labels and self.evidence.measured):
            return None
        parts = [list(self.evidence.deciding())]
        if self.criterion.every_slice:
            parts += [results for slices in self._slices.values() for results in slices.values()]
        charges = (likely_misses(self.evidence, results, self.threshold) for results in parts)
        return next(filter(None, charges), None)

    def to_check(self, misses: _LikelyMisses | None) -> list[RunRow]:
        """The outputs whose labels could make a blocking criterion pass, or settle a doubt."""
        evidence, unsettled = self.evidence, self.evidence.unsettled
        must_pass = {row.key for row, _ in self._regressions if self._must_pass}
        rows = [row for row in evidence.rows if row.key in unsettled]
        rows = [row for row in rows if row.decides or row.key in must_pass]
        if self.is_in_doubt and not misses:
            return rows
        if evidence.doubts or not (misses or (rows and not self.passes)):
            return []
        if_all_pass = replace(
            evidence,
            outcomes=[PASSED if row.key in unsettled else now for row, now in evidence.results()],
            as_judged=evidence.as_judged or evidence.outcomes,
            labels=evidence.labels | dict.fromkeys(unsettled, "pass"),
        )
        if not _Measured(self.criterion, if_all_pass, self._baseline, self._must_pass).passes:
            return []
        newly_failing = set(self.last.newly_failing if self.last else ())
        rows.sort(key=lambda row: (row.key not in must_pass, row.case not in newly_failing))
        return rows + (misses.passes_to_check if misses else [])

    def false_alarm(self) -> FalseAlarm | None:
        evidence, max_drop = self.evidence, self.criterion.max_drop
        if not (fails := len(evidence.unchecked("fail"))):
            return None
        short = self.threshold - self.rate.most
        if self.last and self.last.drop and max_drop is not None:
            short = max(short, exactly(self.last.drop[0]) - exactly(max_drop))
        needed = min(fails, max(1, ceil(round(short * evidence.counts.total, 6))))
        judged, rate = fails + len(evidence.unchecked("pass")), false_alarm_rate(evidence.measured)
        expected, likely = judged * rate, at_least(needed, judged, rate) >= _LIKELY
        mistakes = f"about {round(expected):,}" if expected >= 0.5 else "fewer than 1"
        summary = (
            f"{'This may be a false alarm' if likely else 'A false alarm is unlikely'}: the judge "
            f"failed {fails:,} of {plural(judged, 'output')}, and would fail {mistakes} by mistake "
            f"if all were sound. An expert would have to overturn at least {needed:,}."
        )
        return FalseAlarm(fails, expected, needed, likely, summary)


def likely_misses(
    evidence: CriterionEvidence, results: Sequence[RowResult], threshold: Fraction
) -> _LikelyMisses | None:
    """The judge's likely misses, if they undo a pass that rests on overturned fails.

    Overturning removes a judge's false alarms and leaves its misses.
    """
    repeats = Counter(row.case for row, _ in results)
    passed = overturned = confirmed = Fraction(0)  # in cases
    judge_passes, unchecked = 0, []
    for row, outcome in results:
        verdict, label = evidence.verdicts.get(row.key or 0), evidence.labels.get(row.key or 0)
        weight = Fraction(1, repeats[row.case])
        if outcome.verdict == "pass":
            passed += weight
        if verdict == "fail":
            overturned += weight * (outcome.verdict == "pass")
            confirmed += weight * (label == "fail")
        elif verdict == "pass":
            judge_passes += 1
            unchecked += [row] * (label is None)
    to_spare = passed - threshold * len(repeats)
    if not (0 <= to_spare < overturned and unchecked):
        return None
    misses_per_fail = max(Fraction(counts.fp + 1, counts.tn + 1) for counts in evidence.measured)
    hidden = confirmed * misses_per_fail * Fraction(len(unchecked), judge_passes)
    if hidden <= to_spare:
        return None
    # By hash, as the first few in a run's own order are no random sample.
    unchecked.sort(key=lambda row: place_in_order(0, row.id))
    to_check = unchecked[: ceil(len(unchecked) * (1 - to_spare / hidden))]
    reason = (
        "It reaches its threshold only because people overturned the judge's fails. "
        f"The passes that nobody checked likely hide {ceil(hidden * 10) / 10:g} more, "
        f"which would take it under. Have {len(to_check):,} of them labelled."
    )
    return _LikelyMisses(float(hidden), to_check, reason)


def assess(
    criterion: Criterion, evidence: CriterionEvidence, baseline: Baseline, context: RunContext
) -> CriterionResult:
    criteria, veto, counts = context.criteria, context.veto, evidence.counts
    measured = _Measured(criterion, evidence, baseline, criteria.regressions_must_pass)
    misses = measured.likely_misses()
    doubts = [*evidence.doubts, *([misses.reason] if misses else [])]
    doubts += [f"This run needs a spot check of '{judge}'." for judge in evidence.spot_checks_due]
    rulings = [Ruling("unknown", veto)] if veto else []
    rulings += [*measured.rulings, *(Ruling("unknown", why) for why in doubts)]
    status = "unknown" if veto else worst(ruling.status for ruling in rulings)
    reasons = [why for verdict, why in rulings if why and (verdict != "pass" or status == "pass")]
    exception = None
    if status != "pass" and not veto and (waiver := criteria.waiver_of(criterion)):
        expired = waiver.expires < context.today
        exception = Excepted(waiver.approver, waiver.reason, waiver.expires, expired)
    blocks = criterion.required and status != "pass" and (not exception or exception.expired)
    wants_people = blocks or (criterion.required and status == "pass" and measured.is_in_doubt)
    to_check = measured.to_check(misses) if wants_people and not veto else []
    failed = [row for row, _ in evidence.failures]
    development = tally(
        outcome.verdict[0] for row, outcome in evidence.results() if not row.decides
    )
    return CriterionResult(
        id=criterion.id,
        behaviour=criterion.behaviour,
        required=criterion.required,
        status=status,
        passed=counts.passed,
        failed=counts.failed,
        unknown=counts.unknown,
        rate=(float(measured.rate.least), float(measured.rate.most)) if counts.total else None,
        reason=" ".join(reasons),
        threshold=criterion.bar,
        every_slice=criterion.every_slice,
        max_drop=criterion.max_drop,
        blocks=blocks,
        unapproved=not context.is_approved,
        approved=criterion.approved or criteria.approved,
        exception=exception,
        check=criterion.check.tested_keys() if criterion.check else [],
        check_sha256=evidence.instruments.get("check"),
        latency_limit_ms=criterion.latency_limit_ms,
        latency_p95_ms=measured.p95,
        rubric=evidence.rubric,
        judges=evidence.judges,
        labelled=sum(row.decides and row.key in evidence.labels for row in evidence.rows),
        overrides=evidence.overrides,
        hidden_fails=misses.fails if misses else None,
        false_alarm=measured.false_alarm() if to_check and status == "fail" else None,
        to_check=[row.id for row in to_check[:_MOST_TO_CHECK]],
        uncertified=evidence.uncertified,
        unknown_causes=dict(measured.unknown_causes.most_common()),
        failure_causes=by_cause((row.key for row in failed), context.causes),
        spot_check_due=evidence.spot_checks_due,
        slices=measured.slices,
        development=development if development.total else None,
        failing=[row.id for row in failed],
        unknown_items=[row.id for row, _ in evidence.unknowns],
        flagged=[row.id for row, _ in evidence.flagged],
        regressions=measured.regressions("fail"),
        flaky=sorted({row.case for row in failed if "p" in evidence.letters[row.case]}),
        baseline=measured.last,
        first_release=measured.first,
    )


def gate_ruling(results: Sequence[CriterionResult], veto: str | None = None) -> Ruling:
    """Rule 14."""
    required = [result for result in results if result.required]
    if not required:
        return Ruling("unknown", "No criterion is required, so nothing can open the gate.")
    if veto:
        return Ruling("unknown", veto)
    if blocking := [result for result in required if result.blocks]:
        failed = [(r.id, one_line(r.behaviour, 60)) for r in blocking if r.status == "fail"]
        parts = [f"{id} ({what}) failed" if what else f"{id} failed" for id, what in failed]
        if unknown := [result.id for result in blocking if result.status != "fail"]:
            parts.append(f"{', '.join(unknown)} {'is' if len(unknown) == 1 else 'are'} not known")
        return Ruling("fail" if failed else "unknown", f"{'; '.join(parts)}.")
    if excepted := [result.id for result in required if result.status != "pass"]:
        return Ruling("pass", f"Open by exception: {', '.join(excepted)} did not pass.")
    return Ruling("pass", "Every required criterion passed.")


def _slice_text(part: SliceResult) -> str:
    name = part.group if part.field == GROUP else f"{part.field} {part.group}"
    name = one_line(name or "", 40) if part.group else f"no {part.field}"
    return f"{name} at {share(part.passed, part.total)}"


def by_cause(failed: Iterable[int | None], causes: Mapping[int, str]) -> dict[str, int]:
    """The commonest first, and then those that have none."""
    counts = Counter(causes.get(key or 0) for key in failed) if causes else Counter()
    named: dict[str, int] = {cause: n for cause, n in counts.most_common() if cause}
    return named | {NO_CAUSE: counts[None]} if named and counts[None] else named


def unquoted_cause(cause: str) -> str:
    """A tag in the lead's own words may quote an item."""
    return cause if cause in (*USUAL_CAUSES, NO_CAUSE) else "other"


def causes_text(causes: dict[str, int]) -> str:
    return "; ".join(f"{cause} ({count:,})" for cause, count in causes.items())


def p95_of(rows: Iterable[RunRow]) -> float | None:
    """By nearest rank, over the deciding outputs that have a latency."""
    times = [row.latency_ms for row in rows if row.decides and not row.gap]
    known = sorted(time for time in times if time is not None and time >= 0)
    return known[ceil(exactly(P95) * len(known)) - 1] if known else None
