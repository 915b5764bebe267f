"""The blind queue that gives people the last word on a judge's fails."""

from collections.abc import Iterable

from gradetui.errors import InputError, suggest
from gradetui.hashing import place_in_order
from gradetui.store.cards import hashes_by_item
from gradetui.store.rubrics import StoredRubric
from gradetui.store.session import Session
from gradetui.store.verdicts import StoredJudge, named_judges, pick_judge, timed_verdicts
from gradetui.workflows.labelling.grading import Grading, rubrics_to_grade


def disputed_hashes(session: Session, stored: StoredRubric, judge: StoredJudge) -> list[str]:
    """The judge's fails and unknowns, mixed with as many of its passes."""
    content_hashes = hashes_by_item(session, stored)
    doubted: set[str] = set()
    passed: set[str] = set()
    for item, (verdict, _) in timed_verdicts(session, judge).items():
        if item in content_hashes:
            (passed if verdict == "pass" else doubted).add(content_hashes[item])

    def shuffled(hashes: Iterable[str], purpose: str) -> list[str]:
        return sorted(hashes, key=lambda at: place_in_order(session.settings.seed, purpose + at))

    # Two unrelated orders: with one, the passes, being the first of theirs, would all come early.
    decoys = shuffled(passed - doubted, "pick")[: len(doubted)]
    return shuffled([*doubted, *decoys], "mix")


def disputed_grading(
    session: Session,
    reviewer: str | None = None,
    rubric_id: str | None = None,
    judge_name: str | None = None,
) -> Grading:
    """The disputed queue of each rubric that the judge has verdicts for."""
    rubrics = rubrics_to_grade(session, rubric_id)
    judges = [(stored, named_judges(session, stored)) for stored in rubrics]
    judged = [stored for stored, names in judges if (judge_name in names if judge_name else names)]
    known = {name for _, names in judges for name in names}
    if judge_name and known and not judged:
        remedy = suggest(judge_name, sorted(known))
        raise InputError(f"it has no judge '{judge_name}'.", remedy, file=session.path)
    work = [
        (stored, disputed_hashes(session, stored, pick_judge(session, stored, judge_name)))
        for stored in judged or rubrics
    ]
    return Grading(session, work, "disputed", reviewer)
