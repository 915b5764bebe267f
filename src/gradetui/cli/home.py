"""What `gradetui` alone does in a terminal."""

import os

from gradetui.cli.label import label
from gradetui.cli.output import command_line, say, say_next
from gradetui.cli.screens import REVIEWER_VARIABLE, prepare_screen
from gradetui.reports.terminal import styled, table
from gradetui.workflows.labelling.session_list import list_sessions

_FIRST_STEPS = [
    ("gradetui demo", "see the whole flow in two minutes, offline"),
    ("gradetui new NAME FILE --rubric RUBRIC", "make a session from your own outputs"),
    ("gradetui label FILE.db", "grade a file that someone sent you"),
    ("gradetui --help", "list every command"),
]


def show_home() -> None:
    sessions = list_sessions()
    if not sessions:
        steps = table([styled(command, "strong"), job] for command, job in _FIRST_STEPS)
        say("There are no sessions in this folder yet.", "", *steps)
        say_next(command_line("demo"))
        return
    prepare_screen("`gradetui --help` lists the other commands.")
    from gradetui.tui.home import choose_session

    if chosen := choose_session(sessions):
        label(chosen, os.environ.get(REVIEWER_VARIABLE) or None)
    else:
        say_next(command_line("status", sessions[0].name))
