"""The Overview tab: each judge's outcome and figures, and the next step."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, VerticalScroll
from textual.widgets import Static

from gradetui.calibration.report import figure_lines, matrix_lines, span
from gradetui.model.text import share
from gradetui.review import wording
from gradetui.review.review import JudgeSummary, summarise
from gradetui.review.screens.tab import JUDGE_KEYS, AgreementChart, ReviewTab
from gradetui.ui.terminal import styled
from gradetui.ui.widgets.table import RowTable, TableCell, TableColumn
from gradetui.ui.widgets.text import inert, toned_content


class OverviewTab(ReviewTab):
    HEADING = "Overview"
    BINDINGS: ClassVar[list[BindingType]] = [
        *JUDGE_KEYS,
        Binding("space,pagedown", "read_on(1)", show=False, priority=True),
        Binding("pageup", "read_on(-1)", show=False, priority=True),
    ]

    def widgets(self) -> ComposeResult:
        self._table, self._next = RowTable(id="judges", classes="box"), Static(id="next")
        self._words, self._matrix, self._figures = Static(), Static(id="matrix"), Static()
        self._people = Static(id="people")
        self._score = Container(self._matrix, self._figures, id="score")
        self._details = VerticalScroll(
            self._words, self._score, self._people, classes="box", can_focus=False
        )
        return [self._table, self._next, self._details]

    def notice(self) -> str:
        if self.state.judge:
            return ""
        step = self.review.next_step(None)
        return f"There are no verdicts yet.\n\n{step.why}\n{step if step.command else ''}"

    def fill(self) -> None:
        self._judges = self.review.judges
        self._summaries = summaries = list(map(summarise, self._judges))
        intervals = (summary.score.metrics.interval for summary in summaries if summary.score)
        self._chart = AgreementChart(intervals, self.agreement_needed)
        columns = [
            TableColumn("Judge", max(5, min(24, max(len(summary.name) for summary in summaries)))),
            TableColumn("Outcome", max(len(wording.STATES[each.outcome]) for each in summaries)),
            TableColumn("Agreement", max(9, *(len(_agreement(summary)) for summary in summaries))),
            TableColumn("95% interval", 14, shown_from=110),
            self._chart.column,
        ]
        self._table.border_title = inert(" ".join(self.review.state.rubric.question.split()))
        at = self._judges.index(self.judge)
        self._table.show(columns, len(summaries), self._cells, at)
        self._describe(summaries[at])

    def _cells(self, at: int) -> list[TableCell]:
        judge = self._summaries[at]
        name = styled(judge.name, "strong" if judge.current else "dim")
        cells: list[TableCell] = [name, wording.STATES[judge.outcome], _agreement(judge)]
        if not (judge.score and (interval := judge.score.metrics.interval)):
            return [*cells, "", ""]
        chart = self._chart.cell(judge.score.counts, interval)
        return [*cells, styled(span(interval), "dim"), chart]

    def _describe(self, judge: JudgeSummary) -> None:
        step, score = self.review.next_step(self.judge), judge.score
        action = str(step) if step.command else ""
        if step.command[:1] == ["review"]:
            action = "Press o." if step.step == "open" else "Press t."
        self._next.update(inert(f"Next: {step.why}".strip()) + inert(f" {action}", "bold $primary"))
        self._details.border_title = inert(judge.name, "bold") + inert(wording.judge_remarks(judge))
        words = " ".join(wording.judge_summary_words(judge, self.agreement_needed))
        self._words.update(
            inert(f"{words} {wording.commonest_miss(score.counts)}" if score else words)
        )
        self._people.update(toned_content(wording.people_lines(*self.review.people(self.judge))))
        self._score.display = score is not None
        if score:
            self._matrix.update(toned_content(matrix_lines(score.counts, remark=False)))
            self._figures.update(toned_content(figure_lines(score.counts, score.metrics)))

    def on_row_table_moved(self) -> None:
        self.state.judge = self._judges[self._table.at]
        self._describe(self._summaries[self._table.at])
        self.post_message(self.Changed())

    def action_read_on(self, pages: int) -> None:
        self._details.scroll_relative(y=pages * (self._details.size.height - 1), animate=False)


def _agreement(judge: JudgeSummary) -> str:
    if judge.score is None:
        return "no score"
    figure = share(judge.score.counts.agree, judge.score.counts.n)
    return f"practice {figure}" if judge.score.basis == "practice" else figure
