"""`review`'s overview as lines, for when there is no screen."""

from collections.abc import Sequence

from rich.text import Text

from gradetui.calibration.summary import JudgeSummary
from gradetui.reports.calibration import figure_lines, matrix_lines
from gradetui.reports.intervals import Scale
from gradetui.reports.review_words import STATES, commonest_miss, judge_summary_words
from gradetui.reports.terminal import Cell, Line, as_rich, paragraph, styled, table
from gradetui.text import one_line, share

MOST_SLICES = 20  # of one field
_WIDTH, _NARROWEST_CHART = 79, 14


def score_cell(judge: JudgeSummary) -> Text:
    if judge.score is None:
        return styled("no score", "dim")
    figure = share(judge.score.counts.agree, judge.score.counts.n)
    return styled(f"practice {figure}" if judge.score.basis == "practice" else figure)


def judges_table(judges: Sequence[JudgeSummary], bar: float) -> list[Line]:
    """A row for each judge, which ends in its interval drawn against the agreement needed."""
    rows: list[list[Cell]] = [[styled(title, "dim") for title in ("Judge", "Outcome", "Agreement")]]
    for judge in judges:
        name = styled(one_line(judge.name, 20), "strong" if judge.current else "dim")
        rows.append([name, STATES[judge.outcome], score_cell(judge)])
    scores = [judge.score for judge in judges]
    if any(scores):
        used = max(as_rich(line).cell_len for line in table(rows))
        room = max(_NARROWEST_CHART, _WIDTH - used - 2)
        scale = Scale.fitting((score.metrics.interval for score in scores if score), bar)
        rows[0].append(scale.axis(room))
        for row, score in zip(rows[1:], scores, strict=True):
            if score and score.metrics.interval:
                agreement = score.counts.agree / score.counts.n
                row.append(as_rich(scale.draw(agreement, score.metrics.interval, room)))
    return table(rows)


def judge_summary_lines(judge: JudgeSummary, bar: float) -> list[Line]:
    model = f"  {judge.model}" if judge.model and judge.model != judge.name else ""
    earlier = "" if judge.current else "  an earlier revision"
    lines: list[Line] = [["  ", styled(judge.name, "strong"), styled(model + earlier, "dim")]]
    lines += paragraph(" ".join(judge_summary_words(judge, bar)), "  ")
    if score := judge.score:
        lines += [*paragraph(commonest_miss(score.counts), "  "), "", *matrix_lines(score.counts)]
        lines += ["", *figure_lines(score.counts, score.metrics)]
    return lines
