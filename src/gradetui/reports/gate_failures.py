"""Failed outputs as a page shows them: the reasons, the text, and old beside new."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from gradetui.diff import split_at, word_diff
from gradetui.gate.decision import Decision, Excerpt, TopFailure

Piece = tuple[str, bool]  # some text, and whether it differs from the other side
_AROUND_A_DIFFERENCE = 120


class FailureCard(NamedTuple):
    item: str
    remark: str
    findings: list[TopFailure]
    input: str = ""
    output: list[Piece] | None = None
    before: list[Piece] | None = None


def failure_cards(
    decision: Decision, shown: Mapping[str, Excerpt], width: int
) -> list[FailureCard]:
    """A card for each top failure and each newly failing case."""
    quoted = decision.quoted
    newly_failing = {one.item for one in quoted.newly_failing}

    def remark(first: TopFailure) -> str:
        if first.case in decision.regressions:
            return "regression case"
        return "newly failing" if first.item in newly_failing else ""

    return [
        _card(findings, remark(findings[0]), shown.get(item), width)
        for item, findings in _by_item([*quoted.failures, *quoted.newly_failing]).items()
    ]


def flagged_cards(
    decision: Decision, shown: Mapping[str, Excerpt], width: int
) -> list[FailureCard]:
    found = _by_item(decision.quoted.flagged)
    return [_card(findings, "", shown.get(item), width) for item, findings in found.items()]


def _by_item(findings: Iterable[TopFailure]) -> dict[str, list[TopFailure]]:
    grouped: dict[str, list[TopFailure]] = {}
    for finding in findings:
        if finding not in grouped.setdefault(finding.item, []):
            grouped[finding.item].append(finding)
    return grouped


def _card(findings: list[TopFailure], remark: str, text: Excerpt | None, width: int) -> FailureCard:
    card = FailureCard(findings[0].item, remark, findings)
    if text is None:
        return card
    # The end of a long input is the turn that was answered.
    asked = text.input if len(text.input) <= width else f"… {text.input[-width:]}"
    if text.before is None:
        return card._replace(input=asked, output=_shortened([(text.output, False)], width))
    diff = word_diff(text.before, text.output)
    return card._replace(
        input=asked,
        output=_shortened(split_at(text.output, diff.added), width),
        before=_shortened(split_at(text.before, diff.removed), width),
    )


def _shortened(pieces: list[Piece], width: int) -> list[Piece]:
    """Long text loses the middle of its unchanged stretches first, and then its end."""
    if len(pieces) > 1 and sum(len(text) for text, _ in pieces) > width:
        pieces = [(text if differs else _ends_of(text), differs) for text, differs in pieces]
    kept: list[Piece] = []
    for at, (text, differs) in enumerate(pieces):
        if len(text) > width:
            more = sum(len(rest) for rest, _ in pieces[at:]) - width
            return [*kept, (text[:width], differs), (f" … ({more:,} more characters)", False)]
        kept.append((text, differs))
        width -= len(text)
    return kept


def _ends_of(text: str) -> str:
    if len(text) <= 3 * _AROUND_A_DIFFERENCE:
        return text
    return f"{text[:_AROUND_A_DIFFERENCE]} […] {text[-_AROUND_A_DIFFERENCE:]}"
