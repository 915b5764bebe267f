"""Experts' notes, and the items on which they differ. Nothing here reads a verdict."""

from msgspec import Struct

from gradetui.model.labels import Label
from gradetui.store.labels import current_labels_by_item, reviewer_notes
from gradetui.store.rubrics import SessionRubric


class ExpertAnswer(Struct):
    reviewer: str
    label: Label
    note: str


class AnsweredItem(Struct):
    key: int
    answers: list[ExpertAnswer]

    def mentions(self, words: str) -> bool:
        wanted = words.casefold()
        return any(wanted in f"{said.reviewer}\n{said.note}".casefold() for said in self.answers)


def noted_items(session_rubric: SessionRubric) -> list[AnsweredItem]:
    """The items that have a note, those with a failing one first."""
    by_key: dict[int, list[ExpertAnswer]] = {}
    for note in reviewer_notes(session_rubric):
        by_key.setdefault(note.item, []).append(ExpertAnswer(note.reviewer, note.label, note.note))
    return [AnsweredItem(*item) for item in by_key.items()]


def split_items(session_rubric: SessionRubric) -> list[AnsweredItem]:
    """The items that someone passed and someone failed.

    An answer in the disputed queue would hint at a verdict, so it is left out.
    """
    by_key: dict[int, list[ExpertAnswer]] = {}
    for key, _, reviewer, label, note, queue in current_labels_by_item(session_rubric):
        if queue != "disputed":
            by_key.setdefault(key, []).append(ExpertAnswer(reviewer.strip(), label, note))
    return [
        AnsweredItem(key, answers)
        for key, answers in by_key.items()
        if {"pass", "fail"} <= {said.label for said in answers}
    ]
