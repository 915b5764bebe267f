"""The review's overview and slices as lines, for the screen and for a plain terminal."""

from collections.abc import Sequence

from gradetui.calibration.comparison import JudgeComparison
from gradetui.calibration.slices import SMALL, Column
from gradetui.calibration.statistics import exact_interval
from gradetui.calibration.summary import JudgeSummary
from gradetui.reports.calibration import figure_lines, matrix_lines, span
from gradetui.reports.intervals import Scale
from gradetui.reports.review_words import (
    STATES,
    commonest_miss,
    comparison_basis,
    comparison_claim,
    comparison_rows,
    judge_summary_words,
)
from gradetui.reports.terminal import Cell, Line, Tone, as_rich, paragraph, styled, table
from gradetui.text import one_line, percent, share

MOST_SLICES = 20
_NARROWEST_CHART, _WIDEST_CHART = 14, 60
Charted = tuple[float, tuple[float, float]] | None


def toned(text: str, tone: Tone, indent: str = "  ") -> list[Line]:
    return [styled(str(line), tone) for line in paragraph(text, indent)]


def charted_table(
    rows: Sequence[Sequence[Cell]],
    charts: Sequence[Charted],
    bar: float,
    width: int,
    align: str,
    indent: int = 2,
) -> list[Line]:
    """A table whose first row is its heading, with an interval after each row that has one."""
    lines = [as_rich(line) for line in table(rows, align, indent)]
    widths = [line.cell_len for line in lines]
    edge = max(widths) + 2
    room = min(_WIDEST_CHART, max(_NARROWEST_CHART, width - edge - 1))
    scale = Scale.fitting((chart[1] for chart in charts if chart), bar)
    drawn = [scale.draw(*chart, room) if chart else [] for chart in charts]
    ends: list[list[Cell]] = [[scale.axis(room)] if any(charts) else [], *drawn]
    return [
        [line, " " * (edge - used), *end] if end else line
        for line, used, end in zip(lines, widths, ends, strict=True)
    ]


def judges_table(
    judges: Sequence[JudgeSummary], bar: float, width: int, chosen: str = ""
) -> list[Line]:
    rows: list[list[Cell]] = [[styled(t, "dim") for t in ("  Judge", "Outcome", "Agreement")]]
    charts: list[Charted] = []
    for judge in judges:
        score, mark = judge.score, "▸ " if judge.name == chosen else "  "
        figure: Cell = styled("no score", "dim")
        chart: Charted = None
        if score and score.metrics.interval:
            practice = "practice " * (score.basis == "practice")
            figure = practice + share(score.counts.agree, score.counts.n)
            chart = score.counts.agree / score.counts.n, score.metrics.interval
        name = styled(mark + one_line(judge.name, width // 4), "strong" if judge.current else "dim")
        rows.append([name, STATES[judge.outcome], figure])
        charts.append(chart)
    return charted_table(rows, charts, bar, width, "", indent=0)


def judge_summary_lines(judge: JudgeSummary, bar: float) -> list[Line]:
    model = f"  {judge.model}" if judge.model and judge.model != judge.name else ""
    earlier = "" if judge.current else "  an earlier revision"
    lines: list[Line] = [["  ", styled(judge.name, "strong"), styled(model + earlier, "dim")]]
    lines += paragraph(" ".join(judge_summary_words(judge, bar)), "  ")
    if score := judge.score:
        lines += [*paragraph(commonest_miss(score.counts), "  "), "", *matrix_lines(score.counts)]
        lines += ["", *figure_lines(score.counts, score.metrics)]
    return lines


def slice_lines(columns: Sequence[Column], bar: float, width: int) -> list[Line]:
    wide = width >= 110
    titles = ["", "Agree", "", "Missed", "Alarms", *["95% interval"] * wide, ""]
    rows: list[list[Cell]] = [[styled(title, "dim") for title in titles]]
    charts: list[Charted] = []

    def add(row: list[Cell], chart: Charted = None) -> None:
        rows.append(row)
        charts.append(chart)

    room = width // 4
    for column in columns:
        if charts:
            add([""])
        add([styled(one_line(column.name, room + 2), "strong")])
        for part in column.slices[:MOST_SLICES]:
            counts = part.counts
            row: list[Cell] = [f"  {one_line(part.value, room)}", f"{counts.agree}/{counts.n}"]
            row += [percent(counts.agree, counts.n), str(counts.fp), str(counts.fn)]
            row += [*[span(part.interval)] * wide, styled("small" * part.small, "unsure")]
            add(row, (counts.agree / counts.n, part.interval))
        if (more := len(column.slices) - MOST_SLICES) > 0:
            add([styled(f"  {more:,} no worse", "dim")])
    key = (
        "Missed: failures that it passed. Alarms: sound outputs that it failed. A small slice has "
        f"under {SMALL} labels. Among many slices, some look bad by chance."
    )
    return [*charted_table(rows, charts, bar, width, "lrrrr"), "", *toned(key, "dim")]


def comparison_lines(both: JudgeComparison, bar: float, width: int) -> list[Line]:
    names = [one_line(side.name, 26) for side in (both.first, both.second)]
    heading: list[Cell] = ["", *(styled(name, "strong") for name in names)]
    charts: list[Charted] = [
        (counts.agree / counts.n, exact_interval(counts.agree, counts.n) or (0, 1))
        for counts in (both.first.counts, both.second.counts)
    ]
    return [
        *toned(comparison_claim(both), "strong"),
        *paragraph(comparison_basis(both), "  "),
        "",
        *charted_table([[""], *([name] for name in names)], charts, bar, width, ""),
        "",
        *table([heading, *comparison_rows(both)]),
    ]
