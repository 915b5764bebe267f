"""The cause that the lead gave to each failed output, and whether to make it a regression case."""

from collections.abc import Mapping

from msgspec import Struct

from gradetui.store.session import Session


class Mark(Struct, frozen=True):
    cause: str | None = None  # a tag
    regression: str | None = None  # the reason, while it waits to be added to the cases


def marks(session: Session) -> dict[int, Mark]:
    """By item key."""
    rows = session.db.execute("SELECT item, cause, regression FROM triage")
    return {key: Mark(cause, regression) for key, cause, regression in rows}


def save_marks(session: Session, by_key: Mapping[int, Mark]) -> None:
    rows = [(key, mark.cause, mark.regression) for key, mark in by_key.items()]
    with session.write():
        session.db.executemany("INSERT OR REPLACE INTO triage VALUES (?, ?, ?)", rows)


def rename_cause(session: Session, old: str, new: str) -> None:
    with session.write():
        session.db.execute("UPDATE triage SET cause = ? WHERE cause = ?", [new, old])
