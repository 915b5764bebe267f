"""A sentence as words that can be compared, and what differs between two sentences."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from gradetui.ui.reading.document import Span
from gradetui.ui.reading.markdown import CITATION
from gradetui.ui.reading.search import ACCENTS, simplified

Kind = Literal["number", "unit", "name", "negation", "plain", "common"]

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # scripts in which each character is taken as a word
_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_TOKEN = re.compile(
    r"(?P<code>\d{4}-\d\d-\d\d|\d\d?/\d\d?/\d{2,4}|[a-z]++\d[a-z\d]*+)"  # a date, or as `b12`
    r"|(?P<time>\d\d?:\d\d)"
    r"|(?P<number>(?:(?<![^\s(])-)?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?<!\S)(?=\.\d))(?:\.\d+)?)"
    r"(?:(?:st|nd|rd|th)\b)?"
    rf"|[{_UNSPACED}%$€£¥]|(?:[^\W\d_{_UNSPACED}]++[{ACCENTS}]*+)++(?:'t\b)?"
)
_WRITTEN_DATE = re.compile(
    rf"\b(?:(\d\d?)(?:st|nd|rd|th)? ({_MONTH})\w*\.?|({_MONTH})\w*\.? (\d\d?)(?:st|nd|rd|th)?)"
    r" ?,? (\d{4})"
)
_NOT_WORDS = re.compile(rf"{CITATION.pattern}|<U\+\w+>|https?://\S+")
_BEFORE_A_CAPITAL = re.compile(r"(?:^|[.!?:│•]\W*\s|[\"“(]|\s[-–—]\s)\W*$")


def _spellings(groups: str) -> dict[str, str]:
    """Each spelling in `a/b/c d/e`, with the first of its group."""
    return {word: group.split("/")[0] for group in groups.split() for word in group.split("/")}


_COMMON = _spellings(
    "a also an and any are as at be been being but by can could d did do does for from had has "
    "have he her him his how i if in into is it its ll m me might my of on or our re s she so some "
    "such than that the their them then there these they this those to us ve was we were what when "
    "where which while who will with would you your"
)
_NEGATIONS = _spellings("not no never none neither nor cannot without unable")
_NUMBER_WORDS = _spellings(
    "0/zero 1/one 2/two 3/three 4/four 5/five 6/six 7/seven 8/eight 9/nine 10/ten 11/eleven "
    "12/twelve 15/fifteen 20/twenty 30/thirty 40/forty 50/fifty 60/sixty 70/seventy 80/eighty "
    "90/ninety"
)
_UNITS = _spellings(
    "mcg/μg/ug/microgram mg/milligram g/gram kg/kilogram/kilo lb/pound/£ oz/ounce iu mmol "
    "ml/millilitre/milliliter l/litre/liter mm/millimetre/millimeter cm/centimetre/centimeter "
    "m/metre/meter/million km/kilometre/kilometer mile ft/foot/feet inch/inche kb mb gb tb ms "
    "second/sec minute/min hour/hr/h day week month year/yr %/percent $/dollar/usd €/euro/eur "
    "¥/yen cent hundred thousand/k billion/bn trillion"
)
_NEGATION_REACH = 3  # telling words
_CURRENCIES = "$€£¥"
_ACCENT = re.compile(f"[{ACCENTS}]")
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|ly|ies|ied|[esy])$")


class Word(NamedTuple):
    span: Span
    form: str  # the same for `1,200.50` and `1200.5`, `six` and `6`, `dose` and `doses`
    kind: Kind


def read_words(text: str, offset: int = 0) -> list[Word]:
    """The words of one sentence, less citations and links. Its text starts at `offset`."""
    text = _NOT_WORDS.sub(lambda skipped: " " * len(skipped[0]), text)
    words: list[Word] = []
    for token in _TOKEN.finditer(simplified(text)):
        start, end = token.span()
        form, kind = _classify(token[0], token.lastgroup, token["number"])
        unit = _UNITS.get(token[0]) or _UNITS.get(token[0].removesuffix("s"))
        follows_amount = words and words[-1].kind in ("number", "unit")
        if unit and (token[0] in _CURRENCIES or follows_amount):
            form, kind = unit, "unit"
        elif kind == "plain" and _is_name(text, start, end):
            kind = "name"
        words.append(Word((offset + start, offset + end), form, kind))
    return words


@lru_cache(maxsize=20_000)
def _classify(token: str, group: str | None, digits: str | None) -> tuple[str, Kind]:
    if group == "code":
        return token, "name"
    if group == "time":
        return token.lstrip("0").removesuffix(":00"), "number"
    if digits:
        whole, _, fraction = digits.replace(",", "").partition(".")
        western = "".join(str(int(c)) if c.isdecimal() else c for c in f"{whole}.{fraction}")
        return western.lstrip("0").rstrip("0").removesuffix(".") or "0", "number"
    if token in _NUMBER_WORDS:
        return _NUMBER_WORDS[token].lstrip("0") or "0", "number"
    if token in _NEGATIONS or token.endswith("n't"):
        return "not", "negation"
    if token in _COMMON:
        return token, "common"
    return _ENDING.sub("", _ACCENT.sub("", token)), "plain"


def _is_name(text: str, start: int, end: int) -> bool:
    """A capital says nothing at the start of a sentence."""
    if end - start < 2 or not text[start].isupper():
        return False
    before = text[max(0, start - 12) : start]
    return not text[start:end].istitle() or not _BEFORE_A_CAPITAL.search(before)


def iso_dates(text: str) -> Iterator[str]:
    """The dates that some text writes with the month in words, as 2024-03-05."""
    for day, month, month_first, day_second, year in _WRITTEN_DATE.findall(simplified(text)):
        number = _MONTH.split("|").index(month or month_first) + 1
        yield f"{year}-{number:02}-{int(day or day_second):02}"


class _Fact(NamedTuple):
    """What a sentence has in one place, such as the number after `warfarin`."""

    place: tuple[str, ...]
    value: str
    word: Word


def _facts(words: Sequence[Word]) -> Iterator[_Fact]:
    """A number, unit or name is placed by the telling word before it.

    A plain word may be only a synonym, so it takes the same two words on each side.
    """
    padded = ["", "", *(word.form for word in words)]
    around = {word: padded[at : at + 2] + padded[at + 3 : at + 5] for at, word in enumerate(words)}
    telling = [word for word in words if word.kind != "common"]
    forms = ["", *(word.form for word in telling), ""]
    for at, word in enumerate(telling, start=1):
        before, after = forms[at - 1], forms[at + 1]
        if word.kind != "negation":
            place = around[word] if word.kind == "plain" else [before, word.kind]
            yield _Fact(tuple(place), word.form, word)
            if "not" not in forms[max(0, at - _NEGATION_REACH) : at]:
                yield _Fact(("whether", word.form), "affirmed", word)
        elif after not in ("onl", "just"):
            yield _Fact(("whether", after), "denied", word)


def clashes(
    claim: Sequence[Word], best: Sequence[Word], *others: Sequence[Word]
) -> dict[Word, Word]:
    """The words of a claim that no source bears out, each with what the best has in its place."""
    borne_out = {(fact.place, fact.value) for words in (best, *others) for fact in _facts(words)}
    in_best = {fact.place: fact.word for fact in _facts(best)}
    return {
        word: in_best[place]
        for place, value, word in _facts(claim)
        if place in in_best and (place, value) not in borne_out
    }
