"""The options of every command that reads a user's file, and asking what it leaves open."""

from collections.abc import Callable
from functools import partial, wraps
from itertools import chain, product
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
_TYPED = "gradetui.typed"  # the key in `ctx.meta` of the command's own words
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
    """Lists the options for reading a file apart from its own, and asks what a file leaves open."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[_TYPED] = list(args)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Question as question:
            can_retry = Path(str(question.file)).is_file()  # a pipe cannot be read again
            if not (can_retry and has_terminal()) or ctx.params.get("as_json"):
                raise _with_commands(question) from None
            words = [*_ask(question), *ctx.meta[_TYPED]]
        with self.make_context(ctx.info_name, words, ctx.parent) as answered:
            return self.invoke(answered)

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
            options = ReadOptions(**{name: given.pop(name) for name in names})
            return command(*args, options=options, **given)

        decorated: Command = with_options
        for name in reversed(names):
            decorated = _OPTIONS[name](decorated)
        return decorated

    return decorate


reading_options = reading_options_except()


def _ask(question: Question) -> list[str]:
    """Let the user answer each prompt by number. Returns the options that say the same."""
    say("", *paragraph(f"{question.file}: {question.cause}"), err=True)
    picked: list[Choice] = []
    for prompt, offered in question.prompts.items():
        taken = {choice.column for choice in picked} - {""}
        choices = [choice for choice in offered if choice.column not in taken]
        rows: list[list[Cell]] = [
            [styled(str(number), "strong"), choice.typed, styled(choice.text, "dim")]
            for number, choice in enumerate(choices, start=1)
        ]
        say("", styled(prompt, "strong"), *table(rows, "r"), err=True)
        clear = [number for number, choice in enumerate(choices, start=1) if choice.is_clear]
        default = clear[0] if len(clear) == 1 else None
        number = click.prompt("Number", default, type=click.IntRange(1, len(rows)), err=True)
        picked.append(choices[number - 1])
    if not all(choice.words for choice in picked):
        raise InputError("nothing was imported.", file=question.file)
    options = " ".join(choice.typed for choice in picked)
    say(styled(f"Next time, add {options} to skip this.", "dim"), "", err=True)
    return [word for choice in picked for word in choice.words]


def _with_commands(question: Question) -> Question:
    """The same error, with whole commands to paste if each prompt has a clear answer."""
    clear = [[c.words for c in choices if c.is_clear] for choices in question.prompts.values()]
    if commands := [command_line(*typed_words(), *chain(*words)) for words in product(*clear)]:
        heading = "That is, run one of:" if len(commands) > 1 else "Most likely:"
        question.remedy += "\n  ".join([f"\n{heading}", *commands])
    return question
