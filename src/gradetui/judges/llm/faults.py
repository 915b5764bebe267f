"""What an error from any provider means: try again, skip this item, or stop the run."""

import re
from contextlib import suppress

from gradetui.errors import InputError
from gradetui.execution.threads import CallFailure
from gradetui.judges.llm.keys import sign_in_remedy
from gradetui.judges.llm.providers.base import Provider, ServiceError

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


def can_retry(error: ServiceError) -> bool:
    temporary = error.status in (0, 408, 409, 429) or error.status >= 500
    return temporary and not _has_no_credit(error)


def asked_pause(error: ServiceError) -> float:
    """The seconds that the service asked us to wait."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0.0, float(error.headers[name]) * unit)
    return 0.0


def as_failure(error: ServiceError, words: str, provider: Provider) -> CallFailure:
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
        remedy = "Correct `model:` in the judge file, or the base URL."
        raise InputError(f"the API knows no model '{provider.model.name}': {words}", remedy)
    if error.status in _REJECTED:
        return CallFailure(BAD_REQUEST, words)
    causes = {429: "rate limited", 529: "the service was overloaded"}
    return CallFailure(f"{causes.get(error.status, 'API error')} ({error.status})", words)


def raise_if_setting_refused(words: str, provider: Provider) -> None:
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
