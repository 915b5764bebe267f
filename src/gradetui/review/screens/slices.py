"""The Slices and Bias tabs: where the judge does worst, and what it favours."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from gradetui.calibration.report import span
from gradetui.model.text import one_line, percent
from gradetui.review import wording
from gradetui.review.screens.tab import JUDGE_KEYS, AgreementChart, ReviewTab
from gradetui.review.wording import MOST_SLICES, SLICES_CAVEAT
from gradetui.ui.terminal import styled
from gradetui.ui.widgets.table import FAR, RowTable, TableCell, TableColumn
from gradetui.ui.widgets.text import inert

_KEY = f"Missed: failures that it passed. Alarms: sound outputs that it failed. {SLICES_CAVEAT}"


class SlicesTab(ReviewTab):
    HEADING = "Slices"
    BINDINGS: ClassVar[list[BindingType]] = JUDGE_KEYS

    def has_content(self) -> bool:
        return bool(self.state.judge and self.review.breakdown(self.judge).slices)

    def widgets(self) -> ComposeResult:
        self._table = RowTable(id="slices", classes="box")
        return [self._table, Static(_KEY, classes="card muted")]

    def fill(self) -> None:
        breakdown = self.review.breakdown(self.judge)
        fields = breakdown.slices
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
            TableColumn("Agree", max(5, 2 * len(str(breakdown.labels)) + 1), right=True),
            TableColumn("", 5, right=True),
            TableColumn("Missed", 6, right=True),
            TableColumn("Alarms", 6, right=True),
            TableColumn("95% interval", 14, shown_from=110),
            TableColumn("", 5, shown_from=0 if has_small else FAR),
            chart.column,
        ]
        self._table.border_title = inert(wording.basis_words(self.judge.basis, breakdown.labels))
        self._table.show(columns, len(rows), rows.__getitem__, at=1)


class BiasTab(ReviewTab):
    HEADING = "Bias"
    BINDINGS: ClassVar[list[BindingType]] = JUDGE_KEYS

    def has_content(self) -> bool:
        tests = self.review.breakdown(self.judge).bias if self.state.judge else []
        return any(test.supported for test in tests)

    def widgets(self) -> ComposeResult:
        self._tests, self._method = Static(), Static(classes="card muted")
        self._box = VerticalScroll(self._tests, id="bias", classes="box")
        return [self._box, self._method]

    def fill(self) -> None:
        breakdown, paragraphs = self.review.breakdown(self.judge), []
        for test in breakdown.bias:
            mark, style = ("! ", "bold $warning") if test.supported else ("", "bold")
            claim = inert(f"{mark}{wording.bias_claim(test)}\n", style)
            paragraphs.append(claim + inert(wording.bias_grounds(test)))
        self._box.border_title = inert(wording.basis_words(self.judge.basis, breakdown.labels))
        self._tests.update(Content("\n\n").join(paragraphs))
        self._method.update(inert(wording.bias_method(breakdown.bias)))
