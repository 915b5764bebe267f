"""Fitting the cut-off of a judge that gives scores. No model is asked."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from msgspec import Struct
from msgspec.structs import replace

from gradetui.align.scoring import OpenedCase, Replies, Trial, both_splits, flips_between
from gradetui.files.tables.answer_rows import PassIf


class CutoffFit(Struct):
    rule: PassIf | None  # None if no cut-off helped
    trials: list[Trial]


def fit_cutoff(
    cases: Sequence[OpenedCase], replies: Replies, sign: str, only_tighten: set[str]
) -> CutoffFit:
    """Fit each half and test on the other. If that helps, fit all the cases.

    `only_tighten` has the content hashes that fail whatever their score.
    """
    held_out = dict(replies)
    for shown, unshown in both_splits(cases, replies):
        if rule := _best_rule(shown, replies, sign, only_tighten):
            held_out |= with_cutoff(unshown, replies, rule, only_tighten)
    flips = flips_between(cases, replies, held_out)
    if (rule := _best_rule(cases, replies, sign, only_tighten)) is None:
        return CutoffFit(None, [])
    trial = Trial.of("cut-off", f"Scores {rule} pass.", len(cases), flips, kept=flips.helps)
    return CutoffFit(rule if flips.helps else None, [trial])


def with_cutoff(
    cases: Sequence[OpenedCase], replies: Replies, rule: PassIf, only_tighten: set[str]
) -> Replies:
    decided = {}
    for key in (case.content_hash for case in cases):
        reply = replies[key]
        if reply.score is not None and key not in only_tighten:
            reply = replace(reply, verdict=rule.decide(reply.score))
        decided[key] = reply
    return decided


def _best_rule(
    cases: Sequence[OpenedCase], replies: Replies, sign: str, only_tighten: set[str]
) -> PassIf | None:
    """Of the cut-offs that help most, the middle one."""
    scores = sorted({s for case in cases if (s := replies[case.content_hash].score) is not None})
    gains = {}
    for low, high in pairwise(scores):
        rule = PassIf(sign, _roundest_between(low, high))
        flips = flips_between(cases, replies, with_cutoff(cases, replies, rule, only_tighten))
        if flips.helps:
            gains[rule] = flips.gain
    most = max(gains.values(), default=0)
    best = [rule for rule, gain in gains.items() if gain == most]
    return best[len(best) // 2] if best else None


def _roundest_between(low: float, high: float) -> float:
    """A number near the middle, with few digits, that is equal to neither."""
    middle, margin = (low + high) / 2, (high - low) / 4
    rounded = (round(middle, digits) for digits in range(17))
    return next((number for number in rounded if abs(number - middle) <= margin), middle)


def far_on_the_wrong_side(cases: Sequence[OpenedCase], replies: Replies, sign: str) -> set[str]:
    """Content hashes of the cases that score beyond the median of the other label."""
    direction = 1 if sign == ">=" else -1
    scored = [
        (case, direction * score)
        for case in cases
        if (score := replies[case.content_hash].score) is not None
    ]
    passes, fails = (
        [score for case, score in scored if case.label == label] for label in ("pass", "fail")
    )
    if not (passes and fails):
        return set()
    high, low = median(passes), median(fails)
    return {
        case.content_hash
        for case, score in scored
        if (score >= high if case.label == "fail" else score <= low)
    }
