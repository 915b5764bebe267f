"""What a provider must do: write a request, send it once, and read the response."""

import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, ClassVar, NamedTuple

from msgspec import Struct

from gradetui.errors import InputError
from gradetui.judging.llm.model import Completion, LanguageModel, ModelRequest
from gradetui.model.items import as_text, lookup

FILTER_CODE = "content_filter"
_CONNECT_SECONDS = 10.0
# Bedrock names the field. Vertex names the feature, which an organisation's policy may forbid.
_ABOUT_SCHEMA = re.compile(
    r"response.format|json.schema|structured.output|output.config(\.format|:)", re.IGNORECASE
)
_BAD_KEY = re.compile(r"API key (not valid|expired)|valid API key", re.IGNORECASE)


class Response(NamedTuple):
    body: object  # decoded, or None if it was not JSON
    headers: Mapping[str, str]


class Block(Struct):
    """A part of a reply, such as its text or its thinking."""

    type: str
    text: str = ""


def text_in(blocks: Iterable[Block]) -> str:
    return "".join(block.text for block in blocks if block.type == "text")


@dataclass(eq=False)
class ServiceError(Exception):
    """One attempt that got an error status, or with status 0, no response at all."""

    message: str
    status: int = 0
    code: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)
    timed_out: bool = False


class Provider(ABC):
    """One service's wire format and SDK. Retries and faults are left to `ModelClient`."""

    sdk: ClassVar[str]  # anthropic or openai, whose clients and exceptions are alike
    path: ClassVar[str]  # where a request is posted
    key_variables: ClassVar[tuple[str, ...]]  # where its key usually is, in order
    address_variable: ClassVar[str]  # where its address may be, if the judge file gives none
    sign_in: ClassVar[str]  # the remedy when it has no credentials, or they are refused
    settings: ClassVar[frozenset[str]]  # the model settings that it can send
    options: ClassVar[frozenset[str]] = frozenset()  # which of `region` and `project` it takes
    login_errors: tuple[type[Exception], ...] = ()  # what a login raises once it has expired

    def __init__(self, model: LanguageModel) -> None:
        self.model = model
        self.takes_schema = True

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
        """The request as the service takes it, with the schema only if `takes_schema`."""

    @abstractmethod
    def new_client(self, key: str | None, **options: Any) -> Any:
        """The SDK's client. With no key, use the SDK's own login, or raise an InputError."""

    @abstractmethod
    def read(self, response: object) -> Completion:
        """The reply in a decoded response, or else a msgspec.ValidationError or a ServiceError."""

    def connect(self, key: str | None, timeout: float) -> None:
        import httpx2

        limits = httpx2.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS))
        with suppress(httpx2.InvalidURL):
            self.client = self.new_client(key, base_url=self.address, timeout=limits, max_retries=0)
            if self.client.base_url.scheme in ("http", "https"):
                return
        remedy = f"Correct `base_url` or {self.address_variable}. It starts with https://."
        raise InputError("the API's address is not a web address.", remedy)

    def send(self, request: ModelRequest) -> Response:
        """Make one attempt, or raise a ServiceError.

        A server that refuses structured output is asked without it, as the prompt asks for JSON.
        """
        if self.takes_schema:
            try:
                return self._post(self.body(request))
            except ServiceError as error:
                if not (error.status in (400, 403, 422) and _ABOUT_SCHEMA.search(error.message)):
                    raise
                self.takes_schema = False
        return self._post(self.body(request))

    def _post(self, body: dict[str, Any]) -> Response:
        """The SDK routes and signs its `post` as it does its typed calls."""
        import httpx2

        with self.service_errors():
            response = _decoded(self.client.post(self.path, body=body, cast_to=httpx2.Response))
        if error := lookup(response.body, "error"):  # OpenRouter's provider failed after a 200
            code = lookup(error, "code")
            raise _reported_error(response, code if code in range(400, 600) else 502)
        return response

    @contextmanager
    def service_errors(self) -> Iterator[None]:
        """Turn the SDK's exceptions into ServiceError."""
        sdk = import_module(self.sdk)
        try:
            yield
        except sdk.APIStatusError as error:
            response = _decoded(error.response)
            raise _reported_error(response, error.status_code, error.message) from None
        except sdk.APIConnectionError as error:
            timed_out = isinstance(error, sdk.APITimeoutError)
            raise ServiceError(error.request.url.netloc.decode(), timed_out=timed_out) from None
        except self.login_errors as error:
            raise ServiceError(str(error), 401) from None


def _decoded(response: Any) -> Response:
    try:
        return Response(json.loads(response.content), response.headers)
    except (ValueError, RecursionError):
        return Response(None, response.headers)


def _reported_error(response: Response, status: int, fallback: str = "") -> ServiceError:
    """The error in a response, in the shape of any service or proxy that we know of."""
    # Google sends a list of one.
    error = lookup(response.body, "error") or lookup(response.body, "0.error") or response.body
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
    return ServiceError(message, status, next(iter(codes), ""), response.headers)
