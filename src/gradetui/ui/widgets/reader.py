"""The widget that shows one item, with Find and the reading aids."""

from collections import Counter
from collections.abc import Mapping
from itertools import islice
from typing import ClassVar

from textual.binding import Binding, BindingType

from gradetui.model.items import Content, Shown
from gradetui.ui.reading.contents import document_of
from gradetui.ui.reading.document import Document, find_phrase
from gradetui.ui.reading.evidence import Place, cited_passages, shared_words
from gradetui.ui.reading.item import ReadableItem
from gradetui.ui.widgets.pane import TextPane
from gradetui.ui.widgets.panes import PaneGroup

MOST_MATCHES = 999  # in each box
_MOST_PREPARED = 300_000  # characters; past it, preparing would itself hold up a key
Beside = Mapping[str, Content | Document]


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
        Binding("e", "next_evidence", "Next best match", show=False, tooltip="For this sentence"),
        Binding("slash,ctrl+f", "find", "Find", show=False, tooltip="Find words in this item"),
        Binding("enter", "next_match", show=False),
        Binding("m", "source", "Source", show=False, tooltip="Show the text as it was written"),
        Binding("escape", "clear", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.item: ReadableItem | None = None
        self._other_view: ReadableItem | None = None
        self._upcoming: list[ReadableItem] = []
        self._beside: dict[str, Document] = {}
        self._phrase = ""
        self._matches: list[Place] = []
        self._evidence: list[Place] = []
        self._match = self._rank = 0
        self._sentence: int | None = None

    def show(self, shown: Shown | None, beside: Beside | None = None) -> None:
        """`beside` holds further boxes by title, such as a note or a judge's explanation."""
        self.item, self._other_view = self._readable(shown) if shown else None, None
        self._upcoming = [item for item in self._upcoming if item is not self.item]
        self.start_over()
        self.say("")
        self.set_beside(beside or {})

    def prepare(self, *likely: Shown) -> None:
        """Do now the work of showing the items that may come next."""
        self._upcoming = [self._readable(shown) for shown in likely]
        for item in self._upcoming:
            self._wrap_ahead(item)

    def prepare_aids(self) -> None:
        """Do now what the first Find, `]` or `m` on this item would have to."""
        if self.item and sum(len(box.text) for box in self.item.boxes.values()) < _MOST_PREPARED:
            self._other_view = self._other_view or ReadableItem(self.item.shown, as_source=True)
            self._wrap_ahead(self._other_view)
            _ = self.item.claims, self.item.evidence
            _ = [box.simplified_text for box in self.item.boxes.values()]

    def _wrap_ahead(self, item: ReadableItem) -> None:
        arrangement = self.arrangement_of(item.boxes)
        for title in arrangement.regions:
            item.boxes[title].rows(arrangement.text_size(title)[0], expanded=False)
        _ = item.mentions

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
        self._clear_marks()
        if self.item:
            self.panes["Output"].mentions = self.item.mentions
        self.lay_out()

    def say(self, text: str, style: str = "") -> None:
        """Put a message under the item. `style` is such as `bold $success`."""
        self.status.say(text, style)

    @property
    def appeared_at(self) -> float | None:
        """When the output was first drawn, on the clock of `Event.time`."""
        return self.panes["Output"].drawn_at if self.item else None

    def hints(self) -> list[tuple[str, str]]:
        if self._matches:
            return [("enter", "next match"), ("esc", "clear")]
        if self._sentence is not None:
            return [("e", "next best"), ("] [", "sentence"), ("esc", "clear")]
        if not self.item:
            return []
        evidence = [("]", "evidence")] if len(self.item.boxes) > 1 else []
        return [*evidence, *super().hints(), ("/", "find"), ("m", "source")]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if self.prompt.is_open or (not self.item and action != "next_box"):
            return False
        is_marked = bool(self._phrase) or self._sentence is not None
        return {
            "next_evidence": self._sentence is not None,
            "next_match": bool(self._matches),
            "clear": is_marked or self.zoomed,
        }.get(action, True)

    def _clear_marks(self) -> None:
        self._phrase, self._matches, self._evidence, self._sentence = "", [], [], None
        differences = self.item.differences if self.item else {}
        for title, pane in self.panes.items():
            pane.marks = {"different": differences.get(title, [])}
            pane.refresh()

    def action_clear(self) -> None:
        self._clear_marks()
        self.zoomed = False
        self.say("")
        self.lay_out()

    def action_source(self) -> None:
        if self.item:
            appeared_at = self.appeared_at
            other = self._other_view or ReadableItem(self.item.shown, as_source=True)
            self.item, self._other_view = other, self.item
            self.say("")
            self.set_beside(self._beside)
            self.panes["Output"].drawn_at = appeared_at

    def action_find(self) -> None:
        self.prompt.ask("Find", self.find, self._phrase, "words in this item", select=True)

    def find(self, phrase: str) -> None:
        """Mark a phrase wherever it occurs, and go to the first place."""
        self._clear_marks()
        self._phrase, self._match = phrase, -1
        for title, pane in self.panes.items():
            spans = find_phrase(phrase, pane.document.simplified_text)
            pane.marks["found"] = list(islice(spans, MOST_MATCHES))
            self._matches += [Place(title, span) for span in pane.marks["found"]]
        self.action_next_match()

    def action_next_match(self) -> None:
        counts = Counter(match.box for match in self._matches)
        titles = sorted(self.panes, key=lambda title: title != "Output")
        tally = ", ".join(
            f"{title} {counts[title]}{'+' if counts[title] == MOST_MATCHES else ''}"
            for title in titles
            if counts[title] or title not in self._beside
        )
        if self._matches:
            self._match = (self._match + 1) % len(self._matches)
            title, span = self._matches[self._match]
            for pane in self.panes.values():
                pane.marks["current"] = [span] if pane.title == title else []
                pane.refresh()
            self.choose(title)
            self.reveal(title, span)
            self.say(f"{tally} · “{self._phrase}”, {self._match + 1} of {len(self._matches):,}")
        else:
            self.say(f"{tally} · “{self._phrase}” is not in this item." if self._phrase else "")
        self.status.hint(self.hints())

    def action_next_sentence(self, step: int) -> None:
        if self.item and self.item.claims:
            start = (-1 if step > 0 else 0) if self._sentence is None else self._sentence
            self.point_at_sentence((start + step) % len(self.item.claims))

    def point_at_sentence(self, number: int) -> None:
        """Mark one of the output's sentences, and show its best match."""
        assert self.item
        self._clear_marks()
        self._sentence, self._rank = number, -1
        self._evidence = self.item.evidence.ranked(self._claim())
        self.action_next_evidence()

    def _claim(self) -> str:
        assert self.item and self._sentence is not None
        return self.item.boxes["Output"].text[slice(*self.item.claims[self._sentence])]

    def action_next_evidence(self) -> None:
        if not self.item or self._sentence is None:
            return
        claim, output = self.item.claims[self._sentence], self.panes["Output"]
        for pane in self.panes.values():
            pane.marks["sentence"], pane.marks["shared"] = [claim] if pane is output else [], []
            pane.refresh()
        if self.zoomed:
            self.action_zoom()
        said = "no words in common elsewhere"
        if self._evidence:
            self._rank = (self._rank + 1) % len(self._evidence)
            title, span = self._evidence[self._rank]
            pane, document = self.panes[title], self.panes[title].document
            in_claim = shared_words(output.document.text, claim, document.text[slice(*span)])
            in_match = shared_words(document.text, span, self._claim())
            output.marks["shared"] = in_claim
            pane.marks["shared"] = sorted({*pane.marks["shared"], *in_match})
            pane.marks["sentence"] = sorted({*pane.marks["sentence"], span})
            self.choose(title)
            self.reveal(title, span)
            passage = document.lines[document.line_at(span[0])].passage
            said = f"match {self._rank + 1} of {len(self._evidence)}"
            said += f", in [{passage}]" if passage else f", in {title}"
        self.reveal("Output", claim)
        self.say(
            f"Sentence {self._sentence + 1} of {len(self.item.claims)}: {said}{self._uncited()}"
        )
        self.status.hint(self.hints())

    def _uncited(self) -> str:
        """Words for a citation that leads nowhere."""
        context = self.panes.get("Context")
        last = context.document.lines[-1].passage if context else 0
        missing = [number for number in cited_passages(self._claim()) if number > last]
        return f". There is no passage [{missing[0]}]" if last and missing else ""

    def on_text_pane_clicked(self, event: TextPane.Clicked) -> None:
        event.stop()
        if not self.item or self.prompt.is_open or event.pane.text_selection:
            return
        if event.offset is not None and not self.expanded:
            document = event.pane.document
            if document.lines[document.line_at(event.offset)].fold:
                self.action_expand()
                return
        if event.pane.title == "Output" and event.offset is not None and len(self.item.boxes) > 1:
            for number, (start, end) in enumerate(self.item.claims):
                if start <= event.offset < end:
                    self.point_at_sentence(number)
                    return
        self.choose(event.pane.title)
