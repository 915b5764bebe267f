"""Anthropic's Messages API."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import msgspec
from msgspec import Struct

from gradetui.errors import InputError
from gradetui.judging.llm.model import CUT_OFF, REFUSED, Completion, Effort, ModelRequest
from gradetui.judging.llm.providers.base import (
    CONNECT_SECONDS,
    Provider,
    Response,
    ServiceError,
    decoded,
    reported_error,
)

# Thinking counts towards max_tokens, and a model that is given no effort may think hard.
_TOKENS_BY_EFFORT: dict[Effort | None, int] = {
    None: 16_000,
    "medium": 8_192,
    "high": 16_000,
    "xhigh": 32_000,
    "max": 64_000,
}
_LOW_EFFORT_TOKENS = 4_096
_STOPS = {
    "end_turn": "",
    "refusal": REFUSED,
    "max_tokens": CUT_OFF,
    "model_context_window_exceeded": "the reply was cut off by the context window",
    "schema_enforcement_failed": "the reply broke the schema",
}
# Current models refuse these, so the SDK has no argument for them. Older ones take them.
_SAMPLING = ("temperature", "top_p")


class _MessageBlock(Struct):
    type: str
    text: str = ""


class _MessageUsage(Struct):
    input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    output_tokens: int | None = None


class _StopDetails(Struct):
    category: str | None = None


class _MessageResponse(Struct):
    content: list[_MessageBlock]
    model: str | None = None
    stop_reason: str | None = None
    stop_details: _StopDetails | None = None
    usage: _MessageUsage | None = None


class AnthropicProvider(Provider):
    key_variables: ClassVar[tuple[str, ...]] = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
    address_variable = "ANTHROPIC_BASE_URL"
    sign_in = "Set ANTHROPIC_API_KEY to a valid key."
    settings = frozenset({"max_tokens", "effort", "thinking", *_SAMPLING})
    client: Any  # the SDK's clients for Anthropic, Bedrock and Vertex share no public base
    login_errors: tuple[type[Exception], ...] = ()  # a cloud SDK's, for a login that has expired

    @property
    def max_tokens(self) -> int:
        settings = self.model.settings
        return settings.max_tokens or _TOKENS_BY_EFFORT.get(settings.effort, _LOW_EFFORT_TOKENS)

    def body(self, request: ModelRequest) -> dict[str, Any]:
        settings = self.model.settings
        body: dict[str, Any] = {
            "model": self.model.name,
            "max_tokens": self.max_tokens,
            "system": [
                {"type": "text", "text": request.system, "cache_control": {"type": "ephemeral"}}
            ],
            "messages": [{"role": "user", "content": request.user}],
            "output_config": {"format": {"type": "json_schema", "schema": request.schema}},
        }
        if settings.effort:
            body["output_config"]["effort"] = settings.effort
        if settings.thinking:
            body["thinking"] = {"type": settings.thinking}
        return body | {name: value for name, value in settings.given().items() if name in _SAMPLING}

    def connect(self, key: str | None, timeout: float) -> None:
        import anthropic
        import httpx2

        try:
            self.client = self.new_client(
                key,
                base_url=self.model.base_url,
                timeout=anthropic.Timeout(timeout, connect=min(timeout, CONNECT_SECONDS)),
                max_retries=0,
            )
        except (anthropic.AnthropicError, httpx2.InvalidURL) as error:
            remedy = f"{self.sign_in} Check the other ANTHROPIC_ variables."
            raise InputError(f"the API client cannot be set up: {error}", remedy) from None
        if self.client.base_url.scheme not in ("http", "https"):
            remedy = "Start it with https://, or unset it."
            raise InputError("an ANTHROPIC_ base URL variable is not a web address.", remedy)

    def new_client(self, key: str | None, **options: Any) -> Any:
        import anthropic

        client = anthropic.Anthropic(api_key=key, **options)
        if not (key or client.credentials):
            raise InputError("there is no API key.", self.sign_in)
        return client

    def without_schema(self, body: dict[str, Any]) -> dict[str, Any]:
        rest = {name: part for name, part in body.items() if name != "output_config"}
        effort = self.model.settings.effort
        return rest | {"output_config": {"effort": effort}} if effort else rest

    def post(self, body: dict[str, Any]) -> Response:
        sampling = {name: value for name, value in body.items() if name in _SAMPLING}
        arguments = {name: value for name, value in body.items() if name not in _SAMPLING}
        create = self.client.messages.with_raw_response.create
        try:
            with service_errors():
                raw = create(**arguments, extra_body=sampling or None)
                return Response(decoded(raw.read()), raw.headers)
        except self.login_errors as error:
            raise ServiceError(str(error), 401) from None

    def read(self, response: object) -> Completion:
        message = msgspec.convert(response, _MessageResponse)
        stop = str(message.stop_reason)
        problem = _STOPS.get(stop, f"the reply stopped early ({stop})")
        if problem and message.stop_details and message.stop_details.category:
            problem += f" ({message.stop_details.category})"
        *read, written = msgspec.structs.astuple(message.usage or _MessageUsage())
        return Completion(
            text="".join(block.text for block in message.content if block.type == "text"),
            problem=problem,
            model=message.model,
            input_tokens=sum(filter(None, read)),
            output_tokens=written,
        )

    def close(self) -> None:
        self.client.close()


@contextmanager
def service_errors() -> Iterator[None]:
    """Turn the anthropic SDK's exceptions into ServiceError."""
    import anthropic

    try:
        yield
    except anthropic.APIStatusError as error:
        response = Response(error.body, error.response.headers)
        raise reported_error(response, error.status_code, error.message) from None
    except anthropic.APIConnectionError as error:
        timed_out = isinstance(error, anthropic.APITimeoutError)
        raise ServiceError(error.request.url.netloc.decode(), timed_out=timed_out) from None
    except anthropic.AnthropicError as error:  # a saved login that gives no token
        raise ServiceError(str(error), 401) from None
