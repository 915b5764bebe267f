"""What the lead noted about items in `explore` and `review`."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from msgspec import Struct

from gradetui.model.labels import Label
from gradetui.model.tags import Observation
from gradetui.store.rubrics import SessionRubric
from gradetui.store.session import Session, from_json, to_json

Blame = Literal["judge", "label", "rubric"]
_OPENED = "FROM cards CROSS JOIN openings ON openings.card = cards.key"


class Finding(Struct, frozen=True):
    """What the lead made of a disagreement."""

    blame: Blame | None = None
    note: str = ""


class Vote(NamedTuple):
    reviewer: str
    label: Label
    note: str
    resolves: bool


def findings(session_rubric: SessionRubric) -> dict[str, Finding]:
    query = """SELECT content_hash, blame, note FROM findings CROSS JOIN cards ON key = card
        WHERE rubric = :rubric"""
    return {content_hash: Finding(*row) for content_hash, *row in session_rubric.execute(query)}


def save_finding(session_rubric: SessionRubric, content_hash: str, finding: Finding) -> None:
    query = f"""INSERT OR REPLACE INTO findings SELECT key, :blame, :note {_OPENED}
        WHERE rubric = :rubric AND content_hash = :hash"""
    with session_rubric.session.write():
        session_rubric.execute(query, blame=finding.blame, note=finding.note, hash=content_hash)


def votes_on(session_rubric: SessionRubric, content_hash: str) -> list[Vote]:
    """People's current answers on an opened item. A sealed item gives none."""
    query = f"""SELECT reviewer, labels.label, note, labels.queue = 'resolve' {_OPENED}
        CROSS JOIN answers ON answers.card = cards.key CROSS JOIN labels ON labels.key = event
        WHERE rubric = :rubric AND content_hash = :hash AND labels.label NOT NULL
        AND labels.queue != 'disputed' ORDER BY 4 DESC, reviewer"""
    rows = session_rubric.execute(query, hash=content_hash)
    return [Vote(name, label, note, bool(resolves)) for name, label, note, resolves in rows]


def observations(session: Session) -> dict[int, Observation]:
    """By item key, in the order in which the items were first answered."""
    rows = session.db.execute("SELECT item, note, tags FROM observations ORDER BY key")
    return {item: Observation(note, from_json(tags, tuple[str, ...])) for item, note, tags in rows}


def save_observation(session: Session, item: int, observation: Observation | None) -> None:
    """None takes the item's answer back."""
    query = """INSERT INTO observations (item, note, tags) VALUES (?1, ?2, ?3)
        ON CONFLICT (item) DO UPDATE SET note = ?2, tags = ?3"""
    with session.write():
        if observation is None:
            session.db.execute("DELETE FROM observations WHERE item = ?", [item])
        else:
            session.db.execute(query, [item, observation.note, to_json(observation.tags)])


def count_explored(session: Session) -> int:
    return session.count("SELECT count(*) FROM observations")


class Mark(Struct, frozen=True):
    """What the lead made of a failed output."""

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
