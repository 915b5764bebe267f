"""The Slices and Bias tabs: where the judge does worst, and what it favours."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from gradetui.calibration.report import span
from gradetui.model.text import one_line, percent
from gradetui.review.screens.tab import JUDGE_KEYS, AgreementChart, ReviewTab
from gradetui.review.slices import SMALL, bias_tests, slice_columns
from gradetui.review.wording import MOST_SLICES, basis_words, bias_claim, bias_grounds, bias_method
from gradetui.ui.terminal import styled
from gradetui.ui.widgets.table import FAR, RowTable, TableCell, TableColumn
from gradetui.ui.widgets.text import inert

_KEY = (
    "Missed: failures that it passed. Alarms: sound outputs that it failed. A small slice has "
    f"under {SMALL} labels. Among many slices, some look bad by chance."
)


class SlicesTab(ReviewTab):
    HEADING = "Slices"
    BINDINGS: ClassVar[list[BindingType]] = JUDGE_KEYS

    def has_content(self) -> bool:
        return bool(self.state.judge and slice_columns(self.review.scored_items(self.judge)[1]))

    def compose_body(self) -> ComposeResult:
        self._table = RowTable(id="slices", classes="box")
        yield self._table
        yield Static(_KEY, classes="card muted")

    def main_widget(self) -> Widget:
        return self._table

    def fill(self) -> str:
        basis, scored = self.review.scored_items(self.judge)
        fields = slice_columns(scored)
        intervals = (part.interval for field in fields for part in field.slices[:MOST_SLICES])
        chart = AgreementChart(intervals, self.agreement_needed)
        rows: list[list[TableCell]] = []
        for field in fields:
            rows.append([styled(one_line(field.name), "strong"), *[""] * 7])
            for part in field.slices[:MOST_SLICES]:
                counts = part.counts
                row: list[TableCell] = [f"  {one_line(part.value)}", f"{counts.agree}/{counts.n}"]
                row += [percent(counts.agree, counts.n), str(counts.fp), str(counts.fn)]
                row += [styled(span(part.interval), "dim")]
                row += [styled("small" if part.small else "", "unsure")]
                rows.append([*row, chart.cell(counts, part.interval)])
            if (more := len(field.slices) - MOST_SLICES) > 0:
                rows.append([styled(f"  {more:,} no worse", "dim"), *[""] * 7])
        longest = max(len(str(row[0])) for row in rows)
        has_small = any(part.small for field in fields for part in field.slices)
        columns = [
            TableColumn("Slice, worst first", max(18, min(longest, self.app.size.width // 4))),
            TableColumn("Agree", max(5, 2 * len(str(len(scored))) + 1), right=True),
            TableColumn("", 5, right=True),
            TableColumn("Missed", 6, right=True),
            TableColumn("Alarms", 6, right=True),
            TableColumn("95% interval", 14, shown_from=110),
            TableColumn("", 5, shown_from=0 if has_small else FAR),
            chart.column,
        ]
        self._table.border_title = inert(basis_words(basis, len(scored)))
        self._table.show(columns, len(rows), rows.__getitem__, at=1)
        return ""


class BiasTab(ReviewTab):
    HEADING = "Bias"
    BINDINGS: ClassVar[list[BindingType]] = JUDGE_KEYS

    def has_content(self) -> bool:
        scored = self.review.scored_items(self.judge)[1] if self.state.judge else []
        return any(test.supported for test in bias_tests(scored))

    def compose_body(self) -> ComposeResult:
        self._tests, self._method = Static(), Static(classes="card muted")
        self._box = VerticalScroll(self._tests, id="bias", classes="box")
        yield self._box
        yield self._method

    def main_widget(self) -> Widget:
        return self._box

    def fill(self) -> str:
        basis, scored = self.review.scored_items(self.judge)
        tests = bias_tests(scored)
        paragraphs = []
        for test in tests:
            mark, style = ("! ", "bold $warning") if test.supported else ("", "bold")
            claim = inert(f"{mark}{bias_claim(test)}\n", style)
            paragraphs.append(claim + inert(bias_grounds(test)))
        self._box.border_title = inert(basis_words(basis, len(scored)))
        self._tests.update(Content("\n\n").join(paragraphs))
        self._method.update(inert(bias_method(tests)))
        return ""
