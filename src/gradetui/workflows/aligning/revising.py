"""One revision for each kind of judge: guidelines, a grader's threshold, or --pass-if."""

from collections.abc import Sequence
from functools import partial
from statistics import fmean

from msgspec import Struct
from msgspec.structs import replace

from gradetui.formats.judge_file import LoadedJudge
from gradetui.judges.grader_source import Grader
from gradetui.judges.llm.judge import Llm
from gradetui.judges.llm.model import LanguageModel
from gradetui.rubric import Rubric
from gradetui.verdicts import Judge
from gradetui.workflows.aligning.calls import AlignCalls
from gradetui.workflows.aligning.cutoff import far_on_the_wrong_side, fit_cutoff, with_cutoff
from gradetui.workflows.aligning.guidelines import GuidelineSearch, HeldOutTest
from gradetui.workflows.aligning.scoring import OpenedCase, Replies


class RevisedJudge(Struct, kw_only=True):
    """With no `identity`, nothing helped, and the replies are the unrevised judge's."""

    replies: Replies
    tests: list[HeldOutTest]
    doubted: set[str]
    identity: Judge | None = None
    engine: Llm | Grader | None = None  # an imported judge has none
    cutoff: str | None = None
    discarded: int = 0


def revise_guidelines(
    judge: LoadedJudge,
    writer: LanguageModel,
    rubric: Rubric,
    cases: Sequence[OpenedCase],
    replies: Replies,
    calls: AlignCalls,
) -> RevisedJudge:
    """`judge` has the new name."""
    llm = judge.engine
    assert isinstance(llm, Llm)
    ask_writer = partial(calls.ask_writer, writer)
    learnt = GuidelineSearch(rubric, llm, cases, replies, ask_writer, calls.ask_judge).run()
    revised = RevisedJudge(
        replies=learnt.replies,
        tests=learnt.tests,
        doubted=learnt.doubted,
        discarded=learnt.discarded,
    )
    if learnt.guidelines != llm.guidelines:
        revised.engine = replace(llm, guidelines=learnt.guidelines)
        revised.identity = replace(judge, engine=revised.engine).identity(rubric)
    return revised


def revise_threshold(
    judge: LoadedJudge,
    rubric: Rubric,
    cases: Sequence[OpenedCase],
    replies: Replies,
    calls: AlignCalls,
) -> RevisedJudge:
    """`judge` has the new name. A grader that returns False fails an item whatever its score."""
    grader = judge.engine
    assert isinstance(grader, Grader)
    old = grader.threshold
    failed = {
        key
        for key, reply in replies.items()
        if reply.verdict == "fail" and (old is None or reply.score is None or reply.score >= old)
    }
    fit = fit_cutoff(cases, replies, ">=", failed)
    doubted = far_on_the_wrong_side(cases, replies, ">=")
    if fit.rule is None:
        return RevisedJudge(replies=replies, tests=[fit.test], doubted=doubted)
    engine = replace(grader, threshold=fit.rule.bound)
    identity = replace(judge, engine=engine).identity(rubric)
    after = with_cutoff(cases, replies, fit.rule, failed)
    # A stored fail may be the grader's own False, which only the grader can tell.
    lifted = [key for key, one in after.items() if one.verdict == "pass" != replies[key].verdict]
    return RevisedJudge(
        replies={**after, **calls.ask_grader(engine, identity, lifted)},
        tests=[fit.test],
        doubted=doubted,
        identity=identity,
        engine=engine,
        cutoff=str(fit.rule),
    )


def revise_pass_if(judge: Judge, cases: Sequence[OpenedCase], replies: Replies) -> RevisedJudge:
    sign = _passing_side(judge, replies)
    fit = fit_cutoff(cases, replies, sign, set())
    doubted = far_on_the_wrong_side(cases, replies, sign)
    if fit.rule is None:
        return RevisedJudge(replies=replies, tests=[fit.test], doubted=doubted)
    return RevisedJudge(
        replies=with_cutoff(cases, replies, fit.rule, set()),
        tests=[fit.test],
        doubted=doubted,
        identity=replace(judge, parts=judge.parts | {"pass_if": str(fit.rule)}),
        cutoff=str(fit.rule),
    )


def _passing_side(judge: Judge, replies: Replies) -> str:
    """Whether high or low scores pass, by its --pass-if or else by its own verdicts."""
    if (sign := str(judge.parts.get("pass_if"))[0]) in "<>":
        return f"{sign}="
    passes, fails = (
        [one.score for one in replies.values() if one.verdict == verdict and one.score is not None]
        for verdict in ("pass", "fail")
    )
    return "<=" if passes and fails and fmean(passes) < fmean(fails) else ">="
