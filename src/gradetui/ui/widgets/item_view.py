"""The widget that shows one item, with Find and the reading aids."""

from collections.abc import Mapping
from itertools import islice
from typing import ClassVar, NamedTuple

from textual.binding import Binding, BindingType
from textual.content import Content

from gradetui.model import items
from gradetui.model.items import Shown
from gradetui.ui.reading.contents import document_of
from gradetui.ui.reading.document import Document, Mark, Span
from gradetui.ui.reading.item import Match, ReadableItem, touching
from gradetui.ui.reading.search import find_phrase
from gradetui.ui.widgets.pane import FAINT, TextPane
from gradetui.ui.widgets.pane_group import PaneGroup
from gradetui.ui.widgets.text import inert

MOST_MATCHES = 999  # in each box
_FIRST_PAGE = 2_000  # characters
_ON_TOP = {"differs": 1, "found": 2, "current": 3}  # of the washes over whole sentences
Beside = Mapping[str, items.Content | Document]


class _Place(NamedTuple):
    box: str
    span: Span


class ItemView(PaneGroup):
    """Give it an item with `show`. Every text that it is given stays inert."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "right_square_bracket",
            "next_sentence(1)",
            "Next sentence",
            show=False,
            tooltip="Show the output's next sentence beside its best match",
        ),
        Binding("left_square_bracket", "next_sentence(-1)", show=False),
        Binding("e", "next_match", "Next best match", show=False, tooltip="For this sentence"),
        Binding("slash,ctrl+f", "find", "Find", show=False, tooltip="Find words in this item"),
        Binding("enter", "next_place", show=False),
        Binding("m", "source", "Source", show=False, tooltip="Show the text as it was written"),
        Binding("escape", "clear", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.item: ReadableItem | None = None
        self._is_source = False
        self._upcoming: list[ReadableItem] = []
        self._beside: dict[str, Document] = {}
        self._phrase = ""
        self._found: dict[str, list[Span]] = {}  # where the phrase is, by box
        self._places: list[_Place] = []
        self._matches: list[Match] = []  # of the sentence that is pointed at
        self._pointed_at: dict[str, list[Mark]] = {}
        self._place = self._rank = 0
        self._sentence: int | None = None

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

    def prepare(self, *likely: Shown) -> None:
        """Do now the work of showing the items that may come next."""
        self._upcoming = [self._readable(shown) for shown in likely]
        for item in self._upcoming:
            arrangement = self.arrangement_of(item.boxes)
            for title in arrangement.regions:
                item.boxes[title].rows(arrangement.text_size(title)[0])
            item.marks_in("Output", 0, _FIRST_PAGE)

    def _readable(self, shown: Shown) -> ReadableItem:
        ready = (item for item in self._upcoming if item.shown == shown)
        return next(ready, None) or ReadableItem(shown)

    def set_beside(self, beside: Beside) -> None:
        """Replace the further boxes, and keep the reader's place in the item."""
        self._beside = {
            title: box if isinstance(box, Document) else document_of(box)
            for title, box in beside.items()
        }
        self.set_boxes(self.item.boxes | self._beside if self.item else {})
        if self._phrase:
            self._clear_marks()  # it may have been found in a box that has gone
        for title, pane in self.panes.items():
            pane.remarks = self._remarks(title)
        self.lay_out()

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
        standing = self.item.marks_in(box, start, end) if self.item else []
        found = [(*span, "found") for span in touching(self._found.get(box, []), start, end)]
        pointed = [
            mark for mark in self._pointed_at.get(box, []) if start < mark[1] and mark[0] < end
        ]
        return sorted(standing + pointed + found, key=lambda mark: _ON_TOP.get(mark[2], 0))

    def say(self, text: str, style: str = "") -> None:
        """Put a message under the item. `style` is such as `bold $success`."""
        self.status.say(text, style)

    @property
    def appeared_at(self) -> float | None:
        """When the output was first drawn, on the clock of `Event.time`."""
        return self.panes["Output"].drawn_at if self.item else None

    def hints(self) -> list[tuple[str, str]]:
        if self._places:
            return [("enter", "next match"), ("esc", "clear")]
        if self._sentence is not None:
            following = [("e", "next best")] if len(self._matches) > 1 else []
            return [*following, ("] [", "sentence"), ("esc", "clear")]
        if not self.item:
            return []
        evidence = [("]", "evidence")] if len(self.item.boxes) > 1 else []
        return [*evidence, *super().hints(), ("/", "find"), ("m", "source")]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if self.prompt.is_open or (not self.item and action != "next_box"):
            return False
        is_marked = bool(self._phrase) or self._sentence is not None
        return {"next_place": bool(self._places), "clear": is_marked or self.zoomed}.get(
            action, True
        )

    def _clear_marks(self) -> None:
        self._phrase, self._found, self._places = "", {}, []
        self._sentence, self._matches = None, []
        self._point_at({})

    def _point_at(self, marks: dict[str, list[Mark]]) -> None:
        self._pointed_at = marks
        for pane in self.panes.values():
            pane.refresh()

    def action_clear(self) -> None:
        self._clear_marks()
        self.zoomed = False
        self.say("")
        self.lay_out()

    def action_source(self) -> None:
        if self.item:
            appeared_at, self._is_source = self.appeared_at, not self._is_source
            self.item = ReadableItem(self.item.shown, as_source=self._is_source)
            self._clear_marks()
            self.say("")
            self.set_beside(self._beside)
            self.panes["Output"].drawn_at = appeared_at

    def action_find(self) -> None:
        self.prompt.ask("Find", self.find, self._phrase, "words in this item", select=True)

    def find(self, phrase: str) -> None:
        """Mark a phrase wherever it occurs, and go to the first place."""
        self._clear_marks()
        self._phrase, self._place = phrase, -1
        for title, pane in self.panes.items():
            spans = find_phrase(phrase, pane.document.text)
            self._found[title] = list(islice(spans, MOST_MATCHES))
            self._places += [_Place(title, span) for span in self._found[title]]
        self.action_next_place()

    def action_next_place(self) -> None:
        counts = {title: len(spans) for title, spans in self._found.items()}
        tally = ", ".join(
            f"{title} {counts[title]}{'+' if counts[title] == MOST_MATCHES else ''}"
            for title in sorted(counts, key=lambda title: title != "Output")
            if counts[title] or title not in self._beside
        )
        if self._places:
            self._place = (self._place + 1) % len(self._places)
            title, span = self._places[self._place]
            self._point_at({title: [(*span, "current")]})
            self.choose(title)
            self.reveal(title, span)
            self.say(f"{tally} · “{self._phrase}”, {self._place + 1} of {len(self._places):,}")
        else:
            self.say(f"{tally} · “{self._phrase}” is not in this item." if self._phrase else "")
        self.status.hint(self.hints())

    def action_next_sentence(self, step: int) -> None:
        if self.item and self.item.claim_spans:
            start = (-1 if step > 0 else 0) if self._sentence is None else self._sentence
            self.point_at_sentence((start + step) % len(self.item.claim_spans))

    def point_at_sentence(self, number: int) -> None:
        """Mark one of the output's sentences, and show its best match."""
        assert self.item
        self._clear_marks()
        self._sentence, self._rank = number, -1
        self._matches = self.item.matches(self.item.claim(self.item.claim_spans[number]))
        self.action_next_match()

    def action_next_match(self) -> None:
        if not self.item or self._sentence is None:
            self.action_next_sentence(1)
            return
        if self.zoomed:
            self.action_zoom()
        if self._matches:
            self._rank = (self._rank + 1) % len(self._matches)
            match = self._matches[self._rank]
            self.choose(match.box)
            self.reveal(match.box, match.span)
        self._point_at(self.item.pair_marks(self._sentence, self._rank))
        self.reveal("Output", self.item.claim_spans[self._sentence])
        self.say(self.item.describe(self._sentence, self._rank))
        self.status.hint(self.hints())

    def on_text_pane_clicked(self, event: TextPane.Clicked) -> None:
        event.stop()
        pane, offset = event.pane, event.offset
        if not self.item or self.prompt.is_open or pane.text_selection:
            return
        is_claim = pane.title == "Output" and len(self.item.boxes) > 1
        if offset is not None and (fold := pane.document.closed_fold_at(offset)):
            self.open_fold(pane.title, fold)
        elif (
            offset is not None
            and is_claim
            and (spans := touching(self.item.claim_spans, offset, offset + 1))
        ):
            self.point_at_sentence(self.item.claim_spans.index(spans[0]))
        else:
            self.choose(pane.title)
