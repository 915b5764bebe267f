"""Calling a language model through any provider, and what its errors mean."""

import re
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import TypeVar

import msgspec

from gradetui.errors import InputError
from gradetui.judging.llm.context_window import CUT_PROMPT, ContextWindow
from gradetui.judging.llm.keys import find_key, sign_in_remedy, usual_variables_hidden
from gradetui.judging.llm.model import FILTERED, Completion, LanguageModel, ModelRequest
from gradetui.judging.llm.providers import provider_for
from gradetui.judging.llm.providers.base import FILTER_CODE, ServiceError
from gradetui.judging.llm.throttle import Throttle
from gradetui.judging.threads import CallFailure, backoff_seconds
from gradetui.model.text import one_line, storable

LLM_CONCURRENCY = 16
LLM_TIMEOUT = 300.0
TURNED_AWAY = (429, 529)
BAD_REQUEST = "the API rejected the request"
_NO_CREDIT_CODE = re.compile(r"insufficient_quota|billing|spend_limit")
# Anthropic's empty balance, and a limit that the user set, are a plain 400 with no code.
_NO_CREDIT_WORDS = re.compile(
    r"\byour (credit\b.{0,20}too low|.{0,30}(usage|spend|spending) limit)", re.IGNORECASE
)
_ITEM_TOO_LONG = re.compile(r"context|too long", re.IGNORECASE)
_SETTING = re.compile(r"max_tokens|effort|thinking|temperature|top_p|\bseed\b")
_LITELLM_MODEL = "x-litellm-model-name"  # such as openai/gpt-4o. The body has only the alias
_SHORTEST_SECRET = 8  # a stand-in such as "x" is not worth garbling a message for

T = TypeVar("T")


def can_retry(error: ServiceError) -> bool:
    temporary = error.status in (0, 408, 409, 429) or error.status >= 500
    return temporary and not _has_no_credit(error)


def _has_no_credit(error: ServiceError) -> bool:
    if error.status == 402 or _NO_CREDIT_CODE.search(error.code):
        return True
    return error.status == 400 and bool(_NO_CREDIT_WORDS.search(error.message))


def _asked_pause(error: ServiceError) -> float:
    """The seconds that the service asked us to wait."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0.0, float(error.headers[name]) * unit)
    return 0.0


def _lacks_opening_think(text: str, request: ModelRequest) -> bool:
    """Some chat templates open the model's thinking for it. The item's own tag is no sign."""
    is_thinking = not text.lstrip().startswith(("<think>", "{", "```"))
    return is_thinking and "</think>" in text and "</think>" not in request.user


class ModelClient(AbstractContextManager["ModelClient"]):
    """One connection for a run. Use it in a `with` block.

    A call that a later run may get through gives a CallFailure. What no call could get past, such
    as a refused key, is an InputError. GaveUp means that the service has stopped answering.
    """

    def __init__(
        self, model: LanguageModel, concurrency: int | None, timeout: float | None, retries: int
    ) -> None:
        self.model, self.provider, self.retries = model, provider_for(model), retries
        self.throttle = Throttle(concurrency or LLM_CONCURRENCY)
        self._key = find_key(self.provider)
        self._answered = False
        self._window = ContextWindow(self._ask, has_own_address=bool(model.base_url))
        # Long enough to write `max_tokens`, at the pace that Anthropic's SDK allows for.
        timeout = timeout or max(LLM_TIMEOUT, (self.provider.max_tokens or 0) * 3600 / 128_000)
        with usual_variables_hidden() if model.base_url else nullcontext():
            self.provider.connect(self._key, timeout)

    def __exit__(self, *error: object) -> None:
        self.throttle.stop("the run is over")
        self.provider.client.close()

    def ask(self, request: ModelRequest) -> Completion | CallFailure:
        """Make one call. Several threads may do so at once."""
        result = self._ask(request)
        if isinstance(result, Completion):
            result = self._window.checked(request, result)
        if isinstance(result, CallFailure):
            self.throttle.unanswered(rejected=result.cause in (BAD_REQUEST, CUT_PROMPT))
        else:
            self._answered = True
            self.throttle.answered()
        return result

    def _ask(self, request: ModelRequest) -> Completion | CallFailure:
        try:
            return self.with_retries(lambda: self._attempt(request))
        except ServiceError as error:
            if error.code == FILTER_CODE:  # a refusal of this item, which no retry gets past
                return Completion(text="", problem=FILTERED)
            return self.failure(error)

    def _attempt(self, request: ModelRequest) -> Completion | CallFailure:
        began = time.perf_counter()
        response = self.provider.send(request)
        if response.body is None:
            return CallFailure("the server's answer was not JSON")
        completion = self.read(response.body)
        if isinstance(completion, Completion):
            completion.seconds = time.perf_counter() - began
            if behind_alias := response.headers.get(_LITELLM_MODEL):
                completion.alias = completion.model
                completion.model = one_line(behind_alias.split("/", 1)[-1], 200)
            if _lacks_opening_think(completion.text, request):
                completion.text = f"<think>{completion.text}"
        return completion

    def read(self, response: object) -> Completion | CallFailure:
        """The completion in a decoded response, as text that a session can store."""
        try:
            completion = self.provider.read(response)
        except msgspec.ValidationError as error:
            return CallFailure("the server's answer was not a message", str(error))
        except ServiceError as error:
            return CallFailure("the server broke off its reply", error.message)
        completion.text = storable(completion.text)
        completion.problem = one_line(completion.problem, 200)
        if completion.model or completion.problem != FILTERED:  # a filter is no model's answer
            completion.model = one_line(completion.model or self.model.name, 200)
        return completion

    def with_retries(
        self, attempt: Callable[[], T], can_retry: Callable[[ServiceError], bool] = can_retry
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
                pause = _asked_pause(error)
                if error.status in TURNED_AWAY:
                    self.throttle.slow_down(ticket, pause)
                if tries == self.retries:
                    raise
            finally:
                self.throttle.leave()
            self.throttle.wait(pause or backoff_seconds(tries))
            tries += 1

    def failure(self, error: ServiceError) -> CallFailure:
        """What an error means for one call. One that dooms every call is an InputError."""
        words = error.message
        if self._key and len(self._key) >= _SHORTEST_SECRET:  # a server may quote the key back
            words = words.replace(self._key, "[key]")
        words = one_line(words, 300)
        if _has_no_credit(error):
            remedy = "Add credit or raise the limit, and run this again."
            raise InputError(f"the account is out of credit, or at its limit: {words}", remedy)
        match error.status:
            case 0 if error.timed_out:
                return CallFailure("the call timed out")
            case 0:
                return CallFailure("the server could not be reached", words)
            case 401:
                raise InputError(f"the API key was refused: {words}", sign_in_remedy(self.provider))
            case 403:
                remedy = "Check that the key or login may use this model."
                raise InputError(f"the API refused this key's calls: {words}", remedy)
            case 404:
                remedy = "Correct `model:` or `base_url:`. A new model needs calibrating."
                raise InputError(f"the API knows no model '{self.model.name}': {words}", remedy)
            case 400 | 413 | 422:
                if not self._answered and not _ITEM_TOO_LONG.search(words):
                    self._raise_if_setting_refused(words)
                return CallFailure(BAD_REQUEST, words)
        causes = {429: "rate limited", 529: "the service was overloaded"}
        return CallFailure(f"{causes.get(error.status, 'API error')} ({error.status})", words)

    def _raise_if_setting_refused(self, words: str) -> None:
        for name in _SETTING.findall(words.replace("max_completion_", "max_")):
            if name in self.model.settings.given():
                remedy = f"Change or remove `{name}` under `settings:` in the judge file."
            elif name == "max_tokens":
                remedy = "Give a `max_tokens` that it takes, under `settings:` in the judge file."
            else:
                continue
            raise InputError(f"{self.model.name} refuses the setting `{name}`: {words}", remedy)
