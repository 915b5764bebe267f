"""Sharing the reader's space among an item's boxes, by how much each has to show."""

from collections.abc import Mapping
from typing import NamedTuple

from textual.geometry import Region

from gradetui.ui.reading.document import Document

TWO_COLUMNS_FROM = 100
WIDEST_COLUMN = 120
_NARROWEST_COLUMN = 44
_FEWEST_CONTEXT_ROWS = 5
_ROOMY_HEIGHT = 24
_WEIGHTS = {"Output": 3, "Context": 3, "Input": 1, "Expected": 1}


class Arrangement(NamedTuple):
    regions: dict[str, Region]
    is_tight: bool = False  # each box has a rule above it, in place of a border

    def text_size(self, box: str) -> tuple[int, int]:
        region = self.regions[box]
        return _text_size(region.width, region.height, self.is_tight)


def _text_size(width: int, height: int, is_tight: bool) -> tuple[int, int]:
    """Less the border, a margin at each side and the scroll bar."""
    return (width - 3, height - 1) if is_tight else (width - 5, height - 2)


def arrange(
    boxes: Mapping[str, Document], width: int, height: int, expanded: bool, chosen: str = ""
) -> Arrangement:
    """`chosen` is the box that the reader went to, which gets more room where room is short."""
    if not boxes or width < 20 or height < 3:
        return Arrangement({})

    def wants(names: list[str], across: int, is_tight: bool = False) -> dict[str, int]:
        text_width, border = _text_size(across, 0, is_tight)
        return {name: boxes[name].height(text_width, expanded, height) - border for name in names}

    names, column = list(boxes), min(width, WIDEST_COLUMN)
    heights = wants(names, column)
    if sum(heights.values()) <= height:
        return Arrangement(_stack(heights, 0, column))
    long = next((name for name in ("Context", "Expected", "Input") if heights.get(name, 0) > 7), "")
    if width >= TWO_COLUMNS_FROM and long and 1 < len(names) <= height // 3:
        rest = [name for name in names if name != long]
        for share in (0.38, 0.44, 0.5):
            across = max(_NARROWEST_COLUMN, int(width * share), width - WIDEST_COLUMN)
            across = across if long == "Context" and width < 2 * WIDEST_COLUMN else width // 2
            heights = wants(rest, across)
            if sum(heights.values()) <= height:
                break
        rest_x, long_x = (width - across, 0) if long == "Input" else (0, across)
        regions = _stack(_share(heights, height, chosen, border=2), rest_x, across)
        return Arrangement(regions | {long: Region(long_x, 0, width - across, height)})
    is_tight = height < _ROOMY_HEIGHT and len(names) > 2
    border = 1 if is_tight else 2
    if len(names) * (border + 1) > height:
        return Arrangement({chosen if chosen in boxes else "Output": Region(0, 0, width, height)})
    heights = _share(wants(names, width, is_tight), height, chosen, border)
    return Arrangement(_stack(heights, 0, width), is_tight)


def _share(wants: dict[str, int], room: int, chosen: str, border: int) -> dict[str, int]:
    """Short boxes get what they need, and the long ones share the rest by weight."""
    heights = dict.fromkeys(wants, border + 1)

    def claim(name: str) -> float:
        rows = heights[name] - border
        if name == "Context" and rows < _FEWEST_CONTEXT_ROWS:
            return 0
        return rows / (9 if name == chosen else _WEIGHTS.get(name, 2)) if rows > 1 else 0.1

    for _ in range(room - sum(heights.values())):
        short = [name for name in wants if heights[name] < wants[name]]
        heights[min(short, key=claim) if short else list(wants)[-1]] += 1
    return heights


def _stack(heights: dict[str, int], x: int, width: int) -> dict[str, Region]:
    regions, y = {}, 0
    for name, height in heights.items():
        regions[name] = Region(x, y, width, height)
        y += height
    return regions
