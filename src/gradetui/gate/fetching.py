"""`gate --run-judges`: get the verdicts that are missing, and only those that can matter."""

from collections.abc import Iterator, Sequence

from gradetui.files.rubric_update import update_open_rubric
from gradetui.gate.checks.batch import Page
from gradetui.gate.checks.runner import CheckRunner
from gradetui.gate.criteria import exactly
from gradetui.gate.evaluator import CriterionEvaluator, own_model_risk
from gradetui.gate.outcomes import Tally
from gradetui.gate.rules import RunContext, assess
from gradetui.judging.judge import fill_verdicts
from gradetui.judging.plan import JudgeOptions
from gradetui.judging.threads import Progress
from gradetui.model.verdicts import Reply
from gradetui.store.cards import hashes_by_item
from gradetui.store.rubrics import SessionRubric, active_rubrics
from gradetui.store.verdicts import register_judge, save_replies


def fetch_verdicts(
    evaluators: Sequence[CriterionEvaluator], context: RunContext, progress: Progress | None
) -> Iterator[str]:
    """Yields warnings for the report."""
    for evaluator in evaluators:
        _store_heuristic_results(evaluator)
    if failed := [one.criterion.id for one in evaluators if _has_failed(one, context)]:
        yield f"No judge was run, as {', '.join(failed)} had already failed."
        return
    for evaluator in evaluators:
        file, rubric = evaluator.loaded.judge_file, evaluator.rubric
        if not (file and rubric and (judge := evaluator.judge)):
            continue
        if file.identity(rubric).fingerprint != judge.fingerprint:
            yield f"'{judge.name}' was not run, as {file.path} is not the judge of that name here."
        elif not (verified := evaluator.verify(judge)) or own_model_risk(evaluator.run, judge):
            yield f"'{judge.name}' was not run on {rubric.id}, as its verdicts could not count."
        elif stored := _stored_or_added(evaluator):
            record = verified.record
            options = JudgeOptions(answered_by=record.answered_by if record else None)
            keys = _undecided(evaluator)
            done = fill_verdicts(
                evaluator.session, file, options, rubrics=[stored], items=keys, progress=progress
            )
            if not done.complete:
                why = done.stopped or "some calls got no reply"
                yield f"'{judge.name}' did not finish {rubric.id}: {why.rstrip('.')}. Run it again."
            if evaluator.session.path is None:
                yield "The run is a file, so the verdicts were not kept. A session keeps them."


def _has_failed(evaluator: CriterionEvaluator, context: RunContext) -> bool:
    """Whether a check has failed so that no verdict can open the gate."""
    if evaluator.loaded.check is None:
        return False
    result = assess(evaluator.criterion, evaluator.evidence(), context)
    whole = Tally(result.passed, result.failed, result.unknown)
    parts = [whole, *result.slices] if result.every_slice else [whole]
    return result.blocks and any(one.against(exactly(result.threshold)) == "fail" for one in parts)


def _undecided(evaluator: CriterionEvaluator) -> list[int]:
    """Labelled outputs are judged too, or people's labels could never overrule the judge."""
    exact = not evaluator.criterion.heuristic
    return [
        row.key
        for row, gap, checked in zip(evaluator.rows, evaluator.gaps, evaluator.checked, strict=True)
        if row.key is not None and not gap and not (exact and checked.verdict == "fail")
    ]


def _stored_or_added(evaluator: CriterionEvaluator) -> SessionRubric | None:
    """A rubric that is new to the session is added. Rewording one is left to `import rubric`."""
    rubric, session = evaluator.rubric, evaluator.session
    if rubric and not evaluator.session_rubric() and not all(evaluator.gaps):
        in_use = {session_rubric.rubric.id for session_rubric in active_rubrics(session)}
        if rubric.id not in in_use:
            update_open_rubric(session, rubric)
    return evaluator.session_rubric()


def _store_heuristic_results(evaluator: CriterionEvaluator) -> None:
    """As the verdicts of a judge named after the criterion, which `calibrate` can then score.

    People label all that the rubric covers, so this goes beyond the cases that decide.
    """
    judge, check, run = evaluator.heuristic, evaluator.loaded.check, evaluator.run
    if not (judge and check and (session := run.source.saved)) or check.check.metric:
        return
    if (session_rubric := _stored_or_added(evaluator)) is None:
        return
    covered, replies = hashes_by_item(session_rubric), {}
    with CheckRunner(check, run.source.mapping) as runner:
        if runner.problem:
            return
        for page in run.source.pages():
            items = {key: run.with_case(item)[0] for key, item in page if key in covered}
            for key, outcome in zip(items, runner.run(Page(items.values())), strict=True):
                replies[key] = Reply(verdict=outcome.verdict, reason=outcome.reason)
    with session.write():
        save_replies(session_rubric, register_judge(session_rubric, judge), replies.items())
