"""Several boxes of text that share a space: their layout, scrolling, zoom and folds."""

from collections.abc import Mapping
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widget import Widget

from gradetui.ui.reading.document import Document, Span
from gradetui.ui.reading.layout import Arrangement, arrange
from gradetui.ui.themes import text_styles
from gradetui.ui.widgets.pane import TextPane
from gradetui.ui.widgets.prompt import PromptBar, StatusLine


class PaneGroup(Widget, can_focus=True):
    """It keeps the focus itself, and its keys act on the pane that is marked ▸."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "read_on", "Read on", show=False, tooltip="Page through every box"),
        Binding("down,j", "scroll_rows(1)", show=False),
        Binding("up,k", "scroll_rows(-1)", show=False),
        Binding("pagedown", "scroll_pages(1)", show=False),
        Binding("pageup,b", "scroll_pages(-1)", show=False),
        Binding("end", "scroll_pages(1000000000)", show=False),
        Binding("home", "scroll_pages(-1000000000)", show=False),
        Binding("tab", "next_box(1)", "Next box", show=False, tooltip="Go to the next box"),
        Binding("shift+tab", "next_box(-1)", show=False),
        Binding("z", "zoom", "Zoom", show=False, tooltip="Give the whole window to one box"),
        Binding("x", "expand", "Expand", show=False, tooltip="Open or close what is folded"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.panes: dict[str, TextPane] = {}
        self.status, self.prompt = StatusLine(), PromptBar()
        self.zoomed = self.expanded = False
        self._spare = [TextPane(), TextPane()]
        self._arrangement = Arrangement({})
        self._chosen = self._active = ""

    def compose(self) -> ComposeResult:
        yield from (*self.panes.values(), *self._spare, self.status, self.prompt)

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.call_later(self.lay_out))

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
        if self._chosen not in boxes:
            self._chosen, self.zoomed = "", False

    def _take_pane(self) -> TextPane:
        if self._spare:
            return self._spare.pop(0)
        pane = TextPane()
        if self.status.is_attached:
            self.mount(pane)
        return pane

    def arrangement_of(self, boxes: Mapping[str, Document]) -> Arrangement:
        width, height = self.size
        return arrange(boxes, width, height - 1, self.expanded, self._chosen)

    def lay_out(self) -> None:
        if not self.is_attached:
            return
        shown = [self._chosen] if self.zoomed else list(self.panes)
        arrangement = self.arrangement_of({title: self.panes[title].document for title in shown})
        self._arrangement, styles = arrangement, text_styles(self.app.theme_variables)
        for pane in [*self._spare, *self.panes.values()]:
            pane.text_styles = styles
            if pane in self._spare or pane.title not in arrangement.regions:
                pane.display = False
                continue
            pane.set_class(arrangement.is_tight, "-tight")
            region = arrangement.regions[pane.title]
            pane.fit(region, arrangement.text_size(pane.title), self.expanded)
        unread = [title for title in self._unread() if self.is_in_view(title)]
        self._active = self._chosen or next(iter(unread), "Output")
        for title, pane in self.panes.items():
            pane.set_active(title == self._active)
        self.status.hint(self.hints())

    def hints(self) -> list[tuple[str, str]]:
        """The keys that would do something now, most useful first."""
        hints = [("z", "back")] if self.zoomed else []
        if any(pane.document.has_folds for pane in self.panes.values()):
            hints.append(("x", "fold" if self.expanded else "expand"))
        if any(pane.max_scroll_y for pane in self.panes.values()):
            hints += [("space", "read on"), ("tab", "next box")]
        return hints

    def is_in_view(self, title: str) -> bool:
        return title in self._arrangement.regions

    def _unread(self) -> list[str]:
        titles = [title for title, pane in self.panes.items() if pane.has_more]
        return sorted(titles, key=lambda title: title != "Output")

    def choose(self, title: str) -> None:
        if title != self._chosen:
            self._chosen = title
            self.lay_out()

    def reveal(self, title: str, span: Span) -> None:
        """Bring a stretch of one box's text into view, opening folds if it lies in one."""
        document = self.panes[title].document
        if document.lines[document.line_at(span[0])].fold and not self.expanded:
            self.action_expand()
        self.panes[title].reveal(span)

    def _scroll(self, rows: int, pages: int) -> None:
        if pane := self.panes.get(self._active):
            pane.go_to(pane.top + rows + pages * pane.page)

    def action_scroll_rows(self, rows: int) -> None:
        self._scroll(rows, 0)

    def action_scroll_pages(self, pages: int) -> None:
        self._scroll(0, pages)

    def action_read_on(self) -> None:
        """Turn a page of this box, or else of the next one that has more."""
        if not (unread := self._unread()):
            return
        pane = self.panes[self._active if self._active in unread else unread[0]]
        next_top = pane.top + pane.page if self.is_in_view(pane.title) else pane.top
        self.choose(pane.title)
        pane.go_to(next_top)
        for title, other in self.panes.items():
            if title not in unread:  # giving up its room must not make a box unread again
                other.go_to(other.max_scroll_y)

    def action_next_box(self, step: int) -> None:
        """Past the last box, the focus moves on to whatever else the screen has."""
        titles = list(self.panes)
        at = titles.index(self._active) + step if self._active in titles else -1
        if titles:
            self.choose(titles[at % len(titles)])
        if not 0 <= at < len(titles):
            (self.screen.focus_next if step > 0 else self.screen.focus_previous)()

    def action_zoom(self) -> None:
        if self.panes:
            self._chosen, self.zoomed = self._active, not self.zoomed
            self.lay_out()

    def action_expand(self) -> None:
        self.expanded = not self.expanded
        folded = [title for title, pane in self.panes.items() if pane.document.has_folds]
        if folded and not self.zoomed:
            self._chosen = folded[0] if self.expanded else ""
        self.lay_out()

    def start_over(self) -> None:
        """Forget what the reader chose, zoomed and opened."""
        self._chosen, self.zoomed, self.expanded = "", False, False
