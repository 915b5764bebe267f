"""Where two texts differ, word by word."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from rapidfuzz.distance import Indel, Postfix, Prefix

Span = tuple[int, int]  # start and end, as offsets into a text
# Thai, Chinese and Japanese have no spaces, so each of their characters is a word.
_WORD = re.compile(r"[^\W\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]+|\S")
_MOST_PAIRS = 10**8  # of words to compare, as time and memory grow with the product


class WordDiff(NamedTuple):
    removed: list[Span]  # in the old text
    added: list[Span]  # in the new text
    similarity: float  # the share of all words that both texts have, from 0 to 1


def word_diff(old: str, new: str) -> WordDiff:
    """White space is ignored. Past about 10,000 differing words a side, they form one span."""
    before, after = list(_WORD.finditer(old)), list(_WORD.finditer(new))
    removed, added = _changes([word[0] for word in before], [word[0] for word in after])
    differing = sum(end - start for start, end in (*removed, *added))
    similarity = 1 - differing / max(1, len(before) + len(after))
    return WordDiff(_offsets(before, removed), _offsets(after, added), similarity)


def split_at(text: str, spans: Iterable[Span]) -> list[tuple[str, bool]]:
    """The whole text in pieces, each with whether it is one of the spans."""
    pieces, done = [], 0
    for start, end in spans:
        pieces += [(text[done:start], False), (text[start:end], True)]
        done = end
    return [piece for piece in (*pieces, (text[done:], False)) if piece[0]]


def _changes(old: list[str], new: list[str]) -> tuple[list[Span], list[Span]]:
    """The stretches of old words that were removed, and of new words that were added."""
    head = Prefix.similarity(old, new)
    tail = Postfix.similarity(old[head:], new[head:])
    if (len(old) - head - tail) * (len(new) - head - tail) > _MOST_PAIRS:
        return [(head, len(old) - tail)], [(head, len(new) - tail)]
    steps = [step for step in Indel.opcodes(old, new) if step.tag != "equal"]
    removed = [(step.src_start, step.src_end) for step in steps if step.tag != "insert"]
    added = [(step.dest_start, step.dest_end) for step in steps if step.tag != "delete"]
    return removed, added


def _offsets(words: list[re.Match[str]], stretches: list[Span]) -> list[Span]:
    return [(words[start].start(), words[end - 1].end()) for start, end in stretches]
