"""`gate --run-judges`: get the verdicts that are missing, from the cache or else from the judge."""

from collections.abc import Iterator
from contextlib import ExitStack

from gradetui.files.rubric_update import update_open_rubric
from gradetui.gate.checks.runner import CheckRunner
from gradetui.gate.checks.subject import PreparedItem
from gradetui.gate.evaluator import RubricEvaluator, answering_model, rubric_evaluators
from gradetui.gate.run import Run
from gradetui.judging.judge import fill_verdicts
from gradetui.judging.plan import JudgeOptions
from gradetui.judging.threads import Progress
from gradetui.model.paging import in_pages, keyed_item_size
from gradetui.model.verdicts import Reply
from gradetui.store.cards import hashes_by_item
from gradetui.store.rubrics import SessionRubric, active_rubrics
from gradetui.store.verdicts import register_judge, save_replies


def fetch_verdicts(run: Run, progress: Progress | None) -> Iterator[str]:
    """Yields warnings for the report."""
    for evaluator in rubric_evaluators(run):
        _store_heuristic_results(evaluator)
        if warning := _run_judge(evaluator, progress):
            yield warning


def _run_judge(evaluator: RubricEvaluator, progress: Progress | None) -> str | None:
    """Outputs that failed a check or have a label are judged too: one run shows every problem."""
    file, rubric, judge = evaluator.loaded.judge_file, evaluator.rubric, evaluator.judge
    if not (file and judge):
        return None
    if file.identity(rubric).fingerprint != judge.fingerprint:
        return f"'{judge.name}' was not run, as {file.path} has changed since it judged this run."
    verification, standing = evaluator.verify(judge)
    is_wanted = verification.valid or not evaluator.criterion.required
    if not is_wanted or evaluator.own_model_risk(standing):
        return f"'{judge.name}' was not run on {rubric.id}, as its verdicts could not count."
    keys = set(evaluator.checked) - evaluator.run.blank
    if not keys or (session_rubric := _rubric_in_session(evaluator)) is None:
        return None
    options = JudgeOptions(answered_by=answering_model(standing))
    done = fill_verdicts(
        evaluator.session, file, options, rubrics=[session_rubric], items=keys, progress=progress
    )
    if any(result.calls_left for result in done.rubrics):
        causes = [failure.cause for result in done.rubrics for failure in result.failures]
        why = "; ".join([(done.stopped or "some calls got no reply").rstrip("."), *causes])
        return f"'{judge.name}' did not finish {rubric.id}: {why}. Run it again."
    return None


def _rubric_in_session(evaluator: RubricEvaluator) -> SessionRubric | None:
    """A rubric that is new to the session is added. Rewording one is left to `import rubric`."""
    rubric, session = evaluator.rubric, evaluator.session
    in_use = {session_rubric.rubric.id for session_rubric in active_rubrics(session)}
    if evaluator.checked and not (evaluator.session_rubric() or rubric.id in in_use):
        update_open_rubric(session, rubric)
    return evaluator.session_rubric()


def _store_heuristic_results(evaluator: RubricEvaluator) -> None:
    """As the verdicts of a judge named after the criterion, which `calibrate` can then score.

    People label all that the rubric covers, so this goes beyond the cases that decide.
    """
    judge, check, run = evaluator.heuristic, evaluator.loaded.check, evaluator.run
    if not (judge and check and run.source.saved) or check.check.metric:
        return
    if (session_rubric := _rubric_in_session(evaluator)) is None:
        return
    covered, replies = hashes_by_item(session_rubric), {}
    with ExitStack() as stack:
        runner = CheckRunner(check, stack, run.source.mapping)
        if runner.wrong_example():
            return
        for page in in_pages(run.source.items(), runner.page_size, keyed_item_size):
            items = {key: PreparedItem(run.with_case(item)) for key, item in page if key in covered}
            for key, outcome in zip(items, runner.run([*items.values()]), strict=True):
                replies[key] = Reply(verdict=outcome.verdict, reason=outcome.reason)
    with evaluator.session.write():
        save_replies(session_rubric, register_judge(session_rubric, judge), replies.items())
