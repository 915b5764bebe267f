"""What `gradetui` alone does in a terminal."""

import click

from gradetui.cli.errors import report_fault
from gradetui.cli.invocation import run_subcommand
from gradetui.cli.output import say, say_next
from gradetui.errors import Exit, GradetuiError
from gradetui.reports.terminal import styled, table
from gradetui.text import command_line
from gradetui.workflows.labelling.session_list import list_sessions
from gradetui.workflows.next_step import next_command

_FIRST_STEPS = [
    ("gradetui demo", "see the whole flow in two minutes, offline"),
    ("gradetui new NAME FILE", "make a session from your own outputs"),
    ("gradetui label FILE.db", "grade a file that someone sent you"),
    ("gradetui --help", "list every command"),
]
_PRINTS_A_RESULT = ("calibrate", "spot-check")


def show_home() -> None:
    """Run each command that is chosen, and come back to the list until the user quits."""
    sessions = list_sessions()
    if not sessions:
        steps = table([styled(command, "strong"), job] for command, job in _FIRST_STEPS)
        say("There are no sessions in this folder yet.", "", *steps)
        say_next(command_line("demo"))
        return
    from gradetui.tui.app import GradetuiApp, run_app
    from gradetui.tui.home.screen import HomeScreen

    screen = HomeScreen(sessions)
    while words := run_app(GradetuiApp(screen)):
        say("", styled(command_line(*words), "dim"))
        if _run(words) != Exit.DONE or words[0] in _PRINTS_A_RESULT:
            click.pause("\nPress any key to go back to the sessions.")
        if not (sessions := list_sessions()):
            return
        screen = HomeScreen(sessions, chosen=words[1])
    say_next(next_command(screen.chosen.name))


def _run(words: list[str]) -> int:
    name, session, *options = words
    try:  # the session comes last and after `--`, since a file's name may start with a dash
        return run_subcommand(name, [*options, "--", session])
    except GradetuiError as error:
        return report_fault(error)
