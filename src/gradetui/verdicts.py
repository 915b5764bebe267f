"""Judges and their answers."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any, Literal

from msgspec import Struct

from gradetui.hashing import digest

Verdict = Literal["pass", "fail", "unknown"]
# A `check` is a code assertion from another tool's results file.
JudgeKind = Literal["llm", "python", "imported", "check"]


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


# A colon leads a provider's prefix, except before a tag such as `llama3:8b` or `qwen:latest`.
_PROVIDER = re.compile(r"^(?:.*/)?(?:.*:(?!\d|latest$))?(?:[a-z]+\.(?=[a-z]))*")
_REMARK = re.compile(r"\s*\(.*\)$")
# A snapshot's date, as the maker, Vertex and Bedrock write it.
_SNAPSHOT = re.compile(r"(.*?)(?:[-@](20\d\d-?\d\d-?\d\d)|[-:@]latest)?(?:-v\d+:\d+)?", re.S)


def _bare_models(names: str) -> list[tuple[str, str]]:
    """Name and date of each. A metric that several models graded has them joined by ` + `."""
    each = (_PROVIDER.sub("", _REMARK.sub("", n.strip())) for n in names.casefold().split(" + "))
    found = filter(None, map(_SNAPSHOT.fullmatch, each))
    return [(parts[1], (parts[2] or "").replace("-", "")) for parts in found]


@cache
def same_model(first: str | None, second: str | None) -> bool:
    """Letter case and provider prefix aside. A name with no date may mean any of its snapshots."""
    if not (first and second):
        return False
    return any(
        name == other_name and (date == other_date or not (date and other_date))
        for name, date in _bare_models(first)
        for other_name, other_date in _bare_models(second)
    )
