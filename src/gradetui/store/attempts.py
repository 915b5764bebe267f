"""The decisions that were taken on a session's labels."""

from datetime import datetime
from typing import TYPE_CHECKING

import msgspec

from gradetui.store.rubrics import StoredRubric
from gradetui.store.session import Session

if TYPE_CHECKING:
    from gradetui.calibration.record import Outcome, Record


def save_attempt(session: Session, stored: StoredRubric, record: "Record") -> None:
    created_at = record.created_at.isoformat(timespec="microseconds")
    with session.write():
        session.db.execute(
            """INSERT INTO attempts VALUES (?, ?, ?, ?, ?)
            ON CONFLICT (rubric, fingerprint, created_at)
            DO UPDATE SET record = excluded.record WHERE record != excluded.record""",
            [
                *(stored.key, record.judge.fingerprint, created_at, record.outcome),
                msgspec.json.encode(record),
            ],
        )


def attempt_records(session: Session, stored: StoredRubric) -> list["Record"]:
    """Oldest first."""
    from gradetui.calibration.record import Record  # `status` needs only the outcomes

    rows = session.db.execute(
        "SELECT record FROM attempts WHERE rubric = ? ORDER BY created_at", [stored.key]
    )
    return [msgspec.json.decode(record, type=Record) for (record,) in rows]


def latest_outcomes(session: Session, stored: StoredRubric) -> dict[str, tuple["Outcome", float]]:
    """Each fingerprint's last outcome, and when it was decided."""
    rows = session.db.execute(
        """SELECT fingerprint, outcome, created_at FROM attempts WHERE rubric = ?
        ORDER BY created_at""",
        [stored.key],
    )
    return {key: (outcome, datetime.fromisoformat(at).timestamp()) for key, outcome, at in rows}
