"""One scrolling box of text, which draws only the rows in view."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.content import Content
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.selection import Selection
from textual.strip import Strip

from gradetui.ui import clock
from gradetui.ui.reading.document import Document, Mark, Span, WrappedRow
from gradetui.ui.widgets.layout import Arrangement
from gradetui.ui.widgets.text import inert

FAINT = "$foreground 60%"


class TextPane(ScrollView, can_focus=False, inherit_bindings=False):
    ALLOW_SELECT = True

    @dataclass
    class Clicked(Message):
        pane: "TextPane"
        offset: int  # in the document's text; -1 outside it

    def __init__(self, title: str, marks_in: Callable[[str, int, int], list[Mark]]) -> None:
        """`marks_in` says what is marked in a stretch of the box with a title."""
        super().__init__(classes="-output" if title == "Output" else "")
        self.title, self.document, self._marks_in = title, Document([]), marks_in
        self.remarks: list[Content] = []  # they follow the title
        self.end_was_shown = False
        self._text_styles: Mapping[str, Style] = {}
        self.drawn_at: float | None = None  # when this document was first drawn, on events' clock
        self._rows: list[WrappedRow] = []
        self._text_width = self._text_height = 0
        self._base_style = Style()
        self._titles = ("", "")

    def load(self, document: Document) -> None:
        if document is not self.document:
            self.document, self._rows, self.drawn_at, self.end_was_shown = document, [], None, False

    def fit(self, arrangement: Arrangement, styles: Mapping[str, Style]) -> None:
        """Move to its region, if it has one, keeping the reader's place in the text."""
        region = arrangement.regions.get(self.title)
        self.display, self._text_styles = region is not None, styles
        if region is None:
            return
        is_new, is_chat = not self._rows, self.title == "Input" and self.document.is_chat
        keeps_to_end = not is_new and not self.has_more and (self.top > 0 or is_chat)
        top = self._rows[self.top] if self._rows and self.top else None
        self._text_width, self._text_height = arrangement.text_size(self.title)
        self._rows = self.document.rows(self._text_width)
        self.styles.offset = region.offset
        self.styles.width, self.styles.height = region.size
        self.set_class(arrangement.is_tight, "-tight")
        self.virtual_size = Size(self._text_width, len(self._rows))
        if is_new and is_chat:  # its last question is what the output answers
            lines = enumerate(self.document.lines)
            headings = [at for at, line in lines if (line.style, line.role) == ("lead", "user")]
            self.go_to_line(headings[-1] if headings else len(self.document.lines) - 1)
        elif keeps_to_end:
            self.go_to(self.max_scroll_y)
        else:
            self.go_to(self._row_at(self._offset_of(top)) if top else 0)

    @property
    def top(self) -> int:
        return min(round(self.scroll_y), self.max_scroll_y)

    @property
    def max_scroll_y(self) -> int:
        """By the size that was asked for, as the layout may not have caught up with it."""
        return max(0, len(self._rows) - self._text_height)

    @property
    def has_more(self) -> bool:
        return self.top < self.max_scroll_y

    @property
    def page(self) -> int:
        """The rows that turning a page passes: all but one, and none if the box is shut."""
        return max(min(1, self._text_height), self._text_height - 1)

    def go_to(self, row: int) -> None:
        self.scroll_target_y = self.scroll_y = max(0, min(row, self.max_scroll_y))
        self._update_titles()
        self.refresh()

    def go_to_line(self, line: int) -> None:
        self.go_to(self._row_at(self.document.starts[line]))

    def reveal(self, span: Span) -> None:
        """Scroll, unless all of the span is in view already."""
        first, last = self._row_at(span[0]), self._row_at(max(span[0], span[1] - 1))
        if first < self.top or last >= self.top + self._text_height:
            self.go_to(first - max(0, self._text_height - (last - first + 1)) // 3)

    def set_active(self, is_active: bool) -> None:
        if is_active != self.has_class("-active"):
            self.set_class(is_active, "-active")
            self._update_titles()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._update_titles()

    def _update_titles(self) -> None:
        self.end_was_shown |= bool(self._rows) and not self.has_more
        title = inert(f"▸ {self.title}" if self.has_class("-active") else self.title, "bold")
        facts = [self.document.shape, "▲ more above" if self.top else ""]
        title += inert("".join(f" · {fact}" for fact in facts if fact), FAINT)
        title = inert(" · ", FAINT).join([title, *self.remarks])
        below = "▼ more below" if self._text_height else "closed: Tab or a click opens it"
        more = Content.styled(below if self.has_more else "", "$warning")
        if self.has_class("-tight"):  # the rule above is all the border that there is
            title = Content.assemble(" ", title, " · " if more else "", more, " ")
        if (title.plain, more.plain) != self._titles:  # setting them is slow
            self._titles = (title.plain, more.plain)
            self.border_title, self.border_subtitle = title, more

    def _offset_of(self, row: WrappedRow) -> int:
        first = next((part[0] for part in row.parts if isinstance(part, tuple)), 0)
        return self.document.starts[row.line] + first

    def _row_at(self, offset: int) -> int:
        line = self.document.line_at(offset)
        if self.document.lines[line].cells:  # a table's rows are in no order within a line
            return bisect_left(self._rows, self.document.starts[line], key=self._offset_of)
        return max(0, bisect_right(self._rows, offset, key=self._offset_of) - 1)

    def render_lines(self, crop: Region) -> list[Strip]:
        self._base_style = self.rich_style  # too slow to work out for every row
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        if self.drawn_at is None:
            self.drawn_at = clock.now()
        at, base = self.top + y, self._base_style
        if at >= len(self._rows):
            return Strip.blank(self.size.width, base)
        segments = list(self._segments(self._rows[at], base))
        strip = Strip(segments).adjust_cell_length(self.size.width, base)
        if self.text_selection and (span := self.text_selection.get_span(at)):
            strip = self._with_selection(strip, *span)
        return strip.apply_offsets(0, at)

    def _segments(self, row: WrappedRow, base: Style) -> Iterator[Segment]:
        styles, line = self._text_styles, self.document.lines[row.line]
        offset, ink = self.document.starts[row.line], base + styles[line.style]
        spans = [part for part in row.parts if isinstance(part, tuple) and part[0] < part[1]]
        marks = self._marks(row.line, min(spans)[0], max(spans)[1]) if spans else []
        names = {name for _, _, name in marks}
        if "sentence" in names:
            yield Segment("▌", base + styles["lead"])
        else:
            yield Segment("┊" if "unsupported" in names else " ", base + styles["unsure"])
        for part in row.parts:
            if isinstance(part, str):
                is_rule = "│" in part or "─" in part or "▸" in part
                yield Segment(part, base + styles["faint" if is_rule else "lead"])
                continue
            cuts = {at for mark in marks for at in mark[:2] if part[0] < at < part[1]}
            for start, end in pairwise([part[0], *sorted(cuts), part[1]]):
                style = sum((styles[name] for a, b, name in marks if a <= start < b), ink)
                yield Segment(self.document.text[offset + start : offset + end], style)

    def _marks(self, number: int, start: int, end: int) -> list[Mark]:
        """Every style that touches a stretch of a line, at offsets within the line."""
        line, offset = self.document.lines[number], self.document.starts[number]
        marks = [mark for mark in line.marks if mark[0] < end and mark[1] > start]
        aids = self._marks_in(self.title, offset + start, offset + end)
        return marks + [(a - offset, b - offset, name) for a, b, name in aids]

    def _with_selection(self, strip: Strip, start: int, end: int) -> Strip:
        text = strip.text
        cuts = [Content(text[:at]).cell_length for at in (start, len(text) if end < 0 else end)]
        selected = Segment.apply_style(strip.crop(*cuts), post_style=self._text_styles["selected"])
        return Strip.join([strip.crop(0, cuts[0]), Strip(selected), strip.crop(cuts[1])])

    def _row_text(self, row: WrappedRow) -> str:
        text = self.document.lines[row.line].text
        parts = (part if isinstance(part, str) else text[slice(*part)] for part in row.parts)
        return " " + "".join(parts)

    def get_selection(self, selection: Selection) -> tuple[str, str] | None:
        return selection.extract("\n".join(map(self._row_text, self._rows)) + "\n "), "\n"

    def on_click(self, event: events.Click) -> None:
        if event.y == self.outer_size.height - 1 and self.has_more:  # on "more below"
            self.go_to(self.top + self.page)
        place, offset = event.get_content_offset(self), -1
        if place is not None and self.top + place.y < len(self._rows):
            row = self._rows[self.top + place.y]
            lead = row.parts[0] if isinstance(row.parts[0], str) else ""
            end = self.document.starts[row.line + 1] - 1
            offset = min(end, self._offset_of(row) + max(0, place.x - 1 - len(lead)))
        self.post_message(self.Clicked(self, offset))
