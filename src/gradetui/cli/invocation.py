"""The words of the command being run, and running another command from inside it."""

import click
from click.core import ParameterSource

from gradetui.errors import Exit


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


def run_subcommand(name: str, arguments: list[str]) -> int:
    """Run a command as if it had been typed, and return its exit code."""
    root = click.get_current_context().find_root()
    assert isinstance(root.command, click.Group)
    command = root.command.get_command(root, name)
    assert command
    try:
        with command.make_context(name, arguments, root) as context:
            command.invoke(context)
    except click.exceptions.Exit as done:
        return done.exit_code
    return Exit.DONE
