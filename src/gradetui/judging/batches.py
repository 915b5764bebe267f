"""Sending a judge's calls as Anthropic's Message Batches, so that none is paid for twice."""

import time
from collections.abc import Callable
from itertools import takewhile
from typing import Any

from gradetui.errors import InputError
from gradetui.judging.llm.client import BAD_REQUEST, TURNED_AWAY, ModelClient, can_retry
from gradetui.judging.llm.providers.base import ServiceError
from gradetui.judging.llm.replies import as_reply
from gradetui.judging.llm.throttle import GaveUp
from gradetui.judging.plan import Call, OpenBatch
from gradetui.judging.recorder import VerdictRecorder, setup_fault
from gradetui.judging.threads import CallFailure
from gradetui.model.items import as_text
from gradetui.model.paging import in_pages
from gradetui.model.text import one_line
from gradetui.model.verdicts import Reply
from gradetui.store.session import to_json

NOT_FOUND = "the API has no such batch for this key"
_MOST_REQUESTS = 100_000
_CLOCK_SKEW_SECONDS = 900


class Batches:
    """The batches of one plan. The run's lock keeps any other run from sending them too."""

    def __init__(self, client: ModelClient, recorder: VerdictRecorder) -> None:
        self.client, self.recorder, self.plan = client, recorder, recorder.plan
        self.session = self.plan.session

    def collect_and_send(self) -> list[Call]:
        """Send only if asked to. Returns the calls that are to be made directly."""
        plan = self.plan
        try:
            for batch in plan.open_batches():
                if not batch.id:
                    self._find_unconfirmed(batch)
            were_waiting = plan.waiting_ids()
            for batch in plan.open_batches():
                self._collect(batch)
        except ServiceError as error:
            raise GaveUp(str(self.client.failure(error))) from None
        if not plan.options.batch:
            return plan.calls(skip=plan.waiting_ids())
        # What a batch left undone is reported before it is sent again.
        requests = (
            {"custom_id": plan.custom_id(call), "params": self.client.provider.body(request)}
            for call, request in plan.requests(plan.calls(skip=were_waiting))
        )
        # A page is far under the API's 256 MB, so that its results can be saved in one write.
        for page in in_pages(requests, _MOST_REQUESTS, lambda request: len(as_text(request))):
            self._send(page)
        return []

    def _send(self, requests: list[dict[str, Any]]) -> None:
        """Its row is written first, so that no crash can lead to sending it twice."""
        ids = to_json([request["custom_id"] for request in requests])
        row = {"rubric": self.plan.session_rubric.key, "fingerprint": self.plan.fingerprint}
        row |= {"sent_at": time.time(), "sending": False, "requests": ids}
        with self.session.write():
            key = self.session.table("batches").insert(row).last_rowid
        assert key is not None
        try:
            sent = self._call(lambda api: api.create(requests=requests), _was_turned_away)
        except GaveUp:
            self._close(key)
            raise
        except ServiceError as error:
            if _was_turned_away(error) or not can_retry(error):  # otherwise it may have arrived
                self._close(key)
            too_large = error.status == 413 or error.code == "request_json_values_limit_exceeded"
            if not too_large or len(requests) == 1:
                raise self._refusal(error) from None
            self._send(requests[: len(requests) // 2])
            self._send(requests[len(requests) // 2 :])
        else:
            self._confirm(key, sent.id)

    def _refusal(self, error: ServiceError) -> Exception:
        if error.status in (404, 405):
            return InputError("this server has no Message Batches.", "Run without --batch.")
        if (failure := self.client.failure(error)).cause == BAD_REQUEST:
            return InputError(str(failure), "Check the judge file's model and settings.")
        return GaveUp(str(failure))

    def _find_unconfirmed(self, lost: OpenBatch) -> None:
        """Note the id of a batch whose confirmation never came, or give it up.

        A wrong guess is harmless, as a result is used only if its id names this judge and content.
        """

        def is_recent(batch: Any) -> bool:  # the API lists the newest first
            return bool(batch.created_at.timestamp() >= lost.sent_at - _CLOCK_SKEW_SECONDS)

        known = {row["id"] for row in self.session.table("batches").rows_where(select="id")}
        size = len(lost.requests)
        gaps = {
            batch.id: abs(batch.created_at.timestamp() - lost.sent_at)
            for batch in self._call(lambda api: list(takewhile(is_recent, api.list(limit=100))))
            if batch.id not in known and sum(count for _, count in batch.request_counts) == size
        }
        if gaps:
            self._confirm(lost.key, min(gaps, key=gaps.__getitem__))
        else:
            self._close(lost.key)

    def _collect(self, batch: OpenBatch) -> None:
        """Store its results, if it has ended."""
        try:
            state = self._call(lambda api: api.retrieve(batch.id))
        except ServiceError as error:
            if error.status != 404:
                raise
            self.recorder.failures.add(CallFailure(NOT_FOUND, batch.id), len(batch.requests))
            if self.plan.options.forget_batches:  # this key may only be another workspace's
                self._close(batch.key)
            return
        if state.processing_status != "ended":
            return
        if state.archived_at or not state.results_url:
            gone = CallFailure("the API no longer has the batch's results", batch.id)
            self.recorder.failures.add(gone, len(batch.requests))
        else:
            results = self._call(lambda api: self._download(api, batch.id))
            replies = [result for result in results.values() if isinstance(result, Reply)]
            if fault := setup_fault(self.plan, replies):
                self._close(batch.key)
                raise fault
            calls = {id: self.plan.call_named(id) for id in batch.requests if id in results}
            self.recorder.keep([(call, results[id]) for id, call in calls.items() if call])
        self._close(batch.key)

    def _download(self, api: Any, batch_id: str) -> dict[str, Reply | CallFailure]:
        import httpx2

        try:
            return {line.custom_id: self._read(line.result) for line in api.results(batch_id)}
        except (httpx2.HTTPError, ValueError):
            raise ServiceError(f"the results of {batch_id} were cut short") from None

    def _read(self, result: Any) -> Reply | CallFailure:
        if result.type == "succeeded":
            return as_reply(self.client.read(result.message.to_dict(warnings=False)))
        words = one_line(result.error.error.message, 300) if result.type == "errored" else ""
        return CallFailure(f"the batch marked the request as {result.type}", words)

    def _call(
        self, use: Callable[[Any], Any], retry: Callable[[ServiceError], bool] = can_retry
    ) -> Any:
        """Use the SDK's `messages.batches`, with retries, or raise the last ServiceError."""
        provider = self.client.provider
        attempt = provider.service_errors()(lambda: use(provider.client.messages.batches))
        return self.client.with_retries(attempt, retry)

    def _confirm(self, key: int, batch_id: str) -> None:
        with self.session.write():
            self.session.table("batches").update(key, {"id": batch_id})

    def _close(self, key: int) -> None:
        """Stop waiting for it. Only a batch that reached the API leaves a trace."""
        with self.session.write():
            self.session.table("batches").update(key, {"requests": None})
            self.session.table("batches").delete_where("key = ? AND id IS NULL", [key])


def _was_turned_away(error: ServiceError) -> bool:
    """Only then is a batch sent again."""
    return error.status in TURNED_AWAY and can_retry(error)
