"""An LLM judge and the request that it makes. Nothing here loads the SDK."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from gradetui.items import Shown
from gradetui.judges.llm.prompt import FRAME, Prompt
from gradetui.rubric import Rubric

REPLY_SCHEMA = {
    "type": "object",
    "properties": {
        "reasoning": {"type": "string"},
        "verdict": {"type": "string", "enum": ["pass", "fail"]},
    },
    "required": ["reasoning", "verdict"],
    "additionalProperties": False,
}


class ModelSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """How the model is called. What is left out takes the model's own default."""

    max_tokens: Annotated[int, Meta(ge=1, le=128_000)] = 4096  # thinking counts towards it
    effort: Literal["low", "medium", "high", "xhigh", "max"] | None = None
    thinking: Literal["adaptive", "disabled"] | None = None


class Llm(Struct, frozen=True, kw_only=True):
    model: str
    template: str
    settings: ModelSettings = ModelSettings()

    def parts(self, rubric: Rubric) -> dict[str, Any]:
        settings = msgspec.structs.asdict(self.settings)
        return {
            "prompt": {"template": self.template, "frame": FRAME},
            "examples": rubric.examples_part(),
            "settings": {name: value for name, value in settings.items() if value is not None},
            "schema": REPLY_SCHEMA,
        }

    def request(self, prompt: Prompt, shown: Shown) -> dict[str, Any]:
        """The body of a Messages request."""
        effort, thinking = self.settings.effort, self.settings.thinking
        return {
            "model": self.model,
            "max_tokens": self.settings.max_tokens,
            "system": [
                {"type": "text", "text": prompt.system, "cache_control": {"type": "ephemeral"}}
            ],
            "messages": [{"role": "user", "content": prompt.message(shown)}],
            "output_config": {"format": {"type": "json_schema", "schema": REPLY_SCHEMA}}
            | ({"effort": effort} if effort else {}),
        } | ({"thinking": {"type": thinking}} if thinking else {})
