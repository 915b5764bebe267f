"""Experts' notes, and the items on which they differ. Nothing here reads a verdict.

The disputed queue is chosen by verdict, so an answer from it would hint at one.
"""

from msgspec import Struct

from gradetui.model.labels import Label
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
    """Fails, then unsure, then passes. A disputed item's note is hidden beside a sealed label."""
    condition = """trim(note) != '' AND (
        answers.queue != 'disputed' OR cards.key IN (SELECT card FROM openings) OR NOT EXISTS (
            SELECT 1 FROM answers AS other WHERE other.card = cards.key
            AND other.queue IN ('sample', 'resolve') AND other.label NOT NULL
        )
    )"""
    order = "answers.label != 'fail', answers.label = 'pass', place, reviewer"
    return _answered_items(session_rubric, condition, order)


def split_items(session_rubric: SessionRubric) -> list[AnsweredItem]:
    """The items that someone passed and someone failed."""
    condition = """answers.queue != 'disputed' AND answers.card IN (
        SELECT card FROM answers WHERE queue != 'disputed'
        GROUP BY card HAVING total(label = 'pass') AND total(label = 'fail')
    )"""
    return _answered_items(session_rubric, condition, "item, answers.at")


def _answered_items(session_rubric: SessionRubric, where: str, order: str) -> list[AnsweredItem]:
    rows = session_rubric.execute(
        f"""SELECT item, trim(reviewer), answers.label, note FROM answers
        CROSS JOIN labels ON labels.key = event CROSS JOIN cards ON cards.key = answers.card
        WHERE rubric = :rubric AND item NOT NULL AND answers.label NOT NULL AND {where}
        ORDER BY {order}"""
    )
    by_key: dict[int, list[ExpertAnswer]] = {}
    for key, *answer in rows:
        by_key.setdefault(key, []).append(ExpertAnswer(*answer))
    return [AnsweredItem(*item) for item in by_key.items()]
