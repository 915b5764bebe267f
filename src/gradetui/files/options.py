"""The options of every command that reads a user's file, and asking what it leaves open."""

from collections.abc import Callable
from functools import partial, wraps
from itertools import product
from pathlib import Path
from typing import Any

import click

from gradetui.errors import InputError
from gradetui.files.reading import ReadOptions
from gradetui.files.tables.questions import Choice, Question
from gradetui.model.text import command_line
from gradetui.ui.output import has_terminal, say, typed_words
from gradetui.ui.terminal import Cell, paragraph, styled, table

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


pair_option = partial(click.option, multiple=True, callback=_pairs)


class _ReadingOption(click.Option):
    """Listed apart by `ReadingCommand`."""


class ReadingCommand(click.Command):
    """A command whose help lists the options for reading a file apart from its own."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, kind in (("Options", click.Option), ("Reading a file", _ReadingOption)):
            options = [param for param in self.get_params(ctx) if type(param) is kind]
            with formatter.section(title):
                formatter.write_dl(
                    [row for option in options if (row := option.get_help_record(ctx))]
                )


_option = partial(click.option, cls=_ReadingOption)
_pair_option = partial(pair_option, cls=_ReadingOption)
_OPTIONS = {
    "map": _pair_option(
        "--map", metavar="FIELD=COLUMN", help="Take a field from this column or dotted path."
    ),
    "where": _pair_option("--where", metavar="FIELD=VALUE", help="Keep only matching rows."),
    "judge": _option("--judge", metavar="NAME", help="The judge of the file's verdicts."),
    "model": _option("--model", metavar="MODEL", help="That judge's model."),
    "judge_version": _option(
        "--judge-version", metavar="V", help="That judge's version: change it with the prompt."
    ),
    "pass_if": _option("--pass-if", metavar="TEST", help="Which scores pass, as in '>=2'."),
    "words": _pair_option(
        "--word", "words", metavar="WORD=MEANING", help="What a word means, as in good=pass."
    ),
    "reviewer": _option(
        "--reviewer", metavar="NAME", help="Who gave the labels that name no reviewer."
    ),
    "answers_for": _option(
        "--answers-for", metavar="ID", help="The rubric that the labels or verdicts answer."
    ),
    "same_outputs": _option(
        "--same-outputs", is_flag=True, help="The verdicts are on these outputs, though older."
    ),
    "sheet": _option("--sheet", metavar="NAME", help="Which sheet of a workbook."),
    "encoding": _option("--encoding", metavar="NAME", help="The encoding, if not UTF-8."),
}


def reading_options_except(*left_out: str, adding: str = "") -> Callable[[Command], Command]:
    """Adds the options to a command, which gets them as `options: ReadOptions`."""
    names = [name for name in _OPTIONS if name == adding or name not in (*left_out, "same_outputs")]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_options(*args: Any, **given: Any) -> Any:
            chosen = {name: given.pop(name) for name in names}
            asked: set[str] = set()
            while True:
                try:
                    return command(*args, options=ReadOptions(**chosen), **given)
                except Question as question:
                    # A pipe cannot be read again, and an answer may not have settled it.
                    can_retry = Path(str(question.file)).is_file() and question.cause not in asked
                    can_ask = question.prompts and has_terminal() and not given.get("as_json")
                    if not (can_retry and can_ask):
                        raise _with_commands(question) from None
                    asked.add(question.cause)
                    for name, value in (pair for c in _ask(question) for pair in c.options.items()):
                        chosen[name] = chosen[name] | value if isinstance(value, dict) else value

        decorated: Command = with_options
        for name in reversed(names):
            decorated = _OPTIONS[name](decorated)
        return decorated

    return decorate


reading_options = reading_options_except()


def _ask(question: Question) -> list[Choice]:
    """Let the user answer each prompt by number."""
    say("", *paragraph(f"{question.file}: {question.cause}"), err=True)
    picked: list[Choice] = []
    for prompt in question.prompts:
        taken = {choice.column for choice in picked} - {""}
        choices = [choice for choice in prompt.choices if choice.column not in taken]
        rows: list[list[Cell]] = [
            [styled(str(number), "strong"), choice.typed, styled(choice.text, "dim")]
            for number, choice in enumerate(choices, start=1)
        ]
        say("", styled(prompt.text, "strong"), *table(rows, "r"), err=True)
        clear = [number for number, choice in enumerate(choices, start=1) if choice.is_clear]
        default = clear[0] if len(clear) == 1 else None
        number = click.prompt("Number", default, type=click.IntRange(1, len(rows)), err=True)
        picked.append(choices[number - 1])
    if not all(choice.options for choice in picked):
        raise InputError("nothing was imported.", file=question.file)
    options = " ".join(choice.typed for choice in picked)
    say(styled(f"Next time, add {options} to skip this.", "dim"), "", err=True)
    return picked


def _with_commands(question: Question) -> InputError:
    """The same error, with whole commands to paste if each prompt has a clear answer."""
    clear = [
        [choice for choice in prompt.choices if choice.is_clear] for prompt in question.prompts
    ]
    commands = [
        f"  {command_line(*typed_words(), *(word for choice in choices for word in choice.words))}"
        for choices in product(*clear)
        if choices
    ]
    heading = ["That is, run one of:" if len(commands) > 1 else "Most likely:"] if commands else []
    remedy = "\n".join([question.remedy, *heading, *commands])
    return InputError(question.cause, remedy, file=question.file, place=question.place)
