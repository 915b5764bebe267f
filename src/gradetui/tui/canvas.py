"""A widget that draws its own rows, so that new content costs no layout pass."""

from rich.segment import Segment
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from gradetui.tui.rows import Row, fit


class Canvas(Widget):
    """Give it no border or padding: `draw` fills the whole of it."""

    ALLOW_SELECT = False

    def draw(self, width: int, height: int) -> list[Row]:
        raise NotImplementedError

    def render_lines(self, crop: Region) -> list[Strip]:
        width, height = self.outer_size
        rows = self.draw(width, height)
        rows += [[]] * (crop.bottom - len(rows))
        strips = []
        for row in rows[crop.y : crop.bottom]:
            segments = fit(row, width)
            if self.app.no_color:
                segments = list(Segment.remove_color(segments))
            strips.append(Strip(segments, width).crop(crop.x, crop.right))
        return strips
