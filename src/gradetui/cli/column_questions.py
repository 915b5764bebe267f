"""When a file's columns are unclear: asking in a terminal, or else giving the command to paste."""

from collections.abc import Mapping

import click

from gradetui.cli.invocation import typed_words
from gradetui.cli.output import say
from gradetui.errors import InputError
from gradetui.formats.tables.columns import ColumnQuestion, OpenField, map_option
from gradetui.reports.terminal import Cell, styled, table
from gradetui.text import command_line, one_line, visible

_MEANINGS = {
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
        meaning = _MEANINGS.get(field.name, f"the {field.name}")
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
