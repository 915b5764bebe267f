"""Sending a judge's calls as Message Batches, and collecting them."""

import time

from msgspec import Struct

from gradetui.errors import InputError
from gradetui.judging.llm import batches
from gradetui.judging.llm.client import ModelClient
from gradetui.judging.llm.throttle import GaveUp
from gradetui.judging.plan import Call, Plan
from gradetui.judging.recorder import VerdictRecorder, setup_fault
from gradetui.judging.threads import CallFailure
from gradetui.model.verdicts import Reply
from gradetui.store.rubrics import SessionRubric
from gradetui.store.session import Session, from_json, to_json

# After this long, a run that never finished an upload is taken to have died.
_UPLOAD_SECONDS = 15 * 60
_SAVED_AT_ONCE = 2000
_REST_SECONDS = 0.1  # between saves, for reviewers who are labelling the same file


class OpenBatch(Struct):
    key: int
    id: str | None
    sent_at: float
    sending: bool
    requests: list[str]


def open_batches(session_rubric: SessionRubric, fingerprint: str) -> list[OpenBatch]:
    rows = session_rubric.db.execute(
        """SELECT key, id, sent_at, sending, requests FROM batches
        WHERE rubric = ? AND fingerprint = ? AND requests NOT NULL ORDER BY key""",
        [session_rubric.key, fingerprint],
    )
    return [OpenBatch(key, id, at, bool(busy), from_json(ids)) for key, id, at, busy, ids in rows]


def open_requests(session_rubric: SessionRubric, fingerprint: str) -> set[str]:
    return {id for batch in open_batches(session_rubric, fingerprint) for id in batch.requests}


def known_batch_ids(session: Session) -> set[str]:
    return {id for (id,) in session.db.execute("SELECT id FROM batches WHERE id NOT NULL")}


def reserve_batch(
    session_rubric: SessionRubric, fingerprint: str, requests: list[str]
) -> int | None:
    """The key of a batch about to be sent, or None if another run has some of its requests."""
    with session_rubric.session.write():
        if not open_requests(session_rubric, fingerprint).isdisjoint(requests):
            return None
        return session_rubric.db.execute(
            "INSERT INTO batches VALUES (NULL, ?, ?, NULL, ?, 1, ?)",
            [session_rubric.key, fingerprint, time.time(), to_json(requests)],
        ).lastrowid


def mark_sent(session: Session, key: int, batch_id: str | None) -> None:
    """The upload is over. Without an id, nobody knows whether it arrived."""
    with session.write():
        session.db.execute(
            "UPDATE batches SET id = coalesce(?, id), sending = 0 WHERE key = ?", [batch_id, key]
        )


def close_batch(session: Session, key: int) -> None:
    """Stop waiting for it. Only a batch that reached the API leaves a trace."""
    with session.write():
        session.db.execute("UPDATE batches SET requests = NULL WHERE key = ?", [key])
        session.db.execute("DELETE FROM batches WHERE key = ? AND id IS NULL", [key])


def collect(client: ModelClient, recorder: VerdictRecorder) -> set[str]:
    """Store the results of the batches that have ended, and return their custom ids."""
    plan, session = recorder.plan, recorder.plan.session
    collected: set[str] = set()
    for batch in open_batches(plan.session_rubric, plan.fingerprint):
        batch_id = batch.id or _recover(client, plan, batch)
        results = batches.results(client, batch_id) if batch_id else None
        if results is None:
            continue
        if isinstance(results, CallFailure):
            recorder.failures.add(results, len(batch.requests))
            # A 404 may only mean that this key is another workspace's.
            if results.cause == batches.NOT_FOUND and not plan.options.forget_batches:
                continue
        else:
            _save(recorder, batch, results)
        close_batch(session, batch.key)
        collected.update(batch.requests)
    return collected


def _save(
    recorder: VerdictRecorder, batch: OpenBatch, results: dict[str, Reply | CallFailure]
) -> None:
    plan = recorder.plan
    if fault := setup_fault(
        plan, (reply for reply in results.values() if isinstance(reply, Reply))
    ):
        close_batch(plan.session, batch.key)
        raise fault
    calls = _calls_by_id(plan, batch)
    answered = [(calls[id], result) for id, result in results.items() if id in calls]
    for start in range(0, len(answered), _SAVED_AT_ONCE):
        time.sleep(_REST_SECONDS if start else 0)
        recorder.keep(answered[start : start + _SAVED_AT_ONCE])


def _recover(client: ModelClient, plan: Plan, batch: OpenBatch) -> str | None:
    known = known_batch_ids(plan.session)
    batch_id = batches.find_lost(client, batch.sent_at, len(batch.requests), known)
    if batch_id:
        mark_sent(plan.session, batch.key, batch_id)
    elif not batch.sending or time.time() - batch.sent_at > _UPLOAD_SECONDS:
        close_batch(plan.session, batch.key)
    return batch_id


def _calls_by_id(plan: Plan, batch: OpenBatch) -> dict[str, Call]:
    items = plan.items_by_content()
    named = ((id, *id.split("-")[1:]) for id in batch.requests)
    return {
        id: Call(content_hash, items[content_hash], int(repeat))
        for id, content_hash, repeat in named
        if content_hash in items
    }


def send(client: ModelClient, plan: Plan, calls: list[Call]) -> None:
    requests = (
        {"custom_id": plan.custom_id(call), "params": client.provider.body(request)}
        for call, request in plan.requests(calls)
    )
    for batch in batches.split(requests):
        _send_one(client, plan, batch)


def _send_one(client: ModelClient, plan: Plan, requests: list[batches.BatchRequest]) -> None:
    session, ids = plan.session, [request["custom_id"] for request in requests]
    key = reserve_batch(plan.session_rubric, plan.fingerprint, ids)
    if key is None:
        return
    try:
        batch_id = batches.submit(client, requests)
    except batches.TooLarge:
        close_batch(session, key)
        _send_one(client, plan, requests[: len(requests) // 2])
        _send_one(client, plan, requests[len(requests) // 2 :])
    except (batches.MaybeSent, KeyboardInterrupt):
        mark_sent(session, key, None)
        raise
    except (GaveUp, InputError):
        close_batch(session, key)
        raise
    else:
        mark_sent(session, key, batch_id)
