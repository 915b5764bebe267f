"""Experts' notes, and the items on which they differ. Nothing here reads a verdict."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import astuple

from gradetui.model.labels import Label
from gradetui.store.labels import reviewer_notes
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
    return _by_item(map(astuple, reviewer_notes(session_rubric)))


def split_items(session_rubric: SessionRubric) -> list[AnsweredItem]:
    """The items that someone passed and someone failed.

    An answer in the disputed queue would hint at a verdict, so it is left out.
    """
    rows = session_rubric.db.execute(
        """SELECT item, trim(reviewer), answers.label, note FROM answers
        CROSS JOIN labels ON labels.key = event CROSS JOIN cards ON cards.key = answers.card
        WHERE rubric = ? AND item NOT NULL AND answers.label NOT NULL
        AND answers.queue != 'disputed' AND answers.card IN (
            SELECT card FROM answers WHERE queue != 'disputed'
            GROUP BY card HAVING total(label = 'pass') AND total(label = 'fail')
        ) ORDER BY item, answers.at""",
        [session_rubric.key],
    )
    return _by_item(rows)


def _by_item(rows: Iterable[tuple[int, str, Label, str]]) -> list[AnsweredItem]:
    by_key: dict[int, list[ExpertAnswer]] = {}
    for key, reviewer, label, note in rows:
        by_key.setdefault(key, []).append(ExpertAnswer(reviewer, label, note))
    return [AnsweredItem(*item) for item in by_key.items()]
