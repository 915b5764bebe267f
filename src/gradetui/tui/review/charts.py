"""A table column that draws each row's agreement, with its interval, against the line."""

from collections.abc import Iterable

from gradetui.calibration.statistics import Counts, Interval
from gradetui.reports.intervals import Scale
from gradetui.tui.widgets.table import TableCell, TableColumn

_NARROWEST, _WIDEST = 12, 64


class AgreementChart:
    def __init__(self, intervals: Iterable[Interval | None], needed: float) -> None:
        self._scale = Scale.fitting(intervals, needed)
        self.column = TableColumn(lambda width: self._scale.axis(_fit(width)), shown_from=60)

    def cell(self, counts: Counts, interval: Interval | None) -> TableCell:
        if interval is None:
            return ""
        return lambda width: self._scale.draw(counts.agree / counts.n, interval, _fit(width))


def _fit(width: int) -> int:
    return max(_NARROWEST, min(width, _WIDEST))
