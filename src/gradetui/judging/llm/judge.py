"""An LLM judge: its identity, and the request that it makes. Nothing here loads an SDK."""

from typing import Any

from msgspec import Struct

from gradetui.judging.llm.client import ModelClient
from gradetui.judging.llm.model import Completion, LanguageModel, ModelRequest
from gradetui.judging.llm.prompt import FRAME, Prompt
from gradetui.judging.llm.providers import provider_for
from gradetui.judging.llm.replies import as_reply
from gradetui.judging.threads import CallFailure
from gradetui.model.items import Shown
from gradetui.model.rubric import Rubric
from gradetui.model.verdicts import Reply

# A field named `reasoning` makes some models refuse, as an attempt to extract their thinking.
REPLY_SCHEMA = {
    "type": "object",
    "properties": {
        "explanation": {"type": "string"},
        "verdict": {"type": "string", "enum": ["pass", "fail"]},
    },
    "required": ["explanation", "verdict"],
    "additionalProperties": False,
}
# Release 0.1 hashed its own wording and default into the parts `prompt` and `settings`. They are
# still hashed, though never sent, so that a record from 0.1 does not show those parts as edited.
_FIRST_FRAME = {name: words for name, words in FRAME.items() if name != "guidelines"}
_FIRST_FRAME["rules"] = FRAME["rules"].replace(
    '"explanation", a sentence or two for the reader', '"reasoning", a few sentences'
)
_FIRST_DEFAULTS = {"max_tokens": 4096}


class ExpertAnswer(Struct, frozen=True, forbid_unknown_fields=True):
    """How an expert settled a question that the rubric leaves open."""

    question: str
    answer: str

    def __str__(self) -> str:
        return f"{self.question.strip()} {self.answer.strip()}"


class Llm(Struct, frozen=True, kw_only=True):
    model: LanguageModel
    template: str
    expert_answers: tuple[ExpertAnswer, ...] = ()
    guidelines: tuple[str, ...] = ()

    @property
    def all_guidelines(self) -> list[str]:
        """As the judge is told them: the experts' first."""
        return [*map(str, self.expert_answers), *self.guidelines]

    def parts(self, rubric: Rubric) -> dict[str, Any]:
        """All that shapes its verdicts, apart from the model's name. See NOT_USERS_PARTS."""
        model = self.model
        parts: dict[str, Any] = {
            "prompt": {"template": self.template, "frame": _FIRST_FRAME},
            "examples": rubric.examples_part(),
            "settings": _FIRST_DEFAULTS | model.settings.given(),
            "wording": FRAME,
            "schema": REPLY_SCHEMA,
            "max_tokens": provider_for(model).max_tokens,
        }
        if self.all_guidelines:
            parts["guidelines"] = self.all_guidelines
        if model.provider != "anthropic":
            parts["provider"] = model.provider
        if model.base_url:
            parts["endpoint"] = model.base_url
        return parts

    def prompt(self, rubric: Rubric) -> Prompt:
        return Prompt(self.template, rubric, self.all_guidelines)


def verdict_request(prompt: Prompt, shown: Shown) -> ModelRequest:
    return ModelRequest(prompt.system, prompt.message(shown), REPLY_SCHEMA)


def ask_verdict(
    client: ModelClient, expected_model: str | None, request: ModelRequest
) -> Reply | CallFailure:
    """A judge that is known by a proxy's alias goes on under it, so that its certificate stands."""
    result = client.ask(request)
    if isinstance(result, Completion) and result.alias and result.alias == expected_model:
        result.model = result.alias
    return as_reply(result)
