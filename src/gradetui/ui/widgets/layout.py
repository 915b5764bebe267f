"""Sharing the reader's space among an item's boxes, by how much each has to show.

The Output never moves: it is at the top, and in a wide window at the top of the second column.
"""

from collections.abc import Mapping
from typing import NamedTuple

from textual.geometry import Region, Size

from gradetui.ui.reading.document import Document

_TWO_COLUMNS_FROM = 100
_READABLE_COLUMN = 72
_WIDEST_COLUMN = 120
_ROOMY_HEIGHT = 24
_FRAME, _TIGHT_FRAME = Size(5, 2), Size(3, 1)  # the border, two margins and the scroll bar


class _Column(NamedTuple):
    titles: list[str]
    x: int
    width: int


class _Need(NamedTuple):
    rows: int  # that a box gets before any other has more
    weight: float  # its share of the rest


_NEEDS = {"Output": _Need(3, 8), "Input": _Need(3, 1.5), "Context": _Need(5, 3)}
_USUAL, _CHOSEN, _LAST = _Need(2, 2), _Need(3, 16), _Need(0, 0.001)


class Arrangement(NamedTuple):
    regions: dict[str, Region]
    is_tight: bool = False  # each box has a rule above it, in place of a border

    def text_size(self, box: str) -> Size:
        return self.regions[box].size - (_TIGHT_FRAME if self.is_tight else _FRAME)


def arrange(
    boxes: Mapping[str, Document], width: int, height: int, chosen: str = "", optional: str = ""
) -> Arrangement:
    """`chosen` gets more room where room is short. `optional` is shown only if all of it fits."""
    if not boxes or width < 20 or height < 3:
        return Arrangement({})
    columns = _columns(boxes, width, height)
    is_tight = height < _ROOMY_HEIGHT and len(columns) == 1
    sides, border = _TIGHT_FRAME if is_tight else _FRAME
    regions = {}
    for titles, x, across in columns:
        wanted = {title: boxes[title].height(across - sides, height) for title in titles}
        if sum(wanted.values()) + border * len(wanted) > height and optional != chosen:
            wanted.pop(optional, None)
        if (border + 1) * len(wanted) > height:
            alone = chosen if chosen in boxes else "Output"
            return Arrangement({alone: Region(0, 0, width, height)})
        y = 0
        for title, rows in _share(wanted, height - border * len(wanted), chosen).items():
            regions[title] = Region(x, y, across, rows + border)
            y += rows + border
    return Arrangement(regions, is_tight)


def _columns(boxes: Mapping[str, Document], width: int, height: int) -> list[_Column]:
    """What the output is checked against is on its left. Other boxes go where there is room."""
    sources = ("Input", "Context" if "Context" in boxes else "Expected")
    left = [title for title in boxes if title in sources]
    others = [title for title in boxes if title not in (*sources, "Output")]
    if width < _TWO_COLUMNS_FROM or not left or "Output" not in boxes:
        titles = [title for title in ("Output", *left, *others) if title in boxes]
        return [_Column(titles, 0, min(_WIDEST_COLUMN, width))]
    split = min(_WIDEST_COLUMN, max(width // 2, min(width * 3 // 5, _READABLE_COLUMN)))
    first = _Column(left, 0, split)
    second = _Column(["Output"], split, min(_WIDEST_COLUMN, width - split))

    def rows_with(title: str, column: _Column) -> int:
        text_width = column.width - _FRAME.width
        return sum(boxes[box].height(text_width, height) + 2 for box in (*column.titles, title))

    for title in others:
        goes_left = rows_with(title, second) > height >= rows_with(title, first)
        (first if goes_left else second).titles.append(title)
    return [first, second]


def _share(wanted: dict[str, int], room: int, chosen: str) -> dict[str, int]:
    """Short boxes get the rows that they need, and the long ones share the rest by weight."""
    needs = {title: _NEEDS.get(title, _USUAL) for title in wanted}
    if "Context" in wanted and wanted.get("Expected", 0) > _USUAL.rows:
        needs["Expected"] = _LAST
    needs[chosen] = _Need(needs.get(chosen, _LAST).rows or _CHOSEN.rows, _CHOSEN.weight)
    rows = dict.fromkeys(wanted, 0)

    def turn(title: str) -> tuple[bool, float]:
        is_served = rows[title] >= needs[title].rows
        return is_served, (rows[title] + 1) / needs[title].weight if is_served else rows[title]

    for _ in range(min(room, sum(wanted.values()))):
        rows[min((title for title in wanted if rows[title] < wanted[title]), key=turn)] += 1
    return rows
