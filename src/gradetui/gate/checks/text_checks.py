"""The checks on text: `contains`, `forbidden`, `cites`, `regex`, `not_regex` and `max_length`."""

import re
from typing import Any

from gradetui.gate.checks.batch import Subject
from gradetui.gate.checks.check import CITED_SOURCES, Check, FromCase, pattern_of
from gradetui.gate.checks.values import (
    NAME_BREAKS,
    PHRASE_BREAKS,
    CannotCheck,
    SearchText,
    as_json,
    as_list,
    case_list,
    case_number,
    case_value,
    is_blank,
    quoted,
)
from gradetui.gate.outcomes import PASSED, Outcome, failed, unknown
from gradetui.model.chat import read_passages
from gradetui.model.items import Item, as_text, lookup

_WRAPPING = " []\"'“”‘’„«»"
# A citation may quote its source, and the quotation may name another.
_QUOTATION_KEYS = {"text", "content", "page_content", "quote", "snippet", "excerpt", "cited_text"}


def contains(check: Check, subject: Subject, item: Item) -> Outcome:
    facts = _texts(check.contains, item, PHRASE_BREAKS)
    lacking = [fact for fact in facts if not subject.search.has_whole(fact)]
    return failed("it lacks an expected fact", quoted(lacking)) if lacking else PASSED


def forbidden(check: Check, subject: Subject, item: Item) -> Outcome:
    source, search = check.forbidden, subject.search
    claims = _texts(source, item, PHRASE_BREAKS)
    if made := [claim for claim in claims if search.has(claim)]:
        return failed("it holds a forbidden claim", quoted(made))
    if isinstance(source, FromCase) and not isinstance(as_json(item.field(source.name)), list):
        parts = (part.strip(_WRAPPING) for claim in claims for part in claim.split(","))
        if any(search.has(part) for part in parts if not is_blank(part)):
            cell = f"the case's '{source.name}'"
            return unknown(f"the commas or quotes in {cell} may or may not make a list")
    return PASSED


def cites(check: Check, subject: Subject, item: Item) -> Outcome:
    sources, cited = _texts(check.cites, item, NAME_BREAKS), _cited_sources(subject, item)
    search = subject.search if cited is None else SearchText(cited)
    if any(map(search.has_whole, sources)):
        return PASSED
    return failed("it cites no expected source", f"expected {quoted(sources)}")


def _cited_sources(subject: Subject, item: Item) -> list[str] | None:
    """The names of the sources, where a structure gives them and the text need not be searched."""
    if not subject.is_output:
        passages = read_passages(subject.value)
        if not (passages and all(one.source for one in passages)):
            return None
        return [name for one in passages for name in (one.source, one.title, *one.details.values())]
    for holder in (item.metadata, subject.json):
        if (cited := lookup(holder, CITED_SOURCES)) is not None:
            return [name for entry in as_list(cited, NAME_BREAKS) for name in _names(entry)]
    return None


def _names(citation: Any) -> list[str]:
    if not isinstance(citation, dict):
        return [as_text(citation)]
    return [as_text(value) for key, value in citation.items() if key not in _QUOTATION_KEYS]


def regex(check: Check, subject: Subject, item: Item) -> Outcome:
    found = _pattern(check.regex, item).search(subject.text)
    return PASSED if found else failed("it does not match the regex")


def not_regex(check: Check, subject: Subject, item: Item) -> Outcome:
    found = _pattern(check.not_regex, item).search(subject.text)
    return failed("it matches the forbidden regex", quoted([found[0]])) if found else PASSED


def max_length(check: Check, subject: Subject, item: Item) -> Outcome:
    most, length = case_number(check.max_length, item), len(subject.text)
    if length > most:
        return failed("it is too long", f"{length:,} characters is over {most:,}")
    return PASSED


def _texts(source: list[str] | FromCase | None, item: Item, separators: str) -> list[str]:
    if not isinstance(source, FromCase):
        return source or []
    entries = case_list(source, item, separators)
    if any(isinstance(entry, dict | list) for entry in entries):
        raise CannotCheck(f"the case's '{source.name}' is not text or a list of texts")
    return [as_text(entry) for entry in entries]


def _pattern(source: str | FromCase | None, item: Item) -> re.Pattern[str]:
    if not isinstance(source, FromCase):
        return pattern_of(source or "")
    try:
        return pattern_of(as_text(case_value(source, item)))
    except ValueError:
        raise CannotCheck(f"the case's '{source.name}' is not a usable pattern") from None
