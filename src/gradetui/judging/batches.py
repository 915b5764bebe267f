"""Sending a judge's calls as Message Batches, and collecting them."""

import time

from gradetui.errors import InputError
from gradetui.judging.llm import batches
from gradetui.judging.llm.client import ModelClient
from gradetui.judging.llm.throttle import GaveUp
from gradetui.judging.plan import Call, Plan
from gradetui.judging.recorder import (
    Batch,
    VerdictRecorder,
    close_batch,
    known_batch_ids,
    mark_sent,
    open_batches,
    reserve_batch,
    setup_fault,
)
from gradetui.judging.threads import CallFailure
from gradetui.model.verdicts import Reply

# After this long, a run that never finished an upload is taken to have died.
_UPLOAD_SECONDS = 15 * 60
_SAVED_AT_ONCE = 2000
_REST_SECONDS = 0.1  # between saves, for reviewers who are labelling the same file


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


def _save(recorder: VerdictRecorder, batch: Batch, results: dict[str, Reply | CallFailure]) -> None:
    plan = recorder.plan
    if fault := setup_fault(plan, (one for one in results.values() if isinstance(one, Reply))):
        close_batch(plan.session, batch.key)
        raise fault
    calls = _calls_by_id(plan, batch)
    found = [(calls[id], result) for id, result in results.items() if id in calls]
    for start in range(0, len(found), _SAVED_AT_ONCE):
        time.sleep(_REST_SECONDS if start else 0)
        recorder.keep(found[start : start + _SAVED_AT_ONCE])


def _recover(client: ModelClient, plan: Plan, batch: Batch) -> str | None:
    known = known_batch_ids(plan.session)
    found = batches.find_lost(client, batch.sent_at, len(batch.requests), known)
    if found:
        mark_sent(plan.session, batch.key, found)
    elif not batch.sending or time.time() - batch.sent_at > _UPLOAD_SECONDS:
        close_batch(plan.session, batch.key)
    return found


def _calls_by_id(plan: Plan, batch: Batch) -> dict[str, Call]:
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
