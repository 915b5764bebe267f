"""Several panes that share a space, a focus and a search."""

import re
from collections.abc import Sequence
from itertools import islice

from rich.segment import Segment
from rich.style import Style

from gradetui.items import Shown
from gradetui.text import visible
from gradetui.tui.pane import Match, Pane
from gradetui.tui.rows import ACCENT, FAINT, HEADING, REVERSE, STRONG, Row, fit, span, width_of

TWO_COLUMNS_FROM = 100
WHEEL_ROWS = 3
MOST_MATCHES = 9_999
_ROOMY_ROWS = 10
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
        self._chosen: Pane | None = None
        self._places: list[tuple[Pane, range, range]] = []
        self.set(left, right)

    def set(self, left: Sequence[Pane], right: Sequence[Pane]) -> None:
        """Panes that were here before keep their place."""
        self.left, self.right, self.all = list(left), list(right), [*left, *right]
        self._likely: Pane | None = None
        if self._chosen not in self.all:
            self._chosen, self.zoomed = None, False
        self.find("")

    @property
    def focused(self) -> Pane:
        """Until one is chosen: the output if it has more to read, else another that has."""
        if self._chosen is None and self._likely is None:
            longer = (pane for pane in [*self.right, *self.left] if pane.has_more)
            self._likely = next(longer, None)
        return self._chosen or self._likely or self._main

    @property
    def _main(self) -> Pane:
        return (self.right or self.left)[0]

    def choose(self, pane: Pane) -> None:
        self._chosen = pane

    def is_in_view(self, pane: Pane) -> bool:
        return any(placed is pane for placed, _, _ in self._places)

    def press(self, key: str) -> bool:
        """Act on a key that moves about, and say whether it was one."""
        if not self.all:
            return False
        pane = self.focused
        page = max(1, pane.height - 1)
        moves = {"down": 1, "j": 1, "up": -1, "k": -1, "home": -_FAR, "end": _FAR}
        moves |= {"pagedown": page, "pageup": -page, "b": -page}
        if key in moves:
            pane.scroll(moves[key])
        elif key == "space":  # reads on through every pane that has more
            unread = (other for other in self.all if other.has_more)
            self._chosen = pane if pane.scroll(page) else next(unread, self._chosen)
        elif key in ("tab", "shift+tab"):
            step = 1 if key == "tab" else -1
            self._chosen = self.all[(self.all.index(pane) + step) % len(self.all)]
        elif key == "z":
            self.zoomed = not self.zoomed
        else:
            return False
        return True

    def point(self, x: int, y: int, scroll: int = 0) -> None:
        """Scroll or choose the pane under the mouse. A click on "more below" turns a page."""
        under = [place for place in self._places if x in place[1] and y in place[2]]
        if not under:
            return
        pane, across, down = under[0]
        if scroll:
            pane.scroll(scroll)
        elif y == down[-1] and pane.has_more and x > across[-1] - width_of(_sign(pane)) - 2:
            pane.scroll(max(1, pane.height - 1))
        else:
            self._chosen = under[-1][0]

    def find(self, text: str) -> None:
        """Mark the text wherever it occurs, in any letter case, and go to the first place."""
        pattern = self._pattern = re.compile(re.escape(visible(text)), re.I) if text else None
        found = ((pane, at) for pane in self.all if pattern for at in pane.matches(pattern))
        self.matches, self.match_number = list(islice(found, MOST_MATCHES)), 0
        self.next_match(0)

    def next_match(self, step: int = 1) -> None:
        if self.matches:
            self.match_number = (self.match_number + step) % len(self.matches)
            self._chosen, match = self.matches[self.match_number]
            self._chosen.reveal(match)

    def draw(self, width: int, height: int) -> list[Row]:
        rows: list[Row] = [[] for _ in range(height)]
        self._place(width, height)
        holder, current = self.matches[self.match_number] if self.matches else (None, None)
        focused = self.focused if self._places and len(self.all) > 1 else None
        above: Pane | None = None
        for pane, across, down in self._places:
            above = above if down[0] else None
            edge = ACCENT if pane is focused else FAINT
            top_edge = ACCENT if focused and focused in (pane, above) else FAINT
            caption = pane.caption(pane is focused)
            box = [_rule("├┤" if above else "╭╮", caption, above, len(across), top_edge)]
            box += pane.draw(edge, self._pattern, current if pane is holder else None)
            if down[-1] == height - 1:
                box.append(_rule("╰╯", [], pane, len(across), edge))
            for y, part in enumerate(box, start=down[0]):
                rows[y] += part
            above = pane
        return rows

    def _place(self, width: int, height: int) -> None:
        """A pane's rows take in the rules above and below it, which it shares with neighbours."""
        self._places = []
        if not self.all or width < 20 or height < 3:
            return
        if width >= TWO_COLUMNS_FROM and self.left and self.right:
            split = width * 11 // 20
            # An expected answer is easiest to compare from just under the output.
            moved = [pane for pane in self.left[1:] if pane.title == "Expected"]
            left = [pane for pane in self.left if pane not in moved]
            right = [self.right[0], *moved, *self.right[1:]]
            columns = [(left, range(split)), (right, range(split, width))]
        else:
            columns = [(self.all, range(width))]
        if self.zoomed or any(2 * len(panes) >= height for panes, _ in columns):
            columns = [
                ([self.focused if self.zoomed else self._chosen or self._main], range(width))
            ]
        for panes, across in columns:
            for pane in panes:
                pane.set_width(len(across))
            top = 0
            for pane, rows in self._share(panes, height - len(panes) - 1).items():
                pane.set_height(rows)
                self._places.append((pane, across, range(top, top + rows + 2)))
                top += rows + 1

    def _share(self, panes: list[Pane], room: int) -> dict[Pane, int]:
        """Short panes get what they need. If the rest are cramped, the chosen one opens up."""
        cramped = room < _ROOMY_ROWS * len(panes)
        weights = {pane: 3 if cramped and pane in self.right else 1 for pane in panes}
        if cramped and self._chosen in weights:
            weights[self._chosen] = 12
        shares = dict.fromkeys(panes, 1)
        wants = {pane: pane.rows_up_to(room) for pane in panes}
        for _ in range(room - len(panes)):
            short = [pane for pane in panes if shares[pane] < wants[pane]]
            if not short:
                break
            shares[min(short, key=lambda pane: shares[pane] / weights[pane])] += 1
        shares[panes[-1]] += room - sum(shares.values())
        return shares


def _sign(pane: Pane) -> Row:
    """It names its pane, as it shares a rule with the next one's title."""
    return [span(f" ▼ {pane.title}: more below ", REVERSE)] if pane.has_more else []


def _rule(corners: str, caption: Row, above: Pane | None, width: int, edge: Style) -> Row:
    sign = fit(_sign(above), min(width - 3, width_of(_sign(above)))) if above else []
    room = width - 3 - width_of(sign)
    caption = caption if width_of(caption) <= room else fit(caption, room)
    line = Segment("─" * (room - width_of(caption)), edge)
    return [Segment(corners[0], edge), *caption, line, *sign, Segment("─" + corners[1], edge)]
