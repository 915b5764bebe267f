"""Each judge's outcome against the bar, and the next step."""

import shlex

from gradetui.reports.review import judge_summary_lines, judges_table, toned
from gradetui.reports.terminal import Line, paragraph, styled
from gradetui.tui.review.tab import Sitting, TextTab
from gradetui.workflows.reviewing.overview import overview_of


class OverviewTab(TextTab):
    title = "Overview"

    def __init__(self, sitting: Sitting) -> None:
        super().__init__(sitting)
        self._overview = overview_of(self.review, self.judge)
        self.empty = "" if self.judge else self.lacking_score()

    def lines(self, width: int) -> list[Line]:
        overview, chosen = self._overview, self.judge.name if self.judge else ""
        bar, advice = overview.agreement_needed, overview.next
        lines = [*judges_table(overview.judges, bar, width, chosen), ""]
        if advice.step == "open":
            lines.append([styled("  Next  ", "strong"), f"{advice.why} Press o."])
        else:
            first, *rest = map(str, paragraph(advice.why, " " * 8))
            command = shlex.join(["gradetui", *advice.command])
            lines += [[styled("  Next  ", "strong"), first.lstrip()], *rest]
            lines += toned(command, "strong", " " * 8)
        for judge in sorted(overview.judges, key=lambda judge: judge.name != chosen):
            lines += ["", *judge_summary_lines(judge, bar)]
        return lines
