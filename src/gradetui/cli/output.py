"""How every command reports."""

import os
import shlex
from collections.abc import Iterable

import click
import msgspec

from gradetui.errors import Exit
from gradetui.reports.terminal import Line, Styled, render

# Set in the context's meta by a command that runs others and names the next step itself.
GUIDED = "gradetui.guided"


def say(*lines: Line, err: bool = False) -> None:
    for line in lines:
        click.echo(render(line), err=err)


def command_line(*words: object) -> str:
    """A gradetui command that can be pasted into a shell, whatever the names in it."""
    return shlex.join(["gradetui", *map(str, words)])


def say_next(step: str, *, err: bool = False) -> None:
    if not click.get_current_context().meta.get(GUIDED):
        say("", [Styled("Next: ", "dim"), Styled(step, "strong")], err=err)


def finish(
    result: object, lines: Iterable[Line], next_step: str, as_json: bool, code: Exit = Exit.DONE
) -> None:
    """Print the result as JSON or as lines, name the next step, and exit with the code."""
    if as_json:
        click.echo(msgspec.json.format(msgspec.json.encode(result, enc_hook=os.fspath)))
    else:
        say(*lines)
    say_next(next_step, err=as_json)
    click.get_current_context().exit(code)
