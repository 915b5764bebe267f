"""What the home screen says of the chosen session. It never shows a judge's score."""

from collections.abc import Iterator, Mapping

from rich.style import Style
from rich.table import Table

from gradetui.reports.review_words import STATES
from gradetui.reports.terminal import Line, styled
from gradetui.text import one_line, plural
from gradetui.tui.widgets.tones import toned_text
from gradetui.workflows.labelling.session_list import ListedSession
from gradetui.workflows.status import RubricStatus, Status

TitledLine = tuple[str, Line]
_KEYS = {
    "label": "Enter",
    "explore": "e",
    "resolve": "r",
    "calibrate": "c",
    "review": "v",
    "spot-check": "s",
}


def details_table(lines: list[TitledLine], styles: Mapping[str, Style]) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", no_wrap=True)
    table.add_column(overflow="fold")
    for title, line in lines:
        table.add_row(title, toned_text(line, styles))
    return table


def session_details(session: ListedSession, status: Status) -> list[TitledLine]:
    command = status.next.removeprefix("gradetui ").partition(" ")[0]
    key = f"   press {_KEYS[command]}" if command in _KEYS else ""
    lines: list[TitledLine] = [("Next", [styled(status.next, "strong"), styled(key, "dim")])]
    if status.why:
        lines.append(("", status.why))
    for rubric in status.rubrics:
        lines += [("", ""), *_rubric_lines(rubric)]
    if session.explored or not status.rubrics:
        lines += [("", ""), ("Explored", f"{session.explored:,} of {plural(status.items, 'item')}")]
    return lines


def _rubric_lines(rubric: RubricStatus) -> Iterator[TitledLine]:
    yield "Question", styled(" ".join(rubric.question.split()), "strong")
    counts = [
        (rubric.conflicts, plural(rubric.conflicts, "conflict")),
        (rubric.unsure, f"{rubric.unsure:,} unsure"),
        (rubric.opened, f"{rubric.opened:,} opened"),
        (rubric.labels_lacking, f"about {rubric.labels_lacking:,} more needed"),
    ]
    said = [f"{rubric.final_labels:,} final", *(words for count, words in counts if count)]
    yield "Labels", " · ".join(said)
    if rubric.reviewers:
        people = (f"{one_line(one.name, 30)} ({one.labels:,})" for one in rubric.reviewers)
        yield "People", ", ".join(people)
    judges = [judge for judge in rubric.judges if judge.kind != "check"]
    if not judges:
        yield "Judges", styled("none yet", "dim")
    width = max((len(one_line(judge.name, 30)) for judge in judges), default=0)
    for at, judge in enumerate(judges):
        why = " ".join(judge.reasons) or plural(judge.verdicts, "verdict")
        name, state = one_line(judge.name, 30), STATES[judge.outcome or "undecided"]
        yield "" if at else "Judges", [f"{name:<{width}}  ", state, styled(f"  {why}", "dim")]
