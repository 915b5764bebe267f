"""What `gradetui` alone does: list a project's sessions, and run the commands that apply."""

from asyncio import to_thread
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import click
from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.screen import Screen
from textual.widgets import Footer, Static

from gradetui.calibration.next_step import step_after
from gradetui.errors import Exit, GradetuiError
from gradetui.model.text import command_line, plural
from gradetui.status.commands import status_lines
from gradetui.status.session_list import (
    ListedSession,
    command_choices,
    list_sessions,
    listed_status,
)
from gradetui.ui.app import LEAD_STYLES, GradetuiApp, run_app
from gradetui.ui.faults import report_fault
from gradetui.ui.output import CommandResult, SessionNext, run_subcommand, say, say_next
from gradetui.ui.terminal import Line, styled, table
from gradetui.ui.widgets.dialogs import ChoiceDialog, errors_shown
from gradetui.ui.widgets.help import HelpScreen, key_binding
from gradetui.ui.widgets.table import RowTable, TableCell, TableColumn
from gradetui.ui.widgets.text import TitleBar, inert, inert_cell, toned_content


class _Action(NamedTuple):
    key: str
    name: str
    meaning: str
    question: str = ""  # where there are several ways to run it


_ACTIONS = {
    "label": _Action(
        "Enter", "Grade", "Grade its outputs, blind. With no rubric yet, explore them"
    ),
    "explore": _Action("e", "Explore", "Read outputs, and tag what went wrong"),
    "resolve": _Action("r", "Resolve", "Settle conflicts and unsure items"),
    "calibrate": _Action(
        "c", "Calibrate", "Certify or reject a judge", "This decides, and writes the record."
    ),
    "review": _Action("v", "Review", "See why a judge disagrees, or outputs fail", "Which rubric?"),
    "spot-check": _Action("s", "Spot-check", "Keep a certificate honest", "Which judge?"),
}


class HomeScreen(Screen[list[str]]):
    """Returns the words of the command to run, after `gradetui`."""

    CSS_PATH = [LEAD_STYLES, "home.tcss"]  # noqa: RUF012
    AUTO_FOCUS = "RowTable"
    BINDINGS: ClassVar[list[BindingType]] = [
        *(
            key_binding(action.key.lower(), f"run('{command}')", action.name, action.meaning)
            for command, action in _ACTIONS.items()
        ),
        key_binding("question_mark", "help", "Help", "List every key", show=False),
        Binding("q,escape", "dismiss", "Quit"),
    ]

    def __init__(self, sessions: Sequence[ListedSession], chosen: str = "") -> None:
        super().__init__()
        self._sessions = sessions
        unfinished = next((at for at, row in enumerate(sessions) if row.done < row.cards), 0)
        self._start = {row.name: at for at, row in enumerate(sessions)}.get(chosen, unfinished)
        self._bar, self._table, self._details = TitleBar(), RowTable(classes="box"), Static()

    def compose(self) -> ComposeResult:
        yield from (self._bar, self._table, VerticalScroll(self._details, id="details"))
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
        graded = bar if session.questions else ""
        return [name, graded, _progress(session), inert_cell(question, 200)]

    def on_row_table_moved(self) -> None:
        self._details.update()
        self._load_details(self.chosen)
        self.refresh_bindings()

    @work(exclusive=True)
    async def _load_details(self, session: ListedSession) -> None:
        """In a thread, as whether a judge counts may take a moment to work out."""
        self._details.update(toned_content(await to_thread(_details, session)))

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
            commands = list(choices.values())
            if len(choices) == 1 and command != "calibrate":
                self.dismiss(commands[0])
                return

            def chosen(at: int | None) -> None:
                if at is not None:
                    self.dismiss(commands[at])

            action = _ACTIONS[command]
            dialog = ChoiceDialog(action.name, action.question, list(map(inert, choices)))
            await self.app.push_screen(dialog, chosen)

    async def action_help(self) -> None:
        keys = {action.key: action.meaning for action in _ACTIONS.values()}
        await self.app.push_screen(HelpScreen({"Sessions": {"↑  ↓": "Choose a session", **keys}}))


def _details(session: ListedSession) -> list[Line]:
    """The next step, and then what `status` prints."""
    try:
        status = listed_status(session)
    except GradetuiError as error:
        return [str(error)]
    command, *options = status.step.command or [""]
    is_plain = command in _ACTIONS and not {"--second-look", "--reconfirm", "--open"} & {*options}
    key = f"   press {_ACTIONS[command].key}" if is_plain else ""
    step: Line = [styled("Next: ", "dim"), styled(status.next, "strong"), styled(key, "dim")]
    return [step, *status.why.splitlines(), "", *status_lines(status)]


def _progress(session: ListedSession) -> Text:
    if session.problem:
        return Text("cannot be opened", "fail")
    if not session.questions:
        return Text(f"{session.explored:,} explored", "dim")
    count = f"{session.done:,} of {session.cards:,}"
    if session.unsettled:
        return Text.assemble(count, (f" ! {session.unsettled:,} to resolve", "unsure"))
    return Text.assemble(count, (" ✓" if session.is_finished else "", "pass"))


_FIRST_STEPS = [
    ("gradetui demo", "see the whole flow in two minutes, offline"),
    ("gradetui new NAME FILE", "make a session from your own outputs"),
    ("gradetui label FILE.db", "grade a file that someone sent you"),
    ("gradetui --help", "list every command"),
]
_PRINTS_A_RESULT = ("calibrate", "spot-check")


def show_home() -> CommandResult:
    """Run each command that is chosen, and come back to the list until the user quits."""
    sessions = list_sessions()
    if not sessions:
        steps = table([styled(command, "strong"), job] for command, job in _FIRST_STEPS)
        lines = ["There are no sessions in this folder yet.", "", *steps]
        return CommandResult(None, lines, command_line("demo"))
    screen = HomeScreen(sessions)
    while words := run_app(GradetuiApp(screen)):
        say("", styled(command_line(*words), "dim"))
        if _run(words) != Exit.DONE or words[0] in _PRINTS_A_RESULT:
            click.pause("\nPress any key to go back to the sessions.")
        if not (sessions := list_sessions()):
            break
        screen = HomeScreen(sessions, chosen=words[1])
    return CommandResult(None, [], SessionNext(screen.chosen.name))


def _run(words: list[str]) -> int:
    name, session, *options = words
    try:  # the session comes last and after `--`, since a file's name may start with a dash
        result = run_subcommand(name, [*options, "--", session])
    except GradetuiError as error:
        return report_fault(error)
    say_next(step_after(result.next) if isinstance(result.next, SessionNext) else result.next)
    return result.code
