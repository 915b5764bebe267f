"""Sending calls as batches and fetching their results, so that none is paid for twice."""

from collections.abc import Collection, Iterable, Iterator
from functools import partial
from typing import Any

import msgspec

from gradetui.errors import InputError
from gradetui.judging.llm.client import BAD_REQUEST, TURNED_AWAY, ModelClient, can_retry
from gradetui.judging.llm.providers.anthropic import AnthropicProvider, MessageBatches
from gradetui.judging.llm.providers.base import ServiceError
from gradetui.judging.llm.replies import as_reply
from gradetui.judging.llm.throttle import GaveUp
from gradetui.judging.threads import CallFailure
from gradetui.model.verdicts import Reply

MOST_REQUESTS = 100_000
MOST_BYTES = 20_000_000  # the API takes 256 MB, but sending holds a batch several times over
NOT_FOUND = "the API has no such batch for this key"
_CLOCK_SKEW_SECONDS = 900

BatchRequest = dict[str, Any]


class TooLarge(Exception):
    """The API took none of a batch because of its size."""


class MaybeSent(GaveUp):
    """The answer was lost, so the batch may or may not exist."""


def split(requests: Iterable[BatchRequest]) -> Iterator[list[BatchRequest]]:
    """Lists that are each within the limits."""
    batch: list[BatchRequest] = []
    size = 0
    for request in requests:
        length = len(msgspec.json.encode(request)) + 1
        if batch and (len(batch) == MOST_REQUESTS or size + length > MOST_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(request)
        size += length
    if batch:
        yield batch


def submit(client: ModelClient, requests: list[BatchRequest]) -> str:
    """Send a batch and return its id. It is sent again only if it was plainly turned away."""
    try:
        return client.with_retries(partial(_api(client).create, requests), _was_turned_away)
    except ServiceError as error:
        raise _refusal(client, error, len(requests)) from None


def _was_turned_away(error: ServiceError) -> bool:
    return error.status in TURNED_AWAY and can_retry(error)


def _refusal(client: ModelClient, error: ServiceError, size: int) -> Exception:
    if size > 1 and (error.status == 413 or error.code == "request_json_values_limit_exceeded"):
        return TooLarge()
    if error.status in (404, 405):
        return InputError("this server has no Message Batches.", "Run without --batch.")
    failure = client.failure(error)
    if failure.cause == BAD_REQUEST:
        return InputError(str(failure), "Check the judge file's model and settings.")
    return GaveUp(str(failure)) if error.status in TURNED_AWAY else MaybeSent(str(failure))


def find_lost(client: ModelClient, sent_at: float, size: int, known: Collection[str]) -> str | None:
    """The id of a batch that was sent but never confirmed.

    A wrong guess is harmless, since a result is used only if its id names this judge and content.
    """
    try:
        recent = client.with_retries(
            partial(_api(client).created_since, sent_at - _CLOCK_SKEW_SECONDS)
        )
    except ServiceError as error:
        raise GaveUp(str(client.failure(error))) from None
    gaps = {
        batch.id: abs(batch.created_at - sent_at)
        for batch in recent
        if batch.id not in known and batch.size == size
    }
    return min(gaps, key=gaps.__getitem__, default=None)


def results(
    client: ModelClient, batch_id: str
) -> dict[str, Reply | CallFailure] | CallFailure | None:
    """Results by custom id, None while the batch runs, or why they cannot be had."""
    api = _api(client)

    def download() -> dict[str, Reply | CallFailure]:
        return {
            id: response if isinstance(response, CallFailure) else as_reply(client.read(response))
            for id, response in api.results(batch_id)
        }

    try:
        batch = client.with_retries(partial(api.get, batch_id))
        if not batch.ended:
            return None
        if batch.archived:
            return CallFailure("the API no longer has the batch's results", batch_id)
        return client.with_retries(download)
    except ServiceError as error:
        if error.status == 404:
            return CallFailure(NOT_FOUND, batch_id)
        raise GaveUp(str(client.failure(error))) from None


def _api(client: ModelClient) -> MessageBatches:
    assert isinstance(client.provider, AnthropicProvider)  # --batch is refused for the others
    return MessageBatches(client.provider)
