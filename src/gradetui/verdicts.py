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


@cache
def _bare_models(names: str) -> set[str]:
    """A results file may give one metric to several models, which are then joined by ` + `."""
    each = names.casefold().split(" + ")
    return {_PROVIDER.sub("", _REMARK.sub("", name.strip())) for name in each}


def same_model(first: str | None, second: str | None) -> bool:
    """Whether two names share a model, letter case and provider prefix aside."""
    return bool(first and second and not _bare_models(first).isdisjoint(_bare_models(second)))
