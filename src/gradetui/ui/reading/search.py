"""Finding a phrase as people read it, whatever its case, accents, quotes and line breaks."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache

from gradetui.model.text import visible

_LOOK_ALIKES = {
    **dict.fromkeys("‘’‚‛ʼ′´`", "'"),
    **dict.fromkeys("“”„«»″", '"'),
    **dict.fromkeys("‐‑‒–—―−", "-"),
}
_SPELLED_OUT = {"ffi": "ﬃ", "ffl": "ﬄ", "ff": "ﬀ", "fi": "ﬁ", "fl": "ﬂ", "ss": "ß", "...": "…"}
ACCENTS = "\u0300-\u036f\u064b-\u0652\u200c\u200d\ufe0f"
_UNITS = re.compile(
    r"(?P<gap>(?<=\w)[\s-]+(?=\w))|(?P<digit>\d(?=\d{3}))|\s+|ff[il]|f[fil]|ss|\.\.\.|."
)
# Between two letters a reader passes over accents, invisible characters and a break with a hyphen.
_PASSED_OVER = rf"(?:[{ACCENTS}]|<u\+(?:00ad|200[bef]|2060|feff)>|-\n)*"
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")


@cache
def _plain_letter(letter: str) -> str:
    base, *rest = list(unicodedata.normalize("NFKD", letter))
    is_accented = all("\u0300" <= mark <= "\u036f" for mark in rest)
    return _LOOK_ALIKES.get(letter) or (base if is_accented else letter).lower()[0]


def simplified(text: str) -> str:
    """Lower case, without accents or curly quotes. Every character keeps its offset."""
    if not text.isascii():
        text = _NOT_ASCII.sub(lambda letter: _plain_letter(letter[0]), text)
    return text.lower()


def find_phrase(phrase: str, text: str) -> Iterator[tuple[int, int]]:
    wanted = simplified(unicodedata.normalize("NFKC", visible(phrase))).replace("ß", "ss")
    wanted = re.sub(rf"[{ACCENTS}]|(?<=\d),(?=\d{{3}})", "", wanted).strip()
    if wanted:
        pattern = _PASSED_OVER.join(map(_pattern_for, _UNITS.finditer(wanted)))
        yield from (match.span() for match in re.finditer(pattern, simplified(text)))


def _pattern_for(unit: re.Match[str]) -> str:
    if unit["gap"]:
        return r"[\s│-]+"
    if unit["digit"]:
        return f"{unit[0]},?"
    if unit[0] in _SPELLED_OUT:
        return f"(?:{_PASSED_OVER.join(map(re.escape, unit[0]))}|{_SPELLED_OUT[unit[0]]})"
    return r"\s+" if unit[0].isspace() else re.escape(unit[0])
