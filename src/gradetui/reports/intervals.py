"""Intervals on one scale that ends at 100%, with the agreement needed drawn through them."""

from collections.abc import Iterable
from typing import NamedTuple

from rich.text import Text

from gradetui.calibration.statistics import Interval
from gradetui.reports.terminal import Cell, styled
from gradetui.text import percent


class Scale(NamedTuple):
    start: float
    bar: float

    @classmethod
    def fitting(cls, intervals: Iterable[Interval | None], bar: float) -> "Scale":
        low = min((interval[0] for interval in intervals if interval), default=1)
        return cls(next(start for start in (0.8, 0.7, 0.6, 0.4, 0.0) if start <= low), bar)

    def along(self, value: float) -> float:
        """From 0 at the start to 1 at the end."""
        return (value - self.start) / (1 - self.start)

    def column(self, value: float, width: int) -> int:
        return int(self.along(value) * (width - 1) + 1e-9)

    def axis(self, width: int) -> Text:
        mark, line = f"{percent(self.bar)}╷", self.column(self.bar, width)
        text = percent(self.start).ljust(line + 1 - len(mark)) + mark
        room = width - len(text)
        return styled(text + "100%".rjust(room) if room > 4 else text, "dim")

    def draw(self, value: float, interval: Interval, width: int) -> list[Cell]:
        line, point = self.column(self.bar, width), self.column(value, width)
        if value != self.bar:  # keep the point on its true side of the bar
            point = max(point, line + 1) if value > self.bar else min(point, line - 1)
            point = min(point, width - 1)
        first = min(self.column(interval[0], width), point)
        last = max(self.column(interval[1], width), point)
        cells = ["·"] * width
        cells[first : last + 1] = "━" * (last + 1 - first)
        cells[first], cells[last] = "┣", "┫"
        cells[line] = "┿" if first < line < last else "│"
        cells[point] = "●"
        drawn = "".join(cells)
        return [
            styled(drawn[:first], "dim"),
            styled(drawn[first : last + 1], "good" if value >= self.bar else "bad"),
            styled(drawn[last + 1 :], "dim"),
        ]
