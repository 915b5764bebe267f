"""Several panes that share a space, a focus and a search."""

import re
from collections.abc import Sequence
from itertools import islice

from gradetui.items import Shown
from gradetui.text import visible
from gradetui.tui.pane import Match, Pane
from gradetui.tui.rows import HEADING, STRONG, Row

TWO_COLUMNS_FROM = 100
MOST_MATCHES = 9_999
_BORDERS = 2
_FAR = 10**9


def panes_of(shown: Shown) -> tuple[list[Pane], list[Pane]]:
    """What the model was given, and what it gave."""
    panes = [
        Pane(
            name.title(),
            content,
            HEADING if name == "output" else STRONG,
            last_turn=name == "input",
        )
        for name, content in shown.sections()
    ]
    return panes[:-1], panes[-1:]


class Panes:
    """Two columns where there is room, else one above the other."""

    def __init__(self, left: Sequence[Pane] = (), right: Sequence[Pane] = ()) -> None:
        self.zoomed = False
        self.matches: list[tuple[Pane, Match]] = []
        self.match_number = 0
        self._pattern: re.Pattern[str] | None = None
        self._focus: Pane | None = None
        self._places: list[tuple[Pane, range, range]] = []
        self.set(left, right)

    def set(self, left: Sequence[Pane], right: Sequence[Pane]) -> None:
        """Panes that were here before keep their place."""
        self.left, self.right, self.all = list(left), list(right), [*left, *right]
        if self._focus not in self.all:
            self._focus, self.zoomed = None, False
        self.find("")

    @property
    def focused(self) -> Pane:
        """Until one is chosen, the first that has more to read, starting with the output."""
        if self._focus is None:
            longer = (pane for pane in [*self.right, *self.left] if pane.has_more)
            self._focus = next(longer, (self.right or self.left)[0])
        return self._focus

    def is_in_view(self, pane: Pane) -> bool:
        return any(placed is pane for placed, _, _ in self._places)

    def press(self, key: str) -> bool:
        """Act on a key that moves about, and say whether it was one."""
        if not self._places:
            return False
        pane = self.focused
        page = max(1, pane.height - 1)
        moves = {"down": 1, "j": 1, "up": -1, "k": -1, "home": -_FAR, "end": _FAR}
        moves |= {"pagedown": page, "pageup": -page, "b": -page}
        if key in moves:
            pane.scroll(moves[key])
        elif key == "space":  # reads on through every pane that has more
            if not pane.scroll(page):
                self._focus = next((other for other in self.all if other.has_more), pane)
                self._focus.scroll(max(1, self._focus.height - 1))
        elif key in ("tab", "shift+tab"):
            step = 1 if key == "tab" else -1
            self._focus = self.all[(self.all.index(pane) + step) % len(self.all)]
        elif key == "z":
            self.zoomed = not self.zoomed
        else:
            return False
        return True

    def point(self, x: int, y: int, scroll: int = 0) -> None:
        """Focus the pane under the mouse. A click on its top or bottom edge turns a page."""
        for pane, across, down in self._places:
            if x in across and y in down:
                self._focus = pane
                edge = (y == down[-1]) - (y == down[0])
                pane.scroll(scroll or edge * max(1, pane.height - 1))

    def find(self, text: str) -> None:
        """Mark the text wherever it occurs, in any letter case, and go to the first place."""
        pattern = self._pattern = re.compile(re.escape(visible(text)), re.I) if text else None
        found = ((pane, at) for pane in self.all if pattern for at in pane.matches(pattern))
        self.matches, self.match_number = list(islice(found, MOST_MATCHES)), 0
        self.next_match(0)

    def next_match(self, step: int = 1) -> None:
        if self.matches:
            self.match_number = (self.match_number + step) % len(self.matches)
            self._focus, match = self.matches[self.match_number]
            self._focus.reveal(match)

    def draw(self, width: int, height: int, active: bool = True) -> list[Row]:
        rows: list[Row] = [[] for _ in range(height)]
        self._place(width, height)
        holder, current = self.matches[self.match_number] if self.matches else (None, None)
        for pane, _, down in self._places:
            focused = active and pane is self.focused and len(self.all) > 1
            box = pane.draw(focused, self._pattern, current if pane is holder else None)
            for y, part in zip(down, box, strict=True):
                rows[y] += part
        return rows

    def _place(self, width: int, height: int) -> None:
        self._places = []
        if not self.all or width < 12 or height <= _BORDERS:
            return
        if width >= TWO_COLUMNS_FROM and self.left and self.right:
            split = width * 11 // 20
            columns = [(self.left, range(split)), (self.right, range(split, width))]
        else:
            columns = [(self.all, range(width))]
        if self.zoomed or any(len(panes) * (_BORDERS + 1) > height for panes, _ in columns):
            columns = [([self._focus or (self.right or self.left)[0]], range(width))]
        for panes, across in columns:
            for pane in panes:
                pane.set_width(len(across))
            needs = [pane.rows_up_to(height) for pane in panes]
            top = 0
            for pane, share in zip(
                panes, _share(needs, height - _BORDERS * len(panes)), strict=True
            ):
                pane.set_height(share)
                self._places.append((pane, across, range(top, top := top + share + _BORDERS)))


def _share(needs: list[int], room: int) -> list[int]:
    """Short panes get what they need, long ones split the rest, and the last takes what is over."""
    shares = [0] * len(needs)
    for served, at in enumerate(sorted(range(len(needs)), key=needs.__getitem__)):
        shares[at] = min(needs[at], room // (len(needs) - served))
        room -= shares[at]
    shares[-1] += room
    return shares
