"""Sending a judge's calls as Message Batches and collecting them, so none is paid for twice."""

import time

from gradetui.errors import InputError
from gradetui.judging.llm import batches
from gradetui.judging.llm.client import ModelClient
from gradetui.judging.llm.throttle import GaveUp
from gradetui.judging.plan import Call, OpenBatch, Plan
from gradetui.judging.recorder import VerdictRecorder, setup_fault
from gradetui.judging.threads import CallFailure
from gradetui.model.paging import batched
from gradetui.model.verdicts import Reply
from gradetui.store.session import to_json

_UPLOAD_SECONDS = 15 * 60  # a run that has not finished an upload by then is taken to have died
_SAVED_AT_ONCE = 2000
_REST_SECONDS = 0.1  # between saves, for reviewers who are labelling the same file


def use_batches(client: ModelClient, recorder: VerdictRecorder) -> list[Call]:
    """Collect, send if asked to, and return the calls that are to be made directly."""
    plan = recorder.plan
    _find_unconfirmed(client, plan)
    were_waiting = plan.waiting_ids()
    for batch in plan.open_batches():
        _collect(client, recorder, batch)
    if not plan.options.batch:
        return plan.calls(skip=plan.waiting_ids())
    # What a batch left undone is reported before it is sent again.
    requests = (
        {"custom_id": plan.custom_id(call), "params": client.provider.body(request)}
        for call, request in plan.requests(plan.calls(skip=were_waiting))
    )
    for part in batches.split(requests):
        _send(client, plan, part)
    return []


def _collect(client: ModelClient, recorder: VerdictRecorder, batch: OpenBatch) -> None:
    """Store its results, if it has ended."""
    plan = recorder.plan
    results = batches.results(client, batch.id) if batch.id else None
    if isinstance(results, CallFailure):
        recorder.failures.add(results, len(batch.requests))
        # A 404 may only mean that this key is another workspace's.
        if results.cause != batches.NOT_FOUND or plan.options.forget_batches:
            _close(plan, batch.key)
    elif results is not None:
        replies = (reply for reply in results.values() if isinstance(reply, Reply))
        if fault := setup_fault(plan, replies):
            _close(plan, batch.key)
            raise fault
        calls = plan.calls_by_id(batch.requests)
        answered = ((calls[id], result) for id, result in results.items() if id in calls)
        for number, page in enumerate(batched(answered, _SAVED_AT_ONCE)):
            time.sleep(_REST_SECONDS if number else 0)
            recorder.keep(page)
        _close(plan, batch.key)


def _find_unconfirmed(client: ModelClient, plan: Plan) -> None:
    """Note the id of each batch whose confirmation was lost, or give it up."""
    for batch in plan.open_batches():
        if batch.id:
            continue
        known = {row["id"] for row in plan.session.table("batches").rows_where(select="id")}
        if batch_id := batches.find_lost(client, batch.sent_at, len(batch.requests), known):
            _update(plan, batch.key, id=batch_id, sending=False)
        elif not batch.sending or time.time() - batch.sent_at > _UPLOAD_SECONDS:
            _close(plan, batch.key)


def _send(client: ModelClient, plan: Plan, requests: list[batches.BatchRequest]) -> None:
    """Its row is written first, so that no crash can lead to sending it twice."""
    ids = [request["custom_id"] for request in requests]
    with plan.session.write():
        if not plan.waiting_ids().isdisjoint(ids):  # another run has sent some
            return
        row = {"rubric": plan.session_rubric.key, "fingerprint": plan.fingerprint}
        row |= {"sent_at": time.time(), "sending": True, "requests": to_json(ids)}
        key = plan.session.table("batches").insert(row).last_rowid
    assert key is not None
    try:
        batch_id = batches.submit(client, requests)
    except batches.TooLarge:
        _close(plan, key)
        _send(client, plan, requests[: len(requests) // 2])
        _send(client, plan, requests[len(requests) // 2 :])
    except (batches.MaybeSent, KeyboardInterrupt):
        _update(plan, key, sending=False)
        raise
    except (GaveUp, InputError):
        _close(plan, key)
        raise
    else:
        _update(plan, key, id=batch_id, sending=False)


def _update(plan: Plan, key: int, **values: object) -> None:
    with plan.session.write():
        plan.session.table("batches").update(key, values)


def _close(plan: Plan, key: int) -> None:
    """Stop waiting for it. Only a batch that reached the API leaves a trace."""
    with plan.session.write():
        _update(plan, key, requests=None)
        plan.session.table("batches").delete_where("key = ? AND id IS NULL", [key])
