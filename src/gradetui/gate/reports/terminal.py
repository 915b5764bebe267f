"""A decision for a terminal or a CI log."""

from collections.abc import Iterable

from gradetui.gate.decision import Decision
from gradetui.gate.reports import view
from gradetui.model.text import one_line
from gradetui.ui.terminal import Line, paragraph, styled, table

_FAILURES_SHOWN = 3


def decision_lines(decision: Decision, *, verbose: bool = False) -> list[Line]:
    lines: list[Line] = [[view.badge(decision), "  ", styled(view.subject(decision), "strong")]]
    lines += [*paragraph(view.headline(decision)), "", *grid_lines(view.summary(decision))]
    if explanations := list(view.explanations(decision)):
        lines += ["", *_notes(explanations)]
    if verbose or not decision.open:
        lines += _failures(decision, verbose)
    for section in view.details(decision) if verbose else ():
        lines += ["", styled(one_line(section.title, 200), "strong"), *_notes(section.notes)]
        lines += grid_lines(section.grid) if section.grid else []
    if verbose or decision.open:
        lines += ["", *paragraph(decision.statement)]
    return lines


def _failures(decision: Decision, verbose: bool) -> list[Line]:
    from gradetui.gate.reports.failures import failures  # an open gate need not load the reader

    failed = failures(decision)
    leading = [failure for failure in failed if failure.leads]
    shown = failed if verbose else leading[:_FAILURES_SHOWN]
    lines: list[Line] = []
    for failure in shown:
        remark = f"  {failure.remark}".rstrip()
        lines += ["", [styled(one_line(failure.item, 60), "strong"), styled(remark, "dim")]]
        lines += _notes((finding.criterion, finding.reason) for finding in failure.findings)
        for title, pieces, _ in failure.quotes:  # in brackets, as a CI log has no colour
            text = "".join(f"«{part}»" if stands_out else part for part, stands_out in pieces)
            lines += _notes([(title, " ".join(text.split()))])
    if more := len(failed) - len(shown):
        outputs = view.more_failures(decision, len(shown), more)
        lines += ["", styled(f"--verbose shows {outputs}.", "dim")]
    return lines


def _notes(notes: Iterable[tuple[str, str]]) -> list[Line]:
    titled = (paragraph(text, f"  {one_line(title, 30):<11} ") for title, text in notes)
    return [line for lines in titled for line in lines]


def grid_lines(grid: view.Grid, indent: int = 2) -> list[Line]:
    return table([[styled(title, "dim") for title in grid.head], *grid.rows], grid.align, indent)
