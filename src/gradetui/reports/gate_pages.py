"""A decision as a page that needs no other file, and as Markdown for a pull request."""

from collections.abc import Mapping

from gradetui.gate.decision import Decision, Excerpt
from gradetui.reports import gate_view
from gradetui.reports.pages import render_page


def html(decision: Decision, shown: Mapping[str, Excerpt]) -> str:
    return render_page("gate.html", decision=decision, view=gate_view)


def markdown(decision: Decision, shown: Mapping[str, Excerpt]) -> str:
    return render_page("gate.md", decision=decision, view=gate_view)
