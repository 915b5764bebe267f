"""Rows of styled text, and the few styles they use. Nothing here parses markup."""

from collections.abc import Iterator

from rich.cells import cell_len, chop_cells
from rich.segment import Segment
from rich.style import Style

from gradetui.text import visible

Row = list[Segment]

# Named colours come from the terminal's palette. Yellow and blue fail on light and on dark.
PLAIN = Style()
STRONG = Style(bold=True)
FAINT = Style(dim=True)
ACCENT = Style(color="cyan")
HEADING = Style(color="cyan", bold=True)
GOOD = Style(color="green", bold=True)
BAD = Style(color="red", bold=True)
UNSURE = Style(color="magenta", bold=True)
REVERSE = Style(reverse=True)


def span(text: str, style: Style = PLAIN) -> Segment:
    """Anyone's text, made harmless and kept to one line."""
    return Segment(visible(text).replace("\n", " ").replace("\t", " "), style)


def width_of(row: Row) -> int:
    return sum([len(text) if text.isascii() else cell_len(text) for text, _, _ in row])


def fit(row: Row, width: int) -> Row:
    """Padded to the width, or cut to it with an ellipsis."""
    spare = width - width_of(row)
    if spare >= 0:
        return [*row, Segment(" " * spare, PLAIN)]
    return [*Segment.adjust_line_length(row, width - 1, PLAIN), span("…")] if width > 0 else []


def spread(left: Row, right: Row, width: int) -> Row:
    """One part at each end. The left one gives way."""
    return fit([*fit(left, max(0, width - width_of(right))), *right], width)


def breaks(text: str, width: int, hang: int = 0) -> Iterator[tuple[int, int]]:
    """Where each row of a line starts and ends, found only as far as the caller reads."""
    start, room = 0, max(2, width)
    while True:
        piece = text[start : start + room]
        if not piece.isascii() and cell_len(piece) > room:
            piece = chop_cells(piece, room)[0] or piece[0]
        end = start + len(piece)
        if end >= len(text):
            yield start, end
            return
        space = text.rfind(" ", start + len(piece) // 3, end + 1)
        yield start, space if space > start else end
        start, room = space + 1 if space > start else end, max(2, width - hang)
        if start == len(text):
            return


def paragraph(text: str, width: int, style: Style = PLAIN) -> list[Row]:
    """Short text, wrapped."""
    lines = visible(text).expandtabs(4).split("\n")
    return [[Segment(line[a:b], style)] for line in lines for a, b in breaks(line, width)]


def bar(done: int, total: int, width: int, style: Style) -> Row:
    """Full only when all is done, and empty only when nothing is."""
    filled = max(done > 0, width * done // total) if total else width
    return [Segment("█" * filled, style), Segment("░" * (width - filled), FAINT)]
