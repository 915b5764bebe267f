"""What a provider must do: write a request, send it once, and read the response."""

import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

from gradetui.errors import InputError
from gradetui.judging.llm.model import Completion, LanguageModel, ModelRequest
from gradetui.model.items import as_text, lookup

CONNECT_SECONDS = 10.0
FILTER_CODE = "content_filter"
# Bedrock names the field. Vertex names the feature, which an organisation's policy may forbid.
_ABOUT_THE_SCHEMA = re.compile(
    r"response.format|json.schema|structured.output|output.config(\.format|:)", re.IGNORECASE
)
_BAD_KEY = re.compile(r"API key (not valid|expired)|valid API key", re.IGNORECASE)


class Response(NamedTuple):
    body: object  # decoded, or None if it was not JSON
    headers: Mapping[str, str]


class ServiceError(Exception):
    """One attempt that got an error status, or with status 0, no response at all."""

    def __init__(
        self,
        message: str,
        status: int = 0,
        *,
        code: str = "",
        headers: Mapping[str, str] | None = None,
        timed_out: bool = False,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.headers = headers or {}
        self.timed_out = timed_out


def decoded(content: bytes) -> object:
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        return None


def reported_error(response: Response, status: int, fallback: str = "") -> ServiceError:
    """The error in a response, in the shape of any service or proxy that we know of."""
    body = response.body
    if isinstance(body, list) and body:  # Google sends a list of one
        body = body[0]
    error = lookup(body, "error") or body
    message = as_text(error if isinstance(error, str) else lookup(error, "message")) or fallback
    if upstream := lookup(error, "metadata.raw"):  # OpenRouter passes on its provider's words
        message = f"{message}: {as_text(upstream)}"
    # LiteLLM puts the status in `code`, and its provider's code further in.
    paths = ("provider_specific_fields.code", "details.error_code", "code", "type")
    codes = [code for path in paths if isinstance(code := lookup(error, path), str)]
    if lookup(error, "metadata.reasons"):  # OpenRouter's 403 for one flagged input
        codes = [FILTER_CODE]
    if status == 400 and _BAD_KEY.search(message):  # as Gemini reports it
        status = 401
    return ServiceError(message, status, code=next(iter(codes), ""), headers=response.headers)


class Provider(ABC):
    """One service's wire format and SDK. Retries and faults are left to `ModelClient`."""

    key_variables: ClassVar[tuple[str, ...]]  # where its key usually is, in order
    address_variable: ClassVar[str]  # where its address may be, if the judge file gives none
    sign_in: ClassVar[str]  # the remedy when it has no credentials, or they are refused
    settings: ClassVar[frozenset[str]]  # the model settings that it can send
    options: ClassVar[frozenset[str]] = frozenset()  # which of `region` and `project` it takes

    def __init__(self, model: LanguageModel) -> None:
        self.model = model
        self._takes_schema = True

    @property
    def max_tokens(self) -> int | None:
        """The limit that is sent. None leaves it to the server."""
        return self.model.settings.max_tokens

    @property
    def address(self) -> str | None:
        """None means the service's own."""
        return self.model.base_url or os.environ.get(self.address_variable, "").rstrip("/") or None

    @abstractmethod
    def body(self, request: ModelRequest) -> dict[str, Any]:
        """The request as the service takes it. This needs no SDK and no key."""

    @abstractmethod
    def connect(self, key: str | None, timeout: float) -> None:
        """Load the SDK. With no key, use the SDK's own login, or raise an InputError."""

    def send(self, body: dict[str, Any]) -> Response:
        """Make one attempt, or raise a ServiceError.

        A server that refuses structured output is asked without it, as the prompt asks for JSON.
        """
        if self._takes_schema:
            try:
                return self._checked(body)
            except ServiceError as error:
                if error.status not in (400, 403, 422) or not _ABOUT_THE_SCHEMA.search(str(error)):
                    raise
                self._takes_schema = False
        return self._checked(self.without_schema(body))

    def _checked(self, body: dict[str, Any]) -> Response:
        """OpenRouter has sent status 200 by the time that its provider fails."""
        response = self.post(body)
        if error := lookup(response.body, "error"):
            code = lookup(error, "code")
            raise reported_error(response, code if code in range(400, 600) else 502)
        return response

    @abstractmethod
    def post(self, body: dict[str, Any]) -> Response:
        """Send a request through the SDK, or raise a ServiceError."""

    @abstractmethod
    def without_schema(self, body: dict[str, Any]) -> dict[str, Any]:
        """The same request, asking for no structured output."""

    @abstractmethod
    def read(self, response: object) -> Completion:
        """The reply in a decoded response.

        Any other shape is a msgspec.ValidationError, and a fault that it reports is a ServiceError.
        """

    @abstractmethod
    def close(self) -> None:
        """Close the SDK's connections."""


def missing_extra(name: str) -> InputError:
    return InputError(
        f"signing in to {name} needs a library that is not installed.",
        f"Install it: pip install 'gradetui[{name}]'",
    )
