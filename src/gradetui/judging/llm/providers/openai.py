"""OpenAI's Chat Completions API, which many other servers speak too, on the openai SDK."""

from typing import TYPE_CHECKING, Annotated, Any, ClassVar
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct

from gradetui.errors import InputError
from gradetui.judging.llm.model import CUT_OFF, FILTERED, REFUSED, Completion, ModelRequest
from gradetui.judging.llm.providers.base import (
    CONNECT_SECONDS,
    FILTER_CODE,
    Provider,
    Response,
    ServiceError,
    decoded,
    reported_error,
)

if TYPE_CHECKING:
    from openai import OpenAI

_FINISHES = {"stop": "", "eos": "", "eos_token": "", "length": CUT_OFF, FILTER_CODE: FILTERED}
# How OpenRouter, vLLM and DeepSeek say that they failed after sending status 200.
_SERVER_FAULTS = ("error", "abort", "insufficient_system_resource")


class _ContentPart(Struct):
    type: str
    text: str = ""


class _ChoiceMessage(Struct):
    content: str | list[_ContentPart] | None = None
    refusal: str | None = None


class _ChatChoice(Struct):
    message: _ChoiceMessage | None = None  # Gemini sends none when it blocks a reply
    finish_reason: str | None = None


class _ChatUsage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _ChatResponse(Struct):
    choices: Annotated[list[_ChatChoice], Meta(min_length=1)]
    model: str | None = None
    usage: _ChatUsage | None = None
    system_fingerprint: str | None = None


class OpenAIProvider(Provider):
    key_variables: ClassVar[tuple[str, ...]] = ("OPENAI_API_KEY",)
    address_variable = "OPENAI_BASE_URL"
    sign_in = "Set OPENAI_API_KEY to a valid key."
    settings = frozenset({"max_tokens", "effort", "temperature", "top_p", "seed"})
    client: "OpenAI"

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

    def without_schema(self, body: dict[str, Any]) -> dict[str, Any]:
        return {name: part for name, part in body.items() if name != "response_format"}

    def post(self, body: dict[str, Any]) -> Response:
        import openai

        try:
            raw = self.client.chat.completions.with_raw_response.create(**body)
            return Response(decoded(raw.content), raw.headers)
        except openai.APIStatusError as error:
            response = Response(decoded(error.response.content), error.response.headers)
            raise reported_error(response, error.status_code, error.message) from None
        except openai.APIConnectionError as error:
            timed_out = isinstance(error, openai.APITimeoutError)
            raise ServiceError(error.request.url.netloc.decode(), timed_out=timed_out) from None

    def read(self, response: object) -> Completion:
        chat = msgspec.convert(response, _ChatResponse)
        choice, usage = chat.choices[0], chat.usage or _ChatUsage()
        finish = (choice.finish_reason or "stop").partition(":")[0]  # Gemini adds the category
        if finish in _SERVER_FAULTS:
            raise ServiceError(f"the reply ended with '{finish}'")
        if choice.message is None and finish != FILTER_CODE:
            raise ServiceError("it held no message")
        message = choice.message or _ChoiceMessage()
        text = message.content or ""
        if isinstance(text, list):
            text = "".join(part.text for part in text if part.type == "text")
        problem = _FINISHES.get(finish, f"the reply stopped early ({finish})")
        return Completion(
            text=message.refusal or text,
            problem=REFUSED if message.refusal else problem,
            model=chat.model,
            input_tokens=usage.prompt_tokens,
            output_tokens=usage.completion_tokens,
            from_ollama=chat.system_fingerprint == "fp_ollama",
        )

    def close(self) -> None:
        self.client.close()


class AzureProvider(OpenAIProvider):
    """Azure's v1 API, for which Microsoft recommends this client. `model` is the deployment."""

    key_variables = ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN")
    address_variable = "AZURE_OPENAI_ENDPOINT"
    sign_in = "Set AZURE_OPENAI_API_KEY to a valid key."

    def max_tokens_name(self) -> str:
        return "max_completion_tokens"

    def base_url(self) -> str:
        if not self.address:
            remedy = "Set AZURE_OPENAI_ENDPOINT to https://YOUR-RESOURCE.openai.azure.com"
            raise InputError("Azure needs the address of your resource.", remedy)
        return self.address.removesuffix("/v1").removesuffix("/openai") + "/openai/v1"
