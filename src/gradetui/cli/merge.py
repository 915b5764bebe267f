from pathlib import Path

import click

from gradetui.cli.options import FILE, json_option, session_argument
from gradetui.cli.output import command_line, finish
from gradetui.reports.terminal import Cell, styled, table
from gradetui.text import one_line, plural
from gradetui.workflows.labelling.merging import MergedPack, merge


@click.command("merge")
@session_argument
@click.argument("files", metavar="FILE.db...", type=FILE, nargs=-1, required=True)
@click.option("--rubric", metavar="ID", help="Take this rubric's labels alone.")
@json_option
def command(session: str, files: tuple[Path, ...], rubric: str | None, as_json: bool) -> None:
    """Take the labels back from packs, with their history.

    Merging again, in any order, or before a pack is finished does no harm. If one file is
    refused, nothing is merged. The packs are only read.

    \b
    Example:
      gradetui merge week-1 ana.db ben.db
    """
    merged = merge(session, *files, rubric=rubric)
    lines = [
        f"Merged {plural(len(files), 'pack')} into {session}.",
        *table(map(_row, merged.packs)),
    ]
    finish(merged, lines, command_line("status", session), as_json)


def _row(pack: MergedPack) -> list[Cell]:
    progress = f"{pack.labelled:,} of {pack.items:,} labelled"
    return [
        str(pack.path),
        one_line(pack.reviewer),
        styled(progress, "good" if pack.labelled == pack.items else "unsure"),
        plural(pack.new_events, "new answer") if pack.new_events else styled("nothing new", "dim"),
    ]
