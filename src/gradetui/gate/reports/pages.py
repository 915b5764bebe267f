"""A decision as a page that needs no other file, and as Markdown for a pull request."""

from markupsafe import Markup

from gradetui.gate.decision import Decision
from gradetui.gate.reports import view
from gradetui.gate.reports.failures import Quote, failures
from gradetui.ui.pages import markdown_text, render_page

_UNFOLDED = 5  # failures
_LONGEST_COMMENT = 65_000  # characters that a pull request takes


def html(decision: Decision) -> str:
    return _render("gate.html", decision)


def markdown(decision: Decision) -> str:
    for most in (15, _UNFOLDED, 1, 0):
        if len(report := _render("gate.md", decision, most)) <= _LONGEST_COMMENT:
            break
    return report


def _render(template: str, decision: Decision, most: int | None = None) -> str:
    shown = failures(decision)[:most]
    leading = min(_UNFOLDED, sum(failure.leads for failure in shown))
    return render_page(
        "gradetui.gate.reports",
        template,
        decision=decision,
        view=view,
        leading=shown[:leading],
        folded=shown[leading:],
        fold_title=view.more_failures(decision, leading, len(shown) - leading),
        in_markdown=_in_markdown,
    )


def _in_markdown(quote: Quote) -> Markup:
    """On one line, with what stands out inside a tag that code hosts allow."""
    parts = []
    for text, stands_out in quote.pieces:
        before, after = (" " if end.isspace() else "" for end in (text[:1], text[-1:]))
        safe = before + markdown_text(text) + after
        parts.append(f"<{quote.tag}>{safe}</{quote.tag}>" if stands_out else safe)
    return Markup("".join(parts))
