"""Giving a session the labels that its texts have in the rest of the project."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, time
from functools import partial
from typing import NamedTuple

from gradetui.ledger.evidence import Ledger, RubricLedger, texts_of
from gradetui.ledger.labels import Answer
from gradetui.ledger.session_steps import TEXT
from gradetui.model.hashing import digest
from gradetui.model.labels import Label, LabelEvent, Queue
from gradetui.store.labels import add_events
from gradetui.store.rubrics import SessionRubric, active_rubrics
from gradetui.store.session import LISTED, Session, to_json

_SOURCE = "ledger"  # of a copied label, which is never written back
_ONLY_IN_A_RECORD = "(record)"  # for the reviewer, whom a record does not name
_TICK_SECONDS = 0.001
_Slot = tuple[Queue, str]  # with a reviewer's key, or with none for a resolution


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
    cards = session_rubric.count("SELECT cards FROM rubrics WHERE key = :rubric")
    times = [evidence.time_of(step) for step, _ in evidence.entries[:count]]
    return digest([cards, session_rubric.rubric.applies_to, times])


def _missing_events(copy: SessionRubric, evidence: RubricLedger, seen: int) -> Iterator[LabelEvent]:
    entries = [entry for _, entry in evidence.entries]
    query = f"SELECT uuid, key FROM labels WHERE uuid IN {LISTED}"
    own_marks = dict(copy.execute(query, listed=to_json([entry.last_label for entry in entries])))
    withdrawn = {taken.session.uuid for entry in entries[seen:] for taken in entry.withdrawals}
    changed_elsewhere = texts_of(
        batch
        for at, entry in enumerate(entries)
        if (at >= seen and entry.last_label not in own_marks)
        or (entry.session and entry.session.uuid in withdrawn)
        for batch in entry.labels
    )
    if not changed_elsewhere:
        return
    query = f"""SELECT content_hash, {TEXT}, answers.queue, answers.reviewer_key, answers.label,
            answers.at, event <= :last OR source = '{_SOURCE}'
        FROM cards LEFT JOIN answers ON answers.card = cards.key
        LEFT JOIN labels ON labels.key = event
        WHERE +rubric = :rubric AND item NOT NULL AND {TEXT} IN {LISTED}"""
    last = max(own_marks.values(), default=0)
    rows = copy.execute(query, last=last, listed=to_json([*changed_elsewhere]))
    cards: defaultdict[tuple[str, str], dict[_Slot, _SessionAnswer]] = defaultdict(dict)
    for content_hash, text, queue, voter, *answer in rows:
        answers = cards[content_hash, text]
        if queue:
            answers[queue, voter] = _SessionAnswer(*answer)
    for (content_hash, text), answers in cards.items():
        yield from _changes(evidence, content_hash, text, answers)


def _changes(
    evidence: RubricLedger, content_hash: str, text: str, here: dict[_Slot, _SessionAnswer]
) -> Iterator[LabelEvent]:
    event = partial(LabelEvent, content_hash=content_hash, source=_SOURCE)
    names, known = evidence.reviewer_names, evidence.labels.get(text)
    latest = {_slot(answer): answer for answer in (known.answers if known else ())}
    for (queue, voter), answer in latest.items():
        old = here.get((queue, voter))
        if old is None or (old.is_in_ledger and old.label != answer.label):
            # Dated at the start of its day, so that the answer itself, with its note, replaces it.
            day = datetime.combine(answer.day, time()).timestamp()
            at = max(day, old.at + _TICK_SECONDS) if old else day
            name = names.get(answer.reviewer, _ONLY_IN_A_RECORD)
            yield event(queue=queue, reviewer=name, label=answer.label, blind=answer.blind, at=at)
    voters = {voter for _, voter in latest}
    for (queue, voter), old in here.items():
        if old.label and old.is_in_ledger and voter not in voters:
            name, at = names.get(voter, voter or _ONLY_IN_A_RECORD), old.at + _TICK_SECONDS
            yield event(queue=queue, reviewer=name, label=None, blind=True, at=at)


def _slot(answer: Answer) -> _Slot:
    return answer.queue, "" if answer.queue == "resolve" else answer.reviewer or _ONLY_IN_A_RECORD
