"""A judge's verdicts without their long text, for the gate."""

from collections.abc import Iterator

from gradetui.store.session import Session
from gradetui.store.verdicts import StoredJudge
from gradetui.verdicts import Reply


def short_replies(session: Session, judge: StoredJudge, width: int) -> Iterator[tuple[int, Reply]]:
    """Each item key's verdict, the model that answered, and the start of the reason."""
    rows = session.db.execute(
        """SELECT item, verdict, answered_by, iif(verdict = 'pass', '', substr(reason, 1, ?))
        FROM verdicts WHERE judge = ? AND repeat = 1""",
        [width, judge.key],
    )
    for item, verdict, answered_by, reason in rows:
        yield item, Reply(verdict=verdict, answered_by=answered_by, reason=reason)
