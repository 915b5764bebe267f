"""The home screen: a project's sessions, and the commands that apply to each."""

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

from rich.style import Style
from rich.table import Table
from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.message import Message
from textual.screen import Screen
from textual.widgets import Footer, Static

from gradetui.errors import GradetuiError
from gradetui.model.text import one_line, plural
from gradetui.review.wording import STATES
from gradetui.status.session_list import ListedSession, command_choices, listed_status
from gradetui.status.status import RubricStatus, Status
from gradetui.ui.app import LEAD_STYLES
from gradetui.ui.terminal import Line, styled
from gradetui.ui.themes import text_styles
from gradetui.ui.widgets.dialogs import ChoiceDialog, errors_shown
from gradetui.ui.widgets.help import HelpScreen, key_binding
from gradetui.ui.widgets.table import RowTable, TableCell, TableColumn
from gradetui.ui.widgets.text import TitleBar, inert, inert_cell, toned_text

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
    command, *options = status.step.command or [""]
    is_plain = not {"--second-look", "--reconfirm", "--open"} & {*options}
    key = f"   press {_KEYS[command]}" if command in _KEYS and is_plain else ""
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
    ]
    said = [f"{rubric.final_labels:,} final", *(words for count, words in counts if count)]
    yield "Labels", " · ".join(said)
    if rubric.reviewers:
        people = (f"{one_line(person.name, 30)} ({person.labels:,})" for person in rubric.reviewers)
        yield "People", ", ".join(people)
    judges = rubric.judges
    if not judges:
        yield "Judges", styled("none yet", "dim")
    width = max((len(one_line(judge.name, 30)) for judge in judges), default=0)
    for at, judge in enumerate(judges):
        why = " ".join(judge.reasons) or judge.budget or plural(judge.verdicts, "verdict")
        name, state = one_line(judge.name, 30), STATES[judge.outcome or "undecided"]
        yield "" if at else "Judges", [f"{name:<{width}}  ", state, styled(f"  {why}", "dim")]


_HELP = {
    "Sessions": {
        "↑  ↓": "Choose a session",
        "Enter": "Grade its outputs, blind. With no rubric yet, explore them",
        "e": "Explore: read outputs, and tag what went wrong",
        "r": "Resolve: settle conflicts and unsure items",
        "c": "Calibrate: certify or reject a judge on the labels",
        "v": "Review: see why a judge disagrees, or outputs fail",
        "s": "Spot-check: grade a few outputs to keep a certificate honest",
    }
}
_QUESTIONS = {
    "calibrate": "This certifies or rejects the judge, and writes the record.",
    "review": "Which rubric?",
    "spot-check": "Which judge?",
}


class HomeScreen(Screen[list[str]]):
    """Returns the words of the command to run, after `gradetui`."""

    CSS_PATH = [LEAD_STYLES, "home.tcss"]  # noqa: RUF012
    AUTO_FOCUS = "RowTable"
    BINDINGS: ClassVar[list[BindingType]] = [
        key_binding("enter,g", "run('label')", "Grade", "Grade its outputs, blind"),
        key_binding("e", "run('explore')", "Explore", "Read outputs, and tag what went wrong"),
        key_binding("r", "run('resolve')", "Resolve", "Settle conflicts and unsure items"),
        key_binding("c", "run('calibrate')", "Calibrate", "Certify or reject a judge"),
        key_binding("v", "run('review')", "Review", "See why a judge disagrees"),
        key_binding("s", "run('spot-check')", "Spot-check", "Keep a certificate honest"),
        key_binding("question_mark", "help", "Help", "List every key", show=False),
        Binding("q,escape", "dismiss", "Quit"),
    ]

    def __init__(self, sessions: Sequence[ListedSession], chosen: str | None = None) -> None:
        super().__init__()
        self._sessions = sessions
        unfinished = next((at for at, row in enumerate(sessions) if row.done < row.cards), 0)
        self._start = next(
            (at for at, row in enumerate(sessions) if row.name == chosen), unfinished
        )
        self._bar, self._table, self._details = TitleBar(), RowTable(classes="box"), Static()
        self._box = VerticalScroll(self._details, id="details", classes="box")

    def compose(self) -> ComposeResult:
        yield from (self._bar, self._table, self._box)
        yield Footer(show_command_palette=False, compact=True)

    def on_mount(self) -> None:
        sessions = self._sessions
        self._bar.show("gradetui", [plural(len(sessions), "session")], "? help")
        columns = [
            TableColumn("Session", max(7, min(24, max(len(row.name) for row in sessions)))),
            TableColumn("Graded", 10, shown_from=60),
            TableColumn("", max(len(_progress(row)) for row in sessions)),
            TableColumn("Question"),
        ]
        self._table.show(columns, len(sessions), self._cells, self._start)
        self.on_row_table_moved()
        self.app.theme_changed_signal.subscribe(self, lambda _: self._load_details(self.chosen))

    @property
    def chosen(self) -> ListedSession:
        return self._sessions[self._table.at]

    def _cells(self, at: int) -> list[TableCell]:
        session = self._sessions[at]
        name = inert_cell(session.name, style="strong")
        if session.problem:
            return [name, "", _progress(session), inert_cell(session.problem, 200, "dim")]
        filled = 10 * session.done // max(1, session.cards)
        bar: list[Text | str] = [
            Text("━" * filled, "pass" if session.is_finished else "heading"),
            Text("─" * (10 - filled), "dim"),
        ]
        more = f" (+{len(session.questions) - 1})" if len(session.questions) > 1 else ""
        question = session.questions[0] + more if session.questions else "No rubric yet"
        return [
            name,
            bar if session.questions else "",
            _progress(session),
            inert_cell(question, 200),
        ]

    def on_row_table_moved(self) -> None:
        self._box.border_title = inert(self.chosen.name)
        self._details.update()
        self._load_details(self.chosen)
        self.refresh_bindings()

    @work(thread=True, exclusive=True)
    def _load_details(self, session: ListedSession) -> None:
        """In a thread, as whether a judge counts may take a moment to work out."""
        try:
            lines = session_details(session, listed_status(session))
        except GradetuiError as error:
            lines = [("Problem", str(error))]
        self.post_message(self.Loaded(session, lines))

    class Loaded(Message):
        def __init__(self, session: ListedSession, lines: list[TitledLine]) -> None:
            super().__init__()
            self.session, self.lines = session, lines

    def on_home_screen_loaded(self, event: Loaded) -> None:
        if event.session is self.chosen:
            self._details.update(details_table(event.lines, text_styles(self.app.theme_variables)))

    async def on_data_table_row_selected(self) -> None:
        await self.run_action("run('label')")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        """A command that makes no sense for the session is greyed out."""
        if action != "run":
            return True
        return parameters[0] == "label" or parameters[0] in self.chosen.commands or None

    async def action_run(self, command: str) -> None:
        session = self.chosen
        if command == "label" and not session.questions and not session.problem:
            command = "explore"
        with errors_shown(self):
            choices = command_choices(session, command)
            if len(choices) == 1 and command != "calibrate":
                self.dismiss(choices[0].words)
                return

            def chosen(at: int | None) -> None:
                if at is not None:
                    self.dismiss(choices[at].words)

            options = [inert(choice.title) for choice in choices]
            dialog = ChoiceDialog(command.capitalize(), _QUESTIONS[command], options)
            await self.app.push_screen(dialog, chosen)

    async def action_help(self) -> None:
        await self.app.push_screen(HelpScreen(_HELP))


def _progress(session: ListedSession) -> Text:
    if session.problem:
        return Text("cannot be opened", "fail")
    if not session.questions:
        return Text(f"{session.explored:,} explored", "dim")
    count = f"{session.done:,} of {session.cards:,}"
    if session.unsettled:
        return Text.assemble(count, (f" ! {session.unsettled:,} to resolve", "unsure"))
    return Text.assemble(count, (" ✓" if session.is_finished else "", "pass"))
