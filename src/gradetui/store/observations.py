"""The notes and tags that the lead gave to items in `explore`."""

from gradetui.store.session import Session, from_json, to_json
from gradetui.tags import Observation


def observations(session: Session) -> dict[int, Observation]:
    """By item key, in the order in which the items were first answered."""
    rows = session.db.execute("SELECT item, note, tags FROM observations ORDER BY key")
    return {item: Observation(note, from_json(tags, tuple[str, ...])) for item, note, tags in rows}


def save_observation(session: Session, item: int, observation: Observation | None) -> None:
    """None takes the item's answer back."""
    with session.write():
        if observation is None:
            session.db.execute("DELETE FROM observations WHERE item = ?", [item])
            return
        session.db.execute(
            """INSERT INTO observations (item, note, tags) VALUES (?, ?, ?)
            ON CONFLICT (item) DO UPDATE SET note = excluded.note, tags = excluded.tags""",
            [item, observation.note, to_json(observation.tags)],
        )


def count_explored(session: Session) -> int:
    return int(session.db.execute("SELECT count(*) FROM observations").fetchone()[0])
