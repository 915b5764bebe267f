"""A decision as a page that needs no other file, and as Markdown for a pull request."""

from collections.abc import Mapping

from markupsafe import Markup

from gradetui.gate.decision import Decision, Excerpt
from gradetui.reports import gate_view
from gradetui.reports.gate_failures import Piece, failure_cards, flagged_cards
from gradetui.reports.pages import markdown_text, render_page

_PAGE_CHARACTERS = 4000  # of each input and output
# A pull request's comment takes 65,536 characters.
_MARKDOWN_CHARACTERS = 500
_MARKDOWN_CARDS = 25


def html(decision: Decision, shown: Mapping[str, Excerpt]) -> str:
    return render_page(
        "gate.html",
        decision=decision,
        view=gate_view,
        failures=failure_cards(decision, shown, _PAGE_CHARACTERS),
        flagged=flagged_cards(decision, shown, _PAGE_CHARACTERS),
    )


def markdown(decision: Decision, shown: Mapping[str, Excerpt]) -> str:
    failures = failure_cards(decision, shown, _MARKDOWN_CHARACTERS)[:_MARKDOWN_CARDS]
    flagged = flagged_cards(decision, shown, _MARKDOWN_CHARACTERS)
    return render_page(
        "gate.md",
        decision=decision,
        view=gate_view,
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
