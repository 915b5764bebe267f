"""Where to look for what a sentence of the output says, judged by shared words alone."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from gradetui.ui.reading.document import Document, Span
from gradetui.ui.reading.markdown import CITATION
from gradetui.ui.reading.words import Kind, Word, read_words

_SENTENCE_END = re.compile(
    r"(?:[.!?؟](?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|No|vs)\.)(?<!\bMrs\.)(?<!\b[ei]\.[ge]\.)"
    r"[\"'”’)]*+(?: ?\[\d{1,3}\])*+(?= |$)|[。！？](?:【\d{1,3}】)*+) *"
)
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")
_PIECE = re.compile(r".{1,500}$|.{1,499} |.{500}")  # a longer sentence is cut, at a space
_STEM_LETTERS = 5
_TOPICS: list[Kind] = ["name", "plain"]
_AMOUNTS: list[Kind] = ["number", "unit"]
_MOST_MATCHES = 5
_MOST_SCORED = 500  # sentences for each word, so that a huge context costs no more for a claim
_FLOOR = 0.2  # the share of a claim's telling words that some match must have


class Sentence(NamedTuple):
    """A sentence in one of an item's boxes."""

    box: str
    span: Span
    passage: int  # 0 outside a list of passages
    words: list[Word]


def sentence_spans(document: Document) -> Iterator[Span]:
    for line, offset in zip(document.lines, document.starts, strict=False):
        if line.style == "faint" or not line.text:
            continue
        if line.cells or line.result_from:
            ends = [line.result_from or 0]
        else:
            ends = [end.end() for end in _SENTENCE_END.finditer(line.text)]
        for start, end in pairwise([0, *ends, len(line.text)]):
            for piece in _PIECE.finditer(line.text, start, end):
                if _LETTER_OR_DIGIT.search(piece[0]):
                    yield offset + piece.start(), offset + piece.start() + len(piece[0].rstrip())


def is_tool_result(document: Document, span: Span) -> bool:
    number = document.line_at(span[0])
    result_from = document.lines[number].result_from
    return result_from is not None and span[0] >= document.starts[number] + result_from


def source_sentences(boxes: Mapping[str, Document]) -> Iterator[Sentence]:
    """Every sentence that could support a claim. Of the output, that is what its tools returned."""
    for box, document in boxes.items():
        for start, end in sentence_spans(document):
            if box != "Output" or is_tool_result(document, (start, end)):
                words = read_words(document.text[start:end], start)
                yield Sentence(box, (start, end), document.line_of(start).passage, words)


def cited_passages(sentence: str) -> list[int]:
    numbers: list[int] = []
    for citation in CITATION.finditer(sentence):
        for part in (citation[1] or citation[2]).split(","):
            ends = [int(number) for number in re.findall(r"\d+", part)]
            numbers += range(ends[0], ends[-1] + 1)
    return list(dict.fromkeys(numbers))


def stems(words: Sequence[Word], kinds: Sequence[Kind] = _TOPICS + _AMOUNTS) -> list[str]:
    """Loose enough to find `decision` from `decisive`, and too loose to tell them apart."""
    return [
        word.form if word.kind == "number" else word.form[:_STEM_LETTERS]
        for word in words
        if word.kind in kinds
    ]


def _weighted_terms(words: Sequence[Word]) -> dict[str, float]:
    """Stems, and pairs of them. An amount counts for less, since it may be the mistake."""
    amounts, topics = stems(words, _AMOUNTS), stems(words, _TOPICS)
    pairs = map(" ".join, pairwise(topics))
    return dict.fromkeys([*amounts, *pairs], 0.5) | dict.fromkeys(topics, 1)


class EvidenceIndex:
    """Sentences, by the words that they hold."""

    def __init__(self, sentences: Sequence[Sentence]) -> None:
        self._sentences = sentences
        self._in_passage: dict[int, list[int]] = defaultdict(list)
        self._with_term: dict[str, list[int]] = defaultdict(list)
        for number, sentence in enumerate(sentences):
            self._in_passage[sentence.passage].append(number)
            for term in _weighted_terms(sentence.words):
                self._with_term[term].append(number)

    def _scores(self, words: Sequence[Word]) -> dict[int, float]:
        """By the number of each sentence. A rare word counts for more."""
        scores: dict[int, float] = defaultdict(float)
        for term, weight in _weighted_terms(words).items():
            numbers = self._with_term.get(term, [])
            for number in numbers[:_MOST_SCORED]:
                scores[number] += weight * math.log(1 + len(self._sentences) / len(numbers))
        return scores

    def search(self, words: Sequence[Word]) -> list[Sentence]:
        """The best matches, if any of them is above the floor."""
        ranked = Counter(self._scores(words)).most_common(_MOST_MATCHES)
        best = [self._sentences[number] for number, _ in ranked]
        best = [sentence for sentence in best if is_similar(words, sentence.words, floor=0)]
        return best if any(is_similar(words, sentence.words) for sentence in best) else []

    def best_in(self, passages: Sequence[int], words: Sequence[Word]) -> list[Sentence]:
        """The best match in each of these passages, however poor."""
        scores = self._scores(words) if passages else {}
        return [
            self._sentences[max(numbers, key=scores.__getitem__)]
            for passage in passages
            if passage and (numbers := self._in_passage.get(passage))
        ]


def is_similar(claim: Sequence[Word], source: Sequence[Word], floor: float = _FLOOR) -> bool:
    """One shared word is enough only for a claim of up to three, such as a short answer."""
    wanted = set(stems(claim))
    shared = len(wanted.intersection(stems(source)))
    return shared >= max(1 if len(wanted) <= 3 else 2, floor * len(wanted))
