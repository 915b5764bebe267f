"""What a command returns and prints, and the words that it was called with."""

import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import click
import msgspec
from click.core import ParameterSource

from gradetui.errors import Exit, InputError
from gradetui.model.text import command_line
from gradetui.ui.terminal import THEME, Line, as_rich, paragraph, styled

# With several rubrics the earliest kind is taken first: machines' work, then people's.
StepKind = Literal[
    "explore", "update rubric", "judge", "calibrate", "resolve", "second look", "open", "revise",
    "add items", "label", "status", "gate", "send back",
]  # fmt: skip


class Alternative(msgspec.Struct):
    when: str
    command: list[str]


class NextStep(msgspec.Struct):
    step: StepKind
    why: str  # a paragraph, then any lines that must not be wrapped
    command: list[str]  # the words after `gradetui`; none where no command does it
    instead: Alternative | None = None
    labels: int = 0  # how many it takes from people

    def __str__(self) -> str:
        """The command to paste, or else what to do."""
        return command_line(*self.command) if self.command else self.why


class SessionNext(NamedTuple):
    """Stands for the next step of these sessions, which cli.py works out once the command ends."""

    session: str | Path
    others: Sequence[str] = ()
    rubric: str | None = None
    judge: str | None = None
    to_gate: bool = False
    blind: bool = False  # for an expert, who must learn no model's name and no judge's result


class CommandResult(NamedTuple):
    """What a command returns: `data` for --json, or else `lines`, and then the next step."""

    data: object
    lines: Iterable[Line]
    next: str | NextStep | SessionNext
    as_json: bool = False
    code: Exit = Exit.DONE
    closing: str = ""  # follows the step on a terminal, where that step may be someone else's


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


def say_next(step: str | NextStep, *, err: bool = False) -> None:
    """The reason, and then the command. Beside --json, the command alone goes to stderr."""
    if isinstance(step, NextStep) and step.command and not err:
        why, *commands = step.why.split("\n")
        lines = [*paragraph(why), *commands]
        if step.instead:
            lines += [step.instead.when, f"  {command_line(*step.instead.command)}"]
        say(*(["", *lines] if lines else []))
    say("", [styled("Next: ", "dim"), styled(str(step), "strong")], err=err)


def print_result(result: CommandResult) -> None:
    if not result.as_json:
        say(*result.lines)
    elif result.data is not None:
        click.echo(msgspec.json.format(msgspec.json.encode(result.data, enc_hook=os.fspath)))


# The words of the command being run, and running another command from inside it.


def typed_words(without: str = "") -> list[object]:
    """The words after `gradetui`, rebuilt from what click made of them, less one parameter."""
    ctx = click.get_current_context()
    words: list[object] = [*ctx.command_path.split()[len(ctx.find_root().command_path.split()) :]]
    for param in ctx.command.params:
        name = param.name or ""
        if name == without or ctx.get_parameter_source(name) is not ParameterSource.COMMANDLINE:
            continue
        given = ctx.params[name]
        if isinstance(given, dict):
            given = tuple(f"{key}={value}" for key, value in given.items())
        for value in given if isinstance(given, tuple) else [given]:
            if isinstance(param, click.Option):
                words += [param.opts[0]] if param.is_flag else [param.opts[0], value]
            else:
                words.append(value)
    return words


def run_subcommand(name: str, arguments: list[str]) -> CommandResult:
    """Run a command as if it had been typed, and print all but its next step."""
    root = click.get_current_context().find_root()
    assert isinstance(root.command, click.Group)
    command = root.command.get_command(root, name)
    assert command
    with command.make_context(name, arguments, root) as context:
        result: CommandResult = command.invoke(context)
    print_result(result)
    return result


# What the commands that open a screen share.

reviewer_option = click.option(
    "--reviewer",
    metavar="NAME",
    envvar="GRADETUI_REVIEWER",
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
