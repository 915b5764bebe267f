"""Reading a model's reply. Only a reply that is wholly JSON can give a verdict."""

import json
import re
from unicodedata import category

from gradetui.judging.llm.model import Completion
from gradetui.judging.threads import CallFailure
from gradetui.model.text import storable
from gradetui.model.verdicts import Reply, Verdict

_CODE_FENCE = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)
# Some servers leave a reasoning model's thinking at the start of its text.
_THINKING = re.compile(r"\A<think>.*?</think>", re.DOTALL)
_VISIBLE = re.compile(r"\S")
# An object is read as a tuple of its pairs, so that a repeated key is not lost.
_DECODER = json.JSONDecoder(object_pairs_hook=tuple, strict=False)
_VERDICTS: dict[str, Verdict] = {"pass": "pass", "fail": "fail"}
_EXPLANATIONS = ("explanation", "reasoning", "reason")  # a user's prompt may ask for another


def as_reply(result: Completion | CallFailure) -> Reply | CallFailure:
    """The verdict in a completion. A failure stays as it is."""
    if isinstance(result, CallFailure):
        return result
    verdict: Verdict
    verdict, reason = ("unknown", result.problem) if result.problem else read_verdict(result.text)
    return Reply(
        verdict=verdict,
        reason=reason,
        raw=result.text,
        answered_by=result.model,
        input_tokens=result.input_tokens,
        output_tokens=result.output_tokens,
        seconds=result.seconds,
    )


def read_verdict(text: str) -> tuple[Verdict, str]:
    """A verdict and its reason. JSON amid prose gives none, as it may be a quote of the item."""
    if not (text := json_text(text)):
        return "unknown", "the reply was empty"
    try:
        pairs = [(_word(key), value) for key, value in _pairs(text)]
    except (ValueError, RecursionError):
        return "unknown", "the reply was not a JSON object"
    said = {_word(str(value)) for key, value in pairs if key == "verdict"}
    if len(said) > 1:
        return "unknown", "the reply gave different verdicts"
    if not said & _VERDICTS.keys():
        return "unknown", "the reply held no verdict"
    reasons = [value for key, value in pairs if key in _EXPLANATIONS and isinstance(value, str)]
    return _VERDICTS[said.pop()], storable("\n".join(reasons))


def json_text(text: str) -> str:
    """A reply without the code fence, thinking and invisible characters around its JSON."""
    text = _trimmed(_THINKING.sub("", _trimmed(text)))
    fenced = _CODE_FENCE.fullmatch(text)
    return _trimmed(fenced[1]) if fenced else text


def _trimmed(text: str) -> str:
    invisible = (char for char in set(text) if char.isspace() or category(char) in ("Cc", "Cf"))
    return text.strip("".join(invisible))


def _word(text: str) -> str:
    return _trimmed(text).casefold()


def _pairs(text: str) -> list[tuple[str, object]]:
    """The entries of the JSON objects that make up the whole of a text."""
    pairs: list[tuple[str, object]] = []
    end = 0
    while following := _VISIBLE.search(text, end):
        value, end = _DECODER.raw_decode(text, following.start())
        if not isinstance(value, tuple):
            raise ValueError("not an object")
        pairs += value
    return pairs
