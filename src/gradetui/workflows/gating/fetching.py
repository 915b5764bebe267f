"""`gate --run-judges`: get the verdicts that are missing, and only those that can matter."""

from collections.abc import Iterator, Sequence
from datetime import date

from gradetui.gate.criteria import Criteria, exactly
from gradetui.gate.outcomes import Tally
from gradetui.gate.rules import assess
from gradetui.store.cards import hashes_by_item
from gradetui.store.rubrics import StoredRubric, active_rubrics
from gradetui.store.verdicts import register_judge, save_replies
from gradetui.verdicts import Reply
from gradetui.workflows.files.rubric_update import update_open_rubric
from gradetui.workflows.gating.evaluator import CriterionEvaluator
from gradetui.workflows.gating.judges import human_labels
from gradetui.workflows.judging.judge import fill_verdicts
from gradetui.workflows.progress import Progress


def fetch_verdicts(
    criteria: Criteria,
    evaluators: Sequence[CriterionEvaluator],
    today: date,
    progress: Progress | None,
) -> Iterator[str]:
    """Yields what the user should know of it."""
    for evaluator in evaluators:
        _keep_heuristic_results(evaluator)
    if failed := [one.criterion.id for one in evaluators if _is_lost(criteria, one, today)]:
        yield f"No judge was run, as {', '.join(failed)} had already failed."
        return
    for evaluator in evaluators:
        file, judge, rubric = evaluator.loaded.judge_file, evaluator.judge, evaluator.rubric
        if not (file and judge and rubric):
            continue
        if file.identity(rubric).fingerprint != judge.fingerprint:
            yield f"'{judge.name}' was not run, as {file.path} is not the judge of that name here."
        elif not evaluator.standing(judge).certified:
            yield f"'{judge.name}' was not run on {rubric.id}, as its verdicts could not count."
        elif stored := _stored_or_added(evaluator):
            keys = _undecided(evaluator, stored)
            done = fill_verdicts(
                evaluator.session, file, rubrics=[stored], items=keys, progress=progress
            )
            if not done.complete:
                why = done.stopped or "some calls got no reply"
                yield f"'{judge.name}' did not finish {rubric.id}: {why.rstrip('.')}. Run it again."
            if evaluator.session.path is None:
                yield "The run is a file, so the verdicts were not kept. A session keeps them."


def _is_lost(criteria: Criteria, evaluator: CriterionEvaluator, today: date) -> bool:
    """Whether a check has failed so that no verdict can open the gate."""
    if evaluator.loaded.check is None:
        return False
    result = assess(criteria, evaluator.criterion, evaluator.evidence(), today)
    # Counted afresh, as the status of an unapproved criterion is unknown whatever its counts.
    whole = Tally(result.passed, result.failed, result.unknown)
    parts = [whole, *result.slices] if result.every_slice else [whole]
    return result.blocks and any(one.against(exactly(result.threshold)) == "fail" for one in parts)


def _undecided(evaluator: CriterionEvaluator, stored: StoredRubric) -> list[int]:
    labelled = {key for key, word in human_labels(evaluator.session, stored).items() if word.label}
    exact = not evaluator.criterion.heuristic
    return [
        row.key
        for row, checked in zip(evaluator.rows, evaluator.checked, strict=True)
        if row.key is not None and not row.gap and row.key not in labelled
        if not (exact and checked.verdict == "fail")
    ]


def _stored_or_added(evaluator: CriterionEvaluator) -> StoredRubric | None:
    """A rubric that is new to the session is added. Rewording one is left to `import rubric`."""
    rubric, session = evaluator.rubric, evaluator.session
    if rubric and not evaluator.stored() and any(row.key and not row.gap for row in evaluator.rows):
        in_use = {stored.rubric.id for stored in active_rubrics(session)}
        if rubric.id not in in_use:
            update_open_rubric(session, rubric)
    return evaluator.stored()


def _keep_heuristic_results(evaluator: CriterionEvaluator) -> None:
    """As the verdicts of a judge named after the criterion, which `calibrate` can then score.

    People label all that the rubric covers, so this goes beyond the cases that decide.
    """
    judge, check, session = evaluator.heuristic, evaluator.loaded.check, evaluator.session
    if not (judge and check and session.path) or check.check.metric:
        return
    if (stored := _stored_or_added(evaluator)) is None:
        return
    items = evaluator.run.items | {
        row.key: row.item for row in evaluator.rows if row.key is not None
    }
    keys = [key for key in hashes_by_item(session, stored) if key in items]
    mapping = session.setting("mapping", {})
    outcomes = check.run([items[key] for key in keys], mapping, evaluator.run.searchable)
    if not isinstance(outcomes, str):
        replies = [Reply(verdict=one.verdict, reason=one.reason) for one in outcomes]
        with session.write():
            stored_judge = register_judge(session, stored, judge)
            save_replies(session, stored, stored_judge, zip(keys, replies, strict=True))
