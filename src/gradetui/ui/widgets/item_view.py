"""The widget that shows one item: its boxes, scrolling and folds, Find and the evidence."""

from collections import deque
from collections.abc import Mapping
from itertools import islice
from typing import ClassVar

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widget import Widget

from gradetui.model import items
from gradetui.model.items import Shown
from gradetui.ui.reading.contents import document_of
from gradetui.ui.reading.document import Document, Fold, Mark, Span
from gradetui.ui.reading.item import Match, ReadableItem, touching
from gradetui.ui.reading.search import find_phrase
from gradetui.ui.themes import text_styles
from gradetui.ui.widgets.layout import Arrangement, arrange
from gradetui.ui.widgets.pane import FAINT, TextPane
from gradetui.ui.widgets.prompt import PromptBar, StatusLine
from gradetui.ui.widgets.text import inert

MOST_MATCHES = 999  # in each box
_FIRST_PAGE = 2_000  # characters
_ON_TOP = {"differs": 1, "found": 2, "current": 3}  # of the washes over whole sentences
Beside = Mapping[str, items.Content | Document]


def _command(keys: str, action: str, name: str = "", tooltip: str = "") -> Binding:
    """The status line hints at these, and the palette lists those with a tooltip."""
    return Binding(keys, action, name, show=False, tooltip=tooltip)


class ItemView(Widget, can_focus=True):
    """Give it an item with `show`. It keeps the focus, and its keys act on the box marked ▸."""

    BINDINGS: ClassVar[list[BindingType]] = [
        _command("space", "read_on", "Read on", "Page through every box"),
        _command("down,j", "scroll(1, 0)"),
        _command("up,k", "scroll(-1, 0)"),
        _command("pagedown", "scroll(0, 1)"),
        _command("pageup,b", "scroll(0, -1)"),
        _command("end", "scroll(0, 1000000000)"),
        _command("home", "scroll(0, -1000000000)"),
        _command("tab", "next_box(1)", "Next box", "Go to the next box"),
        _command("shift+tab", "next_box(-1)"),
        _command("z", "zoom", "Zoom", "Give the whole window to one box"),
        _command("x", "open_fold", "Open a fold", "Such as earlier turns"),
        _command("right_square_bracket", "next_sentence(1)", "Next sentence", "Beside its match"),
        _command("left_square_bracket", "next_sentence(-1)"),
        _command("e", "next_match", "Next best match", "For this sentence"),
        _command("slash,ctrl+f", "find", "Find", "Find words in this item"),
        _command("enter", "next_place"),
        _command("m", "source", "Source", "Show the text as it was written"),
        _command("escape", "clear"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.item: ReadableItem | None = None
        self.panes: dict[str, TextPane] = {}
        self.status, self.prompt = StatusLine(), PromptBar()
        self.chosen = self._active = ""
        self.zoomed = self._is_source = False
        self.optional = ""  # the title of a box that is left out where room is short
        self._all_panes = {title: TextPane(title, self.marks_in) for title in ("Output", "Input")}
        self._upcoming: list[ReadableItem] = []
        self._beside: dict[str, Document] = {}
        self._clear_marks()

    def compose(self) -> ComposeResult:
        yield from (*self._all_panes.values(), self.status, self.prompt)

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.call_later(self._lay_out))

    def focus_on_click(self) -> bool:
        return not self.prompt.is_open

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if self.prompt.is_open or (not self.item and action != "next_box"):
            return False
        if action == "next_place":
            return bool(self._phrase and self._matches)
        return action != "clear" or bool(self._phrase or self._matches or self.zoomed)

    # What is on show

    def show(
        self, shown: Shown | None, beside: Beside | None = None, *, keep_place: bool = False
    ) -> None:
        """`beside` holds further boxes by title, such as a note or a judge's explanation.

        With `keep_place`, boxes whose text stays the same keep their scroll position and folds.
        """
        previous = self.item if keep_place else None
        if not previous or previous.shown != shown:
            self.item, self._is_source = self._readable(shown) if shown else None, False
            self._upcoming = [item for item in self._upcoming if item is not self.item]
            self._clear_marks()
        if previous and self.item:
            for title, box in previous.boxes.items():
                if title in self.item.boxes and self.item.boxes[title].text == box.text:
                    self.item.boxes[title] = box
            self.panes["Output"].drawn_at = None
        else:
            self.start_over()
        self.say("")
        self.set_beside(beside or {})

    def start_over(self) -> None:
        """Forget what the reader chose and zoomed in on."""
        self.chosen, self.zoomed = "", False

    def prepare(self, *likely: Shown) -> None:
        """Do now the work of showing the items that may come next."""
        self._upcoming = [self._readable(shown) for shown in likely]
        for item in self._upcoming:
            arrangement = self._arrange(item.boxes)
            for title in arrangement.regions:
                item.boxes[title].rows(arrangement.text_size(title)[0])
            item.marks_in("Output", 0, _FIRST_PAGE)

    def _readable(self, shown: Shown) -> ReadableItem:
        ready = (item for item in self._upcoming if item.shown == shown)
        return next(ready, None) or ReadableItem(shown)

    def set_beside(self, beside: Beside) -> None:
        """Replace the further boxes. A pane that still has the same document keeps its place."""
        self._beside = {
            title: box if isinstance(box, Document) else document_of(box)
            for title, box in beside.items()
        }
        boxes = self.item.boxes | self._beside if self.item else {}
        self.panes = {title: self._pane(title) for title in boxes}
        for title, pane in self.panes.items():
            pane.load(boxes[title])
            pane.remarks = self._remarks(title)
        if self.chosen not in boxes:
            self.start_over()
        if self._phrase:
            self._clear_marks()  # it may have been found in a box that has gone
        self._lay_out()

    def _pane(self, title: str) -> TextPane:
        """Mounting is slow, so a pane stays for the next item that has such a box."""
        if title not in self._all_panes:
            self._all_panes[title] = TextPane(title, self.marks_in)
            if self.status.is_attached:
                self.mount(self._all_panes[title])
        return self._all_panes[title]

    def _remarks(self, box: str) -> list[Content]:
        """The marks are explained where they are, for a reader who has no manual."""
        remarks = []
        if any(line.images for line in self.panes[box].document.lines):
            remarks.append(inert("to see its image, ask for a web page", "$warning"))
        if self.item and box == "Output":
            remarks += [inert(self.item.remark, FAINT)] if self.item.remark else []
            if any(style != "changed" for _, _, style in self.item.marks_in(box, 0, _FIRST_PAGE)):
                remarks.append(inert("check the marked words", "italic $warning"))
        return remarks

    def marks_in(self, box: str, start: int, end: int) -> list[Mark]:
        """What is marked in a stretch of a box's text."""
        marks = self.item.marks_in(box, start, end) if self.item else []
        pointed_at = self._matches[0].marks.get(box, []) if self._matches else []
        marks += [mark for mark in pointed_at if start < mark[1] and mark[0] < end]
        marks += [(*span, "found") for span in touching(self._found.get(box, []), start, end)]
        return sorted(marks, key=lambda mark: _ON_TOP.get(mark[2], 0))

    def say(self, text: str, style: str = "") -> None:
        """Put a message under the item. `style` is such as `bold $success`."""
        self.status.say(text, style)

    @property
    def appeared_at(self) -> float | None:
        """When the output was first drawn, on the clock of `Event.time`."""
        return self.panes["Output"].drawn_at if self.item else None

    def action_source(self) -> None:
        if self.item:
            appeared_at, self._is_source = self.appeared_at, not self._is_source
            self.item = ReadableItem(self.item.shown, as_source=self._is_source)
            self._clear_marks()
            self.say("")
            self.set_beside(self._beside)
            self.panes["Output"].drawn_at = appeared_at

    # Sharing the room, and moving about

    def _arrange(self, boxes: Mapping[str, Document]) -> Arrangement:
        return arrange(boxes, self.size.width, self.size.height - 1, self.chosen, self.optional)

    @on(events.Resize)
    @on(events.Show)  # while hidden it has no size
    def _lay_out(self) -> None:
        if not self.is_attached:
            return
        shown = [self.chosen] if self.zoomed else self.panes
        arrangement = self._arrange({title: self.panes[title].document for title in shown})
        styles = text_styles(self.app.theme_variables)
        for pane in self._all_panes.values():
            pane.fit(arrangement, styles)
        self._active = self.chosen or next(filter(self.is_in_view, self._unread()), "Output")
        for title, pane in self.panes.items():
            pane.set_active(title == self._active)
        self.status.hint(self._hints())

    def _hints(self) -> list[tuple[str, str]]:
        """The keys that would do something now, most useful first."""
        if self._matches and self._phrase:
            return [("enter", "next match"), ("esc", "clear")]
        if self._matches:
            following = [("e", "next best")] if len(self._matches) > 1 else []
            return [*following, ("] [", "sentence"), ("esc", "clear")]
        if not self.item:
            return []
        documents = [pane.document for pane in self.panes.values()]
        is_folded = any(document.closed for document in documents)
        is_useful = {
            ("]", "evidence"): len(self.item.boxes) > 1,
            ("z", "back"): self.zoomed,
            ("space", "read on"): self._unread(),
            ("x", "open ▸" if is_folded else "fold"): any(box.folds for box in documents),
            ("tab", "next box"): any(pane.max_scroll_y for pane in self.panes.values()),
        }
        return [hint for hint in is_useful if is_useful[hint]] + [("/", "find"), ("m", "source")]

    def is_in_view(self, title: str) -> bool:
        return title in self.panes and self.panes[title].display

    def _titles(self) -> list[str]:
        """Of the boxes that keys lead to, with the Output first."""
        titles = [title for title in self.panes if title != self.optional or self.is_in_view(title)]
        return sorted(titles, key=lambda title: title != "Output")

    def _unread(self) -> list[str]:
        return [title for title in self._titles() if self.panes[title].has_more]

    def _choose(self, title: str) -> None:
        self.chosen = title
        self._lay_out()

    def action_scroll(self, rows: int, pages: int) -> None:
        pane = self.panes[self._active]
        pane.go_to(pane.top + rows + pages * pane.page)

    def action_read_on(self) -> None:
        """Turn a page of this box, or else of the next one that has more."""
        if unread := self._unread():
            self.turn_page(self._active if self._active in unread else unread[0])

    def turn_page(self, box: str) -> None:
        pane, unread = self.panes[box], self._unread()
        next_top = pane.top + pane.page if pane.display else pane.top
        self._choose(box)
        pane.go_to(next_top)
        for title, other in self.panes.items():
            if title not in unread:  # giving up its room must not make a box unread again
                other.go_to(other.max_scroll_y)
        self.status.hint(self._hints())

    def action_next_box(self, step: int) -> None:
        """Past the last box, the focus moves on to whatever else the screen has."""
        titles = self._titles()
        at = titles.index(self._active) + step if self._active in titles else -1
        if titles:
            self._choose(titles[at % len(titles)])
        if not 0 <= at < len(titles):
            (self.screen.focus_next if step > 0 else self.screen.focus_previous)()

    def action_zoom(self) -> None:
        self.zoomed = not self.zoomed
        self._choose(self._active)

    def action_open_fold(self) -> None:
        """Open the next fold, of this box first. When none is left, close them all."""
        for title in sorted(self.panes, key=lambda title: title != self._active):
            if closed := self.panes[title].document.closed:
                self._open_fold(title, closed[0])
                return
        for pane in self.panes.values():
            pane.document.closed = pane.document.folds
        self._choose(self.chosen if self.zoomed else "")

    def _open_fold(self, title: str, fold: Fold) -> None:
        self.panes[title].document.open(fold)
        self._choose(title)
        self.panes[title].go_to_line(max(0, fold.first - 1))

    def on_text_pane_clicked(self, event: TextPane.Clicked) -> None:
        event.stop()
        pane, offset = event.pane, event.offset
        if not self.item or self.prompt.is_open or pane.text_selection:
            return
        has_evidence = pane.title == "Output" and len(self.item.boxes) > 1
        if fold := pane.document.closed_fold_at(offset):
            self._open_fold(pane.title, fold)
        elif has_evidence and (spans := touching(self.item.claim_spans, offset, offset + 1)):
            self.point_at_sentence(self.item.claim_spans.index(spans[0]))
        else:
            self._choose(pane.title)

    # Find and the evidence: each is a round of matches, of which the first is on show

    def _clear_marks(self) -> None:
        self._phrase = ""
        self._found: dict[str, list[Span]] = {}  # where the phrase is, by box
        self._sentence: int | None = None
        self._matches: deque[Match] = deque()

    def action_clear(self) -> None:
        self._clear_marks()
        self.zoomed = False
        self.say("")
        self._lay_out()

    def _show_match(self) -> None:
        match = self._matches[0]
        self._choose(match.box)
        self._reveal(match.box, match.span)
        if self.item and self._sentence is not None:
            self._reveal("Output", self.item.claim_spans[self._sentence])
        self.say(match.description)

    def _reveal(self, title: str, span: Span) -> None:
        if fold := self.panes[title].document.closed_fold_at(span[0]):
            self._open_fold(title, fold)
        self.panes[title].reveal(span)

    def action_next_place(self) -> None:
        self._matches.rotate(-1)
        self._show_match()

    def action_find(self) -> None:
        self.prompt.ask("Find", self.find, self._phrase, "words in this item", select=True)

    def find(self, phrase: str) -> None:
        """Mark a phrase wherever it occurs, and go to the first place."""
        self._clear_marks()
        self._phrase = phrase
        for title, pane in self.panes.items():
            self._found[title] = list(islice(find_phrase(phrase, pane.document.text), MOST_MATCHES))
        tally = ", ".join(
            f"{title} {len(spans)}{'+' if len(spans) == MOST_MATCHES else ''}"
            for title, spans in sorted(self._found.items(), key=lambda pair: pair[0] != "Output")
            if spans or title not in self._beside
        )
        places = [(title, span) for title, spans in self._found.items() for span in spans]
        for number, (title, span) in enumerate(places, start=1):
            message = f"{tally} · “{phrase}”, {number} of {len(places):,}"
            self._matches.append(Match(title, span, {title: [(*span, "current")]}, message))
        if places:
            self._show_match()
        else:
            self.say(f"{tally} · “{phrase}” is not in this item." if phrase else "")
            self._lay_out()

    def action_next_sentence(self, step: int) -> None:
        if self.item and self.item.claim_spans:
            start = (-1 if step > 0 else 0) if self._sentence is None else self._sentence
            self.point_at_sentence((start + step) % len(self.item.claim_spans))

    def point_at_sentence(self, number: int) -> None:
        """Mark one of the output's sentences, and show its best match."""
        assert self.item
        self._clear_marks()
        self._sentence, self.zoomed = number, False
        self._matches += self.item.matches(self.item.claim_spans[number])
        self._show_match()

    def action_next_match(self) -> None:
        if self._sentence is None:
            self.action_next_sentence(1)
        else:
            self.zoomed = False
            self.action_next_place()
