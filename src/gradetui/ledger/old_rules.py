"""The rules that certify or reject a judge."""

from collections.abc import Iterator
from math import ceil, floor, inf, log
from typing import NamedTuple

from msgspec import Struct

from gradetui.ledger.record import Outcome, Sample
from gradetui.ledger.statistics import Counts
from gradetui.model.exact_tests import at_least
from gradetui.model.labels import PassFail
from gradetui.model.rubric import Policy
from gradetui.model.text import percent, plural, share

# After a rejection, luck must be ruled out: a likelihood-ratio test that holds at every look.

_ODDS_PER_REJECTION = 10


def rules_out_luck(agree: int, n: int, rejections: int, policy: Policy) -> bool:
    """Whether the labels are 10k times likelier from a good judge than from a poor one."""
    return _shortfall(agree, n, rejections, policy) <= 0


def labels_to_rule_out_luck(
    agree: int, n: int, rejections: int, policy: Policy, rate: float | None = None
) -> int:
    """About how many more labels it takes, in tens.

    The judge is taken to be right at `rate`, and never less often than the test's good judge.
    """
    rate = max(rate or 0, _good(policy))
    gain = _log_ratio(rate, 1 - rate, policy)
    return 10 * ceil(max(0, _shortfall(agree, n, rejections, policy)) / gain / 10)


def labels_for_new_judge(rejections: int, policy: Policy, rate: float | None = None) -> int:
    """About how many sealed labels a judge that has not been decided on will need."""
    return max(policy.min_labels, labels_to_rule_out_luck(0, 0, rejections, policy, rate))


def _good(policy: Policy) -> float:
    return policy.agreement + 0.3 * (1 - policy.agreement)


def _shortfall(agree: int, n: int, rejections: int, policy: Policy) -> float:
    if not rejections:
        return 0
    return log(_ODDS_PER_REJECTION * rejections) - _log_ratio(agree, n - agree, policy)


def _log_ratio(agreed: float, disagreed: float, policy: Policy) -> float:
    good, poor = _good(policy), policy.agreement - 0.05
    if not disagreed:
        return agreed * log(good / poor)
    if good == 1:
        return -inf
    return agreed * log(good / poor) + disagreed * log((1 - good) / (1 - poor))


# The decision. `calibrate` and `verify` both call it, on what the record holds.

CLASS_SIZE = 10
FLAWLESS_CLASS_SIZE = 5
LEAST_RECALL = 0.8
PICKED_BY_VERDICT = (
    "The labelled items were picked by the judge's verdict, which flatters it: label more "
    "in the order that `gradetui label` gives. Known failures go in a session of their own."
)
_MILLION = 1_000_000
_MOST_LABELS_FORESEEN = 5_000


class PolicyResult(NamedTuple):
    outcome: Outcome
    rule: int  # the first of the six that applied
    reasons: list[str]


def decide(counts: Counts, sample: Sample, policy: Policy) -> PolicyResult:
    if reasons := list(_too_little(sample, policy)):
        return PolicyResult("insufficient", 1, reasons)
    if rejected := rejection(counts, policy):
        return rejected
    if reasons := list(_small_classes(counts)):
        return PolicyResult("insufficient", 4, reasons)
    if reasons := list(_doubts(counts, sample, policy)):
        return PolicyResult("insufficient", 5, reasons)
    return PolicyResult("certified", 6, [])


def rejection(counts: Counts, policy: Policy) -> PolicyResult | None:
    """Rules 2 and 3: agreement, and recall in each class."""
    if not reaches_bar(counts.agree, counts.n, policy):
        reason = (
            f"Its agreement with people is {share(counts.agree, counts.n)}, "
            f"under the {percent(policy.agreement)} needed."
        )
        return PolicyResult("rejected", 2, [reason])
    reasons = [
        f"It catches {right} of {size} failures: its recall on fail is under 80%."
        if label == "fail"
        else f"It passes {right} of {size} sound outputs: its recall on pass is under 80%."
        for label, size, right in _classes(counts)
        if 5 * (size - right) > max(size, CLASS_SIZE)
    ]
    return PolicyResult("rejected", 3, reasons) if reasons else None


def reaches_bar(agree: int, n: int, policy: Policy) -> bool:
    return _MILLION * agree >= round(_MILLION * policy.agreement) * n


def is_firm(agree: int, n: int, policy: Policy) -> bool:
    """Whether the exact one-sided 95% lower bound on agreement reaches the bar."""
    return at_least(agree, n, policy.agreement) <= 0.05


def labels_until_firm(agree: int, n: int, policy: Policy) -> int | None:
    """How many more labels, in tens, make it firm at its present rate. None if it is too close."""
    more = range(0, _MOST_LABELS_FORESEEN, 10)
    return next((m for m in more if is_firm(agree + floor(m * agree / n), n + m, policy)), None)


def labels_for_class(size: int, n: int) -> int | None:
    """About how many more labels, in tens, bring a class of `size` among n to the size needed."""
    return ceil((CLASS_SIZE - size) * n / size / 10) * 10 if size else None


def small_class_words(label: str, size: int, n: int) -> str:
    more = labels_for_class(size, n)
    pace = f"about {more:,} more at this rate" if more else "label more"
    return (
        f"{plural(size, f'{label} label')} so far, {CLASS_SIZE} needed: {pace}, "
        f"or add outputs that should {label}."
    )


def excess_unsure(unsure: int, answered: int) -> int:
    """How many unsure items must be resolved to bring them down to a tenth."""
    return max(0, unsure - answered // 10)


def _too_little(sample: Sample, policy: Policy) -> Iterator[str]:
    if sample.labels < policy.min_labels:
        yield (
            f"{plural(sample.labels, 'counted label')} so far, {policy.min_labels} needed: "
            f"label {policy.min_labels - sample.labels} more."
        )
    if lacking := sample.without_verdict - sample.other_model:
        yield (
            f"No verdict from the last {plural(policy.valid_days, 'day')} for "
            f"{plural(lacking, 'labelled item')}: judge or import the rest."
        )
    if sample.other_model:
        yield (
            f"Another model answered for {plural(sample.other_model, 'labelled item')} than for "
            "the rest: judge those again."
        )
    if sample.spot_checked_missing:
        yield (
            f"A judge failed spot checks on {plural(sample.spot_checked_missing, 'output')} that "
            "this one must answer too: name the spot-checked sessions as well."
        )
    if excess := excess_unsure(sample.unsure, sample.answered):
        yield (
            f"{sample.unsure} of the {sample.answered} items answered are unsure, which is over "
            f"10%: resolve at least {excess}."
        )


def _classes(counts: Counts) -> list[tuple[str, int, int]]:
    """Each human answer, how often it was given, and how often the judge gave it too."""
    return [("fail", counts.human_fail, counts.tn), ("pass", counts.human_pass, counts.tp)]


def _small_classes(counts: Counts) -> Iterator[str]:
    for label, size, right in _classes(counts):
        if size < CLASS_SIZE and not (size >= FLAWLESS_CLASS_SIZE and right == size):
            yield small_class_words(label, size, counts.n)


def _doubts(counts: Counts, sample: Sample, policy: Policy) -> Iterator[str]:
    agree, n, rejections = counts.agree, counts.n, sample.earlier_rejections
    if not reaches_bar(agree, n + sample.conflicts, policy):
        yield (
            f"{plural(sample.conflicts, 'unresolved conflict')} between reviewers could change "
            "the outcome: resolve them."
        )
    # Opened labels cannot certify, but looking at bad news must not make it go away.
    if (opened := sample.opened_since) and rejection(counts + opened, policy):
        yield (
            f"With the {plural(opened.n, 'label')} opened since it was first decided on, it would "
            "be rejected: revise it, or label more."
        )
    if sample.reweighted and rejection(sample.reweighted, policy):
        yield PICKED_BY_VERDICT
    if not rules_out_luck(agree, n, rejections, policy):
        more = labels_to_rule_out_luck(agree, n, rejections, policy)
        yield (
            f"{plural(rejections, 'judge has', 'judges have')} failed on this rubric before, so "
            f"this result could be luck: label about {more:,} more."
        )
    if policy.strict and not is_firm(agree, n, policy):
        yield (
            f"The rubric is `strict`, and these labels do not yet show at 95% confidence that "
            f"agreement reaches {percent(policy.agreement)}: label more."
        )


# What people must still label before a judge can be decided on. It depends on no verdict.


class SealedLabels(Struct, frozen=True):
    passes: int
    fails: int
    min_labels: int

    @property
    def total(self) -> int:
        return self.passes + self.fails

    @property
    def rare_class(self) -> tuple[PassFail, int] | None:
        """The answer that is too rare, and its count, once there are enough labels to tell."""
        size = min(self.passes, self.fails)
        if self.total < self.min_labels or size >= CLASS_SIZE:
            return None
        return "fail" if size == self.fails else "pass", size

    @property
    def may_be_enough(self) -> bool:
        """Whether a judge that makes no mistake could be certified on them."""
        return self.total >= self.min_labels and min(self.passes, self.fails) >= FLAWLESS_CLASS_SIZE

    def lacking(self) -> int:
        """About how many more labels are needed. With an empty class, the minimum again."""
        if rare := self.rare_class:
            return labels_for_class(rare[1], self.total) or self.min_labels
        return max(0, self.min_labels - self.total)

    def words(self) -> str:
        """What is lacking, or nothing."""
        if rare := self.rare_class:
            words = small_class_words(*rare, self.total)
            if self.may_be_enough:
                words += f" A judge that gets all {rare[1]} right needs no more."
            return words
        return f"Label {self.lacking():,} more." if self.lacking() else ""
