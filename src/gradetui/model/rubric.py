"""A rubric: one question, answered pass or fail."""

import re
import unicodedata
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Annotated

import msgspec
from msgspec import Meta, Struct, field

from gradetui.model.hashing import digest
from gradetui.model.items import SHOWN_FIELDS, Fields, Item, Shown, ShownField, as_text
from gradetui.model.labels import PassFail

Globs = dict[str, str | list[str]]  # by field


class Policy(Struct, frozen=True, forbid_unknown_fields=True):
    """What certification takes. The defaults are also the loosest values allowed."""

    agreement: Annotated[float, Meta(ge=0.9, le=1)] = 0.9
    min_labels: Annotated[int, Meta(ge=50)] = 50
    strict: bool = False
    valid_days: Annotated[int, Meta(ge=1, le=90)] = 90

    def __post_init__(self) -> None:
        if self.strict and self.agreement == 1:
            raise ValueError("no number of labels gives a strict bound of 100%")

    @property
    def valid_seconds(self) -> int:
        return self.valid_days * 86_400

    def is_as_tight_as(self, other: "Policy") -> bool:
        return (
            self.agreement >= other.agreement
            and self.min_labels >= other.min_labels
            and self.strict >= other.strict
            and self.valid_days <= other.valid_days
        )


class Example(Fields, kw_only=True, forbid_unknown_fields=True):
    label: PassFail
    why: str = ""

    def __post_init__(self) -> None:
        if self.output is None:
            raise ValueError("an example needs an 'output'")

    @classmethod
    def of(cls, shown: Shown, label: PassFail, why: str) -> "Example":
        return cls(**{str(name): value for name, value in shown.sections()}, label=label, why=why)


class Wording(Struct, kw_only=True):
    """The part of a rubric that labels depend on."""

    question: str
    pass_when: str = field(default="", name="pass")
    fail_when: str = field(default="", name="fail")
    show: list[ShownField] = field(default_factory=lambda: list(SHOWN_FIELDS))

    def wording_hash(self) -> str:
        texts = (self.question, self.pass_when, self.fail_when)
        return digest([[text.strip() for text in texts], sorted(set(self.show))])

    @property
    def wording_key(self) -> str:
        """Equal for wordings that differ only in white space or Unicode form."""
        texts = (self.question, self.pass_when, self.fail_when)
        words = [unicodedata.normalize("NFC", text).split() for text in texts]
        return digest([words, sorted(set(self.show))])


class Rubric(Wording, kw_only=True, forbid_unknown_fields=True):
    id: str
    version: str = "1"
    applies_to: Globs = {}
    examples: list[Example] = []
    calibration: Policy = Policy()

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w.-]{0,79}", self.id):
            raise ValueError("'id' takes up to 80 letters, digits, dots, dashes and underscores")
        if not self.question.strip():
            raise ValueError("'question' is empty")
        if "output" not in self.show:
            raise ValueError("'show' must include output")

    @property
    def sha256(self) -> str:
        return self.wording_hash()

    def covers(self, item: Item) -> bool:
        return matches(item, self.applies_to)

    def examples_part(self) -> object:
        """The examples as they enter the fingerprint of a judge that is shown them."""
        return msgspec.to_builtins(self.examples)

    def example_hashes(self) -> set[str]:
        """Content hashes of the examples, with and without the newline that YAML blocks add."""
        hashes = set()
        for example in self.examples:
            shown = example.shown(self.show)
            trimmed = {name: as_text(value).strip() for name, value in shown.sections()}
            hashes.add(shown.content_hash())
            hashes.add(msgspec.structs.replace(shown, **trimmed).content_hash())
        return hashes


def matches(item: Item, globs: Mapping[str, str | list[str]]) -> bool:
    """Whether each named field fits its glob. Of a list on either side, one entry is enough."""
    return all(_fits(item.field(name), wanted) for name, wanted in globs.items())


def _fits(value: object, globs: str | list[str]) -> bool:
    return any(
        entry is not None and fnmatchcase(as_text(entry).strip().casefold(), glob.casefold())
        for entry in (value if isinstance(value, list) else [value])
        for glob in ([globs] if isinstance(globs, str) else globs)
    )
