"""Failed outputs as a report shows them: the reason, the part at fault, and what it rests on."""

import re
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from gradetui.gate.decision import Decision, Excerpt, Finding
from gradetui.model.diff import split_at, word_diff
from gradetui.model.items import Shown
from gradetui.model.text import one_line
from gradetui.ui.reading.contents import source_of
from gradetui.ui.reading.document import Span
from gradetui.ui.reading.evidence import sentence_spans
from gradetui.ui.reading.item import ReadableItem, touching

Piece = tuple[str, bool]  # some text, and whether it stands out
_SHOWN_WHOLE = 300  # characters of an output
_MOST_SHOWN = 700
_SURE = 3  # the blame of an edited sentence, or one from which the reason quotes four words
_CITED = 2  # pairs of words that a reason shares with a sentence that it quotes
_USER_TURN = re.compile(r"^User:", re.MULTILINE)  # as `plain_text` writes a chat
_LONGEST_COMPARED = 20_000  # characters of an output that is held against its passages
_SIMILAR = 0.6  # the share of words in common below which an output was simply worded anew


class Quote(NamedTuple):
    title: str
    pieces: list[Piece]
    tag: str = "ins"  # of the pieces that stand out


class Failure(NamedTuple):
    item: str
    remark: str
    findings: list[Finding]
    text: Excerpt | None
    leads: bool  # whether it is among those that explain the decision

    @property
    def quotes(self) -> list[Quote]:
        return _quotes(self.text, self.findings) if self.text else []


def failures(decision: Decision) -> list[Failure]:
    """Those that lead come first: regression cases, newly failing ones, or else what blocks."""
    quoted = decision.quoted
    blocking = {result.id for result in decision.criteria if result.blocks}
    newly_failing = {finding.item for finding in quoted.newly_failing}
    explained = {finding.criterion for finding in quoted.newly_failing}
    by_item: dict[str, list[Finding]] = {}
    for finding in (*quoted.failures, *quoted.newly_failing, *quoted.flagged):
        if finding not in by_item.setdefault(finding.item, []):
            by_item[finding.item].append(finding)

    ranked = []
    for item, findings in by_item.items():
        criteria = {finding.criterion for finding in findings}
        remark = "newly failing" if item in newly_failing else ""
        is_regression = findings[0].case in decision.regressions
        leads = is_regression or bool(remark or criteria & (blocking - explained))
        if is_regression:
            remark = "regression case"
        elif findings[0] in quoted.flagged:
            remark, leads = "flagged by an uncertified judge, which decides nothing", False
        rank = (not leads, not is_regression, not criteria & blocking, not remark)
        ranked.append((rank, Failure(item, remark, findings, quoted.outputs.get(item), leads)))
    return [failure for _, failure in sorted(ranked, key=lambda pair: pair[0])]


def _quotes(text: Excerpt, findings: Sequence[Finding]) -> list[Quote]:
    item = ReadableItem(Shown(text.input, [*text.passages] or None, output=text.output))
    output = item.boxes["Output"] = source_of(text.output)  # as written, which is what checks read
    before = source_of(text.before or "")
    diff = word_diff(before.text, output.text)
    is_edited = text.before is not None and diff.similarity >= _SIMILAR
    is_judged = any(finding.by != "check" for finding in findings)
    suspects = item.suspects if is_judged and len(output.text) <= _LONGEST_COMPARED else []
    suspicion = {claim.span: 1 + 0.5 / rank for rank, claim in enumerate(suspects, start=1)}
    old_pairs = _word_pairs(before.text)
    cited_pairs = _word_pairs(" ".join(finding.reason for finding in findings))

    def blame(span: Span) -> float:
        """A sentence counts by what the reason quotes of it, and by being new or unsupported."""
        pairs = _word_pairs(output.text[slice(*span)])
        novelty = len(pairs - old_pairs) / (len(pairs) or 1) if text.before else 0
        is_new_edit = is_edited and novelty > 0
        return len(pairs & cited_pairs) + novelty + _SURE * is_new_edit + suspicion.get(span, 0)

    blamed = _best(item.claim_spans, blame, _SURE)
    blamed_pairs = _word_pairs(" ".join(output.text[slice(*span)] for span in blamed))

    def likeness(span: Span) -> float:
        if is_edited:
            return sum(end - start for start, end in touching(diff.removed, *span))
        return len(_word_pairs(before.text[slice(*span)]) & (blamed_pairs | cited_pairs))

    differences = sorted(span for claim in suspects for span in claim.differences)
    marks = diff.added if is_edited else differences
    if blamed and len(_word_pairs(output.text[slice(*blamed[0])]) & cited_pairs) >= _CITED:
        # What the reason quotes is the fault, whatever else is new or unsupported.
        start, end = blamed[0]
        inside = [(max(a, start), min(b, end)) for a, b in touching(marks, start, end)]
        marks = inside or [(start, end)]
    given = {"Asked": _USER_TURN.split(text.input)[-1], "Expected": text.expected}
    shown = {title: one_line(words, _SHOWN_WHOLE) for title, words in given.items()}
    quotes = [Quote(title, [(words, False)]) for title, words in shown.items() if words]
    quotes.append(Quote("Output", _cut(output.text, blamed, marks)))
    if is_edited and not diff.removed:
        added = " … ".join(output.text[slice(*span)] for span in diff.added)
        same = f"The same, without “{one_line(added, 36)}”" if added else "The same."
        quotes.append(Quote("Baseline", [(same, False)]))
    elif text.before is not None:
        replaced = _best(list(sentence_spans(before)), likeness, 1)
        removed = diff.removed if is_edited else []
        quotes.append(Quote("Baseline", _cut(before.text, replaced, removed), "del"))
    if text.passages and is_judged and blamed and blame(blamed[0]):
        quotes.append(_closest_passage(item, blamed[0], "\n".join(text.passages)))
    return quotes


def _closest_passage(item: ReadableItem, span: Span, passages: str) -> Quote:
    for match in item.matches(span):
        if match.box == "Context":
            marks = sorted((a, b) for a, b, style in match.marks["Context"] if style != "sentence")
            pieces = _marked(item.boxes["Context"].text, match.span, marks)
            return Quote(f"Passage {match.passage}", pieces, "b")
    lacking = f"None has anything like “{one_line(item.boxes['Output'].text[slice(*span)], 36)}”"
    return Quote("Passages", [(passages if len(passages) <= _SHOWN_WHOLE else lacking, False)])


def _word_pairs(text: str) -> set[tuple[str, str]]:
    return set(pairwise(re.findall(r"\w+", text.casefold())))


def _best(sentences: Sequence[Span], score: Callable[[Span], float], sure: float) -> list[Span]:
    """The best first, as many as there is room for. If it is sure, only those that come near it."""
    ranked = sorted(sentences, key=score, reverse=True)
    if ranked and (best := score(ranked[0])) >= sure:
        ranked = [span for span in ranked if score(span) > best / 2]
    lengths = accumulate(end - start for start, end in ranked)
    return [span for span, length in zip(ranked, lengths, strict=True) if length <= _MOST_SHOWN]


def _cut(text: str, sentences: list[Span], marks: list[Span]) -> list[Piece]:
    """A short text whole. Of a long one, those sentences, or with none its start."""
    if not text.strip():
        return [("(empty)", False)]
    if len(text) <= _SHOWN_WHOLE or not sentences:
        sentences = [(0, min(len(text), _MOST_SHOWN))]
    pieces: list[Piece] = []
    done = 0
    for start, end in sorted(sentences):
        gap = " " * bool(done) + "… " * bool(text[done:start].strip())
        pieces += [(gap, False), *_marked(text, (start, end), marks)]
        done = end
    return [*pieces, (" …" * bool(text[done:].strip()), False)]


def _marked(text: str, span: Span, marks: list[Span]) -> list[Piece]:
    start, end = span
    inside = [(max(a, start) - start, min(b, end) - start) for a, b in touching(marks, start, end)]
    return split_at(text[start:end], inside)
