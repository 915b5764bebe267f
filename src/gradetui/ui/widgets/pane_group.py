"""Several boxes of text that share a space: their layout, scrolling, zoom and folds."""

from collections.abc import Mapping
from typing import ClassVar

from rich.style import Style
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widget import Widget

from gradetui.ui.reading.document import Document, Fold, Mark, Span
from gradetui.ui.themes import text_styles
from gradetui.ui.widgets.layout import Arrangement, arrange
from gradetui.ui.widgets.pane import TextPane
from gradetui.ui.widgets.prompt import PromptBar, StatusLine


class PaneGroup(Widget, can_focus=True):
    """It keeps the focus itself, and its keys act on the pane that is marked ▸."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "read_on", "Read on", show=False, tooltip="Page through every box"),
        Binding("down,j", "scroll(1, 0)", show=False),
        Binding("up,k", "scroll(-1, 0)", show=False),
        Binding("pagedown", "scroll(0, 1)", show=False),
        Binding("pageup,b", "scroll(0, -1)", show=False),
        Binding("end", "scroll(0, 1000000000)", show=False),
        Binding("home", "scroll(0, -1000000000)", show=False),
        Binding("tab", "next_box(1)", "Next box", show=False, tooltip="Go to the next box"),
        Binding("shift+tab", "next_box(-1)", show=False),
        Binding("z", "zoom", "Zoom", show=False, tooltip="Give the whole window to one box"),
        Binding("x", "open_fold", "Open a fold", show=False, tooltip="Such as earlier turns"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.panes: dict[str, TextPane] = {}
        self.status, self.prompt = StatusLine(), PromptBar()
        self.zoomed = False
        self.optional = ""  # the title of a box that is left out where room is short
        self._spare = [TextPane(), TextPane()]
        self._arrangement = Arrangement({})
        self._text_styles: dict[str, Style] = {}
        self.chosen = self._active = ""

    def compose(self) -> ComposeResult:
        yield from (*self.panes.values(), *self._spare, self.status, self.prompt)

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.call_later(self._restyle))

    def _restyle(self) -> None:
        self._text_styles = {}
        self.lay_out()

    def focus_on_click(self) -> bool:
        return not self.prompt.is_open

    def on_resize(self) -> None:
        self.lay_out()

    def on_show(self) -> None:
        """While hidden it has no size, so what it was given then has yet to be laid out."""
        self.lay_out()

    def set_boxes(self, boxes: Mapping[str, Document]) -> None:
        """A pane that still has the same document keeps its place in it."""
        self._spare += [pane for title, pane in self.panes.items() if title not in boxes]
        self.panes = {title: self.panes.get(title) or self._take_pane() for title in boxes}
        for title, pane in self.panes.items():
            if pane.document is not boxes[title] or pane.title != title:
                pane.load(title, boxes[title])
                pane.marks_in = self.marks_in
        if self.chosen not in boxes:
            self.chosen, self.zoomed = "", False

    def marks_in(self, box: str, start: int, end: int) -> list[Mark]:
        """What is marked in a stretch of a box's text."""
        return []

    def _take_pane(self) -> TextPane:
        if self._spare:
            return self._spare.pop(0)
        pane = TextPane()
        if self.status.is_attached:
            self.mount(pane)
        return pane

    def arrangement_of(self, boxes: Mapping[str, Document]) -> Arrangement:
        width, height = self.size
        return arrange(boxes, width, height - 1, self.chosen, self.optional)

    def lay_out(self) -> None:
        if not self.is_attached:
            return
        shown = [self.chosen] if self.zoomed else list(self.panes)
        arrangement = self.arrangement_of({title: self.panes[title].document for title in shown})
        self._arrangement = arrangement
        self._text_styles = self._text_styles or text_styles(self.app.theme_variables)
        for pane in [*self._spare, *self.panes.values()]:
            pane.text_styles = self._text_styles
            if pane in self._spare or pane.title not in arrangement.regions:
                pane.display = False
                continue
            pane.set_class(arrangement.is_tight, "-tight")
            region = arrangement.regions[pane.title]
            pane.fit(region, arrangement.text_size(pane.title))
        unread = [title for title in self._unread() if self.is_in_view(title)]
        self._active = self.chosen or next(iter(unread), "Output")
        for title, pane in self.panes.items():
            pane.set_active(title == self._active)
        self.status.hint(self.hints())

    def hints(self) -> list[tuple[str, str]]:
        """The keys that would do something now, most useful first."""
        hints = [("z", "back")] if self.zoomed else []
        if self._unread():
            hints.append(("space", "read on"))
        if any(pane.document.folds for pane in self.panes.values()):
            is_closed = any(pane.document.closed for pane in self.panes.values())
            hints.append(("x", "open ▸" if is_closed else "fold"))
        if any(pane.max_scroll_y for pane in self.panes.values()):
            hints.append(("tab", "next box"))
        return hints

    def is_in_view(self, title: str) -> bool:
        return title in self._arrangement.regions

    def _unread(self) -> list[str]:
        titles = [title for title, pane in self.panes.items() if pane.has_more]
        if not self.is_in_view(self.optional) and self.optional in titles:
            titles.remove(self.optional)
        return sorted(titles, key=lambda title: title != "Output")

    def choose(self, title: str) -> None:
        if title != self.chosen:
            self.chosen = title
            self.lay_out()

    def reveal(self, title: str, span: Span) -> None:
        """Bring a stretch of one box's text into view, opening the fold that it lies in."""
        if fold := self.panes[title].document.closed_fold_at(span[0]):
            self.open_fold(title, fold)
        self.panes[title].reveal(span)

    def action_scroll(self, rows: int, pages: int) -> None:
        if pane := self.panes.get(self._active):
            pane.go_to(pane.top + rows + pages * pane.page)

    def action_read_on(self) -> None:
        """Turn a page of this box, or else of the next one that has more."""
        if unread := self._unread():
            self.turn_page(self._active if self._active in unread else unread[0])

    def turn_page(self, box: str) -> None:
        pane, unread = self.panes[box], self._unread()
        next_top = pane.top + pane.page if self.is_in_view(pane.title) else pane.top
        self.choose(pane.title)
        pane.go_to(next_top)
        for title, other in self.panes.items():
            if title not in unread:  # giving up its room must not make a box unread again
                other.go_to(other.max_scroll_y)
        self.status.hint(self.hints())

    def action_next_box(self, step: int) -> None:
        """Past the last box, the focus moves on to whatever else the screen has."""
        titles = [title for title in self.panes if title != self.optional or self.is_in_view(title)]
        titles.sort(key=lambda title: title != "Output")
        at = titles.index(self._active) + step if self._active in titles else -1
        if titles:
            self.choose(titles[at % len(titles)])
        if not 0 <= at < len(titles):
            (self.screen.focus_next if step > 0 else self.screen.focus_previous)()

    def action_zoom(self) -> None:
        if self.panes:
            self.chosen, self.zoomed = self._active, not self.zoomed
            self.lay_out()

    def action_open_fold(self) -> None:
        """Open the next fold, of this box first. When none is left, close them all."""
        for title in sorted(self.panes, key=lambda title: title != self._active):
            if closed := self.panes[title].document.closed:
                self.open_fold(title, closed[0])
                return
        for pane in self.panes.values():
            pane.document.close_folds()
        self.chosen = self.chosen if self.zoomed else ""
        self.lay_out()

    def open_fold(self, title: str, fold: Fold) -> None:
        self.panes[title].document.open(fold)
        self.chosen = title
        self.lay_out()
        self.panes[title].go_to_line(max(0, fold.first - 1))

    def start_over(self) -> None:
        """Forget what the reader chose and zoomed in on."""
        self.chosen, self.zoomed = "", False
