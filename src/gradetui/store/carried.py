"""What `--like` takes from one session to the next."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from gradetui.model.labels import LabelEvent
from gradetui.store.rubrics import SessionRubric
from gradetui.store.session import Session, from_json, to_json


class WaitingLabel(Struct, gc=False):
    """A label event, with what it takes to find its output in another session."""

    wording_key: str
    text_key: str
    event: LabelEvent


def hashes_with_text_keys(session_rubric: SessionRubric) -> Iterator[tuple[str, str]]:
    """The content hash and the text key of each of the rubric's cards."""
    query = "SELECT content_hash, coalesce(text_key, content_hash) FROM cards WHERE rubric = ?"
    return session_rubric.db.execute(query, [session_rubric.key])


def waiting_labels(session: Session) -> list[WaitingLabel]:
    rows = session.db.execute("SELECT definition FROM waiting_labels")
    return [from_json(text, WaitingLabel) for (text,) in rows]


def replace_waiting_labels(session: Session, labels: Iterable[WaitingLabel]) -> None:
    with session.write():
        session.db.execute("DELETE FROM waiting_labels")
        session.db.executemany(
            "INSERT OR IGNORE INTO waiting_labels VALUES (?, ?)",
            ((label.event.uuid, to_json(label)) for label in labels),
        )
