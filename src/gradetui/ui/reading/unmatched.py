"""Numbers, dates and names in the output that the rest of the item never mentions."""

import re
from collections.abc import Iterator

from gradetui.ui.reading.document import Line, Span, simplified
from gradetui.ui.reading.markdown import CITATION

_DATE = r"\d{4}-\d\d-\d\d|\d\d?/\d\d?/\d{2,4}"
_NUMBER = r"\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?"
_TOKEN = re.compile(rf"(?P<date>{_DATE})|(?P<number>{_NUMBER})|[^\W\d_]+")
_NOT_CLAIMED = re.compile(rf"{CITATION.pattern}|<U\+\w+>")
_WORD_OR_NUMBER = re.compile(rf"{_NUMBER}|[^\W\d_]+")
_OPENS_SENTENCE = re.compile(r"(?:^|[.!?:│•]\W*\s|[\"“(]|\s[-–—]\s)\W*$")
_NUMBER_WORDS = re.findall(
    r"\w+", "zero one two three four five six seven eight nine ten eleven twelve"
)
_MONTHS = re.findall(r"\w+", "jan feb mar apr may jun jul aug sep oct nov dec")


def _value(number: str) -> str:
    """The same for `1,200.50` and `1200.5`."""
    whole, _, fraction = number.replace(",", "").partition(".")
    whole, fraction = ("".join(str(int(digit)) for digit in part) for part in (whole, fraction))
    return f"{whole.lstrip('0') or 0}.{fraction}".rstrip("0").rstrip(".")


class Mentions:
    """The words and numbers of everything in an item but the output's own claims."""

    def __init__(self, text: str) -> None:
        self._text = simplified(text)
        self._known = {
            token for chunk in set(self._text.split()) for token in _WORD_OR_NUMBER.findall(chunk)
        }
        self._known |= {_value(token) for token in self._known if token[0].isdecimal()}
        self._known |= {str(n) for n, word in enumerate(_NUMBER_WORDS) if word in self._known}

    def unmatched(self, line: Line, start: int, end: int) -> Iterator[Span]:
        """What is unmatched in a stretch of one of the output's lines."""
        if line.style in ("code", "faint", "lead"):
            return
        text, start, end = line.text, max(0, start - 40), end + 40  # a token may span two rows
        end = end if line.result_from is None else min(end, line.result_from)
        skipped = [found.span() for found in _NOT_CLAIMED.finditer(text, start, end)]
        skipped += [(a, b) for a, b, style in line.marks if style == "faint" and a < end]
        for token in _TOKEN.finditer(text, start, end):
            if token["date"]:
                is_unmatched = not self._has_date(token[0])
            elif token["number"]:
                is_unmatched = _value(token[0]) not in self._known
            else:
                is_unmatched = _is_name(token, line) and not self._has_word(token[0])
            if is_unmatched and not any(a <= token.start() < b for a, b in skipped):
                yield token.span()

    def _has_word(self, word: str) -> bool:
        word = simplified(word)
        return not self._known.isdisjoint((word, f"{word}s", word.removesuffix("s")))

    def _has_date(self, date: str) -> bool:
        """As it is written, or an ISO date with its month in words."""
        if date in self._text or "/" in date:
            return date in self._text
        year, month, day = map(int, date.split("-"))
        name, nth = rf"{_MONTHS[(month - 1) % 12]}\w*\.?", rf"0?{day}(?:st|nd|rd|th)?"
        return bool(re.search(rf"\b(?:{nth} {name}|{name} {nth}),? {year}", self._text))


def _is_name(word: re.Match[str], line: Line) -> bool:
    """A capital says nothing in a heading, nor at the start of a sentence."""
    if len(word[0]) < 2 or not word[0][0].isupper() or line.style in ("heading", "strong"):
        return False
    if not word[0].istitle():
        return True
    if any(style == "strong" and a == 0 and word.end() <= b for a, b, style in line.marks):
        return False  # a run-in heading
    before = line.text[max(0, word.start() - 12) : word.start()]
    return not _OPENS_SENTENCE.search(before)
