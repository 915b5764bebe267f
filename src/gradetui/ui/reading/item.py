"""An item's boxes, with the reading aids that follow from the shown text alone."""

from bisect import bisect_left
from functools import cache, cached_property
from operator import itemgetter
from typing import NamedTuple

from gradetui.model.items import Shown
from gradetui.ui.reading.contents import document_of, source_of
from gradetui.ui.reading.document import Document, Mark, Span
from gradetui.ui.reading.evidence import (
    EvidenceIndex,
    Sentence,
    cited_passages,
    is_similar,
    is_tool_result,
    sentence_spans,
    source_sentences,
    stem,
    stems,
)
from gradetui.ui.reading.words import Word, clashes, iso_dates, read_words

_READING_ORDER = ("Input", "Context", "Output", "Expected")
_LONGEST_DIFFED = 20_000  # characters
_LONGEST_MARKED = 500_000  # characters of source; past it, the marks would hold up the item
_HEADINGS = ("heading", "lead", "strong")
_CLOSE = 0.6  # the share of words in common from which an Expected is worth comparing
_FEWEST_CLAIMED = 3  # telling words; "Yes." and "Happy to help." need no support


class Claim(NamedTuple):
    """One of the output's own sentences, and what is marked in it before any key."""

    span: Span
    is_unsupported: bool
    differences: list[Span]

    @property
    def marks(self) -> list[Mark]:
        whole = [(*self.span, "unsupported")] if self.is_unsupported else []
        return whole + [(*span, "differs") for span in self.differences]


class Match(NamedTuple):
    """A sentence that is like a claim, and what to mark in each while both are on show."""

    box: str
    span: Span
    passage: int
    claim_marks: list[Mark]
    marks: list[Mark]


class ReadableItem:
    """`boxes` are in reading order, by title. Each aid is worked out when it is first asked for."""

    def __init__(self, shown: Shown, *, as_source: bool = False) -> None:
        self.shown = shown
        fields = dict(shown.sections())
        self.remark = "no context was given" if shown.context in ("", [], {}, "[]") else ""
        boxes = {
            name.title(): source_of(content) if as_source else document_of(content, name)
            for name, content in fields.items()
            if name == "output" or content not in ([], {}, "[]")
        }
        boxes.setdefault("Output", Document([]))
        self.boxes = {name: boxes[name] for name in _READING_ORDER if name in boxes}
        self.differences = self._differences_from_expected()
        self._claims: dict[Span, Claim] = {}
        self._words, self._search = cache(self._read_claim), cache(self._search_for)

    def _differences_from_expected(self) -> dict[str, list[Span]]:
        output, expected = self.boxes["Output"], self.boxes.get("Expected")
        if not expected or max(len(output.text), len(expected.text)) > _LONGEST_DIFFED:
            return {}
        from gradetui.model.diff import word_diff  # late, as it loads rapidfuzz

        diff = word_diff(expected.text, output.text)
        return {"Expected": diff.removed, "Output": diff.added} if diff.similarity >= _CLOSE else {}

    @cached_property
    def claim_spans(self) -> list[Span]:
        """The output's own sentences, without its headings and what its tools returned."""
        output = self.boxes["Output"]
        own = [span for span in sentence_spans(output) if not is_tool_result(output, span)]
        said = [
            span for span in own if output.lines[output.line_at(span[0])].style not in _HEADINGS
        ]
        return said or own

    @property
    def claims(self) -> list[Claim]:
        return [self.claim(span) for span in self.claim_spans]

    @property
    def suspects(self) -> list[Claim]:
        """The claims that have a mark, the most suspect first."""
        marked = [claim for claim in self.claims if claim.marks]
        return sorted(marked, key=lambda claim: (-len(claim.differences), -claim.is_unsupported))

    @property
    def marks(self) -> dict[str, list[Mark]]:
        """All that is marked before any key, by box."""
        return {box: self.marks_in(box, 0, len(self.boxes[box].text)) for box in self.boxes}

    def marks_in(self, box: str, start: int, end: int) -> list[Mark]:
        """What is marked in a stretch of a box, so that a screen pays only for what it shows."""
        marks = [(*span, "changed") for span in touching(self.differences.get(box, []), start, end)]
        if box == "Output" and self._can_be_checked:
            for span in touching(self.claim_spans, start, end):
                marks += self.claim(span).marks
        return marks

    def claim(self, span: Span) -> Claim:
        if span not in self._claims:
            is_checked = self._can_be_checked
            self._claims[span] = self._check(span) if is_checked else Claim(span, False, [])
        return self._claims[span]

    def matches(self, claim: Claim) -> list[Match]:
        """The best first. There is none if nothing is similar and no passage is cited."""
        words, sources = self._words(claim.span), self._search(claim.span)
        return [_match(claim, words, source) for source in sources]

    def pair_marks(self, number: int, rank: int) -> dict[str, list[Mark]]:
        """What to mark, by box, while one of the claims is on show beside one of its matches."""
        claim = self.claim(self.claim_spans[number])
        marks: dict[str, list[Mark]] = {"Output": [(*claim.span, "sentence")]}
        if sources := self._search(claim.span):
            match = _match(claim, self._words(claim.span), sources[rank])
            marks["Output"] += match.claim_marks
            marks.setdefault(match.box, []).extend([(*match.span, "sentence"), *match.marks])
        return marks

    def describe(self, number: int, rank: int = 0) -> str:
        """Words for one of the claims, while one of its matches is on show."""
        span = self.claim_spans[number]
        sources, context = self._search(span), self.boxes.get("Context")
        if sources:
            source = sources[rank]
            place = f"[{source.passage}]" if source.passage else source.box
            said = f"match {rank + 1} of {len(sources)}, in {place}"
            if not is_similar(self._words(span), source.words, floor=0):
                said = f"it cites {place}, which has nothing similar"
        else:
            said = f"nothing similar was found{' in the Context' if context else ''}"
        last = context.lines[-1].passage if context else 0
        missing = [cited for cited in cited_passages(self._text(span)) if 0 < last < cited]
        said += f". There is no passage [{missing[0]}]" if missing else ""
        return f"Sentence {number + 1} of {len(self.claim_spans)}: {said}"

    @cached_property
    def _can_be_checked(self) -> bool:
        """With only a question to go by, all that a good answer says would be marked."""
        lines = self.boxes["Output"].lines
        results = [line.text for line in lines if line.result_from is not None]
        others = [box.text for title, box in self.boxes.items() if title != "Output"]
        has_source = any(
            line.result_from is not None for box in self.boxes.values() for line in box.lines
        )
        has_source |= "Context" in self.boxes or "Expected" in self.boxes
        return has_source and sum(map(len, results + others)) <= _LONGEST_MARKED

    @cached_property
    def _sources(self) -> list[Sentence]:
        return list(source_sentences(self.boxes))

    @cached_property
    def _index(self) -> EvidenceIndex:
        """Of the context and tools' results where there is a context, and else of everything."""
        boxes = ("Context", "Output") if "Context" in self.boxes else self.boxes
        return EvidenceIndex([source for source in self._sources if source.box in boxes])

    @cached_property
    def _mentioned(self) -> set[str]:
        """The form of every word that the item has, outside the output's claims."""
        forms = {word.form for source in self._sources for word in source.words}
        texts = [box.text for title, box in self.boxes.items() if title != "Output"]
        return forms.union(iso_dates("\n".join(texts)) if "-" in self.boxes["Output"].text else ())

    def _text(self, span: Span) -> str:
        return self.boxes["Output"].text[slice(*span)]

    def _read_claim(self, span: Span) -> list[Word]:
        output = self.boxes["Output"]
        number = output.line_at(span[0])
        line, offset = output.lines[number], output.starts[number]
        words = read_words(self._text(span), span[0], has_names=line.style != "code")
        run_in = [
            offset + end for start, end, style in line.marks if (start, style) == (0, "strong")
        ]
        return [
            word._replace(kind="plain")  # a heading in bold has capitals of its own
            if word.kind == "name" and run_in and word.span[1] <= run_in[0]
            else word
            for word in words
        ]

    def _search_for(self, span: Span) -> list[Sentence]:
        return self._index.search(self._words(span), cited_passages(self._text(span)))

    def _check(self, span: Span) -> Claim:
        words, output = self._words(span), self.boxes["Output"]
        if output.lines[output.line_at(span[0])].style == "code":
            return Claim(span, False, [])
        is_citing = bool(cited_passages(self._text(span)))  # a citation is no proof of support
        sources = self._index.search(words) if is_citing else self._search(span)
        differing = [
            word
            for word in words
            if word.kind in ("number", "name")
            and word.form not in self._mentioned
            and not (word.kind == "number" and self._text(word.span).isalpha())
        ]
        differing += self._clashing(words, sources)
        is_statement = not self._text(span).endswith(("?", ":", "？", "؟"))
        needs_support = "Context" in self.boxes and len(set(stems(words))) >= _FEWEST_CLAIMED
        is_unsupported = not sources and is_statement and needs_support
        return Claim(span, is_unsupported, sorted({word.span for word in differing}))

    def _clashing(self, words: list[Word], sources: list[Sentence]) -> list[Word]:
        """The words that clash with the best match, less those that another match bears out."""
        suspects = [
            claimed
            for claimed, sourced in (clashes(words, sources[0].words) if sources else [])
            if claimed.kind != "plain"
            or sourced.kind == "negation"
            or claimed.form not in self._mentioned
        ]
        for source in sources[1:]:
            forms = {word.form for word in source.words}
            if borne_out := {
                word
                for word in suspects
                if word.form in forms
                and _nearness(word, words, source) >= _nearness(word, words, sources[0])
            }:
                borne_out -= {clash.claimed for clash in clashes(words, source.words)}
                suspects = [word for word in suspects if word not in borne_out]
        return suspects


def _nearness(word: Word, claim: list[Word], source: Sentence) -> int:
    """How many of the three telling words nearest to one of a claim's a source has too."""
    topics = [topic for topic in claim if topic.kind in ("name", "plain") and topic != word]
    nearest = sorted(topics, key=lambda topic: abs(topic.span[0] - word.span[0]))[:3]
    return len(set(stems(nearest)).intersection(stems(source.words)))


def _match(claim: Claim, words: list[Word], source: Sentence) -> Match:
    """What both say stays quiet. Facts that differ are loud, and other words less so."""
    shared = set(stems(source.words))
    unshared = [word.span for word in words if stems([word]) and stem(word) not in shared]
    styles = dict.fromkeys(unshared, "reworded") | dict.fromkeys(claim.differences, "differs")
    counterparts = {
        clash.source.span: styles[clash.claimed.span]
        for clash in clashes(words, source.words)
        if clash.claimed.span in styles
    }
    claim_marks, marks = (
        sorted((*span, style) for span, style in side.items()) for side in (styles, counterparts)
    )
    return Match(source.box, source.span, source.passage, claim_marks, marks)


def touching(spans: list[Span], start: int, end: int) -> list[Span]:
    """Those of some sorted spans that overlap a stretch."""
    first = bisect_left(spans, start + 1, key=itemgetter(1))
    return spans[first : bisect_left(spans, end, key=itemgetter(0))]
