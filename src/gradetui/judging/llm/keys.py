"""Finding a model's API key, and keeping the usual keys from an address that a file names.

A judge file may come from a pull request, so its `base_url` gets only a key that was set for it.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from gradetui.errors import InputError
from gradetui.judging.llm.providers import PROVIDERS
from gradetui.judging.llm.providers.base import Provider

USUAL_VARIABLES = {
    *(name for provider in PROVIDERS.values() for name in provider.key_variables),
    *("ANTHROPIC_ADMIN_KEY", "OPENAI_ADMIN_KEY", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
    # The SDKs add these to every request by themselves. The custom headers often hold a key.
    *("ANTHROPIC_CUSTOM_HEADERS", "OPENAI_CUSTOM_HEADERS", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"),
}
# The SDKs insist on a key, and would fall back on the usual one. A local server ignores this.
NO_KEY = "gradetui-no-key"


def find_key(provider: Provider) -> str | None:
    """The key to send, or None to leave the SDK to its own login."""
    model = provider.model
    if model.api_key_env:
        if key := _read_key(model.api_key_env):
            return key
        raise InputError("there is no API key.", sign_in_remedy(provider))
    if model.base_url:
        return NO_KEY
    return next(filter(None, map(_read_key, provider.key_variables)), None)


def _read_key(variable: str) -> str:
    key = os.environ.get(variable, "")
    if not (key.isascii() and key.isprintable()) or key != key.strip():
        cause = "the API key holds a space or a character that no key has."
        raise InputError(cause, f"Set {variable} again.")
    return key


def sign_in_remedy(provider: Provider) -> str:
    if provider.model.api_key_env:
        return f"Set {provider.model.api_key_env} to a valid key."
    if provider.model.base_url:
        return (
            "A `base_url` is never sent your usual key. Put its key in a variable of its own, "
            "and add `api_key_env: THAT_VARIABLE` to the judge file."
        )
    return provider.sign_in


@contextmanager
def usual_variables_hidden() -> Iterator[None]:
    """For making an SDK's client, which reads them and has no argument to stop that."""
    hidden = {name: os.environ.pop(name) for name in USUAL_VARIABLES if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(hidden)
