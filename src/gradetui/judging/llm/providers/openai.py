"""OpenAI's Chat Completions API, which many other servers speak too, on the openai SDK."""

import re
from typing import TYPE_CHECKING, Annotated, Any, ClassVar
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct

from gradetui.errors import InputError
from gradetui.judging.llm.model import CUT_OFF, FILTERED, REFUSED, Completion, ModelRequest
from gradetui.judging.llm.providers.base import CONNECT_SECONDS, Provider, ServiceError

if TYPE_CHECKING:
    from openai import OpenAI

_FINISHES = {"stop": "", "eos": "", "eos_token": "", "length": CUT_OFF, "content_filter": FILTERED}
# How OpenRouter, vLLM and DeepSeek say that they failed after sending status 200.
_SERVER_FAULTS = ("error", "abort", "insufficient_system_resource")
_ABOUT_THE_SCHEMA = re.compile(r"response.format|json.schema|structured.output", re.IGNORECASE)


class _ContentPart(Struct):
    type: str
    text: str = ""


class _ChoiceMessage(Struct):
    content: str | list[_ContentPart] | None = None
    refusal: str | None = None


class _ChatChoice(Struct):
    message: _ChoiceMessage
    finish_reason: str | None = None


class _ChatUsage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _ChatResponse(Struct):
    choices: Annotated[list[_ChatChoice], Meta(min_length=1)]
    model: str | None = None
    usage: _ChatUsage | None = None


class OpenAIProvider(Provider):
    key_variables: ClassVar[tuple[str, ...]] = ("OPENAI_API_KEY",)
    sign_in = "Set OPENAI_API_KEY to a valid key."
    settings = frozenset({"max_tokens", "effort", "temperature", "top_p", "seed"})
    client: "OpenAI"
    _takes_schema = True

    def body(self, request: ModelRequest) -> dict[str, Any]:
        names = {"effort": "reasoning_effort", "max_tokens": self.max_tokens_name()}
        settings = self.model.settings.given()
        return {
            "model": self.model.name,
            "messages": [
                {"role": "system", "content": request.system},
                {"role": "user", "content": request.user},
            ],
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "reply", "strict": True, "schema": request.schema},
            },
            **{names.get(name, name): value for name, value in settings.items()},
        }

    def max_tokens_name(self) -> str:
        """OpenAI's reasoning models refuse the old name, and Ollama ignores the new one."""
        host = urlsplit(self.model.base_url or "").hostname
        if host is None or host.endswith("api.openai.com"):
            return "max_completion_tokens"
        return "max_tokens"

    def base_url(self) -> str | None:
        """None leaves it to the SDK, which reads OPENAI_BASE_URL."""
        return self.model.base_url

    def connect(self, key: str | None, timeout: float) -> None:
        if key is None:
            raise InputError("there is no API key.", self.sign_in)
        import httpx2
        import openai

        remedy = "Start it with https://, or unset the variable that holds it."
        try:
            self.client = openai.OpenAI(
                api_key=key,
                base_url=self.base_url(),
                timeout=openai.Timeout(timeout, connect=min(timeout, CONNECT_SECONDS)),
                max_retries=0,
            )
        except httpx2.InvalidURL as error:
            raise InputError(f"the API's address cannot be read: {error}", remedy) from None
        if self.client.base_url.scheme not in ("http", "https"):
            raise InputError("the API's address is not a web address.", remedy)

    def send(self, body: dict[str, Any]) -> bytes:
        """A server that refuses structured output is asked without it. The prompt asks for JSON."""
        if self._takes_schema:
            try:
                return self._post(body)
            except ServiceError as error:
                if error.status not in (400, 422) or not _ABOUT_THE_SCHEMA.search(str(error)):
                    raise
                self._takes_schema = False
        return self._post({name: part for name, part in body.items() if name != "response_format"})

    def _post(self, body: dict[str, Any]) -> bytes:
        import openai

        try:
            return bytes(self.client.chat.completions.with_raw_response.create(**body).content)
        except openai.APIStatusError as error:
            details = error.body if isinstance(error.body, dict) else {}
            raise ServiceError(
                str(details.get("message") or error.message),
                error.status_code,
                code=error.code or "",
                headers=error.response.headers,
            ) from None
        except openai.APIConnectionError as error:
            timed_out = isinstance(error, openai.APITimeoutError)
            raise ServiceError(error.request.url.netloc.decode(), timed_out=timed_out) from None

    def read(self, response: object) -> Completion:
        chat = msgspec.convert(response, _ChatResponse)
        choice, usage = chat.choices[0], chat.usage or _ChatUsage()
        finish = choice.finish_reason or "stop"
        if finish in _SERVER_FAULTS:
            raise ServiceError(f"the reply ended with '{finish}'")
        text = choice.message.content or ""
        if isinstance(text, list):
            text = "".join(part.text for part in text if part.type == "text")
        problem = _FINISHES.get(finish, f"the reply stopped early ({finish})")
        return Completion(
            text=choice.message.refusal or text,
            problem=REFUSED if choice.message.refusal else problem,
            model=chat.model,
            input_tokens=usage.prompt_tokens,
            output_tokens=usage.completion_tokens,
        )

    def close(self) -> None:
        self.client.close()
