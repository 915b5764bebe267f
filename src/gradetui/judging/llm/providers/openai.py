"""OpenAI's Chat Completions API, which many other servers speak too, on the openai SDK."""

from typing import Annotated, Any, ClassVar
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct

from gradetui.errors import InputError
from gradetui.judging.llm.model import CUT_OFF, FILTERED, REFUSED, Completion, ModelRequest
from gradetui.judging.llm.providers.base import FILTER_CODE, Block, Provider, ServiceError, text_in

_FINISHES = {"stop": "", "eos": "", "eos_token": "", "length": CUT_OFF, FILTER_CODE: FILTERED}
# How OpenRouter, vLLM and DeepSeek say that they failed after sending status 200.
_SERVER_FAULTS = ("error", "abort", "insufficient_system_resource")


class _Message(Struct):
    content: str | list[Block] | None = None
    refusal: str | None = None


class _Choice(Struct):
    message: _Message | None = None  # Gemini sends none when it blocks a reply
    finish_reason: str | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Chat(Struct):
    choices: Annotated[list[_Choice], Meta(min_length=1)]
    model: str | None = None
    usage: _Usage | None = None
    system_fingerprint: str | None = None


class OpenAIProvider(Provider):
    sdk = "openai"
    path = "/chat/completions"
    key_variables: ClassVar[tuple[str, ...]] = ("OPENAI_API_KEY",)
    address_variable = "OPENAI_BASE_URL"
    sign_in = "Set OPENAI_API_KEY to a valid key."
    settings = frozenset({"max_tokens", "effort", "temperature", "top_p", "seed"})

    def body(self, request: ModelRequest) -> dict[str, Any]:
        system, user = request.system, request.user
        messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
        body: dict[str, Any] = {"model": self.model.name, "messages": messages}
        if self.takes_schema:
            schema = {"name": "reply", "strict": True, "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        # OpenAI's reasoning models refuse the old name for the limit, and Ollama ignores the new.
        host = urlsplit(self.model.base_url or "").hostname
        names = {"effort": "reasoning_effort"}
        if host is None or host.endswith("api.openai.com") or self.model.provider == "azure":
            names["max_tokens"] = "max_completion_tokens"
        settings = self.model.settings.given()
        return body | {names.get(name, name): value for name, value in settings.items()}

    def new_client(self, key: str | None, **options: Any) -> Any:
        if key is None:
            raise InputError("there is no API key.", self.sign_in)
        import openai

        return openai.OpenAI(api_key=key, **options)

    def read(self, response: object) -> Completion:
        chat = msgspec.convert(response, _Chat)
        choice, usage = chat.choices[0], chat.usage or _Usage()
        finish = (choice.finish_reason or "stop").partition(":")[0]  # Gemini adds the category
        if finish in _SERVER_FAULTS:
            raise ServiceError(f"the reply ended with '{finish}'")
        if choice.message is None and finish != FILTER_CODE:
            raise ServiceError("it held no message")
        message = choice.message or _Message()
        content = message.refusal or message.content or ""
        problem = _FINISHES.get(finish, f"the reply stopped early ({finish})")
        return Completion(
            text=content if isinstance(content, str) else text_in(content),
            problem=REFUSED if message.refusal else problem,
            model=chat.model,
            input_tokens=usage.prompt_tokens,
            output_tokens=usage.completion_tokens,
            from_ollama=chat.system_fingerprint == "fp_ollama",
        )


class AzureProvider(OpenAIProvider):
    """Azure's v1 API, for which Microsoft recommends this client. `model` is the deployment."""

    key_variables = ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN")
    address_variable = "AZURE_OPENAI_ENDPOINT"
    sign_in = "Set AZURE_OPENAI_API_KEY to a valid key."

    def new_client(self, key: str | None, **options: Any) -> Any:
        if not self.address:
            remedy = "Set AZURE_OPENAI_ENDPOINT to https://YOUR-RESOURCE.openai.azure.com"
            raise InputError("Azure needs the address of your resource.", remedy)
        resource = self.address.removesuffix("/v1").removesuffix("/openai")
        return super().new_client(key, **options | {"base_url": f"{resource}/openai/v1"})
