"""The options of every command that reads a user's file, and asking for columns."""

from collections.abc import Callable, Mapping
from functools import wraps
from pathlib import Path
from typing import Any

import click

from gradetui.errors import InputError
from gradetui.files.tables.columns import ColumnQuestion, OpenField, map_option
from gradetui.model.text import command_line, one_line, visible
from gradetui.ui.output import has_terminal, say, typed_words
from gradetui.ui.terminal import Cell, styled, table

# When a file's columns are unclear: asking in a terminal, or else giving the command to paste.

_FIELD_QUESTIONS = {
    "output": "the output to grade",
    "input": "the input: what the model was asked",
    "context": "the context: what the model was given",
    "expected": "the expected answer",
}
_COLUMNS_SHOWN = 12


def ask_for_columns(question: ColumnQuestion) -> dict[str, str]:
    """Let the user pick each field's column by its number. An empty choice is `none`."""
    picked: dict[str, str] = {}
    for field in question.fields:
        columns = _offered(field, picked)
        if not columns:
            continue
        rows: list[list[Cell]] = [
            [
                styled(str(number), "strong"),
                one_line(name, 40),
                styled(question.examples[name], "dim"),
            ]
            for number, name in enumerate(columns, start=1)
        ]
        if field.is_optional:
            rows.append([styled("0", "strong"), "none of them"])
        meaning = _FIELD_QUESTIONS.get(field.name, f"the {field.name}")
        heading = f"Which column of {question.file} is {meaning}?"
        say("", styled(heading, "strong"), *table(rows, "r"), err=True)
        choices = click.IntRange(0 if field.is_optional else 1, len(columns))
        number = click.prompt("Number", default=1, type=choices, err=True)
        picked[field.name] = columns[number - 1] if number else ""
    options = " ".join(map_option(name, column) for name, column in picked.items())
    say(styled(f"Next time, add {options} to skip this.", "dim"), "", err=True)
    return picked


def with_command(question: ColumnQuestion) -> InputError:
    """The same error, with a sample of each column and the whole command for the likeliest."""
    picked: dict[str, str] = {}
    examples: dict[str, str] = {}  # by option
    for field in question.fields:
        columns = _offered(field, picked)
        picked[field.name] = next(iter(columns), "")
        examples |= {map_option(field.name, name): question.examples[name] for name in columns}
        if field.is_optional:
            examples[f"--map {field.name}="] = "(there is none)"
    width = max(map(len, examples), default=0)
    lines = [f"  {option:{width}}  {example}".rstrip() for option, example in examples.items()]
    maps = [word for pair in picked.items() for word in ("--map", "=".join(pair))]
    command = command_line(*typed_words(), *maps)
    first = "the first of each" if len(picked) > 1 else "the first"
    remedy = "\n".join(["Say which you mean:", *lines, f"For {first}, run:", f"  {command}"])
    return InputError(question.cause, visible(remedy), file=question.file, place=question.place)


def _offered(field: OpenField, picked: Mapping[str, str]) -> list[str]:
    return [name for name in field.columns if name not in picked.values()][:_COLUMNS_SHOWN]


# The options of every command that reads a user's file.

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
            from gradetui.files.reading import ReadOptions
            from gradetui.files.tables.columns import ColumnQuestion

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
