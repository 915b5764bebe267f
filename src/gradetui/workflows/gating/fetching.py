"""`gate --run-judges`: get the verdicts that are missing, and only those that can matter."""

from collections.abc import Iterator, Sequence
from datetime import date

from gradetui.gate.criteria import Criteria, exactly
from gradetui.gate.outcomes import Tally
from gradetui.gate.rules import assess
from gradetui.store.cards import content_by_item
from gradetui.store.rubrics import HeldRubric, active_rubrics
from gradetui.store.verdicts import register_judge, save_replies
from gradetui.verdicts import Reply
from gradetui.workflows.files.rubric_update import update_open_rubric
from gradetui.workflows.gating.inquiry import Inquiry
from gradetui.workflows.gating.judges import last_words
from gradetui.workflows.judging.judge import fill_verdicts
from gradetui.workflows.troubles import Progress


def fetch_verdicts(
    criteria: Criteria, inquiries: Sequence[Inquiry], today: date, progress: Progress | None
) -> Iterator[str]:
    """Yields what the user should know of it."""
    for inquiry in inquiries:
        _keep_heuristic_results(inquiry)
    if failed := [one.criterion.id for one in inquiries if _is_lost(criteria, one, today)]:
        yield f"No judge was run, as {', '.join(failed)} had already failed."
        return
    for inquiry in inquiries:
        file, judge, rubric = inquiry.loaded.judge_file, inquiry.judge, inquiry.rubric
        if not (file and judge and rubric):
            continue
        if file.identity(rubric).fingerprint != judge.fingerprint:
            yield f"'{judge.name}' was not run, as {file.path} is not the judge of that name here."
        elif not inquiry.standing(judge).certified:
            yield f"'{judge.name}' was not run on {rubric.id}, as its verdicts could not count."
        elif held := _held_or_added(inquiry):
            keys = _undecided(inquiry, held)
            done = fill_verdicts(
                inquiry.session, file, rubrics=[held], items=keys, progress=progress
            )
            if not done.complete:
                why = done.stopped or "some calls got no reply"
                yield f"'{judge.name}' did not finish {rubric.id}: {why.rstrip('.')}. Run it again."
            if inquiry.session.path is None:
                yield "The run is a file, so the verdicts were not kept. A session keeps them."


def _is_lost(criteria: Criteria, inquiry: Inquiry, today: date) -> bool:
    """Whether a check has failed so that no verdict can open the gate."""
    if inquiry.loaded.check is None:
        return False
    result = assess(criteria, inquiry.criterion, inquiry.evidence(), today)
    # Counted afresh, as the status of an unapproved criterion is unknown whatever its counts.
    whole = Tally(result.passed, result.failed, result.unknown)
    parts = [whole, *result.slices] if result.every_slice else [whole]
    return result.blocks and any(one.against(exactly(result.threshold)) == "fail" for one in parts)


def _undecided(inquiry: Inquiry, held: HeldRubric) -> list[int]:
    labelled = {key for key, word in last_words(inquiry.session, held).items() if word.label}
    exact = not inquiry.criterion.heuristic
    return [
        row.key
        for row, checked in zip(inquiry.rows, inquiry.checked, strict=True)
        if row.key is not None and not row.gap and row.key not in labelled
        if not (exact and checked.verdict == "fail")
    ]


def _held_or_added(inquiry: Inquiry) -> HeldRubric | None:
    """A rubric that is new to the session is added. Rewording one is left to `import rubric`."""
    rubric, session = inquiry.rubric, inquiry.session
    if rubric and not inquiry.held() and any(row.key and not row.gap for row in inquiry.rows):
        in_use = {held.rubric.id for held in active_rubrics(session)}
        if rubric.id not in in_use:
            update_open_rubric(session, rubric)
    return inquiry.held()


def _keep_heuristic_results(inquiry: Inquiry) -> None:
    """As the verdicts of a judge named after the criterion, which `calibrate` can then score.

    People label all that the rubric covers, so this goes beyond the cases that decide.
    """
    judge, check, session = inquiry.heuristic, inquiry.loaded.check, inquiry.session
    if not (judge and check and session.path) or check.check.metric:
        return
    if (held := _held_or_added(inquiry)) is None:
        return
    items = inquiry.run.items | {row.key: row.item for row in inquiry.rows if row.key is not None}
    keys = [key for key in content_by_item(session, held) if key in items]
    mapping = session.setting("mapping", {})
    outcomes = check.run([items[key] for key in keys], mapping, inquiry.run.searchable)
    if not isinstance(outcomes, str):
        replies = [Reply(verdict=one.verdict, reason=one.reason) for one in outcomes]
        with session.write():
            stored = register_judge(session, held, judge)
            save_replies(session, held, stored, zip(keys, replies, strict=True))
