"""A language model's name, address and settings, and one call's request and reply."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, to_builtins

ProviderName = Literal["anthropic", "openai", "bedrock", "vertex", "azure"]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]


class ModelSettings(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """How the model is called. What is left out takes the model's own default."""

    max_tokens: Annotated[int, Meta(ge=1, le=128_000)] | None = None  # thinking counts towards it
    effort: Effort | None = None
    thinking: Literal["adaptive", "disabled"] | None = None
    temperature: Annotated[float, Meta(ge=0, le=2)] | None = None
    top_p: Annotated[float, Meta(ge=0, le=1)] | None = None
    seed: int | None = None

    def given(self) -> dict[str, Any]:
        """The settings that the user wrote, by name."""
        return dict(to_builtins(self))


class LanguageModel(Struct, frozen=True, kw_only=True):
    """A model's name and settings, and how to reach it."""

    name: str
    provider: ProviderName = "anthropic"
    base_url: str | None = None
    api_key_env: str | None = None
    region: str | None = None
    project: str | None = None
    settings: ModelSettings = ModelSettings()


class ModelRequest(Struct, frozen=True):
    """Text for a model, and the JSON schema that its reply should follow."""

    system: str
    user: str
    schema: dict[str, Any]


class Completion(Struct, kw_only=True):
    """A model's reply. Its text can be trusted to be whole only where `problem` is empty."""

    text: str
    problem: str = ""  # a refusal, or why the reply stopped early
    model: str | None = None
    alias: str | None = None  # what a proxy calls that model
    input_tokens: int | None = None
    output_tokens: int | None = None
    seconds: float | None = None
    from_ollama: bool = False


REFUSED = "the model refused"
FILTERED = f"{REFUSED} (content_filter)"
CUT_OFF = "the reply was cut off at max_tokens"
