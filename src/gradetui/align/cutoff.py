"""Fitting the cut-off of a judge that gives scores."""

from collections.abc import Container, Iterable, Mapping
from itertools import pairwise
from statistics import fmean, median

from msgspec.structs import replace

from gradetui.align.calls import AlignCalls
from gradetui.align.scoring import OpenedCase, Replies, Revision, both_splits, flips_between
from gradetui.files.tables.answer_rows import PassIf
from gradetui.judging.grader_source import Grader
from gradetui.model.verdicts import DatedReply, Judge


def revise_threshold(
    grader: Grader, stored: Mapping[OpenedCase, DatedReply], calls: AlignCalls
) -> Revision:
    """A grader that returns False fails an item whatever its score."""
    old, before = grader.threshold, {case: dated.reply for case, dated in stored.items()}
    vetoed = {
        case
        for case, score in _scores(before).items()
        if before[case].verdict == "fail" and (old is None or score >= old)
    }
    fit = fit_cutoff(before, ">=", vetoed)
    if fit.cutoff is None:
        return fit
    engine = replace(grader, threshold=fit.cutoff.bound)
    # A stored fail may be the grader's own False, which only the grader can tell.
    lifted = [
        case for case in before if fit.replies[case].verdict == "pass" != before[case].verdict
    ]
    after = fit.replies | calls.ask_judge(engine, lifted)
    if not flips_between(before, after).helps:
        return Revision(before, [replace(trial, kept=False) for trial in fit.trials], fit.doubted)
    derived = _scores(after).keys() - lifted  # only a score tells what a threshold would decide
    calls.remember(engine, {case: DatedReply(after[case], stored[case].at) for case in derived})
    return replace(fit, replies=after, engine=engine)


def passing_side(judge: Judge, replies: Replies) -> str:
    """Whether high or low scores pass, by its --pass-if or else by its own verdicts."""
    if (sign := str(judge.parts.get("pass_if"))[0]) in "<>":
        return f"{sign}="
    passes, fails = (
        [score for case, score in _scores(replies).items() if replies[case].verdict == side]
        for side in ("pass", "fail")
    )
    return "<=" if passes and fails and fmean(passes) < fmean(fails) else ">="


def fit_cutoff(replies: Replies, sign: str, vetoed: Container[OpenedCase] = ()) -> Revision:
    """Fit each half and test on the other. If that helps, fit all the cases."""
    scores = _scores(replies)

    def decided_by(rule: PassIf, cases: Iterable[OpenedCase]) -> Replies:
        free = (case for case in cases if case in scores and case not in vetoed)
        return {case: replace(replies[case], verdict=rule.decide(scores[case])) for case in free}

    def best_rule(cases: list[OpenedCase]) -> PassIf | None:
        """Of the cut-offs that help most, the middle one."""
        gains = {}
        for low, high in pairwise(sorted({scores[case] for case in cases if case in scores})):
            rule = PassIf(sign, _roundest_between(low, high))
            if (flips := flips_between(replies, decided_by(rule, cases))).helps:
                gains[rule] = flips.gain
        most = max(gains.values(), default=0)
        best = [rule for rule, gain in gains.items() if gain == most]
        return best[len(best) // 2] if best else None

    held_out = dict(replies)
    for shown, unshown in both_splits(replies):
        if rule := best_rule(shown):
            held_out |= decided_by(rule, unshown)
    revision = Revision(replies, [], _far_on_the_wrong_side(scores, sign))
    if rule := best_rule(list(replies)):
        trial = flips_between(replies, held_out).as_trial("cut-off", f"Scores {rule} pass.")
        revision.trials.append(trial)
        if trial.kept:
            return replace(revision, replies=replies | decided_by(rule, replies), cutoff=rule)
    return revision


def _scores(replies: Replies) -> dict[OpenedCase, float]:
    return {case: reply.score for case, reply in replies.items() if reply.score is not None}


def _roundest_between(low: float, high: float) -> float:
    """A number near the middle, with few digits, that is equal to neither."""
    middle, margin = (low + high) / 2, (high - low) / 4
    rounded = (round(middle, digits) for digits in range(17))
    return next((number for number in rounded if abs(number - middle) <= margin), middle)


def _far_on_the_wrong_side(scores: Mapping[OpenedCase, float], sign: str) -> set[OpenedCase]:
    """The cases that score beyond the median of the other label."""
    merit = {case: score if sign == ">=" else -score for case, score in scores.items()}
    passes, fails = ([case for case in merit if case.label == side] for side in ("pass", "fail"))
    if not (passes and fails):
        return set()
    high, low = (median(merit[case] for case in side) for side in (passes, fails))
    too_good = {case for case in fails if merit[case] >= high}
    return too_good.union(case for case in passes if merit[case] <= low)
