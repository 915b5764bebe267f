"""What the commands that open a screen share."""

import sys

import click

from gradetui.errors import InputError

REVIEWER_VARIABLE = "GRADETUI_REVIEWER"

reviewer_option = click.option(
    "--reviewer",
    metavar="NAME",
    envvar=REVIEWER_VARIABLE,
    show_envvar=True,
    help="Who you are. Without it, the screen asks.",
)


def has_terminal() -> bool:
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr))


def require_terminal(instead: str) -> None:
    """Refuse unless there is a terminal. `instead` says what to do without one."""
    if not has_terminal():
        raise InputError(
            "this command opens a screen, and needs a terminal.",
            f"Run it with no pipe or redirection (over SSH, use `ssh -t`). {instead}",
        )
