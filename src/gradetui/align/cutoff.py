"""Fitting the cut-off of a judge that gives scores."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from statistics import fmean, median

from msgspec import Struct
from msgspec.structs import replace

from gradetui.align.calls import AlignCalls
from gradetui.align.scoring import OpenedCase, Replies, Revision, Trial, both_splits, flips_between
from gradetui.files.tables.answer_rows import PassIf
from gradetui.judging.grader_source import Grader
from gradetui.model.verdicts import DatedReply, Judge


class CutoffFit(Struct):
    rule: PassIf | None  # None if no cut-off helped
    trials: list[Trial]


def revise_threshold(
    grader: Grader,
    cases: Sequence[OpenedCase],
    scored: Mapping[str, DatedReply],
    calls: AlignCalls,
) -> Revision:
    """A grader that returns False fails an item whatever its score."""
    old, replies = grader.threshold, {key: dated.reply for key, dated in scored.items()}
    vetoed = {
        key
        for key, reply in replies.items()
        if reply.verdict == "fail" and (old is None or reply.score is None or reply.score >= old)
    }
    fit = fit_cutoff(cases, replies, ">=", vetoed)
    unchanged = Revision(
        replies=replies, trials=fit.trials, doubted=_far_on_the_wrong_side(cases, replies, ">=")
    )
    if fit.rule is None:
        return unchanged
    engine = replace(grader, threshold=fit.rule.bound)
    after = _with_cutoff(cases, replies, fit.rule, vetoed)
    # A stored fail may be the grader's own False, which only the grader can tell.
    lifted = {key for key in after if after[key].verdict == "pass" != replies[key].verdict}
    asked = calls.ask_judge(engine, [case for case in cases if case.content_hash in lifted])
    after = {**after, **asked}
    if not flips_between(cases, replies, after).helps:
        return replace(unchanged, trials=[replace(trial, kept=False) for trial in fit.trials])
    # Only a score tells what a threshold would make of a reply.
    derived = {key for key, reply in after.items() if reply.score is not None} - lifted
    calls.remember(engine, cases, {key: DatedReply(after[key], scored[key].at) for key in derived})
    return replace(unchanged, replies=after, engine=engine, cutoff=str(fit.rule))


def revise_pass_if(judge: Judge, cases: Sequence[OpenedCase], replies: Replies) -> Revision:
    sign = _passing_side(judge, replies)
    fit = fit_cutoff(cases, replies, sign, set())
    return Revision(
        replies=_with_cutoff(cases, replies, fit.rule, set()) if fit.rule else replies,
        trials=fit.trials,
        doubted=_far_on_the_wrong_side(cases, replies, sign),
        cutoff=str(fit.rule) if fit.rule else None,
    )


def _passing_side(judge: Judge, replies: Replies) -> str:
    """Whether high or low scores pass, by its --pass-if or else by its own verdicts."""
    if (sign := str(judge.parts.get("pass_if"))[0]) in "<>":
        return f"{sign}="
    scored = [(reply.verdict, reply.score) for reply in replies.values() if reply.score is not None]
    passes, fails = (
        [score for verdict, score in scored if verdict == side] for side in ("pass", "fail")
    )
    return "<=" if passes and fails and fmean(passes) < fmean(fails) else ">="


def fit_cutoff(
    cases: Sequence[OpenedCase], replies: Replies, sign: str, vetoed: set[str]
) -> CutoffFit:
    """Fit each half and test on the other. If that helps, fit all the cases.

    `vetoed` has the content hashes that fail whatever their score.
    """
    held_out = dict(replies)
    for shown, unshown in both_splits(cases, replies):
        if rule := _best_rule(shown, replies, sign, vetoed):
            held_out |= _with_cutoff(unshown, replies, rule, vetoed)
    flips = flips_between(cases, replies, held_out)
    if (rule := _best_rule(cases, replies, sign, vetoed)) is None:
        return CutoffFit(None, [])
    trial = Trial.of("cut-off", f"Scores {rule} pass.", len(cases), flips, kept=flips.helps)
    return CutoffFit(rule if flips.helps else None, [trial])


def _with_cutoff(
    cases: Sequence[OpenedCase], replies: Replies, rule: PassIf, vetoed: set[str]
) -> Replies:
    decided = {}
    for key in (case.content_hash for case in cases):
        reply = replies[key]
        if reply.score is not None and key not in vetoed:
            reply = replace(reply, verdict=rule.decide(reply.score))
        decided[key] = reply
    return decided


def _best_rule(
    cases: Sequence[OpenedCase], replies: Replies, sign: str, vetoed: set[str]
) -> PassIf | None:
    """Of the cut-offs that help most, the middle one."""
    scores = sorted({s for case in cases if (s := replies[case.content_hash].score) is not None})
    gains = {}
    for low, high in pairwise(scores):
        rule = PassIf(sign, _roundest_between(low, high))
        flips = flips_between(cases, replies, _with_cutoff(cases, replies, rule, vetoed))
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


def _far_on_the_wrong_side(cases: Sequence[OpenedCase], replies: Replies, sign: str) -> set[str]:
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
