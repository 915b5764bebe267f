"""What `judge` and `run` share: both make many calls, and both can be run again."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import click
from click.core import ParameterSource

from gradetui.cli.output import command_line
from gradetui.reports.terminal import Line, table
from gradetui.text import one_line, plural
from gradetui.workflows.progress import FailureCount

_CAUSES_SHOWN = 5


def concurrency_option(default: str) -> Callable[[Any], Any]:
    kind = click.IntRange(1, 256)
    return click.option("--concurrency", type=kind, metavar="N", help=f"Calls at once ({default}).")


def timeout_option(default: str) -> Callable[[Any], Any]:
    return click.option(
        "--timeout",
        type=click.FloatRange(0, 86_400, min_open=True),
        metavar="SECONDS",
        callback=_refuse_nan,
        help=f"The longest that one call may take ({default}).",
    )


def _refuse_nan(ctx: click.Context, param: click.Parameter, value: float | None) -> float | None:
    if value is not None and math.isnan(value):
        raise click.BadParameter("it needs a number of seconds.")
    return value


def same_command(without: str = "") -> str:
    """The command being run, as it could be typed again."""
    ctx = click.get_current_context()
    words: list[object] = [ctx.command.name]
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
    return command_line(*words)


def failure_lines(failures: Sequence[FailureCount]) -> list[Line]:
    shown = failures[:_CAUSES_SHOWN]
    lines = table([[f"{one.calls:,}", _described(one)] for one in shown], "r", indent=4)
    more = len(failures) - len(shown)
    return [*lines, f"    and {plural(more, 'other cause')}"] if more else lines


def _described(failure: FailureCount) -> str:
    example = one_line(failure.example, 200)
    return f"{failure.cause}: {example}" if example else failure.cause
