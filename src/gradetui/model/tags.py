"""Tags: the lead's short names for what went wrong with an output."""

import unicodedata
from collections.abc import Iterable

from msgspec import Struct

from gradetui.errors import InputError
from gradetui.model.text import one_line

LONGEST_TAG = 60


class Observation(Struct, frozen=True):
    """What the lead wrote about an item in `explore`."""

    note: str = ""
    tags: tuple[str, ...] = ()

    @property
    def is_fine(self) -> bool:
        return not (self.note or self.tags)


def tag_key(tag: str) -> str:
    """Equal for spellings of one tag, such as `Wrong date` and `wrong-date`."""
    words = unicodedata.normalize("NFKC", tag).casefold().replace("-", " ").replace("_", " ")
    return " ".join(words.split())


def parse_tags(text: str, known: Iterable[str] = ()) -> tuple[str, ...]:
    """The distinct tags between commas. One that is known already keeps its known spelling."""
    spellings = {tag_key(tag): tag for tag in known}
    tags: dict[str, str] = {}
    for part in text.split(","):
        tag = " ".join(part.split())
        if len(tag) > LONGEST_TAG:
            cause = f"the tag '{one_line(tag, 30)}' has over {LONGEST_TAG} characters."
            raise InputError(cause, "Shorten it to a few words.")
        if key := tag_key(tag):
            tags.setdefault(key, spellings.get(key, tag))
    return tuple(tags.values())


def parse_tag(text: str, known: Iterable[str] = ()) -> str:
    """Exactly one tag."""
    tags = parse_tags(text, known)
    if len(tags) != 1:
        raise InputError(f"'{one_line(text, 40)}' is not one tag.", "Give a few words, no comma.")
    return tags[0]
