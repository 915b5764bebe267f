"""Calls through the anthropic SDK, which is slow to load: import this only to make one."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, Self

import anthropic
import httpx2

from gradetui.errors import InputError
from gradetui.execution.threads import CallFailure, Key, run_in_threads
from gradetui.judges.llm.replies import read_message
from gradetui.judges.llm.throttle import Throttle
from gradetui.text import one_line
from gradetui.verdicts import Reply

TURNED_AWAY = (429, 529)
BAD_REQUEST = "the API rejected the request"
_SET_KEY = "Set ANTHROPIC_API_KEY to a valid key. --dry-run and Python graders need none."
_ACCOUNT = "Check the account's credit and limits, and that the key may use this model."
_CONNECT_SECONDS = 10.0


class Claude:
    """One client for a run. The SDK retries; the throttle sees each attempt."""

    def __init__(self, model: str, *, concurrency: int, timeout: float, retries: int) -> None:
        self.model = model
        self.throttle = Throttle(concurrency)
        try:
            self.client = anthropic.Anthropic(
                timeout=anthropic.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS)),
                max_retries=retries,
                middleware=[self._attempt],
            )
        except (anthropic.AnthropicError, httpx2.InvalidURL) as error:
            remedy = "Set ANTHROPIC_API_KEY, and check the other ANTHROPIC_ variables."
            raise InputError(f"the API client cannot be set up: {error}", remedy) from None
        self._key = self.client.api_key or self.client.auth_token or ""
        if not (self._key or self.client.credentials):
            raise InputError("there is no API key.", _SET_KEY)
        if not (self._key.isascii() and self._key.isprintable()) or self._key != self._key.strip():
            raise InputError("the API key holds a space or a character that no key has.", _SET_KEY)
        if self.client.base_url.scheme not in ("http", "https"):
            remedy = "Start it with https://, or unset it."
            raise InputError("ANTHROPIC_BASE_URL is not a web address.", remedy)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.throttle.stop("the run is over")
        self.client.close()

    def ask(
        self,
        requests: Iterable[tuple[Key, dict[str, Any]]],
        keep: Callable[[list[tuple[Key, Reply | CallFailure]]], object],
    ) -> None:
        """Raises GaveUp when the service stops answering, after keeping what has arrived."""
        run_in_threads([self._answer] * self.throttle.most, requests, keep)

    def _answer(self, requests: list[dict[str, Any]]) -> Iterator[Reply | CallFailure]:
        for request in requests:
            result = self._call(request)
            if isinstance(result, Reply):
                self.throttle.answered()
            else:
                self.throttle.unanswered(rejected=result.cause == BAD_REQUEST)
            yield result

    def _call(self, request: dict[str, Any]) -> Reply | CallFailure:
        try:
            response = self.client.messages.with_raw_response.create(**request)
            body = json.loads(response.read())
        except anthropic.AnthropicError as error:
            if isinstance(error, anthropic.NotFoundError):
                raise InputError(
                    f"the API knows no model '{self.model}': {self.words_of(error)}",
                    "Correct `model:` in the judge file, or ANTHROPIC_BASE_URL if it is set.",
                ) from None
            return self.failure(error)
        except (ValueError, RecursionError):
            return CallFailure("the server's answer was not JSON")
        return read_message(body, response.elapsed.total_seconds())

    def _attempt(
        self, request: anthropic.APIRequest, send: anthropic.CallNext
    ) -> anthropic.APIResponse[Any]:
        ticket = self.throttle.enter()
        try:
            response = send(request)
            if response.status_code in TURNED_AWAY:
                self.throttle.slow_down(ticket, _asked_pause(response.headers))
            return response
        finally:
            self.throttle.leave()

    def failure(self, error: anthropic.AnthropicError) -> CallFailure:
        """What a later run may get past. Whatever would stop every call is an InputError."""
        words = self.words_of(error)
        if isinstance(error, anthropic.APITimeoutError):
            return CallFailure("the call timed out")
        if isinstance(error, anthropic.APIConnectionError):
            return CallFailure("the server could not be reached", words)
        if not isinstance(error, anthropic.APIStatusError) or error.status_code == 401:
            raise InputError(f"the API key was refused: {words}", _SET_KEY) from None
        status = error.status_code
        if status in (402, 403) or "spend_limit" in (error.error_code or ""):
            raise InputError(f"the API refused this key's calls: {words}", _ACCOUNT) from None
        if status in (400, 413, 422):
            return CallFailure(BAD_REQUEST, words)
        cause = {429: "rate limited", 529: "the service was overloaded"}.get(status, "API error")
        return CallFailure(f"{cause} ({status})", words)

    def words_of(self, error: Exception) -> str:
        """A server may quote the key back."""
        words = str(getattr(error, "api_message", None) or error)
        return one_line(words.replace(self._key, "[key]") if self._key else words, 300)


def _asked_pause(headers: httpx2.Headers) -> float:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0.0, float(headers[name]) * unit)
    return 0.0
