"""Calling a language model through any provider, with retries under one throttle."""

import json
import time
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from functools import partial
from typing import Self, TypeVar

import msgspec

from gradetui.execution.threads import CallFailure, Key, backoff_seconds, run_in_threads
from gradetui.execution.variables import storable
from gradetui.judges.llm import faults
from gradetui.judges.llm.keys import find_key, usual_variables_hidden
from gradetui.judges.llm.model import FILTERED, Completion, LanguageModel, ModelRequest
from gradetui.judges.llm.providers import provider_for
from gradetui.judges.llm.providers.base import ServiceError
from gradetui.judges.llm.throttle import Throttle
from gradetui.text import one_line

LLM_CONCURRENCY = 16
LLM_TIMEOUT = 300.0
RETRIES = 4
_SHORTEST_SECRET = 8  # a stand-in such as "x" is not worth garbling a message for

T = TypeVar("T")


class ModelClient:
    """One connection for a run. Use it in a `with` block.

    A call that a later run may get through gives a CallFailure. What no call could get past, such
    as a refused key, is an InputError. GaveUp means that the service has stopped answering.
    """

    def __init__(
        self,
        model: LanguageModel,
        *,
        concurrency: int | None = None,
        timeout: float | None = None,
        retries: int = RETRIES,
    ) -> None:
        self.provider = provider_for(model)
        self.throttle = Throttle(concurrency or LLM_CONCURRENCY)
        self.retries = retries
        self._key = find_key(self.provider)
        self._answered = False
        with usual_variables_hidden() if model.base_url else nullcontext():
            self.provider.connect(self._key, timeout or LLM_TIMEOUT)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.throttle.stop("the run is over")
        self.provider.close()

    def ask(self, request: ModelRequest) -> Completion | CallFailure:
        """Make one call. Several threads may do so at once."""
        result = self._ask(request)
        if isinstance(result, CallFailure):
            self.throttle.unanswered(rejected=result.cause == faults.BAD_REQUEST)
        else:
            self._answered = True
            self.throttle.answered()
        return result

    def ask_all(
        self,
        requests: Iterable[tuple[Key, ModelRequest]],
        keep: Callable[[list[tuple[Key, Completion | CallFailure]]], object],
    ) -> None:
        """Make keyed calls side by side, and pass keyed results to `keep` as they arrive."""
        run_in_threads([partial(map, self.ask)] * self.throttle.most, requests, keep)

    def _ask(self, request: ModelRequest) -> Completion | CallFailure:
        body = self.provider.body(request)

        def timed_send() -> tuple[bytes, float]:
            began = time.perf_counter()
            return self.provider.send(body), time.perf_counter() - began

        try:
            response, seconds = self.with_retries(timed_send)
        except ServiceError as error:
            if error.code == "content_filter":  # Azure's way to refuse, which no retry gets past
                return Completion(text="", problem=FILTERED)
            return self.failure(error)
        try:
            return self.read(json.loads(response), seconds)
        except (ValueError, RecursionError):
            return CallFailure("the server's answer was not JSON")

    def read(self, response: object, seconds: float | None = None) -> Completion | CallFailure:
        """The completion in a decoded response, as text that a session can store."""
        try:
            completion = self.provider.read(response)
        except msgspec.ValidationError as error:
            return CallFailure("the server's answer was not a message", str(error))
        except ServiceError as error:
            return CallFailure("the server broke off its reply", str(error))
        completion.text = storable(completion.text)
        completion.problem = one_line(completion.problem, 200)
        completion.model = one_line(completion.model or self.provider.model.name, 200)
        completion.seconds = seconds
        return completion

    def with_retries(
        self, attempt: Callable[[], T], can_retry: Callable[[ServiceError], bool] = faults.can_retry
    ) -> T:
        """Try until it works, or raise the last ServiceError.

        The SDKs' own retries are off: the throttle must see every attempt, and they would retry
        an empty balance.
        """
        tries = 0
        while True:
            ticket = self.throttle.enter()
            try:
                return attempt()
            except ServiceError as error:
                if not can_retry(error):
                    raise
                pause = faults.asked_pause(error)
                if error.status in faults.TURNED_AWAY:
                    self.throttle.slow_down(ticket, pause)
                if tries == self.retries:
                    raise
            finally:
                self.throttle.leave()
            self.throttle.wait(pause or backoff_seconds(tries))
            tries += 1

    def failure(self, error: ServiceError) -> CallFailure:
        """What an error means for one call. One that dooms every call is an InputError."""
        words = str(error)
        if self._key and len(self._key) >= _SHORTEST_SECRET:  # a server may quote the key back
            words = words.replace(self._key, "[key]")
        words = one_line(words, 300)
        failure = faults.as_failure(error, words, self.provider)
        if failure.cause == faults.BAD_REQUEST and not self._answered:
            faults.raise_if_setting_refused(words, self.provider)
        return failure
