"""The options of every command that reads a user's file, and asking what it leaves open."""

from collections.abc import Collection
from functools import partial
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
_paired = partial(click.Option, multiple=True, callback=_pairs)
_OPTIONS = [
    _paired(["--map"], metavar="FIELD=COLUMN", help="Take a field from a column or dotted path."),
    _paired(["--where"], metavar="FIELD=VALUE", help="Keep only matching rows."),
    click.Option(["--judge"], metavar="NAME", help="The judge of the file's verdicts."),
    click.Option(["--model"], metavar="MODEL", help="That judge's model."),
    click.Option(
        ["--judge-version"], metavar="V", help="That judge's version: change it with the prompt."
    ),
    click.Option(["--pass-if"], metavar="TEST", help="Which scores pass, as in '>=2'."),
    _paired(["--word", "words"], metavar="WORD=MEANING", help="A word's meaning, as in good=pass."),
    click.Option(["--reviewer"], metavar="NAME", help="Who gave the labels that name no reviewer."),
    click.Option(
        ["--answers-for"], metavar="ID", help="The rubric that the labels or verdicts answer."
    ),
    click.Option(
        ["--same-outputs"], is_flag=True, help="The verdicts are on these outputs, though older."
    ),
    click.Option(["--sheet"], metavar="NAME", help="Which sheet of a workbook."),
    click.Option(["--encoding"], metavar="NAME", help="The encoding, if not UTF-8."),
]


class ReadingCommand(click.Command):
    """Has the options above, less those `without`. Its function gets them as `options`."""

    def __init__(self, *, without: Collection[str] = ("same_outputs",), **settings: Any) -> None:
        super().__init__(**settings)
        self.reading_options = {o.name or "": o for o in _OPTIONS if o.name not in without}
        self.params += self.reading_options.values()

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta[_TYPED] = list(args)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        assert self.callback
        given = dict(ctx.params)
        options = ReadOptions(**{name: given.pop(name) for name in self.reading_options})
        try:
            return ctx.invoke(self.callback, options=options, **given)
        except Question as question:
            can_retry = Path(str(question.file)).is_file()  # a pipe cannot be read again
            if not (can_retry and has_terminal()) or given.get("as_json"):
                raise _with_commands(question) from None
            words = [*_ask(question), *ctx.meta[_TYPED]]
        with self.make_context(ctx.info_name, words, ctx.parent) as answered:
            return self.invoke(answered)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        reading = self.reading_options.values()
        own = [p for p in self.get_params(ctx) if isinstance(p, click.Option) and p not in reading]
        for title, options in (("Options", own), ("Reading a file", reading)):
            with formatter.section(title):
                formatter.write_dl([row for o in options if (row := o.get_help_record(ctx))])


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
