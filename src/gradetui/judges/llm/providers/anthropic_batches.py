"""Anthropic's Message Batches API."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from gradetui.execution.threads import CallFailure
from gradetui.judges.llm.providers.anthropic import AnthropicProvider, service_errors
from gradetui.judges.llm.providers.base import ServiceError
from gradetui.text import one_line


class SentBatch(Struct):
    id: str
    created_at: float
    size: int
    ended: bool
    archived: bool  # its results are gone for good


class MessageBatches:
    """Each method makes one attempt, and raises a ServiceError if that fails."""

    def __init__(self, provider: AnthropicProvider) -> None:
        self._api = provider.client.messages.batches

    def create(self, requests: list[dict[str, Any]]) -> str:
        with service_errors():
            return str(self._api.create(requests=requests).id)

    def get(self, batch_id: str) -> SentBatch:
        with service_errors():
            return _described(self._api.retrieve(batch_id))

    def created_since(self, time: float) -> list[SentBatch]:
        found = []
        with service_errors():
            for batch in map(_described, self._api.list(limit=100)):  # newest first
                if batch.created_at < time:
                    break
                found.append(batch)
        return found

    def results(self, batch_id: str) -> Iterator[tuple[str, dict[str, Any] | CallFailure]]:
        """Each request's custom id, with its response or why it has none."""
        import httpx2

        try:
            with service_errors():
                for line in self._api.results(batch_id):
                    yield line.custom_id, _response(line.result)
        except (httpx2.HTTPError, ValueError):
            raise ServiceError(f"the results of {batch_id} were cut short") from None


def _described(batch: Any) -> SentBatch:
    return SentBatch(
        id=batch.id,
        created_at=batch.created_at.timestamp(),
        size=sum(count for _, count in batch.request_counts),
        ended=batch.processing_status == "ended",
        archived=bool(batch.archived_at or not batch.results_url),
    )


def _response(result: Any) -> dict[str, Any] | CallFailure:
    if result.type == "succeeded":
        return dict(result.message.to_dict(warnings=False))
    if result.type == "errored":
        words = one_line(result.error.error.message, 300)
        return CallFailure("the request errored in its batch", words)
    return CallFailure(f"the request {'expired' if result.type == 'expired' else 'was cancelled'}")
