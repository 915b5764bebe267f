"""The code assertions of another tool's results file, for every item and without a rubric."""

from collections.abc import Iterable

from gradetui.store.session import Session
from gradetui.verdicts import Reply


def save_check_results(session: Session, name: str, replies: Iterable[tuple[int, Reply]]) -> None:
    with session.write():
        session.db.executemany(
            """INSERT INTO check_results VALUES (?1, ?2, ?3, ?4)
            ON CONFLICT (name, item) DO UPDATE SET verdict = ?3, reason = ?4 WHERE verdict != ?3""",
            ((name, item, reply.verdict, reply.reason) for item, reply in replies),
        )


def check_names(session: Session) -> list[str]:
    return [name for (name,) in session.db.execute("SELECT DISTINCT name FROM check_results")]


def check_results(session: Session, name: str) -> dict[int, Reply]:
    """By item key. An item that the file did not put to this assertion is absent."""
    rows = session.db.execute(
        "SELECT item, verdict, reason FROM check_results WHERE name = ?", [name]
    )
    return {item: Reply(verdict=verdict, reason=reason) for item, verdict, reason in rows}
