"""Where to look for what a sentence of the output says, judged by shared words alone."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from gradetui.ui.reading.document import Document, Span
from gradetui.ui.reading.markdown import CITATION
from gradetui.ui.reading.words import Word, read_words

_SENTENCE_END = re.compile(
    r"(?:[.!?؟](?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|No|vs)\.)(?<!\bMrs\.)(?<!\b[ei]\.[ge]\.)"
    r"[\"'”’)]*+(?: ?\[\d{1,3}\])*+(?= |$)|[。！？](?:【\d{1,3}】)*+) *"
)
_LETTER_OR_DIGIT = re.compile(r"[^\W_]")
_LONGEST_SENTENCE = 500
_STEM_LETTERS = 5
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
            while start < end:
                cut = end
                if end - start > _LONGEST_SENTENCE:
                    limit = start + _LONGEST_SENTENCE
                    cut = line.text.rfind(" ", start, limit) + 1 or limit
                if _LETTER_OR_DIGIT.search(line.text, start, cut):
                    yield offset + start, offset + start + len(line.text[start:cut].rstrip())
                start = cut


def is_tool_result(document: Document, span: Span) -> bool:
    number = document.line_at(span[0])
    result_from = document.lines[number].result_from
    return result_from is not None and span[0] >= document.starts[number] + result_from


def source_sentences(boxes: Mapping[str, Document]) -> Iterator[Sentence]:
    """Every sentence that could support a claim. Of the output, that is what its tools returned."""
    for box, document in boxes.items():
        if box == "Output" and all(line.result_from is None for line in document.lines):
            continue
        for start, end in sentence_spans(document):
            if box != "Output" or is_tool_result(document, (start, end)):
                passage = document.lines[document.line_at(start)].passage
                words = read_words(document.text[start:end], start)
                yield Sentence(box, (start, end), passage, words)


def cited_passages(sentence: str) -> list[int]:
    numbers: list[int] = []
    for citation in CITATION.finditer(sentence):
        for part in (citation[1] or citation[2]).split(","):
            ends = [int(number) for number in re.findall(r"\d+", part)]
            numbers += range(ends[0], ends[-1] + 1)
    return list(dict.fromkeys(numbers))


def stem(word: Word) -> str:
    """Loose enough to find `decision` from `decisive`, and too loose to tell them apart."""
    return word.form if word.kind == "number" else word.form[:_STEM_LETTERS]


def stems(words: Sequence[Word]) -> list[str]:
    """Of the words that tell what a sentence is about."""
    return [stem(word) for word in words if word.kind not in ("common", "negation")]


def _weighted_terms(words: Sequence[Word]) -> dict[str, float]:
    """Stems, and pairs of them. An amount counts for less, since it may be the mistake."""
    amounts = stems([word for word in words if word.kind in ("number", "unit")])
    topics = stems([word for word in words if word.kind in ("name", "plain")])
    pairs = map(" ".join, pairwise(topics))
    return dict.fromkeys([*amounts, *pairs], 0.5) | dict.fromkeys(topics, 1)


class EvidenceIndex:
    """Sentences, by the words that they hold."""

    def __init__(self, sentences: Sequence[Sentence]) -> None:
        self._sentences = sentences
        self._in_passage: dict[int, list[int]] = defaultdict(list)
        self._with_term: dict[str, list[int]] = defaultdict(list)
        for number, sentence in enumerate(sentences):
            if sentence.passage:
                self._in_passage[sentence.passage].append(number)
            for term in _weighted_terms(sentence.words):
                self._with_term[term].append(number)

    def search(self, words: Sequence[Word], cited: Sequence[int] = ()) -> list[Sentence]:
        """The best match in each passage that is cited, then the best that are above the floor."""
        scores: dict[int, float] = defaultdict(float)
        for term, weight in _weighted_terms(words).items():
            numbers = self._with_term.get(term, [])
            rarity = math.log(1 + len(self._sentences) / (len(numbers) or 1))
            for number in numbers[:_MOST_SCORED]:
                scores[number] += weight * rarity
        in_cited = [
            max(self._in_passage[passage], key=lambda number: scores.get(number, 0))
            for passage in cited
            if passage in self._in_passage
        ]
        best = [number for number, _ in Counter(scores).most_common(_MOST_MATCHES)]
        best = [number for number in best if is_similar(words, self._sentences[number].words, 0)]
        if not any(is_similar(words, self._sentences[number].words) for number in best):
            best = []
        return [self._sentences[number] for number in dict.fromkeys(in_cited + best)]


def is_similar(claim: Sequence[Word], source: Sequence[Word], floor: float = _FLOOR) -> bool:
    """One shared word is enough only for a claim of up to three, such as a short answer."""
    wanted = set(stems(claim))
    shared = len(wanted.intersection(stems(source)))
    return shared >= max(1 if len(wanted) <= 3 else 2, floor * len(wanted))
