from pathlib import Path

import click

from gradetui.cli.options import OUT, json_option, session_argument
from gradetui.cli.output import finish
from gradetui.reports.terminal import Line, styled, table
from gradetui.text import command_line, plural
from gradetui.workflows.labelling.packing import Packed, is_workbook, pack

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
def command(
    session: str, reviewer: str, out: Path, count: int | None, rubric: str | None, as_json: bool
) -> None:
    """Write a blind file for one expert to grade anywhere, offline.

    A workbook opens in Excel, LibreOffice or Google Sheets, and needs no gradetui. It holds the
    rubric and the shown fields of the first items that need this reviewer's label, passing over
    those that other packs cover. Nothing else of the session is in it.

    \b
    Example:
      gradetui pack week-1 --reviewer Ana --out ana.xlsx
    """
    packed = pack(session, reviewer, out, count=count, rubric=rubric)
    step = f"when it is back, {command_line('merge', session, out)}"
    finish(packed, packed_lines(packed), step, as_json)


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
