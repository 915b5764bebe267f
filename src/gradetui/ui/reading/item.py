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
    stems,
)
from gradetui.ui.reading.words import Word, clashes, iso_dates, read_words

_READING_ORDER = ("Input", "Context", "Output", "Expected")
_LONGEST_DIFFED = 20_000  # characters
_LONGEST_MARKED = 500_000  # characters in all; past it, the marks would hold up the item
_HEADINGS = ("heading", "lead", "strong")
_CLOSE = 0.6  # the share of words in common from which an Expected is worth comparing
_FEWEST_CLAIMED = 3  # telling words; "Yes." and "Happy to help." need no support


class Claim(NamedTuple):
    """One of the output's own sentences, and what is marked in it before any key."""

    span: Span
    words: list[Word]
    similar: list[Sentence]  # the best first
    is_unsupported: bool
    differences: list[Span]

    @property
    def marks(self) -> list[Mark]:
        whole = [(*self.span, "unsupported")] if self.is_unsupported else []
        return whole + [(*span, "differs") for span in self.differences]


class Match(NamedTuple):
    """A place that is like a claim or a phrase, with what to mark and say while it is on show."""

    box: str
    span: Span
    marks: dict[str, list[Mark]]  # by box
    description: str
    passage: int = 0


class ReadableItem:
    """`boxes` are in reading order, by title. Each aid is worked out when it is first asked for."""

    def __init__(self, shown: Shown, *, as_source: bool = False) -> None:
        self.shown = shown
        self.remark = "no context was given" if shown.context in ("", [], {}, "[]") else ""
        boxes = {
            name.title(): source_of(content) if as_source else document_of(content, name)
            for name, content in shown.sections()
            if name == "output" or content not in ([], {}, "[]")
        }
        boxes.setdefault("Output", Document([]))
        self.boxes = {name: boxes[name] for name in _READING_ORDER if name in boxes}
        self.differences = self._differences_from_expected()
        self.claim = cache(self._read_claim)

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
        return [span for span in own if output.line_of(span[0]).style not in _HEADINGS] or own

    @property
    def suspects(self) -> list[Claim]:
        """The claims that have a mark, the most suspect first."""
        spans = self.claim_spans if self._can_be_checked else []
        marked = [claim for claim in map(self.claim, spans) if claim.marks]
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

    def matches(self, span: Span) -> list[Match]:
        """For a claim: the passages that it cites, then the similar. Or else the claim alone."""
        claim, context = self.claim(span), self.boxes.get("Context")
        which = f"Sentence {bisect_left(self.claim_spans, span) + 1} of {len(self.claim_spans)}"
        cited = cited_passages(self._text(span))
        sources = self._index.best_in(cited, claim.words)
        sources += [source for source in claim.similar if source not in sources]
        last = context.lines[-1].passage if context else 0
        missing = [passage for passage in cited if 0 < last < passage]
        remark = f". There is no passage [{missing[0]}]" if missing else ""
        matches = []
        for rank, source in enumerate(sources, start=1):
            place = f"[{source.passage}]" if source.passage else source.box
            said = f"{which}: match {rank} of {len(sources)}, in {place}"
            if not is_similar(claim.words, source.words, floor=0):
                said = f"{which}: it cites {place}, which has nothing similar"
            marks = _pair_marks(claim, source)
            matches.append(Match(source.box, source.span, marks, said + remark, source.passage))
        said = f"{which}: nothing similar was found{' in the Context' if context else ''}"
        return matches or [Match("Output", span, {"Output": [(*span, "sentence")]}, said + remark)]

    @cached_property
    def _can_be_checked(self) -> bool:
        """With only a question to go by, all that a good answer says would be marked."""
        boxes = self.boxes.values()
        has_results = any(line.result_from is not None for box in boxes for line in box.lines)
        has_source = has_results or "Context" in self.boxes or "Expected" in self.boxes
        return has_source and sum(len(box.text) for box in boxes) <= _LONGEST_MARKED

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

    def _read_claim(self, span: Span) -> Claim:
        text, line = self._text(span), self.boxes["Output"].line_of(span[0])
        words = read_words(text, span[0])
        similar = self._index.search(words)
        if line.style == "code" or not self._can_be_checked:
            return Claim(span, words, similar, False, [])
        clashing = clashes(words, *(source.words for source in similar)) if similar else {}
        differences = {
            word.span
            for word, other in clashing.items()
            if not self._is_rewording(word, similar[0]) or other.kind == "negation"
        }
        if line.cells:  # a table is mostly worked out, so only a clash is news
            return Claim(span, words, similar, False, sorted(differences))
        differences.update(word.span for word in words if self._is_invented(word))
        is_statement = not text.endswith(("?", ":", "？", "؟"))
        needs_support = "Context" in self.boxes and len(set(stems(words))) >= _FEWEST_CLAIMED
        is_unsupported = is_statement and needs_support and not similar  # a citation is no proof
        return Claim(span, words, similar, is_unsupported, sorted(differences))

    def _is_rewording(self, word: Word, source: Sentence) -> bool:
        """Whether a word that clashes has only moved. A moved amount is still a difference."""
        if word.kind == "name":
            return any(word.form == other.form for other in source.words)
        return word.kind == "plain" and word.form in self._mentioned

    def _is_invented(self, word: Word) -> bool:
        """Whether it is a figure or a name that the rest of the item lacks."""
        if word.form in self._mentioned:
            return False
        if word.kind == "number":
            return not self._text(word.span).isalpha()
        output = self.boxes["Output"]
        number = output.line_at(word.span[0])
        at = word.span[0] - output.starts[number]
        return word.kind == "name" and not any(  # a heading in bold has capitals of its own
            (start, style) == (0, "strong") and at < end
            for start, end, style in output.lines[number].marks
        )


def _pair_marks(claim: Claim, source: Sentence) -> dict[str, list[Mark]]:
    """What both say stays quiet. Facts that differ are loud, and other words less so."""
    shared = set(stems(source.words))
    unshared = [word.span for word in claim.words if not shared.issuperset(stems([word]))]
    styles = dict.fromkeys(unshared, "reworded") | dict.fromkeys(claim.differences, "differs")
    marks = {"Output": [(*claim.span, "sentence"), *((*span, styles[span]) for span in styles)]}
    marks.setdefault(source.box, []).append((*source.span, "sentence"))
    for word, other in clashes(claim.words, source.words).items():
        if word.span in styles:
            marks[source.box].append((*other.span, styles[word.span]))
    return marks


def touching(spans: list[Span], start: int, end: int) -> list[Span]:
    """Those of some sorted spans that overlap a stretch."""
    first = bisect_left(spans, start + 1, key=itemgetter(1))
    return spans[first : bisect_left(spans, end, key=itemgetter(0))]
