"""The labels that `align` may read. No other part of it loads an item's label."""

from gradetui.store.cards import shown_content
from gradetui.store.findings import Finding, findings, votes_on
from gradetui.verdicts import Judge, same_model
from gradetui.workflows.aligning.scoring import OpenedCase
from gradetui.workflows.reviewing.review import Review

MOST_CASES = 300
_BLAME_WORDS = {"judge": "The judge is wrong here.", "rubric": "The rubric is unclear here."}


def opened_cases(review: Review, judge: Judge) -> list[OpenedCase]:
    """The first opened labels in the seeded order, less those that the lead marked as wrong."""
    session, stored = review.session, review.stored
    marks, left_out = findings(session, stored), review.examples() | marked_wrong(review)
    keys = [
        key
        for key in review.opened
        if key not in left_out and not same_model(review.cards[key].model, judge.model)
    ]
    return [
        OpenedCase(
            content_hash=key,
            shown=shown_content(session, stored, key),
            label=review.opened[key].label,
            notes=[
                f"{vote.label}: {vote.note}" for vote in votes_on(session, stored, key) if vote.note
            ],
            lead_remark=_remark(marks.get(key, Finding())),
        )
        for key in keys[:MOST_CASES]
    ]


def _remark(mark: Finding) -> str:
    return f"{_BLAME_WORDS.get(mark.blame or '', '')} {mark.note}".strip()


def marked_wrong(review: Review) -> set[str]:
    marks = findings(review.session, review.stored)
    return {key for key, mark in marks.items() if mark.blame == "label" and key in review.opened}


def rejecting_labels(review: Review, judge: Judge) -> list[str]:
    """Content hashes of this session's sealed labels that the judge was rejected on.

    No more are given than `align` can use, as an opened label tests no new judge.
    """
    records = review.history.records_of(judge.fingerprint)
    if not records or records[-1].outcome != "rejected":
        return []
    final = review.state.labels.consensus.final
    keys = (row.item for row in records[-1].evidence)
    sealed = [key for key in keys if key in final and key not in review.opened]
    return sealed[: max(0, MOST_CASES - len(review.opened))]
