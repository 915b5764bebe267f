"""Reading a model's reply. Only a reply that is wholly JSON can give a verdict."""

import json
import re

import msgspec
from msgspec import Struct

from gradetui.execution.threads import CallFailure
from gradetui.execution.variables import storable
from gradetui.text import one_line
from gradetui.verdicts import Reply, Verdict

_STOPS = {
    "refusal": "the model refused",
    "max_tokens": "the reply was cut off at max_tokens",
    "model_context_window_exceeded": "the reply was cut off by the context window",
    "schema_enforcement_failed": "the reply broke the schema",
}
_CODE_FENCE = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)
_SPACE = re.compile(r"\s*")
# An object is read as a tuple of its pairs, so that a repeated key is not lost.
_DECODER = json.JSONDecoder(object_pairs_hook=tuple, strict=False)
_VERDICTS: dict[str, Verdict] = {"pass": "pass", "fail": "fail"}


class _Block(Struct):
    type: str
    text: str = ""


class _Usage(Struct):
    input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    output_tokens: int | None = None


class _Message(Struct):
    content: list[_Block]
    model: str | None = None
    stop_reason: str | None = None
    usage: _Usage | None = None


def read_message(body: object, seconds: float | None = None) -> Reply | CallFailure:
    """The verdict in a decoded Messages response."""
    try:
        message = msgspec.convert(body, _Message)
    except msgspec.ValidationError as error:
        return CallFailure("the server's answer was not a message", str(error))
    text = storable("".join(block.text for block in message.content if block.type == "text"))
    verdict: Verdict = "unknown"
    if message.stop_reason == "end_turn":
        verdict, reason = read_verdict(text)
    else:
        stop = one_line(str(message.stop_reason))
        reason = _STOPS.get(stop, f"the reply stopped early ({stop})")
    *read, written = msgspec.structs.astuple(message.usage or _Usage())
    return Reply(
        verdict=verdict,
        reason=reason,
        raw=text,
        answered_by=message.model,
        input_tokens=sum(filter(None, read)),
        output_tokens=written,
        seconds=seconds,
    )


def read_verdict(text: str) -> tuple[Verdict, str]:
    """A verdict and its reason. JSON amid prose gives none, as it may be a quote of the item."""
    if not text.strip():
        return "unknown", "the reply was empty"
    try:
        pairs = _pairs(text.strip())
    except (ValueError, RecursionError):
        return "unknown", "the reply was not a JSON object"
    said = {str(value).strip().casefold() for key, value in pairs if key.casefold() == "verdict"}
    if len(said) > 1:
        return "unknown", "the reply gave different verdicts"
    if not said & _VERDICTS.keys():
        return "unknown", "the reply held no verdict"
    reasons = [value for key, value in pairs if key == "reasoning" and isinstance(value, str)]
    return _VERDICTS[said.pop()], storable("\n".join(reasons))


def _pairs(text: str) -> list[tuple[str, object]]:
    """The entries of the JSON objects that make up the whole of a text."""
    if fenced := _CODE_FENCE.fullmatch(text):
        text = fenced[1].strip()
    pairs: list[tuple[str, object]] = []
    at = 0
    while at < len(text):
        value, end = _DECODER.raw_decode(text, at)
        if not isinstance(value, tuple):
            raise ValueError("not an object")
        pairs += value
        space = _SPACE.match(text, end)
        at = space.end() if space else end
    return pairs
