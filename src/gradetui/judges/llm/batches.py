"""Message Batches. This loads the SDK."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

import anthropic
import httpx2
import msgspec

from gradetui.errors import InputError
from gradetui.execution.threads import CallFailure
from gradetui.judges.llm.claude import BAD_REQUEST, TURNED_AWAY, Claude
from gradetui.judges.llm.replies import read_message
from gradetui.judges.llm.throttle import GaveUp
from gradetui.text import one_line
from gradetui.verdicts import Reply

MOST_REQUESTS = 100_000
MOST_BYTES = 250_000_000  # of 256 MB, leaving room for the envelope
_CLOCK_SKEW_SECONDS = 900

Request = dict[str, Any]


class TooLarge(Exception):
    """The API took none of a batch because of its size."""


class MaybeSent(GaveUp):
    """The answer was lost, so the batch may or may not exist."""


def split(requests: Iterable[Request]) -> Iterator[list[Request]]:
    """Lists that are each within the API's limits."""
    batch: list[Request] = []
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


def submit(claude: Claude, requests: list[Any]) -> str:
    """Send a batch and return its id. It is sent again only if it was plainly turned away."""
    once = claude.client.with_options(max_retries=0)
    retries = claude.client.max_retries
    while True:
        try:
            return once.messages.batches.create(requests=requests).id
        except anthropic.AnthropicError as error:
            status = getattr(error, "status_code", 0)
            if status not in TURNED_AWAY or not retries:
                raise _refusal(claude, error, status, len(requests)) from None
            retries -= 1  # the throttle waits for as long as the API asked


def _refusal(claude: Claude, error: anthropic.AnthropicError, status: int, size: int) -> Exception:
    too_many_values = getattr(error, "error_code", "") == "request_json_values_limit_exceeded"
    if size > 1 and (status == 413 or too_many_values):
        return TooLarge()
    if status in (404, 405):
        return InputError("this server has no Message Batches.", "Run without --batch.")
    failure = claude.failure(error)
    if failure.cause == BAD_REQUEST:
        return InputError(str(failure), "Check the judge file's model and settings.")
    return GaveUp(str(failure)) if status in TURNED_AWAY else MaybeSent(str(failure))


def find_lost(claude: Claude, sent_at: float, size: int, known: Collection[str]) -> str | None:
    """The id of a batch that was sent but never confirmed.

    A wrong guess is harmless, since a result is used only if its id names this judge and content.
    """
    gaps = {}
    try:
        for batch in claude.client.messages.batches.list(limit=100):  # newest first
            gap = batch.created_at.timestamp() - sent_at
            if gap < -_CLOCK_SKEW_SECONDS:
                break
            if batch.id not in known and sum(count for _, count in batch.request_counts) == size:
                gaps[batch.id] = abs(gap)
    except anthropic.AnthropicError as error:
        raise GaveUp(str(claude.failure(error))) from None
    return min(gaps, key=gaps.__getitem__, default=None)


def results(
    claude: Claude, batch_id: str
) -> list[tuple[str, Reply | CallFailure]] | CallFailure | None:
    """Results by custom id; None while the batch runs, and a Failure if it is gone for good."""
    batches = claude.client.messages.batches
    try:
        batch = batches.retrieve(batch_id)
        if batch.processing_status != "ended":
            return None
        if batch.archived_at or not batch.results_url:
            return CallFailure("the API no longer has the batch's results", batch_id)
        return [(line.custom_id, _result(line.result)) for line in batches.results(batch_id)]
    except anthropic.NotFoundError:
        return CallFailure("the API has no such batch for this key", batch_id)
    except anthropic.AnthropicError as error:
        raise GaveUp(str(claude.failure(error))) from None
    except (httpx2.HTTPError, ValueError):
        raise GaveUp(f"the results of {batch_id} were cut short") from None


def _result(result: anthropic.types.messages.MessageBatchResult) -> Reply | CallFailure:
    if result.type == "succeeded":
        return read_message(result.message.to_dict(warnings=False))
    if result.type == "errored":
        return CallFailure(
            "the request errored in its batch", one_line(result.error.error.message, 300)
        )
    return CallFailure(f"the request {'expired' if result.type == 'expired' else 'was cancelled'}")
