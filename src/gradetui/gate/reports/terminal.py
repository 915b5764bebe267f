"""A decision for a terminal or a CI log."""

from gradetui.gate.decision import Decision, Finding
from gradetui.gate.reports import view
from gradetui.model.text import one_line
from gradetui.ui.terminal import Line, paragraph, styled, table


def decision_lines(decision: Decision) -> list[Line]:
    lines: list[Line] = [[view.badge(decision), "  ", styled(view.subject(decision), "strong")]]
    lines += paragraph(view.regressions(decision))
    lines += [*paragraph(decision.reason), "", *_grid(view.summary(decision, behaviours=False))]
    for result in decision.criteria:
        behaviour = f"  {one_line(result.behaviour, 200)}".rstrip()
        lines += ["", [view.marked(result.status, result.id), behaviour]]
        lines += paragraph(result.reason, "  ")
        for title, text in view.notes(result, decision):
            lines += paragraph(text, f"  {title:<12}")
    lines += _details(decision)
    for warning in decision.warnings:
        lines += ["", *paragraph(warning, "! ")]
    return [*lines, "", *paragraph(decision.statement)]


def _details(decision: Decision) -> list[Line]:
    lines: list[Line] = []
    for at, slices in enumerate(view.slices(decision)):
        lines += ["", styled("Slices", "strong")] if at == 0 else [""]
        lines += _grid(slices)
    failures = decision.quoted.failures
    lines += _findings(view.failures_title(decision, len(failures)), failures)
    if causes := view.failure_causes(decision):
        lines += ["", *paragraph(causes)]
    lines += _findings("Unknown, one of each kind", decision.quoted.unknowns)
    lines += _findings(view.FLAGGED_TITLE, decision.quoted.flagged)
    lines.append("")
    for title, text in view.provenance(decision):
        lines += paragraph(text, f"  {title:<12}")
    return lines


def _findings(title: str, found: list[Finding]) -> list[Line]:
    rows = [[one.criterion, one_line(one.item, 30), one_line(one.reason, 120)] for one in found]
    return ["", styled(title, "strong"), *table(rows)] if rows else []


def _grid(grid: view.Grid) -> list[Line]:
    return table([[styled(title, "dim") for title in grid.head], *grid.rows], grid.align)
