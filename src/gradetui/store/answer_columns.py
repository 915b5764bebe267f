"""The columns of labels and verdicts that a session has imported."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from gradetui.store.rubrics import SessionRubric
from gradetui.store.session import Session, from_json, to_json

AnswerKind = Literal["label", "verdict"]
# Where a reviewer's name came from: the file's rows, --reviewer, or the label column's own name.
NamedBy = Literal["rows", "option", "column"]
_INSERT = "INSERT INTO answer_columns (wording_key, kind, definition) VALUES (?, ?, ?)"


class AnswerColumn(Struct, kw_only=True):
    """One reviewer's or one judge's answers, as a file gave them."""

    kind: AnswerKind
    file: str  # an absolute path and any #sheet; empty for standard input and rows in memory
    column: str
    header: list[str]  # all the file's columns, sorted
    who: str
    answers: dict[str, str]  # by the start of the content hash, in one spelling
    named_by: NamedBy = "option"
    notes: str = ""  # a hash of them all, if there are any
    failed_items: list[int] = []


def answer_columns(session_rubric: SessionRubric, kind: AnswerKind) -> list[AnswerColumn]:
    """Oldest first."""
    query = "SELECT definition FROM answer_columns WHERE wording_key = ? AND kind = ? ORDER BY key"
    rows = session_rubric.db.execute(query, [session_rubric.rubric.wording_key, kind])
    return [from_json(text, AnswerColumn) for (text,) in rows]


def add_answer_column(session_rubric: SessionRubric, column: AnswerColumn) -> None:
    row = session_rubric.rubric.wording_key, column.kind, to_json(column)
    with session_rubric.session.write():
        session_rubric.db.execute(_INSERT, row)


def copy_label_columns(earlier: Session, session: Session) -> None:
    """Item keys mean nothing in another session, so they stay behind."""
    query = "SELECT wording_key, definition FROM answer_columns WHERE kind = 'label' ORDER BY key"
    known = set(session.db.execute(query))
    with session.write():
        for wording_key, text in earlier.db.execute(query):
            column = to_json(replace(from_json(text, AnswerColumn), failed_items=[]))
            if (wording_key, column) not in known:
                session.db.execute(_INSERT, [wording_key, "label", column])
