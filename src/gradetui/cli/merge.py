from collections.abc import Iterator
from pathlib import Path

import click

from gradetui.cli.options import FILE, json_option, session_argument
from gradetui.cli.output import finish
from gradetui.cli.spot_check import spot_check_options
from gradetui.reports.terminal import Cell, Line, styled, table
from gradetui.text import command_line, one_line, plural
from gradetui.workflows.labelling.merging import Merged, MergedPack, merge
from gradetui.workflows.next_step import next_command


@click.command("merge")
@session_argument
@click.argument("files", metavar="FILE...", type=FILE, nargs=-1, required=True)
@click.option("--rubric", metavar="ID", help="Take this rubric's labels alone.")
@json_option
def command(session: str, files: tuple[Path, ...], rubric: str | None, as_json: bool) -> None:
    """Take the labels back from packs: workbooks (.xlsx) or session files (.db).

    Merging again, in any order, or before a pack is finished does no harm. If one file is
    refused, nothing is merged. The packs are only read.

    \b
    Example:
      gradetui merge week-1 ana.xlsx ben.db
    """
    merged = merge(session, *files, rubric=rubric)
    lines = [
        f"Merged {plural(len(files), 'pack')} into {session}.",
        *table(map(_row, merged.packs)),
        *(line for pack in merged.packs for line in _remarks(pack)),
    ]
    finish(merged, lines, _next_step(session, merged), as_json)


def _remarks(pack: MergedPack) -> Iterator[Line]:
    if pack.superseded:
        yield (
            f"{pack.path}: {plural(pack.superseded, 'answer')} did not replace a later one "
            f"by {pack.reviewer}."
        )
    if pack.notes_alone:
        yield (
            f"{pack.path}: the notes on {plural(pack.notes_alone, 'item')} with no answer were "
            "not taken. Choose unsure to keep a note."
        )
    for rubric in pack.reworded:
        yield styled(
            f"{pack.path}: '{rubric}' was reworded after this was packed. Its labels are kept, "
            "and count once they are reconfirmed.",
            "unsure",
        )


def _next_step(session: str, merged: Merged) -> str:
    for pack in merged.packs:
        if pack.reworded:
            words = ("--rubric", pack.reworded[0], "--reviewer", pack.reviewer, "--reconfirm")
            return command_line("label", session, *words)
        if check := pack.spot_check:
            options = spot_check_options(check.rubric, check.judge, check.count)
            if not check.is_whole:
                rest = pack.path.with_name(f"{pack.path.stem}-more.xlsx")
                options += ["--reviewer", pack.reviewer, "--out", str(rest)]
            return command_line("spot-check", session, *options)
    return next_command(session)


def _row(pack: MergedPack) -> list[Cell]:
    progress = f"{pack.labelled:,} of {pack.items:,} labelled"
    return [
        str(pack.path),
        one_line(pack.reviewer),
        styled(progress, "good" if pack.labelled == pack.items else "unsure"),
        plural(pack.new_events, "new answer") if pack.new_events else styled("nothing new", "dim"),
    ]
