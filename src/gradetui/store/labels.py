"""Label events with their notes, and the current answers that follow from them."""

import os
import time
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import count
from operator import attrgetter

from gradetui.model.labels import Label, LabelEvent, Queue, reviewer_key
from gradetui.store.rubrics import SessionRubric, active_rubrics
from gradetui.store.session import Session, write_rows
from gradetui.store.tallies import cards_wanting_labels

# A new event is timed after the card's answers, so it is the latest even if a clock has gone back.
_INSERT_EVENTS = """
INSERT OR FAIL INTO labels
    (uuid, card, queue, kind, reviewer, reviewer_key, label, note, source, blind, seconds, at)
SELECT uuid, key, queue, kind, reviewer, reviewer_key, label, note, source, blind, seconds,
    coalesce(at, (SELECT max(?2, coalesce(max(at) + 0.001, 0)) FROM answers WHERE card = key))
FROM {given} CROSS JOIN cards ON rubric = ?1 AND cards.content_hash = given.content_hash
WHERE true ON CONFLICT (uuid) DO NOTHING
"""
_AS_GIVEN = "content_hash queue kind reviewer label note source blind seconds"
_REFRESH_ANSWERS = """
INSERT INTO answers
SELECT card, queue, iif(queue = 'resolve', '', reviewer_key), label, blind, at, key
FROM labels WHERE key > ?
ON CONFLICT (card, queue, reviewer_key) DO UPDATE
SET label = excluded.label, blind = excluded.blind, at = excluded.at, event = excluded.event
WHERE (excluded.at, (SELECT uuid FROM labels WHERE key = excluded.event))
    > (answers.at, (SELECT uuid FROM labels WHERE key = answers.event))
"""
_REFRESH_WANTED = """
UPDATE cards SET wanted = (
    SELECT iif(cards.item IS NULL OR total(queue = 'resolve'), 0,
        max(0, ?1 - count(DISTINCT reviewer_key)))
    FROM answers WHERE card = cards.key AND label NOT NULL
) WHERE key IN (SELECT card FROM labels WHERE key > ?2)
"""


def _rising_uuids() -> Iterator[str]:
    """Version 8 UUIDs, random but for a counter: one batch's events then sort as they came."""
    random = os.urandom(12).hex()
    stem = f"{random[:8]}-{random[8:12]}-8{random[12:15]}-8{random[15:18]}-{random[18:22]}"
    return (f"{stem}{number:08x}" for number in count())


def add_events(session_rubric: SessionRubric, events: Iterable[LabelEvent]) -> int:
    """Append events and say how many were new. One whose content has no card is not stored."""
    session, own = session_rubric.session, [session_rubric.key, time.time()]
    uuids, key_of, as_given = _rising_uuids(), cache(reviewer_key), attrgetter(*_AS_GIVEN.split())
    rows = (
        (event.uuid or next(uuids), event.at or None, key_of(event.reviewer), *as_given(event))
        for event in events
    )
    with session.write():
        last = session.count("SELECT coalesce(max(key), 0) FROM labels")
        added = write_rows(session, _INSERT_EVENTS, f"uuid at reviewer_key {_AS_GIVEN}", rows, own)
        session.db.execute(_REFRESH_ANSWERS, [last])
        refresh_wanted(session, after_event=last)
    return added


def refresh_wanted(session: Session, after_event: int = 0) -> None:
    session.db.execute(_REFRESH_WANTED, [session.settings.reviews, after_event])


def current_labels_by_item(
    session_rubric: SessionRubric,
) -> list[tuple[int, str, str, Label, str, Queue]]:
    """Item key, item id, reviewer, label, note and queue of each current label, in item order."""
    query = """SELECT item, id, reviewer, answers.label, note, answers.queue
        FROM answers CROSS JOIN cards ON cards.key = answers.card
        CROSS JOIN labels ON labels.key = event CROSS JOIN items ON items.key = item
        WHERE rubric = :rubric AND answers.label NOT NULL ORDER BY item, answers.at, uuid"""
    return session_rubric.execute(query).fetchall()


def cards_done(session: Session) -> tuple[int, int]:
    """How many cards have every label that they want, and how many there are."""
    cards = session.count("SELECT total(cards) FROM rubrics WHERE active")
    return cards - sum(map(cards_wanting_labels, active_rubrics(session))), cards
