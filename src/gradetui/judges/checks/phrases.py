"""Finding a phrase as a reader would: whatever its letter case, spacing, typography or emphasis."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from gradetui.text import collapse_spaces

_HIDDEN_CHARACTERS = "\xad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff"
_HIDDEN = re.compile(f"[{_HIDDEN_CHARACTERS}]")
_VISIBLE = re.compile(f"[^\\s{_HIDDEN_CHARACTERS}]")
_PUNCTUATION = dict(zip("‘’“”‐–—−", "''\"\"----", strict=True))
_ASCII = bytes(range(128))
_FOLD_ASCII = bytes.maketrans(_ASCII, re.sub(r"\s", " ", _ASCII.decode()).lower().encode())
_SPACES = re.compile("  +")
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
    text = _plain_punctuation(text)
    encoded = text.encode(errors="surrogatepass")
    others = encoded.translate(None, _ASCII).decode(errors="surrogatepass")
    # Usually only the ASCII characters need folding, which is several times quicker.
    plain = others.isprintable() and others == others.casefold()
    if plain and unicodedata.is_normalized("NFKC", text):
        return collapse_spaces(encoded.translate(_FOLD_ASCII).decode())
    text = _plain_punctuation(unicodedata.normalize("NFKC", _HIDDEN.sub("", text)))
    return " ".join(text.casefold().split())


def _plain_punctuation(text: str) -> str:
    if not text.isascii():
        for typeset, plain in _PUNCTUATION.items():  # many times quicker than str.translate
            text = text.replace(typeset, plain)
    return text


_fold_phrase = lru_cache(1024)(fold)  # the same few phrases are sought in every output


class SearchText:
    """Texts prepared for finding phrases. A phrase never runs from one text into the next."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._as_written = "\n".join(map(fold, texts))
        self._as_read: str | None = None

    def has(self, phrase: str) -> bool:
        """Whether the phrase occurs, even inside a word."""
        phrase = _fold_phrase(phrase)
        return phrase in self._as_written or phrase in self._without_markup()

    def has_whole(self, phrase: str) -> bool:
        """Whether the phrase occurs other than inside a longer word, number or code."""
        phrase = _fold_phrase(phrase)
        return _has_whole(self._as_written, phrase) or _has_whole(self._without_markup(), phrase)

    def _without_markup(self) -> str:
        """Empty if there is no markup, as the text has then been searched already."""
        if self._as_read is None:
            text = self._as_written
            for sign, markup in _MARKUP.items():
                if sign in text:
                    text = markup.sub(r"\1" if markup.groups else "", text)
            self._as_read = "" if text == self._as_written else _SPACES.sub(" ", text)
        return self._as_read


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
