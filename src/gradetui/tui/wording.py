"""What the grading screen says at length."""

from gradetui.labels import Label
from gradetui.rubric import Wording
from gradetui.store.queue import Given
from gradetui.text import plural
from gradetui.tui.document import Block, Document
from gradetui.tui.rows import BAD, GOOD, UNSURE

LABEL_NAMES: dict[Label, str] = {"pass": "✓ Pass", "fail": "✗ Fail", "unsure": "? Unsure"}
LABEL_STYLES = {"pass": GOOD, "fail": BAD, "unsure": UNSURE}

_KEYS = {
    "p  f": "Pass or fail, and go to the next item",
    "s": "Unsure: someone else will settle it",
    "n": "Write a note, which is saved with your answer",
    "u": "Undo: your last item comes back without its answer",
    "←  →": "Revisit your own answers, and change them. Enter goes back",
    "r": "Show or hide what counts as a pass and a fail",
    "↑  ↓": "Scroll the box marked ▸. So do PgUp, PgDn, Home and End",
    "Space": "Read on, through every box that has more",
    "Tab  z": "Go to the next box; zoom in on it, or back out",
    "/": "Find words in this item. Enter goes to the next match",
    "q": "Quit. You will carry on from here next time",
    "Mouse": "Scroll a box, or click a key in the bottom line. To copy text, "
    "hold Shift (Option or Fn on a Mac) as you drag",
}
_BOXES = {
    "Output": "What the AI system said. This is what you grade",
    "Input": "What it was asked",
    "Context": "What it was given to go on",
    "Expected": "An answer that someone thought right, to compare with",
}


def _explained(meanings: dict[str, str]) -> list[Block]:
    return [Block(meaning, lead=name.ljust(12)) for name, meaning in meanings.items()]


HELP = Document(
    [
        Block("Answer the question at the top. Each answer is saved at once.", "heading"),
        *_explained(_KEYS),
        Block(""),
        *_explained(_BOXES),
    ]
)


def guidance(wording: Wording) -> Document:
    cases = [("Pass    ", wording.pass_when.strip()), ("Fail    ", wording.fail_when.strip())]
    blocks = [Block(text, lead=lead) for lead, text in cases if text] or [
        Block("If your answer to the question at the top is yes.", lead="Pass    "),
        Block("If your answer is no.", lead="Fail    "),
    ]
    question = wording.question.strip()
    may_be_cut = len(question) > 120 or "\n" in question
    return Document(blocks + [Block(question, lead="Asks    ")] * may_be_cut)


def answers_given(answers: list[Given]) -> Document:
    blocks = [
        Block(note or "(no note)", "prose" if note else "remark", LABEL_NAMES[label].ljust(10))
        for label, note in answers
    ]
    return Document(blocks, plural(len(answers), "answer"))


def duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if minutes < 1:
        return "under 1 min"
    return f"about {minutes} min" if minutes < 90 else f"about {minutes / 60:,.0f} hours"
