"""Anthropic's Message Batches API."""

from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import takewhile
from typing import Any, TypeVar

import msgspec

from gradetui.errors import InputError
from gradetui.judging.llm.client import BAD_REQUEST, TURNED_AWAY, ModelClient, can_retry
from gradetui.judging.llm.providers.anthropic import AnthropicProvider, service_errors
from gradetui.judging.llm.providers.base import ServiceError
from gradetui.judging.llm.replies import as_reply
from gradetui.judging.llm.throttle import GaveUp
from gradetui.judging.threads import CallFailure
from gradetui.model.text import one_line
from gradetui.model.verdicts import Reply

MOST_REQUESTS = 100_000
MOST_BYTES = 20_000_000  # the API takes 256 MB, but sending holds a batch several times over
NOT_FOUND = "the API has no such batch for this key"
_CLOCK_SKEW_SECONDS = 900

BatchRequest = dict[str, Any]
BatchResults = dict[str, Reply | CallFailure]  # by custom id
T = TypeVar("T")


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
        return str(_call(client, lambda api: api.create(requests=requests), _was_turned_away).id)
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

    def is_recent(batch: Any) -> bool:
        return bool(batch.created_at.timestamp() >= sent_at - _CLOCK_SKEW_SECONDS)

    try:  # the API lists the newest first
        recent = _call(client, lambda api: list(takewhile(is_recent, api.list(limit=100))))
    except ServiceError as error:
        raise GaveUp(str(client.failure(error))) from None
    gaps = {
        batch.id: abs(batch.created_at.timestamp() - sent_at)
        for batch in recent
        if batch.id not in known and sum(count for _, count in batch.request_counts) == size
    }
    return min(gaps, key=gaps.__getitem__, default=None)


def results(client: ModelClient, batch_id: str) -> BatchResults | CallFailure | None:
    """None while the batch runs, and a CallFailure if its results cannot be had."""
    import httpx2

    def download(api: Any) -> BatchResults:
        try:
            return {line.custom_id: _read(client, line.result) for line in api.results(batch_id)}
        except (httpx2.HTTPError, ValueError):
            raise ServiceError(f"the results of {batch_id} were cut short") from None

    try:
        batch = _call(client, lambda api: api.retrieve(batch_id))
        if batch.processing_status != "ended":
            return None
        if batch.archived_at or not batch.results_url:
            return CallFailure("the API no longer has the batch's results", batch_id)
        return _call(client, download)
    except ServiceError as error:
        if error.status == 404:
            return CallFailure(NOT_FOUND, batch_id)
        raise GaveUp(str(client.failure(error))) from None


def _read(client: ModelClient, result: Any) -> Reply | CallFailure:
    if result.type == "succeeded":
        return as_reply(client.read(result.message.to_dict(warnings=False)))
    if result.type == "errored":
        words = one_line(result.error.error.message, 300)
        return CallFailure("the request errored in its batch", words)
    return CallFailure(f"the request {'expired' if result.type == 'expired' else 'was cancelled'}")


def _call(
    client: ModelClient, use: Callable[[Any], T], retry: Callable[[ServiceError], bool] = can_retry
) -> T:
    """Use the SDK's `messages.batches`, with retries, or raise the last ServiceError."""
    assert isinstance(client.provider, AnthropicProvider)  # --batch is refused for the others
    api = client.provider.client.messages.batches
    return client.with_retries(service_errors()(lambda: use(api)), retry)
