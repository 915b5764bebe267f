"""What a session remembers of the workbooks that it sent out, which hold no ids."""

import time

from msgspec import Struct

from gradetui.labelling.queue import ASSIGNMENT_SECONDS
from gradetui.model.labels import Label, Queue
from gradetui.model.rubric import Rubric
from gradetui.store.rubrics import SessionRubric, active_rubrics, retired_rubrics
from gradetui.store.session import Session, from_json, to_json


class SheetAnswer(Struct, frozen=True):
    label: Label
    note: str


class SentItem(Struct, omit_defaults=True):
    content_hash: str
    row_hashes: list[str]
    merged: list[SheetAnswer] = []  # oldest first
    saved_at: float | None = None  # of the newest file that gave the last of those


class SpotCheckAsked(Struct):
    judge: str | None
    count: int


class SentSheet(Struct, kw_only=True):
    code: str
    reviewer: str
    at: float
    titles: list[str]  # of its text columns
    guidance_hashes: list[str]
    items: list[SentItem]  # numbered from 1
    spot_check: SpotCheckAsked | None = None
    file: str = ""  # where the workbook was written, from the project's folder

    @property
    def is_out(self) -> bool:
        """Whether it is recent, and none of its answers has come back."""
        is_recent = time.time() - self.at < ASSIGNMENT_SECONDS
        return is_recent and not any(item.merged for item in self.items)

    @property
    def queue(self) -> Queue:
        return "spot-check" if self.spot_check else "sample"


def save_sent_sheet(session_rubric: SessionRubric, sheet: SentSheet) -> None:
    with session_rubric.session.write():
        session_rubric.db.execute(
            "INSERT OR REPLACE INTO sent_sheets VALUES (?, ?, ?)",
            [sheet.code, session_rubric.key, to_json(sheet)],
        )


def sent_sheets(session: Session, rubric_id: str) -> list[tuple[int, SentSheet]]:
    """The sheets for any wording of this rubric, oldest first, each with its wording's key."""
    wordings = [*active_rubrics(session), *retired_rubrics(session)]
    keys = {
        session_rubric.key for session_rubric in wordings if session_rubric.rubric.id == rubric_id
    }
    rows = session.db.execute("SELECT rubric, definition FROM sent_sheets")
    sheets = [(key, from_json(sheet, SentSheet)) for key, sheet in rows if key in keys]
    return sorted(sheets, key=lambda found: found[1].at)


def sent_sheet(session: Session, code: str) -> tuple[SessionRubric, SentSheet] | None:
    """The sheet with this code, and the wording that it asked."""
    row = session.db.execute(
        """SELECT key, rubrics.definition, sent_sheets.definition
        FROM sent_sheets JOIN rubrics ON key = rubric WHERE code = ?""",
        [code],
    ).fetchone()
    if row is None:
        return None
    key, rubric, sheet = row
    return SessionRubric(session, key, from_json(rubric, Rubric)), from_json(sheet, SentSheet)
