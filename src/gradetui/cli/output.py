"""How every command reports."""

import os
import sys
from collections.abc import Iterable
from typing import NoReturn

import click
import msgspec

from gradetui.errors import Exit
from gradetui.reports.terminal import THEME, Line, as_rich, styled
from gradetui.text import command_line

# Set in the context's meta by a command that runs others and names the next step itself.
GUIDED = "gradetui.guided"


def say(*lines: Line, err: bool = False) -> None:
    """Print lines as they are, in colour on a terminal unless NO_COLOR is set."""
    stream = sys.stderr if err else sys.stdout
    if stream and stream.isatty() and not os.environ.get("NO_COLOR"):
        from rich.console import Console

        console = Console(file=stream, theme=THEME, soft_wrap=True)
        for line in lines:
            console.print(as_rich(line))
    else:  # Rich would exit with 1 on a closed pipe, which reads as a failed gate
        for line in lines:
            click.echo(as_rich(line).plain, err=err)


def workbook_offer(session: str, next_step: str) -> list[Line]:
    """The other way to get labels, where the next step is to grade in the terminal."""
    if next_step != command_line("label", session):
        return []
    pack = command_line("pack", session, "--reviewer", "NAME", "--out", "labels.xlsx")
    return ["", "For an expert who would rather use a spreadsheet:", f"  {pack}"]


def say_next(step: str, *, err: bool = False) -> None:
    if not click.get_current_context().meta.get(GUIDED):
        say("", [styled("Next: ", "dim"), styled(step, "strong")], err=err)


def finish(
    result: object, lines: Iterable[Line], next_step: str, as_json: bool, code: Exit = Exit.DONE
) -> NoReturn:
    """Print the result as JSON or as lines, name the next step, and exit with the code."""
    if as_json:
        click.echo(msgspec.json.format(msgspec.json.encode(result, enc_hook=os.fspath)))
    else:
        say(*lines)
    say_next(next_step, err=as_json)
    click.get_current_context().exit(code)
