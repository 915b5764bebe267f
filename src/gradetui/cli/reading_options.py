"""The options of every command that reads a user's file."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from gradetui.cli.screens import has_terminal

Command = Callable[..., Any]
_MEANINGS = ("pass", "fail", "unsure", "unknown")


def _pairs(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for entry in given:
        name, sign, value = (part.strip() for part in entry.partition("="))
        name = name.casefold() if param.name == "map" else name
        if not name or not sign:
            raise click.BadParameter(f"write it as {param.metavar}, not {entry!r}.")
        if pairs.setdefault(name, value) != value:
            raise click.BadParameter(f"{name!r} is given twice.")
        if param.name == "words" and value.casefold() not in _MEANINGS:
            raise click.BadParameter(f"a word means one of: {', '.join(_MEANINGS)}.")
    return pairs


def pair_option(*names: str, metavar: str, help: str) -> Callable[[Command], Command]:
    return click.option(*names, metavar=metavar, multiple=True, callback=_pairs, help=help)


_OPTIONS = {
    "map": pair_option(
        "--map", metavar="FIELD=COLUMN", help="Take a field from this column or dotted path."
    ),
    "where": pair_option("--where", metavar="FIELD=VALUE", help="Keep only matching rows."),
    "judge": click.option("--judge", metavar="NAME", help="The judge of the file's verdicts."),
    "model": click.option("--model", metavar="MODEL", help="That judge's model."),
    "judge_version": click.option(
        "--judge-version", metavar="V", help="That judge's version: change it with the prompt."
    ),
    "pass_if": click.option("--pass-if", metavar="TEST", help="Which scores pass, as in '>=2'."),
    "words": pair_option(
        "--word", "words", metavar="WORD=MEANING", help="What a word means, as in good=pass."
    ),
    "reviewer": click.option(
        "--reviewer", metavar="NAME", help="Who gave the labels that name no reviewer."
    ),
    "answers_for": click.option(
        "--answers-for", metavar="ID", help="The rubric that the labels or verdicts answer."
    ),
    "sheet": click.option("--sheet", metavar="NAME", help="Which sheet of a workbook."),
    "encoding": click.option("--encoding", metavar="NAME", help="The encoding, if not UTF-8."),
}


def reading_options_except(*left_out: str) -> Callable[[Command], Command]:
    names = [name for name in _OPTIONS if name not in left_out]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_options(*args: Any, **given: Any) -> Any:
            # Loaded late, so that --help need not wait for the readers.
            from gradetui.cli.column_questions import ask_for_columns, with_command
            from gradetui.formats.tables.columns import ColumnQuestion
            from gradetui.workflows.files.reading import ReadOptions

            chosen = {name: given.pop(name) for name in names}
            while True:
                try:
                    return command(*args, options=ReadOptions(**chosen), **given)
                except ColumnQuestion as question:
                    # A pipe cannot be read again, and a choice that was made did not settle it.
                    can_retry = Path(str(question.file)).is_file() and not any(
                        field.name in chosen["map"] for field in question.fields
                    )
                    if not (can_retry and has_terminal()) or given.get("as_json"):
                        raise with_command(question) from None
                    chosen["map"] = chosen["map"] | ask_for_columns(question)

        decorated: Command = with_options
        for name in reversed(names):
            decorated = _OPTIONS[name](decorated)
        return decorated

    return decorate


# Adds all the options to a command, and passes them as `options: ReadOptions`.
reading_options = reading_options_except()
