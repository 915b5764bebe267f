"""Reading an output as a check sees it: its phrases, its JSON, and non-answers."""

import re
import unicodedata
from ast import literal_eval
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, Final

import msgspec
from msgspec import Struct, field

from gradetui.gate.outcomes import Outcome, failed, unknown
from gradetui.model.chat.replies import has_answer, is_answer
from gradetui.model.chat.turns import Turn
from gradetui.model.items import Item, as_text
from gradetui.model.text import collapse_spaces, one_line
from gradetui.model.tool_calls import CALL_FIELDS

_HIDDEN_CHARACTERS = "\xad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff"
_HIDDEN = re.compile(f"[{_HIDDEN_CHARACTERS}]")
_VISIBLE = re.compile(f"[^\\s{_HIDDEN_CHARACTERS}]")
_PUNCTUATION = dict(zip("‘’“”‐–—−", "''\"\"----", strict=True))
_ASCII = bytes(range(128))
_FOLD_ASCII = bytes.maketrans(_ASCII, re.sub(r"\s", " ", _ASCII.decode()).lower().encode())
_ACCENT = re.compile("[\u0300-\u036f]")  # only these combine with an ASCII character
_FIRST_UNSPACED_SCRIPT = "\u0e00"  # Thai; Chinese and Japanese come later
# Markup that a reader does not see. `2*3` and `snake_case` hold none.
_MARKUP = {
    "\\": re.compile(r"\\(?=[^\w\s])|\\(?=_)"),
    "*": re.compile(r"\*(?:(?<!\d\*)|(?!\d))\**"),
    "_": re.compile(r"_(?:(?<!\w_)_*|_*(?!\w))"),
    "`": re.compile("`+"),
    "~": re.compile("~~"),
    "<": re.compile(r"</?(?:b|i|u|em|strong|mark|code|span)(?: [^<>]{0,200})?>"),
    "]": re.compile(r"\[([^\[\]]{1,200})\]\([^()\s]{0,2000}\)"),
}


def is_blank(text: str) -> bool:
    return not _VISIBLE.search(text)


def fold(text: str) -> str:
    """Text without the letter case, spacing and typography that do not change what is said."""
    return collapse_spaces(_fold_characters(text))


def _fold_characters(text: str) -> str:
    """The same, except that runs of spaces may be left."""
    text = _plain_punctuation(text)
    encoded = text.encode(errors="surrogatepass")
    others = encoded.translate(None, _ASCII).decode(errors="surrogatepass")
    # Usually only the ASCII characters need folding, which is several times quicker.
    plain = others.isprintable() and others == others.casefold() and not _ACCENT.search(others)
    if plain and unicodedata.is_normalized("NFKC", others):
        return encoded.translate(_FOLD_ASCII).decode()
    text = _plain_punctuation(unicodedata.normalize("NFKC", _HIDDEN.sub("", text)))
    return " ".join(text.casefold().split())


def _plain_punctuation(text: str) -> str:
    for typeset, plain in _PUNCTUATION.items():  # many times quicker than str.translate
        text = text.replace(typeset, plain)
    return text


_fold_phrase = lru_cache(1024)(fold)  # the same few phrases are sought in every output
_collapsed = lru_cache(2)(collapse_spaces)


class SearchText:
    """Finds phrases as a reader would. A phrase never runs from one text into the next."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._as_written = "\0".join(map(_fold_characters, texts))
        self._as_read: str | None = None

    def has(self, phrase: str) -> bool:
        """Whether the phrase occurs, even inside a word."""
        phrase = _fold_phrase(phrase)
        return any(phrase in text for text in self._readings(phrase))

    def has_whole(self, phrase: str) -> bool:
        """Whether the phrase occurs other than inside a longer word, number or code."""
        phrase = _fold_phrase(phrase)
        return any(_has_whole(text, phrase) for text in self._readings(phrase))

    def _readings(self, phrase: str) -> Iterator[str]:
        """The text as written, then without its markup, where it could hold the phrase.

        Collapsing spaces is the slow part, and is needed only for a phrase that has one.
        """
        word = max(phrase.split(" "), key=len)
        if word in self._as_written:
            yield self._as_written if word == phrase else _collapsed(self._as_written)
        if self._as_read is None:
            self._as_read = _without_markup(self._as_written)
        if word in self._as_read:
            yield self._as_read if word == phrase else _collapsed(self._as_read)


def _without_markup(text: str) -> str:
    """Empty if there is no markup, as the text has then been searched already."""
    read = text
    for sign, markup in _MARKUP.items():
        if sign in read:
            read = markup.sub(r"\1" if markup.groups else "", read)
    return "" if read == text else read


def _has_whole(text: str, phrase: str) -> bool:
    at = text.find(phrase)
    while at >= 0:
        before, after = text[max(0, at - 2) : at], text[at + len(phrase) : at + len(phrase) + 2]
        if not _runs_on(phrase[0], before[::-1]) and not _runs_on(phrase[-1], after):
            return True
        at = text.find(phrase, at + 1)
    return False


def _runs_on(edge: str, beyond: str) -> bool:
    """`PROC-7` runs on into `PROC-70` and `PROC-7.1`, though not into `PROC-7.`."""
    if beyond[:1] == " ":
        return False
    if _in_word(beyond[:1]) and _in_word(edge):
        return True
    return edge.isdigit() and beyond[:1] in ".,-/" and beyond[1:].isdigit()


def _in_word(character: str) -> bool:
    return character == "_" or (character.isalnum() and character < _FIRST_UNSPACED_SCRIPT)


ABSENT: Final[Any] = object()
# What separates the entries of a list that is typed into one cell.
PHRASE_BREAKS = ";|\n"
NAME_BREAKS = PHRASE_BREAKS + ","
CITED_SOURCES = "cited_sources"
CASE_CONTEXT = "case_context"  # a case's own context, where the target reported another
REPORTED = "reported"  # whatever else a target returned beside its output
RUN_STEPS = "run_steps"  # the run's own step columns, where its case has such columns too
# Case-folded metadata keys that describe an output, so that a case never supplies them.
RUN_KEYS = {
    key.casefold() for key in (*CALL_FIELDS, CITED_SOURCES, CASE_CONTEXT, REPORTED, RUN_STEPS)
}
# Columns in which an agent's steps may be kept.
STEP_COLUMNS = {"metadata", "messages", "steps", "intermediate_steps", "trajectory", "trace"}


class FromCase(Struct, frozen=True, forbid_unknown_fields=True):
    """A value that each case gives in a field of its own."""

    name: str = field(name="from")


class CannotCheck(Exception):
    """The item lacks something that the check needs, so its outcome is unknown."""


def as_json(value: Any) -> Any:
    """Parse text strictly, so that a code fence or a NaN gives ABSENT. Other values stay."""
    if not isinstance(value, str):
        return value
    try:
        return msgspec.json.decode(value)
    except (msgspec.DecodeError, RecursionError):
        return ABSENT


def at_path(value: Any, path: str) -> Any:
    """Follow a dotted path. Unlike `items.lookup`, it heeds case and tells null from ABSENT."""
    if isinstance(value, dict) and path in value:
        return value[path]
    for step in path.split("."):
        if isinstance(value, dict) and step in value:
            value = value[step]
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return ABSENT
    return value


def nested(value: Any) -> Iterator[Any]:
    """A JSON value and every value inside it, in reading order."""
    waiting = [value]
    while waiting:
        yield (value := waiting.pop())
        if isinstance(value, dict | list):
            waiting += reversed(value.values() if isinstance(value, dict) else value)


def as_list(value: Any, separators: str) -> list[Any]:
    """The entries of a list, or of a cell that holds one as JSON or between separators."""
    parsed = as_json(value)
    if parsed is ABSENT and value.lstrip().startswith("["):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            # As pandas writes a list. Encoding it refuses what JSON cannot hold, such as `[...]`.
            parsed = as_json(as_text(literal_eval(value.strip())))
    if isinstance(parsed, dict):
        return [parsed]
    entries = parsed if isinstance(parsed, list) else re.split(f"[{separators}]", as_text(value))
    stripped = (entry.strip() if isinstance(entry, str) else entry for entry in entries)
    return [entry for entry in stripped if not is_blank(as_text(entry))]


_cell_as_list = lru_cache(1024)(as_list)


def case_value(source: FromCase, item: Item) -> Any:
    value = item.field(source.name)
    if value is None or (isinstance(value, str) and not value.strip()):
        raise CannotCheck(f"the case has no '{source.name}'")
    return value


def case_list(
    source: list[Any] | FromCase, item: Item, separators: str, may_be_empty: bool = False
) -> list[Any]:
    """A check's own list, or the one that it takes from the case."""
    if not isinstance(source, FromCase):
        return source
    value = case_value(source, item)
    entries = (_cell_as_list if isinstance(value, str) else as_list)(value, separators)
    if not entries and not may_be_empty:
        raise CannotCheck(f"the case has no '{source.name}'")
    return entries


def case_number(source: float | FromCase, item: Item) -> Any:
    """A check's own number, or the one that it takes from the case."""
    if not isinstance(source, FromCase):
        return source
    if type(number := as_json(case_value(source, item))) not in (int, float):
        raise CannotCheck(f"the case's '{source.name}' is not a plain number")
    return number


def quoted(texts: Iterable[str]) -> str:
    """The first few, for the detail of an outcome."""
    return ", ".join(f"'{one_line(text, 60)}'" for text in [*dict.fromkeys(texts)][:5])


BLANK = failed("the output is blank")
EMPTY_JSON = failed("the output is JSON with nothing in it")
_PLACEHOLDER = unknown("the output is a placeholder for a missing value, such as #N/A")
# What spreadsheets, pandas and JavaScript write in place of a value.
_PLACEHOLDERS = re.compile(
    r"\s*(#(N/A|N/V|NV|N/D|GETTING_DATA|[A-Z/0]{3,12}[!?])|Err:5\d\d"
    r"|nan|NaN|<NA>|NULL|undefined|\[object Object\])\s*"
)
_MAY_BE_JSON = re.compile(r'\s*([\[{"]|null\s*$)')


def no_answer(output: Any, turns: list[Turn]) -> Outcome | None:
    """The outcome of an output that is no answer, which must not pass for saying nothing wrong."""
    if isinstance(output, str):
        if is_blank(output):
            return BLANK
        if _PLACEHOLDERS.fullmatch(output):
            return _PLACEHOLDER
        if not _MAY_BE_JSON.match(output) or (output := as_json(output)) is ABSENT:
            return None
    if not any(map(_says_something, nested(output))):
        return EMPTY_JSON
    return None if has_answer(turns) or is_answer(output) else BLANK


def _says_something(value: Any) -> bool:
    return not is_blank(value) if isinstance(value, str) else isinstance(value, int | float)


def case_metadata(item: Item) -> dict[str, Any]:
    """The metadata that is not part of the answer."""
    return {key: value for key, value in item.metadata.items() if key.casefold() not in RUN_KEYS}


def run_steps(item: Item) -> dict[str, Any]:
    """The step columns that came with the output, and not with its case."""
    if isinstance(own := item.metadata.get(RUN_STEPS), dict):
        return own
    return {key: value for key, value in item.metadata.items() if key.casefold() in STEP_COLUMNS}
