"""The decision. `calibrate` and `verify` both call it, on what the record holds."""

from bisect import bisect_left
from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

from gradetui.binomial import at_least
from gradetui.calibration.record import Evidence, Outcome, Sample, count_evidence
from gradetui.calibration.statistics import Counts
from gradetui.rubric import Policy
from gradetui.text import percent, plural, share

CLASS_SIZE = 10
FLAWLESS_CLASS_SIZE = 5
_MILLION = 1_000_000


class PolicyResult(NamedTuple):
    outcome: Outcome
    rule: int  # the first of the six that applied
    reasons: list[str]
    counts: Counts


def decide(evidence: Sequence[Evidence], sample: Sample, policy: Policy) -> PolicyResult:
    decision = _first_four_rules(count_evidence(evidence), sample, policy)
    if decision.outcome == "certified" and (
        doubts := _doubts(decision.counts, evidence, sample, policy)
    ):
        return PolicyResult("insufficient", 5, doubts, decision.counts)
    return decision


def _first_four_rules(counts: Counts, sample: Sample, policy: Policy) -> PolicyResult:
    if reasons := _too_little(sample, policy):
        return PolicyResult("insufficient", 1, reasons, counts)
    if not reaches_bar(counts.agree, counts.n, policy):
        reason = (
            f"Its agreement with people is {share(counts.agree, counts.n)}, "
            f"under the {percent(policy.agreement)} needed."
        )
        return PolicyResult("rejected", 2, [reason], counts)
    if reasons := _poor_recalls(counts):
        return PolicyResult("rejected", 3, reasons, counts)
    if reasons := _small_classes(counts):
        return PolicyResult("insufficient", 4, reasons, counts)
    return PolicyResult("certified", 6, [], counts)


def reaches_bar(agree: int, n: int, policy: Policy) -> bool:
    return _MILLION * agree >= round(_MILLION * policy.agreement) * n


def meets_strict_bound(agree: int, n: int, policy: Policy) -> bool:
    """Whether the exact one-sided 95% lower bound on agreement reaches the bar."""
    return at_least(agree, n, policy.agreement) <= 0.05


def strict_bound_takes(n: int, policy: Policy) -> int | None:
    """The fewest agreements in n labels that meet the strict bound, if any number does."""
    needed = bisect_left(range(n + 1), True, key=lambda k: meets_strict_bound(k, n, policy))
    return needed if needed <= n else None


def _too_little(sample: Sample, policy: Policy) -> list[str]:
    reasons = []
    if sample.labels < policy.min_labels:
        reasons.append(
            f"{plural(sample.labels, 'counted label')} so far, {policy.min_labels} needed: "
            f"label {policy.min_labels - sample.labels} more."
        )
    if sample.without_verdict:
        reasons.append(
            f"No verdict from the last {plural(policy.valid_days, 'day')} for "
            f"{plural(sample.without_verdict, 'labelled item')}: judge or import the rest."
        )
    if (excess := sample.unsure - sample.answered // 10) > 0:
        reasons.append(
            f"{sample.unsure} of the {sample.answered} items answered are unsure, which is over "
            f"10%: resolve at least {excess}."
        )
    return reasons


def _classes(counts: Counts) -> list[tuple[str, int, int]]:
    """Each human answer, how often it was given, and how often the judge gave it too."""
    return [("fail", counts.human_fail, counts.tn), ("pass", counts.human_pass, counts.tp)]


def _poor_recalls(counts: Counts) -> list[str]:
    return [
        f"It catches {right} of {size} failures: its recall on fail is under 80%."
        if label == "fail"
        else f"It passes {right} of {size} sound outputs: its recall on pass is under 80%."
        for label, size, right in _classes(counts)
        if 5 * (size - right) > max(size, CLASS_SIZE)
    ]


def _small_classes(counts: Counts) -> list[str]:
    reasons = []
    for label, size, right in _classes(counts):
        if size < CLASS_SIZE and not (size >= FLAWLESS_CLASS_SIZE and right == size):
            more = ceil((CLASS_SIZE - size) * counts.n / size / 10) * 10 if size else None
            pace = f"about {more:,} more at this rate" if more else "label more"
            reasons.append(
                f"{plural(size, f'{label} label')} so far, {CLASS_SIZE} needed: {pace}, "
                f"or add outputs that should {label}."
            )
    return reasons


def _doubts(
    counts: Counts, evidence: Sequence[Evidence], sample: Sample, policy: Policy
) -> list[str]:
    doubts = []
    if not reaches_bar(counts.agree, counts.n + sample.conflicts, policy):
        doubts.append(
            f"{plural(sample.conflicts, 'unresolved conflict')} between reviewers could change "
            "the outcome: resolve them."
        )
    # Opened labels cannot certify, but looking at bad news must not make it go away.
    opened = sample.opened_since
    if opened and _first_four_rules(counts + opened, sample, policy).outcome == "rejected":
        doubts.append(
            f"With the {plural(opened.n, 'label')} opened since it was first decided on, it would "
            "be rejected: revise it, or label more."
        )
    if meets_strict_bound(counts.agree, counts.n, policy):
        return doubts
    takes = strict_bound_takes(counts.n, policy)
    bound = "the strict bound" + (f" ({takes}/{counts.n})" if takes else "")
    if policy.strict:
        doubts.append(f"The rubric asks for {bound}, which is not met yet: label more.")
    elif lacking := _fresh_labels_lack(evidence, policy):
        doubts.append(
            f"This is a retry after a rejection. It needs {bound}, or to pass on fresh labels "
            f"alone, which no rejected attempt used. {lacking}"
        )
    return doubts


def _fresh_labels_lack(evidence: Sequence[Evidence], policy: Policy) -> str | None:
    fresh = [row for row in evidence if row.rejected is None]
    if len(fresh) == len(evidence):
        return None
    sample = Sample(labels=len(fresh), answered=len(fresh))
    alone = _first_four_rules(count_evidence(fresh), sample, policy)
    if alone.outcome == "rejected":  # its reasons would give a score away
        return f"The {len(fresh)} fresh labels do not settle it: label more."
    return f"Among the fresh ones, {' '.join(alone.reasons)}" if alone.reasons else None
