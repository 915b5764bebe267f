"""Judges and their answers."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from gradetui.model.hashing import digest

Verdict = Literal["pass", "fail", "unknown"]
# A `check` is a code assertion from another tool's results file.
JudgeKind = Literal["llm", "python", "imported", "check"]
# The parts of an LLM judge that gradetui adds, or that say who answers. The user wrote the others:
# `prompt`, `guidelines`, `settings` and `examples`.
NOT_USERS_PARTS = frozenset({"wording", "schema", "max_tokens", "provider", "endpoint"})


class Judge(Struct, frozen=True, kw_only=True):
    """A judge of one rubric, known by all that shapes its verdicts.

    `parts` holds that, apart from the model. An imported judge has its name there as `name`.
    A judge that is shown the rubric's examples has them there as `examples`.
    """

    name: str
    kind: JudgeKind
    model: str | None = None
    parts: dict[str, Any] = {}

    def part_hashes(self) -> dict[str, str]:
        """The parts as a record holds them, since a prompt or an example may quote an item."""
        return {name: digest(part) for name, part in sorted(self.parts.items())}

    @property
    def fingerprint(self) -> str:
        return fingerprint_of(self.kind, self.model, self.part_hashes())


def fingerprint_of(kind: JudgeKind, model: str | None, part_hashes: Mapping[str, str]) -> str:
    return digest([kind, model, part_hashes])


class Reply(Struct, kw_only=True):
    """A verdict on one item, with what it took to get it."""

    verdict: Verdict
    reason: str = ""
    score: float | None = None
    raw: str | None = None
    answered_by: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    seconds: float | None = None

    def without_cost(self) -> "Reply":
        """A copy for another item, so that stored tokens add up to what was paid."""
        return replace(self, input_tokens=None, output_tokens=None, seconds=None)


class DatedReply(NamedTuple):
    reply: Reply
    at: float  # when the judge gave it, in seconds since 1970


# A colon leads a provider's prefix, except before a tag such as `llama3:8b` or `qwen:latest`.
_PROVIDER = re.compile(r"^(?:.*/)?(?:.*:(?!\d|latest$))?")
# Bedrock's form, such as `us.anthropic.claude-opus-5-5-v1`, where `-v1` is not the model's name.
_BEDROCK = re.compile(r"(?:[a-z-]+\.(?=[a-z]))+(.*?)(?:(?<=\d)-v\d+)?", re.S)
_REMARK = re.compile(r"\s*\(.*\)$")
_SEPARATORS = re.compile(r"[\W_]+")
# A snapshot's date, as the maker, Vertex and Bedrock write it.
_SNAPSHOT = re.compile(r"(.*?)(?:-(20\d\d-?\d\d-?\d\d)|-latest)?")
_BEDROCK_VERSION = re.compile(r"-v\d+:\d+$")


def _bare_models(names: str) -> Iterator[tuple[str, str]]:
    """Each reading of a name, as its letters and digits and its date.

    A metric that several models graded has them joined by ` + `.
    """
    for written in names.casefold().split(" + "):
        name = _BEDROCK_VERSION.sub("", _PROVIDER.sub("", _REMARK.sub("", written.strip())))
        on_bedrock = _BEDROCK.fullmatch(name)
        for reading in (name, on_bedrock[1]) if on_bedrock else (name,):
            if parts := _SNAPSHOT.fullmatch(_SEPARATORS.sub("-", reading)):
                yield parts[1].replace("-", ""), (parts[2] or "").replace("-", "")


@cache
def same_model(first: str | None, second: str | None) -> bool:
    """Whether two names mean one model, whatever their case, punctuation and provider prefix.

    A name with no date may mean any of its snapshots.
    """
    if not (first and second):
        return False
    return any(
        name == other_name and (date == other_date or not (date and other_date))
        for name, date in _bare_models(first)
        for other_name, other_date in _bare_models(second)
    )
