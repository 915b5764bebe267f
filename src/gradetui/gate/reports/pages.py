"""A decision as an HTML page, and as Markdown for a pull request."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from markupsafe import Markup

from gradetui.gate.decision import Decision, Excerpt, Finding
from gradetui.gate.reports import view
from gradetui.model.diff import split_at, word_diff
from gradetui.ui.pages import markdown_text, render_page

# Failed outputs as a page shows them: the reasons, the text, and old beside new.

Piece = tuple[str, bool]  # some text, and whether it differs from the other side
_AROUND_A_DIFFERENCE = 120


class FailureCard(NamedTuple):
    item: str
    remark: str
    findings: list[Finding]
    input: str = ""
    output: list[Piece] | None = None
    before: list[Piece] | None = None


def failure_cards(
    decision: Decision, shown: Mapping[str, Excerpt], width: int
) -> list[FailureCard]:
    """A card for each top failure and each newly failing case."""
    quoted = decision.quoted
    newly_failing = {one.item for one in quoted.newly_failing}

    def remark(first: Finding) -> str:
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


def _by_item(findings: Iterable[Finding]) -> dict[str, list[Finding]]:
    grouped: dict[str, list[Finding]] = {}
    for finding in findings:
        if finding not in grouped.setdefault(finding.item, []):
            grouped[finding.item].append(finding)
    return grouped


def _card(findings: list[Finding], remark: str, text: Excerpt | None, width: int) -> FailureCard:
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


# A decision as a page that needs no other file, and as Markdown for a pull request.

_PAGE_CHARACTERS = 4000  # of each input and output
# A pull request's comment takes 65,536 characters.
_MARKDOWN_CHARACTERS = 500
_MARKDOWN_CARDS = 25


def html(decision: Decision, shown: Mapping[str, Excerpt]) -> str:
    return render_page(
        "gradetui.gate.reports",
        "gate.html",
        decision=decision,
        view=view,
        failures=failure_cards(decision, shown, _PAGE_CHARACTERS),
        flagged=flagged_cards(decision, shown, _PAGE_CHARACTERS),
    )


def markdown(decision: Decision, shown: Mapping[str, Excerpt]) -> str:
    failures = failure_cards(decision, shown, _MARKDOWN_CHARACTERS)[:_MARKDOWN_CARDS]
    flagged = flagged_cards(decision, shown, _MARKDOWN_CHARACTERS)
    return render_page(
        "gradetui.gate.reports",
        "gate.md",
        decision=decision,
        view=view,
        failures=failures,
        flagged=flagged[: _MARKDOWN_CARDS - len(failures)],
        cell=_table_cell,
    )


def _table_cell(pieces: list[Piece], tag: str) -> Markup:
    """Text for a Markdown table, with its line breaks, and each difference inside the tag."""
    parts = []
    for text, differs in pieces:
        safe = "<br>".join(map(_with_outer_spaces, text.split("\n")))
        parts.append(f"<{tag}>{safe}</{tag}>" if differs else safe)
    return Markup("".join(parts))


def _with_outer_spaces(line: str) -> str:
    before, after = (" " if end.isspace() else "" for end in (line[:1], line[-1:]))
    return before + markdown_text(line) + after
