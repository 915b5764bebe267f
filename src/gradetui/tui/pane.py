"""One scrolling box of text. It wraps only as far as someone has looked."""

import re
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from gradetui.items import Content
from gradetui.text import visible
from gradetui.tui.document import Block, Document, Mark, document_of, marks
from gradetui.tui.rows import (
    ACCENT,
    FAINT,
    PLAIN,
    REVERSE,
    STRONG,
    Row,
    breaks,
    fit,
    span,
)

_FOUND = Style(bold=True, underline=True, color="magenta")
_LONGEST_CHAT_OPENED_AT_ITS_END = 50_000
_PRINTABLE = bytes(range(0x20, 0x7F))  # deleting these is the quickest test of a long line
_GAP = re.compile(r"(?:[ \t]*+\r?\n){3,}+")
_REMARK = Block("", "remark")
_INDENT = re.compile(r" *(?:[-*•] |\d{1,3}[.)] )?")


class Match(NamedTuple):
    line: int
    start: int
    end: int


class _Wrapped(NamedTuple):
    line: int
    text: str  # the whole line
    marks: list[Mark]
    lead: str
    start: int
    end: int
    read: int  # characters of the document up to here


class Pane:
    def __init__(
        self,
        title: str,
        content: Content | Document,
        tone: Style = STRONG,
        *,
        last_turn: bool = False,
    ) -> None:
        """With `last_turn`, a chat opens at its end."""
        self.title, self.tone = title, tone
        self.document = content if isinstance(content, Document) else document_of(content)
        self.top = 0
        self.height = 1
        self._length = sum(len(block.text) + 1 for block in self.document.blocks)
        self._width = 0
        self._rows: list[_Wrapped] = []
        self._unwrapped: Iterator[_Wrapped] = iter(())
        short = self._length < _LONGEST_CHAT_OPENED_AT_ITS_END
        self._stays_at_end = last_turn and self.document.is_chat and short

    def set_width(self, width: int) -> None:
        """Wrap for a box this wide, keeping the reader's place."""
        if width != self._width:
            place = self._rows[self.top] if self.top else None
            self._width, self._rows, self._unwrapped = width, [], self._wrap(width - 4)
            self.top = self._row_of(place.line, place.start) if place else 0

    def set_height(self, height: int) -> None:
        """A pane that was read to its end stays there, or shrinking would make it unread."""
        self.height, keep = height, self._stays_at_end
        self.scroll(self._length if keep else 0)
        self._stays_at_end = keep

    def rows_up_to(self, limit: int) -> int:
        """How many rows there are, counting no further than the limit."""
        self._rows += islice(self._unwrapped, max(0, limit - len(self._rows)))
        return min(limit, len(self._rows))

    def scroll(self, rows: int) -> bool:
        """Move, and say whether there was anywhere to go."""
        before, wanted = self.top, max(0, self.top + rows)
        self.top = max(0, self.rows_up_to(wanted + self.height) - self.height)
        self._stays_at_end = rows > 0 and not self.has_more
        return self.top != before

    @property
    def has_more(self) -> bool:
        return self.rows_up_to(self.top + self.height + 1) > self.top + self.height

    def matches(self, pattern: re.Pattern[str]) -> Iterator[Match]:
        for number, (_, _, text) in enumerate(self._lines()):
            yield from (Match(number, *found.span()) for found in pattern.finditer(text))

    def reveal(self, match: Match) -> None:
        row = self._row_of(match.line, match.start)
        if not self.top <= row < self.top + self.height:
            self.scroll(row - self.height // 3 - self.top)

    def caption(self, focused: bool) -> Row:
        row = [span(f" {'▸ ' * focused}{self.title} ", self.tone)]
        if self.document.shape:
            row.append(span(f"· {self.document.shape} ", FAINT))
        return [*row, span("▲ more above ", ACCENT)] if self.top else row

    def draw(
        self, edge: Style, pattern: re.Pattern[str] | None, current: Match | None
    ) -> list[Row]:
        """The rows in view between the box's sides, at the width and height last set."""
        thumb = self._thumb() if self.top or self.has_more else range(0)
        left, right, bar = Segment("│ ", edge), Segment(" │", edge), Segment(" ┃", ACCENT)
        shown = self._rows[self.top : self.top + self.height]
        body = [_styled(row, pattern, current) for row in shown]
        body += [[]] * (self.height - len(body))
        return [
            [left, *fit(row, self._width - 4), bar if at in thumb else right]
            for at, row in enumerate(body)
        ]

    def _thumb(self) -> range:
        """Judged by the text wrapped so far, as the rest has no rows yet."""
        total = len(self._rows) * max(1, self._length / self._rows[-1].read)
        size = max(1, int(self.height * self.height / total))
        along = self.top / max(1, total - self.height) if self.has_more else 1
        start = round(along * (self.height - size))
        return range(start, start + size)

    def _row_of(self, line: int, offset: int) -> int:
        at = 0
        while self.rows_up_to(at + 2) > at + 1:
            following = self._rows[at + 1]
            if (following.line, following.start) > (line, offset):
                break
            at += 1
        return at

    def _lines(self) -> Iterator[tuple[Block, str, str]]:
        for block in self.document.blocks:
            lead, start = block.lead, 0
            while start < len(block.text) or not start:
                if start and (gap := _GAP.match(block.text, start)):
                    yield _REMARK, lead, f"({gap[0].count(chr(10)):,} blank lines)"
                    start = gap.end()
                    continue
                end = block.text.find("\n", start)
                line = block.text[start:] if end < 0 else block.text[start:end].removesuffix("\r")
                tame = line.isascii() and not line.encode().translate(None, _PRINTABLE)
                yield block, lead, line if tame else visible(line).expandtabs(4)
                lead, start = " " * len(lead), len(block.text) + 1 if end < 0 else end + 1

    def _wrap(self, width: int) -> Iterator[_Wrapped]:
        read = 0
        for number, (block, lead, text) in enumerate(self._lines()):
            styles, room = marks(text, block.kind), width - cell_len(lead)
            indent = _INDENT.match(text)
            hang = min(room // 2, (indent.end() if indent else 0) + 2 * (block.kind == "json"))
            for start, end in breaks(text, room, hang):
                before = " " * (len(lead) + hang) if start else lead
                yield _Wrapped(number, text, styles, before, start, end, read + end + 1)
            read += len(text) + 1


def _styled(row: _Wrapped, pattern: re.Pattern[str] | None, current: Match | None) -> Row:
    styles = [mark for mark in row.marks if mark[0] < row.end and mark[1] > row.start]
    if pattern:
        reach = len(pattern.pattern)  # a match may begin on the row before
        found = pattern.finditer(row.text, max(0, row.start - reach), row.end + reach)
        styles += [(*match.span(), _FOUND) for match in found]
    if current and current.line == row.line:
        styles.append((current.start, current.end, REVERSE))
    cuts = {at for start, end, _ in styles for at in (start, end) if row.start < at < row.end}
    segments = [Segment(row.lead, STRONG)] if row.lead else []
    for start, end in pairwise([row.start, *sorted(cuts), row.end]):
        style = sum((style for a, b, style in styles if a <= start < b), PLAIN)
        segments.append(Segment(row.text[start:end], style))
    return segments
