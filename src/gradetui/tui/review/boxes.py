"""The boxes that stand beside an item: what people and judges said of it."""

from collections.abc import Iterable

from rich.text import Text

from gradetui.text import one_line, plural, visible
from gradetui.tui.reading.contents import document_of
from gradetui.tui.reading.document import Document, Line
from gradetui.workflows.reviewing.disagreements import OpenedItem

ANSWERS = {"pass": "✓ pass", "fail": "✗ fail", "unsure": "? unsure", "unknown": "? no answer"}


def answer_cell(answer: str) -> Text:
    return Text(ANSWERS[answer], _style(answer))


def _style(answer: str) -> str:
    return "unsure" if answer == "unknown" else answer


def people_document(answers: Iterable[tuple[str, str, str]], shape: str = "") -> Document:
    """From each person's name, label and note. Those who wrote nothing share a line."""
    lines, quiet = [], []
    for name, label, note in answers:
        if note.strip():
            who = f"{visible(' '.join(name.split()))} {ANSWERS[label]}"
            text = f"{who}: {visible(' '.join(note.split()))}"
            lines.append(Line(text, marks=[(0, len(who), _style(label))]))
        else:
            quiet.append(f"{' '.join(name.split())} {ANSWERS[label]}")
    if quiet:
        lines.append(Line(visible(f"{', '.join(quiet)} (no note)"), "faint"))
    return Document(lines or [Line("(taken back since it was opened)", "faint")], shape)


def reason_document(reason: str) -> Document:
    return document_of(reason) if reason.strip() else Document([Line("(no reason)", "faint")])


def opinion_boxes(item: OpenedItem, *, as_one: bool = False) -> dict[str, Document]:
    """Each judge's explanation, then people's notes. A short screen has room for just one box."""
    votes = [
        (f"{vote.reviewer} resolved" if vote.resolves else vote.reviewer, vote.label, vote.note)
        for vote in item.votes
    ]
    is_split = len({vote.label for vote in item.votes}) > 1
    people = people_document(votes, f"{plural(len(votes), 'answer')}, split" if is_split else "")
    titles = [f"{one_line(said.judge, 30)}: {ANSWERS[said.verdict]}" for said in item.opinions]
    people_title = f"People said {ANSWERS[item.label]}"
    if as_one:
        judges = people_document((said.judge, said.verdict, said.reason) for said in item.opinions)
        return {" · ".join([*titles, people_title]): Document([*judges.lines, *people.lines])}
    reasons = [reason_document(said.reason) for said in item.opinions]
    return dict(zip(titles, reasons, strict=True)) | {people_title: people}
