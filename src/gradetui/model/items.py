"""Items, and the part of one that a reviewer or judge may see."""

import re
from collections.abc import Collection
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta, Struct

from gradetui.model.chat.envelopes import without_envelope
from gradetui.model.hashing import short_digest

# Text, or JSON such as a chat or a list of passages. Verbatim: YAML must not retype `1.10`.
Content = Annotated[str | list[Any] | dict[str, Any], Meta(extra={"verbatim": True})]
ShownField = Literal["input", "context", "expected", "output"]
SHOWN_FIELDS: tuple[ShownField, ...] = get_args(ShownField)
_ID = re.compile(r"\w[\w.-]*")
# Words before a colon that are set apart by commas, or words with a digit: `AC-4 G-014 refused`.
_LEADING_IDS = re.compile(r"[\w.-]+(?:, ?[\w.-]+)*(?=:)|(?:[\[\] ,/+&]*+(?=[\w.-]*\d)[\w.-]++)+")


def as_text(value: object) -> str:
    """Text as it stands, nothing as empty text, and anything else as compact JSON."""
    if isinstance(value, str):
        return value
    return "" if value is None else msgspec.json.encode(value).decode()


def as_content(value: Any) -> Content:
    """Text, a list or an object as it stands, and any other value as text."""
    return value if isinstance(value, (str, list, dict)) else as_text(value)


def scalar_text(value: object) -> str:
    """Like `as_text`, but 7.0 is `7`, as JavaScript writes it and as a table's id was meant."""
    if type(value) is str:
        return value
    return str(int(value)) if type(value) is float and value.is_integer() else as_text(value)


class Shown(Struct, frozen=True, omit_defaults=True):
    """All that a blind reviewer or a judge gets of an item. It has room for nothing else."""

    input: Content | None = None
    context: Content | None = None
    expected: Content | None = None
    output: Content | None = None

    def content_hash(self) -> str:
        """Taken over text, so a chat keeps its labels through a spreadsheet cell."""
        return short_digest(*map(as_text, msgspec.structs.astuple(self)))

    def sections(self) -> list[tuple[ShownField, Content]]:
        """The fields that hold something, in reading order. An empty output is among them.

        This is the way to show an item: sessions of format 1 store API envelopes, which it removes.
        """
        values = zip(SHOWN_FIELDS, msgspec.structs.astuple(self), strict=True)
        return [
            (name, without_envelope(value, passages=name == "context"))
            for name, value in values
            if value is not None and (name == "output" or value != "")
        ]


class Fields(Struct, kw_only=True, omit_defaults=True):
    """The four fields that a rubric can show."""

    input: Content | None = None
    context: Content | None = None
    expected: Content | None = None
    output: Content | None = None

    def shown(self, show: Collection[ShownField]) -> Shown:
        return Shown(
            self.input if "input" in show else None,
            self.context if "context" in show else None,
            self.expected if "expected" in show else None,
            self.output if "output" in show else None,
        )


class Item(Fields, kw_only=True):
    """One output for a case. An output of None is missing, which is not the same as empty."""

    id: str
    case: str
    repeat: int = 1
    model: str | None = None
    group: str | None = None
    criteria: list[str] = []
    latency_ms: float | None = None
    metadata: dict[str, Any] = {}

    @property
    def tags(self) -> list[str]:
        """The criteria that it names: its own, and the ids that its description starts with."""
        description = self.metadata.get("description")
        start = _LEADING_IDS.match(description) if isinstance(description, str) else None
        ids = _ID.findall(start[0]) if start else []
        return [*self.criteria, *(id.rstrip(".") for id in ids)]

    def field(self, name: str) -> Any:
        """An own field or a metadata column, in any letter case, or a dotted path into one."""
        own = name.casefold()
        if own in self.__struct_fields__:
            return getattr(self, own)
        value = lookup(self.metadata, name)
        if value is None and "." in name:
            return lookup(msgspec.structs.asdict(self), name)
        return value


def lookup(value: Any, path: str) -> Any:
    """What a dotted path leads to, or None. A key may itself hold dots or differ in case."""
    if isinstance(value, dict):
        if path in value:
            return value[path]
        wanted = path.casefold()
        for key, inner in value.items():
            folded = str(key).casefold()
            if folded == wanted:
                return inner
            if wanted.startswith(folded + "."):
                nested = lookup(inner, path.split(".", folded.count(".") + 1)[-1])
                if nested is not None:
                    return nested
    elif isinstance(value, list):
        index, _, rest = path.partition(".")
        if index.removeprefix("-").isdecimal() and -len(value) <= int(index) < len(value):
            return lookup(value[int(index)], rest) if rest else value[int(index)]
    return None


def case_of(input: Content | None, context: Content | None) -> str:
    """The case of an item that came with neither a case nor an id."""
    return short_digest(as_text(input), as_text(context))[:16]


def item_id(case: str, model: str | None, repeat: int) -> str:
    """The id of an item that came without one."""
    return case + (f"@{model}" if model else "") + (f"#{repeat}" if repeat > 1 else "")
