"""One revision for each kind of judge: guidelines, a grader's threshold, or --pass-if."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from gradetui.align.calls import AlignCalls
from gradetui.align.cutoff import far_on_the_wrong_side, fit_cutoff, with_cutoff
from gradetui.align.guidelines import GuidelineSearch
from gradetui.align.scoring import OpenedCase, Replies, Trial, flips_between
from gradetui.errors import InputError
from gradetui.judging.grader_source import Grader
from gradetui.judging.judge_file import JudgeFile, LoadedJudge, read_judge
from gradetui.judging.llm.judge import ExpertAnswer, Llm
from gradetui.judging.llm.model import LanguageModel
from gradetui.model.files import atomic_path
from gradetui.model.rubric import Rubric
from gradetui.model.rubric_file import yaml_text
from gradetui.model.verdicts import DatedReply, Judge
from gradetui.model.yaml_files import read_struct

_HEADER = "# Revised by `gradetui align`. Edit it freely, then run `judge` and `calibrate`.\n"


class Revision(Struct, kw_only=True):
    """With neither an engine nor a cut-off, nothing helped, and the replies are as they were."""

    replies: Replies
    trials: list[Trial]
    doubted: set[str]
    engine: Llm | Grader | None = None  # an imported judge has none
    cutoff: str | None = None
    questions: dict[str, list[str]] = {}
    refused: int = 0


def revise_guidelines(
    judge: Llm,
    writer: LanguageModel,
    answers: Sequence[ExpertAnswer],
    rubric: Rubric,
    cases: Sequence[OpenedCase],
    replies: Replies,
    calls: AlignCalls,
) -> Revision:
    """An expert's answers are kept whatever their trial shows, since people are the standard."""
    by_question = {answer.question: answer for answer in (*judge.expert_answers, *answers)}
    informed, trials = replace(judge, expert_answers=tuple(by_question.values())), []
    if informed != judge:
        before, replies = replies, calls.ask_judge(informed, cases)
        flips = flips_between(cases, before, replies)
        trials = [Trial.of("answers", " ".join(map(str, answers)), len(cases), flips, kept=True)]
    ask_writer = partial(calls.ask_writer, writer)
    search = GuidelineSearch(rubric, informed, cases, replies, ask_writer, calls.ask_judge).run()
    revised = replace(informed, guidelines=search.guidelines)
    return Revision(
        replies=search.replies,
        trials=trials + search.trials,
        doubted=search.doubted,
        engine=revised if revised != judge else None,
        questions=search.questions,
        refused=search.refused,
    )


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
        replies=replies, trials=fit.trials, doubted=far_on_the_wrong_side(cases, replies, ">=")
    )
    if fit.rule is None:
        return unchanged
    engine = replace(grader, threshold=fit.rule.bound)
    after = with_cutoff(cases, replies, fit.rule, vetoed)
    # A stored fail may be the grader's own False, which only the grader can tell.
    lifted = {key for key in after if after[key].verdict == "pass" != replies[key].verdict}
    asked = calls.ask_judge(engine, [case for case in cases if case.content_hash in lifted])
    after = {**after, **asked}
    if not flips_between(cases, replies, after).helps:
        return replace(unchanged, trials=[replace(trial, kept=False) for trial in fit.trials])
    derived = {key for key, reply in after.items() if reply.verdict != "unknown"} - lifted
    calls.remember(engine, cases, {key: DatedReply(after[key], scored[key].at) for key in derived})
    return replace(unchanged, replies=after, engine=engine, cutoff=str(fit.rule))


def revise_pass_if(judge: Judge, cases: Sequence[OpenedCase], replies: Replies) -> Revision:
    sign = _passing_side(judge, replies)
    fit = fit_cutoff(cases, replies, sign, set())
    return Revision(
        replies=with_cutoff(cases, replies, fit.rule, set()) if fit.rule else replies,
        trials=fit.trials,
        doubted=far_on_the_wrong_side(cases, replies, sign),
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


def write_revised_judge(original: Path, out: Path, engine: Llm | Grader, rubric: Rubric) -> None:
    """The file appears only if it reads back as the very judge that was tested."""
    revised = LoadedJudge(out.stem, out, engine)
    fields = msgspec.to_builtins(read_struct(original, JudgeFile))
    fields |= {"name": revised.name, "prompt": (fields["prompt"] or "").strip() or None}
    if isinstance(engine, Llm):
        fields["expert_answers"] = list(engine.expert_answers) or None
        fields["guidelines"] = list(engine.guidelines) or None
    else:
        fields["threshold"] = engine.threshold
    text = _HEADER + yaml_text({key: value for key, value in fields.items() if value is not None})
    with atomic_path(out, overwrite=False) as draft:
        draft.write_bytes(text.encode())
        try:
            is_same = read_judge(draft).identity(rubric) == revised.identity(rubric)
        except InputError:
            is_same = False
        if not is_same:
            raise InputError(
                f"from there, the paths in {original} would not lead to the same files.",
                f"Give --out a name in {original.parent}. No call will be paid for twice.",
                file=out,
            )
