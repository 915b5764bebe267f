"""Where to look for what a sentence of the output says, judged by shared words alone."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from gradetui.ui.reading.document import Document, Span, simplified
from gradetui.ui.reading.markdown import CITATION

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"  # scripts in which each character is taken as a word
_WORD = re.compile(rf"\d+(?:[.,]\d+)*|[{_UNSPACED}]|[^\W\d_{_UNSPACED}]+")
_SENTENCE_END = re.compile(
    r"(?:[.!?؟](?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|No|vs)\.)(?<!\bMrs\.)(?<!\b[ei]\.[ge]\.)"
    r"[\"'”’)]*+(?: ?\[\d{1,3}\])*+(?= |$)|[。！？](?:【\d{1,3}】)*+) *"
)
_COMMON = frozenset(
    re.findall(
        r"\w+",
        "a an and are as at be been but by can for from had has have he her his i if in is it its "
        "of on or s she so that the their there they this to was were which who will with you your",
    )
)
_LONGEST_SENTENCE = 500
_STEM_LETTERS = 5
_MOST_PLACES = 20


class Place(NamedTuple):
    """A sentence in one of an item's boxes."""

    box: str
    span: Span


def sentences(document: Document) -> Iterator[Span]:
    for line, offset in zip(document.lines, document.starts, strict=False):
        if line.style == "faint" or not line.text:
            continue
        if line.cells or line.result_from:
            ends = [line.result_from or 0]
        else:
            ends = [end.end() for end in _SENTENCE_END.finditer(line.text)]
        for start, end in pairwise([0, *ends, len(line.text)]):
            while start < end:
                cut = end
                if end - start > _LONGEST_SENTENCE:
                    limit = start + _LONGEST_SENTENCE
                    cut = line.text.rfind(" ", start, limit) + 1 or limit
                if _WORD.search(line.text, start, cut):
                    yield offset + start, offset + start + len(line.text[start:cut].rstrip())
                start = cut


def is_result(document: Document, span: Span) -> bool:
    """Whether a sentence is part of what a tool returned."""
    number = document.line_at(span[0])
    result_from = document.lines[number].result_from
    return result_from is not None and span[0] >= document.starts[number] + result_from


def _stem(word: str) -> str:
    if word[0].isdecimal():
        plain = word.replace(",", "")
        return plain.rstrip("0").rstrip(".") if "." in plain else plain
    return word.removesuffix("s")[:_STEM_LETTERS] or word


def _terms(text: str) -> set[str]:
    """The stems of a sentence's telling words, and each pair of them that are neighbours."""
    stems = [_stem(word) for word in _WORD.findall(simplified(text)) if word not in _COMMON]
    return {*stems, *map(" ".join, pairwise(stems))}


def shared_words(text: str, span: Span, other: str) -> list[Span]:
    """The words within a span that some other text has too."""
    wanted, start = _terms(CITATION.sub("", other)), span[0]
    return [
        (start + word.start(), start + word.end())
        for word in _WORD.finditer(simplified(text[slice(*span)]))
        if word[0] not in _COMMON and _stem(word[0]) in wanted
    ]


def cited_passages(sentence: str) -> list[int]:
    numbers: list[int] = []
    for citation in CITATION.finditer(sentence):
        for part in (citation[1] or citation[2]).split(","):
            ends = [int(number) for number in re.findall(r"\d+", part)]
            numbers += range(ends[0], ends[-1] + 1)
    return list(dict.fromkeys(numbers))


class EvidenceIndex:
    """The sentences of some boxes, by the words that they hold."""

    def __init__(self, documents: Mapping[str, Document]) -> None:
        """Of the output, only the results of tool calls count as evidence."""
        self._places: list[Place] = []
        self._passages: dict[int, list[int]] = defaultdict(list)
        self._holders: dict[str, list[int]] = defaultdict(list)
        for box, document in documents.items():
            if box == "Output" and all(line.result_from is None for line in document.lines):
                continue
            for start, end in sentences(document):
                line = document.lines[document.line_at(start)]
                if box == "Output" and not is_result(document, (start, end)):
                    continue
                if box == "Context":
                    self._passages[line.passage].append(len(self._places))
                for term in _terms(document.text[start:end]):
                    self._holders[term].append(len(self._places))
                self._places.append(Place(box, (start, end)))

    def ranked(self, sentence: str) -> list[Place]:
        """The best match in each passage that is cited, and then the best matches anywhere."""
        scores: dict[int, float] = defaultdict(float)
        for term in sorted(_terms(CITATION.sub("", sentence))):
            holders = self._holders.get(term, [])
            rarity = math.log(1 + len(self._places) / (len(holders) or 1))
            for holder in holders:
                scores[holder] += rarity / 2 if " " in term else rarity
        best = [holder for holder, _ in Counter(scores).most_common(_MOST_PLACES)]
        cited = [
            max(self._passages[number], key=lambda holder: scores.get(holder, 0))
            for number in cited_passages(sentence)
            if number and number in self._passages
        ]
        return [self._places[holder] for holder in dict.fromkeys(cited + best)]
