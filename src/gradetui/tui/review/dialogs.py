"""The two pages that interrupt a tab: opening labels, and help."""

from collections.abc import Callable, Sequence

from gradetui.errors import StoreError
from gradetui.reports.review_words import OPENING_RULE, opening_cost
from gradetui.text import plural
from gradetui.tui.document import Block, Document
from gradetui.tui.editor import Editor
from gradetui.tui.page import Hint, Page, notice
from gradetui.tui.pane import Pane
from gradetui.tui.panes import Panes
from gradetui.tui.presses import Press
from gradetui.tui.rows import BAD, HEADING, PLAIN, STRONG, Row
from gradetui.workflows.next_step import USUAL_BLOCK
from gradetui.workflows.reviewing.review import Review

_KEYS = {
    "Everywhere": [
        ("1 2 3 ← →", "Go to a tab"),
        ("c", "Change to the next judge"),
        ("o", "Open more labels. You are told the cost first"),
        ("p", "Practise: score an undecided judge on the opened labels"),
    ],
    "Disagreements": [
        ("↑ ↓", "Choose an item"),
        ("Enter", "See the whole list, or go back to the item"),
        ("Space Tab z", "Read on; go to the next box; enlarge it"),
        ("w  l  r", "The judge is wrong; the label is wrong; the rubric is unclear"),
        ("n  u", "Write a note; take your mark back. No mark changes a label"),
        ("e", "Make this item an example in the rubric"),
        ("f  m", "Filter by kind of disagreement; filter by your mark"),
        ("/  Esc", "Search the items, notes and reasoning; clear filters and search"),
    ],
    "Compare": [("v  Enter", "Compare with another judge; read the items that flipped")],
    "Failures, where there is a criteria file": [
        ("p  r  t  c", "The cause: the prompt; retrieval; a tool; an unclear rule"),
        ("a", "Add it to a new version of the cases, as a regression case"),
        ("u", "Take back its cause, and the wish to add it"),
    ],
}


def turn_to(page: Page, following: Page) -> None:
    page.say("")
    page.successor = following.successor = following


class HelpPage(Page):
    def __init__(self, back: Page) -> None:
        super().__init__()
        self._back = back
        blocks = []
        for title, keys in _KEYS.items():
            blocks += [Block(""), Block(title, "heading")]
            blocks += [Block(action, lead=shown.ljust(13)) for shown, action in keys]
        self.panes = Panes([Pane("Keys", Document(blocks[1:]))])

    def hints(self) -> Sequence[Hint]:
        return [Hint("Esc", "Back", key="escape")]

    def command(self, press: Press) -> None:
        turn_to(self, self._back)


class OpeningPage(Page):
    """Shows the cost of the number typed so far."""

    def __init__(self, back: Page, review: Review, opened: Callable[[int], Page]) -> None:
        super().__init__()
        self._back, self._review, self._opened = back, review, opened
        self._ask(str(min(USUAL_BLOCK, review.stock().sealed)))

    def _ask(self, text: str) -> None:
        self.editor = Editor("How many labels to open", text, self._accept, replace=True)

    def body(self, width: int, height: int) -> list[Row]:
        count = _number(self.editor.text if self.editor else "")
        cost = self._review.cost_of_opening(count)
        return notice(
            width,
            height,
            (f"Open the next {plural(cost.count, 'label') if count else 'labels'}?", HEADING),
            ("You will see where judges disagreed with them, and can practise on them.", PLAIN),
            (OPENING_RULE, PLAIN),
            (opening_cost(cost.labels) if count else "", STRONG),
        )

    def editing_hints(self) -> Sequence[Hint]:
        return [Hint("Enter", "Open them"), Hint("Esc", "Keep them sealed", key="escape")]

    def cancel_editing(self) -> None:
        turn_to(self, self._back)

    def fail(self, error: StoreError) -> None:
        turn_to(self, self._back)
        self._back.fail(error)

    def _accept(self, text: str, press: Press) -> None:
        if count := _number(text):
            self.successor = self._opened(self._review.open_labels(count).count)
        else:
            self._ask(text)
            self.say("Type a number from 1 up.", BAD)


def _number(text: str) -> int:
    digits = text.strip().replace(",", "")
    return int(digits) if digits.isdecimal() and len(digits) < 12 else 0
