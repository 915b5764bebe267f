"""Text that is ready to read: styled lines, and the rows that they wrap into."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, islice, zip_longest
from typing import NamedTuple

from rich.cells import cell_len, chop_cells

Span = tuple[int, int]
Mark = tuple[int, int, str]  # a span and the name of a style in `themes.text_styles`
CELL_GAP = " │ "
_NARROWEST_COLUMN = 5


@dataclass(slots=True)
class Line:
    """One paragraph, list entry or table row. Its text has been through `visible`."""

    text: str = ""
    style: str = ""
    marks: Sequence[Mark] = ()
    lead: str = ""  # stands before the first row, and is not searched
    hang: str = ""  # stands before each further row
    cells: Sequence[Span] = ()  # of a table row
    fold: str = ""  # what is shown in place of this line and its like while they are folded
    passage: int = 0
    result_from: int | None = None  # where a tool's result starts, if the line has one
    language: str = ""  # of a fenced block
    role: str = ""  # of the chat's turn
    images: Sequence[str] = ()  # the data URLs of the pictures that the line stands for


class WrappedRow(NamedTuple):
    """One row on screen: spans of its line's text, between ornaments such as bullets."""

    line: int
    parts: Sequence[str | Span]


class Fold(NamedTuple):
    """A run of lines that shows as its label until it is opened."""

    label: str
    first: int
    stop: int


class Document:
    """Lines, and their text as one string in which searches give offsets."""

    def __init__(self, lines: Iterable[Line], shape: str = "", *, is_chat: bool = False) -> None:
        self.lines = list(lines) or [Line()]
        self.shape = shape  # such as "3 passages"
        self.is_chat = is_chat
        self.text = "\n".join([line.text for line in self.lines])
        self.starts = list(accumulate([len(line.text) + 1 for line in self.lines], initial=0))
        self.folds = self.closed = tuple(_folds(self.lines))
        self._rows: list[WrappedRow] = []
        self._wrapped_for = (-1, self.closed)

    def line_at(self, offset: int) -> int:
        return bisect_right(self.starts, offset) - 1

    def line_of(self, offset: int) -> Line:
        return self.lines[self.line_at(offset)]

    def closed_fold_at(self, offset: int) -> Fold | None:
        line = self.line_at(offset)
        return next((fold for fold in self.closed if fold.first <= line < fold.stop), None)

    def open(self, opened: Fold) -> None:
        self.closed = tuple(fold for fold in self.closed if fold != opened)

    def rows(self, width: int) -> list[WrappedRow]:
        if self._wrapped_for != (width, self.closed):
            self._wrapped_for, self._rows = (width, self.closed), list(self._wrap(width))
        return self._rows

    def height(self, width: int, limit: int) -> int:
        """How many rows there are, counting no further than the limit."""
        rows = self._rows if self._wrapped_for == (width, self.closed) else self._wrap(width)
        return sum(1 for _ in islice(rows, limit))

    def _wrap(self, width: int) -> Iterator[WrappedRow]:
        done = 0
        for label, first, stop in self.closed:
            yield from self._wrap_lines(range(done, first), width)
            lead = self.lines[first].lead
            yield WrappedRow(first, [f"{' ' * (len(lead) - len(lead.lstrip()))}▸ {label}"])
            done = stop
        yield from self._wrap_lines(range(done, len(self.lines)), width)

    def _wrap_lines(self, numbers: range, width: int) -> Iterator[WrappedRow]:
        lines = self.lines
        for columns, run in groupby(numbers, lambda at: len(lines[at].cells)):
            if columns and width >= columns * (_NARROWEST_COLUMN + len(CELL_GAP)):
                yield from _table_rows(lines, list(run), width)
                continue
            for at in run:
                line = lines[at]
                lead, hang = line.lead[-(width // 2) :], line.hang[-(width // 2) :]
                room = width - max(len(lead), len(hang))
                for span in _row_spans(line.text, 0, len(line.text), room):
                    yield WrappedRow(at, (hang if span[0] else lead, span))


def _folds(lines: list[Line]) -> Iterator[Fold]:
    for label, run in groupby(range(len(lines)), lambda at: lines[at].fold):
        if label and (numbers := list(run)):
            yield Fold(label, numbers[0], numbers[-1] + 1)


def _row_spans(text: str, start: int, stop: int, width: int) -> Iterator[Span]:
    """Where each row of a stretch of text starts and ends."""
    width = max(2, width)
    while True:
        piece = text[start : min(stop, start + width)]
        if not piece.isascii() and cell_len(piece) > width:
            piece = chop_cells(piece, width)[0] or piece[0]
        end = start + len(piece)
        if end >= stop:
            yield start, end
            return
        space = text.rfind(" ", start + len(piece) // 4, end + 1)
        yield start, space if space > start else end
        start = space + 1 if space > start else end
        if start == stop:
            return


def _table_rows(lines: list[Line], numbers: list[int], width: int) -> Iterator[WrappedRow]:
    """Cells wrap within their columns. Rules part the rows only if some cell wraps."""
    sizes = [[cell_len(lines[at].text[a:b]) for a, b in lines[at].cells] for at in numbers]
    wanted = [max(2, *column) for column in zip(*sizes, strict=True)]
    widths = _fit_columns(wanted, width - len(CELL_GAP) * (len(wanted) - 1))
    rule = "─┼─".join("─" * each for each in widths)
    for at in numbers:
        text = lines[at].text
        if at != numbers[0] and (at == numbers[1] or widths != wanted):
            yield WrappedRow(at, [rule])
        cells = zip(lines[at].cells, widths, strict=True)
        for spans in zip_longest(*[_row_spans(text, *cell, room) for cell, room in cells]):
            parts: list[str | Span] = []
            for span, room in zip(spans, widths, strict=True):
                start, end = span or (0, 0)
                parts += [(start, end), " " * (room - cell_len(text[start:end])) + CELL_GAP]
            yield WrappedRow(at, parts[:-1])


def _fit_columns(wanted: list[int], room: int) -> list[int]:
    """Narrow columns keep their width, and the wide ones share the rest."""
    widths = wanted[:]
    for done, column in enumerate(sorted(range(len(wanted)), key=wanted.__getitem__)):
        widths[column] = min(wanted[column], room // (len(wanted) - done))
        room -= widths[column]
    return widths
