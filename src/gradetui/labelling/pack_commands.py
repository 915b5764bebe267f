"""The `pack` and `merge` commands."""

from collections.abc import Iterator
from pathlib import Path

import click

from gradetui.labelling.merging import Merged, MergedPack, merge
from gradetui.labelling.packing import Packed, is_workbook
from gradetui.labelling.packing import pack as write_pack
from gradetui.ledger.spot_checks import SPOT_CHECK_SIZE
from gradetui.model.text import command_line, one_line, plural
from gradetui.ui.options import FILE, OUT, json_option, session_argument
from gradetui.ui.output import CommandResult, SessionNext
from gradetui.ui.terminal import Cell, Line, styled, table

_WARNINGS = {
    "lent": "Other people's packs already cover these items, so the labels will be second "
    "opinions. To split the work instead, make each pack again with a smaller --count.",
    "labelled": "These items already have the labels they need, so these will be second opinions.",
}


@click.command("pack")
@session_argument
@click.option("--reviewer", metavar="NAME", required=True, help="Who will grade it.")
@click.option(
    "--out",
    type=OUT,
    metavar="FILE",
    required=True,
    help="A workbook (.xlsx), or a file for `gradetui label` (.db).",
)
@click.option(
    "--count",
    type=click.IntRange(min=1),
    metavar="N",
    help="Items for each rubric (100, or twice the rubric's min_labels). A workbook holds fewer "
    "when few labels are lacking.",
)
@click.option("--rubric", metavar="ID", help="Pack this rubric alone.")
@json_option
def pack_command(
    session: str, reviewer: str, out: Path, count: int | None, rubric: str | None, as_json: bool
) -> CommandResult:
    """Write a blind file for one expert to grade anywhere, offline.

    A workbook opens in Excel, LibreOffice or Google Sheets, and needs no gradetui. It holds the
    rubric and the shown fields of the first items that need this reviewer's label, passing over
    those that other packs cover. Nothing else of the session is in it.

    \b
    Example:
      gradetui pack week-1 --reviewer Ana --out ana.xlsx
    """
    packed = write_pack(session, reviewer, out, count=count, rubric=rubric)
    step = f"when it is back, {command_line('merge', session, out)}"
    return CommandResult(packed, packed_lines(packed), step, as_json)


def packed_lines(packed: Packed) -> list[Line]:
    rows = [
        [
            share.rubric,
            plural(share.items, "item"),
            f"({share.left_out:,} more with a larger --count)" if share.left_out else "",
        ]
        for share in packed.rubrics
    ]
    lines: list[Line] = [f"Packed {packed.path} for {packed.reviewer}.", *table(rows, "lr")]
    if packed.long_items:
        lines.append(
            f"  {plural(packed.long_items, 'long item takes', 'long items take')} several rows."
        )
    if packed.need in _WARNINGS:
        lines.append(styled(_WARNINGS[packed.need], "unsure"))
    if is_workbook(packed.path):
        how = "fills it in with Excel, LibreOffice or Google Sheets."
    else:
        how = f"runs: {command_line('label', packed.path.name)}"
    return [*lines, f"Send it to {packed.reviewer}, who {how}"]


@click.command("merge")
@session_argument
@click.argument("files", metavar="FILE...", type=FILE, nargs=-1, required=True)
@click.option("--rubric", metavar="ID", help="Take this rubric's labels alone.")
@json_option
def merge_command(
    session: str, files: tuple[Path, ...], rubric: str | None, as_json: bool
) -> CommandResult:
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
    return CommandResult(merged, lines, _next_step(session, merged), as_json)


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


def _next_step(session: str, merged: Merged) -> str | SessionNext:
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
    return SessionNext(session)


def spot_check_options(rubric: str | None, judge: str | None, count: int) -> list[str]:
    """The options that ask for the same spot check again."""
    chosen = {"--rubric": rubric, "--judge": judge, "--count": count > SPOT_CHECK_SIZE and count}
    return [word for name, value in chosen.items() if value for word in (name, str(value))]


def _row(pack: MergedPack) -> list[Cell]:
    progress = f"{pack.labelled:,} of {pack.items:,} labelled"
    return [
        str(pack.path),
        one_line(pack.reviewer),
        styled(progress, "good" if pack.labelled == pack.items else "unsure"),
        plural(pack.new_events, "new answer") if pack.new_events else styled("nothing new", "dim"),
    ]
