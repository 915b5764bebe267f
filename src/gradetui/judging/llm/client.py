"""Calling a language model through any provider, and what its errors mean."""

import re
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import Self, TypeVar

import msgspec

from gradetui.errors import InputError
from gradetui.judging.llm.context_window import CUT_PROMPT, ContextWindow
from gradetui.judging.llm.keys import find_key, sign_in_remedy, usual_variables_hidden
from gradetui.judging.llm.model import FILTERED, Completion, LanguageModel, ModelRequest
from gradetui.judging.llm.providers import provider_for
from gradetui.judging.llm.providers.base import FILTER_CODE, Provider, Response, ServiceError
from gradetui.judging.llm.throttle import Throttle
from gradetui.judging.threads import CallFailure, backoff_seconds
from gradetui.model.text import one_line, storable

LLM_CONCURRENCY = 16
LLM_TIMEOUT = 300.0
RETRIES = 4
TURNED_AWAY = (429, 529)
BAD_REQUEST = "the API rejected the request"
_REJECTED = (400, 413, 422)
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


def _asked_pause(error: ServiceError) -> float:
    """The seconds that the service asked us to wait."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0.0, float(error.headers[name]) * unit)
    return 0.0


def _as_failure(error: ServiceError, words: str, provider: Provider) -> CallFailure:
    """The failure of one call, with `words` as its detail. One that dooms every call is raised."""
    if error.timed_out:
        return CallFailure("the call timed out")
    if not error.status:
        return CallFailure("the server could not be reached", words)
    if _has_no_credit(error):
        remedy = "Add credit or raise the limit, and run this again."
        raise InputError(f"the account is out of credit, or at its limit: {words}", remedy)
    if error.status == 401:
        raise InputError(f"the API key was refused: {words}", sign_in_remedy(provider))
    if error.status == 403:
        remedy = "Check that the key or login may use this model."
        raise InputError(f"the API refused this key's calls: {words}", remedy)
    if error.status == 404:
        remedy = (
            "Correct `model:` or the base URL in the judge file. A new model needs calibrating."
        )
        raise InputError(f"the API knows no model '{provider.model.name}': {words}", remedy)
    if error.status in _REJECTED:
        return CallFailure(BAD_REQUEST, words)
    causes = {429: "rate limited", 529: "the service was overloaded"}
    return CallFailure(f"{causes.get(error.status, 'API error')} ({error.status})", words)


def _raise_if_setting_refused(words: str, provider: Provider) -> None:
    """Raise an InputError if a rejection's words blame one of the model's settings."""
    if _ITEM_TOO_LONG.search(words):
        return
    given = provider.model.settings.given()
    for name in _SETTING.findall(words.replace("max_completion_", "max_")):
        if name in given:
            remedy = f"Change or remove `{name}` under `settings:` in the judge file."
        elif name == "max_tokens":
            remedy = "Give a `max_tokens` that it takes, under `settings:` in the judge file."
        else:
            continue
        raise InputError(f"{provider.model.name} refuses the setting `{name}`: {words}", remedy)


def _has_no_credit(error: ServiceError) -> bool:
    if error.status == 402 or _NO_CREDIT_CODE.search(error.code):
        return True
    return error.status == 400 and bool(_NO_CREDIT_WORDS.search(str(error)))


def _lacks_opening_think(text: str, request: ModelRequest) -> bool:
    """Some chat templates open the model's thinking for it. The item's own tag is no sign."""
    is_thinking = not text.lstrip().startswith(("<think>", "{", "```"))
    return is_thinking and "</think>" in text and "</think>" not in request.user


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
        self._window = ContextWindow(self._ask, has_own_address=bool(model.base_url))
        # Long enough to write `max_tokens`, at the pace that Anthropic's SDK allows for.
        timeout = timeout or max(LLM_TIMEOUT, (self.provider.max_tokens or 0) * 3600 / 128_000)
        with usual_variables_hidden() if model.base_url else nullcontext():
            self.provider.connect(self._key, timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.throttle.stop("the run is over")
        self.provider.close()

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
        body = self.provider.body(request)

        def timed_send() -> tuple[Response, float]:
            began = time.perf_counter()
            return self.provider.send(body), time.perf_counter() - began

        try:
            response, seconds = self.with_retries(timed_send)
        except ServiceError as error:
            if error.code == FILTER_CODE:  # a refusal of this item, which no retry gets past
                return Completion(text="", problem=FILTERED)
            return self.failure(error)
        if response.body is None:
            return CallFailure("the server's answer was not JSON")
        completion = self.read(response.body, seconds)
        if isinstance(completion, Completion):
            if behind_alias := response.headers.get(_LITELLM_MODEL):
                completion.alias = completion.model
                completion.model = one_line(behind_alias.split("/", 1)[-1], 200)
            if _lacks_opening_think(completion.text, request):
                completion.text = f"<think>{completion.text}"
        return completion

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
        if completion.model or completion.problem != FILTERED:  # a filter is no model's answer
            completion.model = one_line(completion.model or self.provider.model.name, 200)
        completion.seconds = seconds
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
        words = str(error)
        if self._key and len(self._key) >= _SHORTEST_SECRET:  # a server may quote the key back
            words = words.replace(self._key, "[key]")
        words = one_line(words, 300)
        failure = _as_failure(error, words, self.provider)
        if failure.cause == BAD_REQUEST and not self._answered:
            _raise_if_setting_refused(words, self.provider)
        return failure
