"""Giving a session the labels that its texts have in the rest of the project."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, time
from typing import NamedTuple

from gradetui.ledger.evidence import Ledger, RubricLedger
from gradetui.ledger.labels import TextLabel
from gradetui.model.hashing import digest
from gradetui.model.labels import Label, LabelEvent, Queue
from gradetui.store.labels import add_events
from gradetui.store.rubrics import SessionRubric, active_rubrics
from gradetui.store.session import Session, to_json

_SOURCE = "ledger"  # of a copied label, which is never written back
_ONLY_IN_A_RECORD = "(record)"  # for the reviewer, whom a record does not name
_TICK_SECONDS = 0.001


class _SessionAnswer(NamedTuple):
    label: Label | None
    at: float
    is_in_ledger: bool  # if not, it is newer than all that the ledger says


def copy_labels(session: Session, ledger: Ledger) -> int:
    """Bring the session's answers into line with the ledger, and count the labels that came.

    Its queues then ask nobody twice, and ask again for what was withdrawn.
    """
    copied = 0
    for session_rubric in () if session.is_pack else active_rubrics(session):
        evidence, setting = ledger.of(session_rubric.rubric), f"copied:{session_rubric.key}"
        with session.read():
            count, state = session.setting(setting, (0, ""))
            seen = count if state == _state(session_rubric, evidence, count) else 0
            events = [*_missing_events(session_rubric, evidence, seen)]
        if events:
            count = len(evidence.entries)
            with session.write():
                add_events(session_rubric, events)
                session.set_settings(**{setting: (count, _state(session_rubric, evidence, count))})
        copied += sum(event.label is not None for event in events)
    return copied


def _state(session_rubric: SessionRubric, evidence: RubricLedger, count: int) -> str:
    """While this stays the same, the first `count` entries have nothing more for the session.

    It changes when the session gains cards, or a merged branch puts a step among those entries.
    """
    query = "SELECT cards FROM rubrics WHERE key = ?"
    (cards,) = session_rubric.db.execute(query, [session_rubric.key]).fetchone()
    times = [evidence.time_of(step) for step, _ in evidence.entries[:count]]
    return digest([cards, session_rubric.rubric.applies_to, times])


def _missing_events(
    session_rubric: SessionRubric, evidence: RubricLedger, seen: int
) -> Iterator[LabelEvent]:
    db, entries = session_rubric.db, [entry for _, entry in evidence.entries]
    query = "SELECT uuid, key FROM labels WHERE uuid IN (SELECT value FROM json_each(?))"
    own_marks = dict(db.execute(query, [to_json([entry.last_label for entry in entries])]))
    withdrawn = {taken.session.uuid for entry in entries[seen:] for taken in entry.withdrawals}
    changed_elsewhere = {
        text
        for at, entry in enumerate(entries)
        if (at >= seen and entry.last_label not in own_marks)
        or (entry.session and entry.session.uuid in withdrawn)
        for batch in entry.labels
        for texts in batch.texts.values()
        for text in texts
    }
    if not changed_elsewhere:
        return
    rows = db.execute(
        f"""SELECT content_hash, coalesce(text_key, content_hash), answers.queue,
            answers.reviewer_key, answers.label, answers.at, event <= ? OR source = '{_SOURCE}'
        FROM cards LEFT JOIN answers ON answers.card = cards.key
        LEFT JOIN labels ON labels.key = event
        WHERE +rubric = ? AND item NOT NULL
        AND coalesce(text_key, content_hash) IN (SELECT value FROM json_each(?))""",
        [max(own_marks.values(), default=0), session_rubric.key, to_json([*changed_elsewhere])],
    )
    cards: defaultdict[tuple[str, str], dict[tuple[Queue, str], _SessionAnswer]] = defaultdict(dict)
    for content_hash, text, queue, voter, *answer in rows:
        answers = cards[content_hash, text]
        if queue:
            answers[queue, voter] = _SessionAnswer(*answer)
    for (content_hash, text), answers in cards.items():
        yield from _changes(
            content_hash, answers, evidence.labels.get(text), evidence.reviewer_names
        )


def _changes(
    content_hash: str,
    here: dict[tuple[Queue, str], _SessionAnswer],
    known: TextLabel | None,
    names: dict[str, str],
) -> Iterator[LabelEvent]:
    """`here` is by queue and reviewer. A resolution is kept under no name."""

    def event(
        queue: Queue, reviewer: str, label: Label | None, blind: bool, at: float
    ) -> LabelEvent:
        return LabelEvent(
            content_hash=content_hash,
            reviewer=names.get(reviewer, reviewer) or _ONLY_IN_A_RECORD,
            label=label,
            source=_SOURCE,
            blind=blind,
            queue=queue,
            at=at,
        )

    latest = {
        (
            answer.queue,
            "" if answer.queue == "resolve" else answer.reviewer or _ONLY_IN_A_RECORD,
        ): answer
        for answer in (known.answers if known else ())
    }
    for key, answer in latest.items():
        old = here.get(key)
        if old is None or (old.is_in_ledger and old.label != answer.label):
            # Dated at the start of its day, so that the answer itself, with its note, replaces it.
            day = datetime.combine(answer.day, time()).timestamp()
            at = max(day, old.at + _TICK_SECONDS) if old else day
            yield event(answer.queue, answer.reviewer, answer.label, answer.blind, at)
    voters = {voter for _, voter in latest}
    for (queue, voter), old in here.items():
        if old.label and old.is_in_ledger and voter not in voters:
            yield event(queue, voter, None, True, old.at + _TICK_SECONDS)
