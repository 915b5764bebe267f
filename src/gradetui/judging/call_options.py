"""For commands that make many calls or may be run again: options, failures, the same command."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import click

from gradetui.judging.threads import CallFailure, FailureCount
from gradetui.model.text import command_line, one_line, plural
from gradetui.ui.output import typed_words
from gradetui.ui.terminal import Line, table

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
    return command_line(*typed_words(without))


def failure_lines(failures: Sequence[FailureCount]) -> list[Line]:
    rows = [
        [f"{failure.calls:,}", str(CallFailure(failure.cause, one_line(failure.example, 200)))]
        for failure in failures[:_CAUSES_SHOWN]
    ]
    lines, more = table(rows, "r", indent=4), len(failures) - len(rows)
    return [*lines, f"    and {plural(more, 'other cause')}"] if more else lines
