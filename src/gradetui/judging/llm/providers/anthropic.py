"""Claude, through the Messages API of Anthropic, Amazon Bedrock or Google's Vertex AI."""

import os
from typing import Any, ClassVar

import msgspec
from msgspec import Struct

from gradetui.errors import InputError
from gradetui.judging.llm.model import CUT_OFF, REFUSED, Completion, ModelRequest
from gradetui.judging.llm.providers.base import Block, Provider, text_in
from gradetui.model.items import lookup

# Thinking counts towards max_tokens, and a model that is given no effort may think hard.
_TOKENS_BY_EFFORT = {None: 16_000, "medium": 8_192, "high": 16_000, "xhigh": 32_000, "max": 64_000}
_LOW_EFFORT_TOKENS = 4_096
_STOPS = {
    "end_turn": "",
    "refusal": REFUSED,
    "max_tokens": CUT_OFF,
    "model_context_window_exceeded": "the reply was cut off by the context window",
    "schema_enforcement_failed": "the reply broke the schema",
}
_SAMPLING = ("temperature", "top_p")
_GOOGLE_SCOPE = "https://www.googleapis.com/auth/cloud-platform"


class _Usage(Struct):
    input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    output_tokens: int | None = None


class _Message(Struct):
    content: list[Block]
    model: str | None = None
    stop_reason: str | None = None
    usage: _Usage | None = None


class AnthropicProvider(Provider):
    sdk = "anthropic"
    path = "/v1/messages"
    key_variables: ClassVar[tuple[str, ...]] = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
    address_variable = "ANTHROPIC_BASE_URL"
    sign_in = "Set ANTHROPIC_API_KEY to a valid key."
    settings = frozenset({"max_tokens", "effort", "thinking", *_SAMPLING})

    @property
    def max_tokens(self) -> int:
        settings = self.model.settings
        return settings.max_tokens or _TOKENS_BY_EFFORT.get(settings.effort, _LOW_EFFORT_TOKENS)

    def body(self, request: ModelRequest) -> dict[str, Any]:
        settings = self.model.settings
        system = {"type": "text", "text": request.system, "cache_control": {"type": "ephemeral"}}
        body: dict[str, Any] = {
            "model": self.model.name,
            "max_tokens": self.max_tokens,
            "system": [system],
            "messages": [{"role": "user", "content": request.user}],
        }
        if self.takes_schema:
            body["output_config"] = {"format": {"type": "json_schema", "schema": request.schema}}
        if settings.effort:
            body.setdefault("output_config", {})["effort"] = settings.effort
        if settings.thinking:
            body["thinking"] = {"type": settings.thinking}
        return body | {name: value for name, value in settings.given().items() if name in _SAMPLING}

    def new_client(self, key: str | None, **options: Any) -> Any:
        import anthropic

        self.login_errors = (anthropic.AnthropicError,)  # a saved login that gives no token
        try:
            client = anthropic.Anthropic(api_key=key, **options)
        except anthropic.AnthropicError as error:
            remedy = f"{self.sign_in} Check the other ANTHROPIC_ variables."
            raise InputError(f"the API client cannot be set up: {error}", remedy) from None
        if not (key or client.credentials):
            raise InputError("there is no API key.", self.sign_in)
        return client

    def read(self, response: object) -> Completion:
        message = msgspec.convert(response, _Message)
        stop = str(message.stop_reason)
        problem = _STOPS.get(stop, f"the reply stopped early ({stop})")
        if problem and (category := lookup(response, "stop_details.category")):
            problem += f" ({category})"
        *read, written = msgspec.structs.astuple(message.usage or _Usage())
        return Completion(
            text=text_in(message.content),
            problem=problem,
            model=message.model,
            input_tokens=sum(filter(None, read)),
            output_tokens=written,
        )


class BedrockProvider(AnthropicProvider):
    key_variables = ("AWS_BEARER_TOKEN_BEDROCK",)
    address_variable = "ANTHROPIC_BEDROCK_BASE_URL"
    sign_in = "Sign in to AWS as for its command line, or set AWS_BEARER_TOKEN_BEDROCK."
    options = frozenset({"region"})

    def new_client(self, key: str | None, **options: Any) -> Any:
        import anthropic

        if key is None:
            self._check_login()
        try:
            return anthropic.AnthropicBedrock(api_key=key, aws_region=self.model.region, **options)
        except ValueError:
            remedy = "Add `region:` to the judge file, or set AWS_REGION."
            raise InputError("Bedrock needs a region.", remedy) from None

    def _check_login(self) -> None:
        try:
            import boto3
            from botocore.exceptions import BotoCoreError, ClientError
        except ImportError:
            raise _missing_extra("bedrock") from None
        self.login_errors = (BotoCoreError, ClientError)
        try:
            credentials = boto3.Session().get_credentials()
        except self.login_errors as error:
            raise InputError(f"the AWS login cannot be used: {error}", self.sign_in) from None
        if credentials is None:
            raise InputError("there are no AWS credentials.", self.sign_in)


class VertexProvider(AnthropicProvider):
    key_variables = ()
    address_variable = "ANTHROPIC_VERTEX_BASE_URL"
    sign_in = "Sign in to Google Cloud: gcloud auth application-default login"
    options = frozenset({"region", "project"})

    def new_client(self, key: str | None, **options: Any) -> Any:
        import anthropic

        if not (region := self.model.region or os.environ.get("CLOUD_ML_REGION")):
            remedy = "Add `region:` to the judge file, or set CLOUD_ML_REGION."
            raise InputError("Vertex needs a region.", remedy)
        credentials, login_project = (None, None) if key else self._login()
        named_project = self.model.project or os.environ.get("ANTHROPIC_VERTEX_PROJECT_ID")
        if not (project := named_project or login_project):
            remedy = "Add `project:` to the judge file, or set ANTHROPIC_VERTEX_PROJECT_ID."
            raise InputError("Vertex needs a Google Cloud project.", remedy)
        return anthropic.AnthropicVertex(
            region=region, project_id=project, access_token=key, credentials=credentials, **options
        )

    def _login(self) -> tuple[Any, str | None]:
        """Google's default credentials, and the project that they name."""
        try:
            import google.auth
            from google.auth.exceptions import GoogleAuthError
        except ImportError:
            raise _missing_extra("vertex") from None
        self.login_errors = (GoogleAuthError,)
        try:
            return google.auth.default(scopes=[_GOOGLE_SCOPE])
        except GoogleAuthError as error:
            raise InputError(f"there is no Google Cloud login: {error}", self.sign_in) from None


def _missing_extra(name: str) -> InputError:
    remedy = f"Install it: pip install 'gradetui[{name}]'"
    return InputError(f"signing in to {name} needs a library that is not installed.", remedy)
