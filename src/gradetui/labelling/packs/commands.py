"""The `pack` and `merge` commands."""

from collections.abc import Iterator, Sequence
from typing import Any

import click

from gradetui.labelling.commands import chosen_queue, disputed_option, second_look_option
from gradetui.labelling.packs.merging import Merged, MergedPack, UnsavedNote, merge
from gradetui.labelling.packs.model import PAGE, WORKBOOK
from gradetui.labelling.packs.sending import Packed, pack, returned_name
from gradetui.model.text import command_line, one_line, plural
from gradetui.ui.options import (
    OUT,
    complete_run,
    json_option,
    judge_name_option,
    sessions_argument,
)
from gradetui.ui.output import CommandResult, SessionNext
from gradetui.ui.terminal import Cell, Line, paragraph, styled, table

_SECOND_OPINIONS = {
    "lent": "Other people's packs already cover these items, so the labels will be second "
    "opinions. To split the work instead, make each pack again with a smaller --count.",
    "labelled": "These items already have the labels they need, so these will be second opinions.",
}
_NOTES_SHOWN = 20


@click.command("pack")
@sessions_argument
@click.option("--reviewer", metavar="NAME", required=True, help="Who will grade it.")
@click.option(
    "--out",
    type=OUT,
    metavar="FILE",
    required=True,
    help="A page (.html), a workbook (.xlsx), or a file for `gradetui label` (.db).",
)
@click.option(
    "--count",
    type=click.IntRange(min=1),
    metavar="N",
    help="Items for each rubric. By default, as many as a check of the judge should need.",
)
@click.option("--rubric", metavar="ID", help="Pack this rubric alone.")
@second_look_option
@disputed_option
@judge_name_option
@json_option
def pack_command(
    sessions: Sequence[str], second_look: bool, disputed: bool, as_json: bool, **options: Any
) -> CommandResult:
    """Write a blind file for one expert to grade anywhere, offline.

    A page opens in any browser, and a workbook in any spreadsheet: neither needs gradetui. It
    holds the rubric and the shown fields of the first items that need this reviewer's label,
    passing over those that other packs cover. Nothing else of the session is in it.

    \b
    Example:
      gradetui pack week-1 --reviewer Ana --out ana.html
      gradetui pack week-1 --second-look --reviewer Ben --out ben.html
    """
    queue = chosen_queue(sessions, second_look, disputed, options["judge"])
    return packed_result(pack(sessions, queue=queue, **options), sessions, as_json)


def packed_result(packed: Packed, sessions: Sequence[str], as_json: bool) -> CommandResult:
    rows = []
    for share in packed.rubrics:
        more = f"({share.left_out:,} more with a larger --count)" if share.left_out else ""
        rows.append([share.rubric, plural(share.items, "item"), more])
    lines: list[Line] = [f"Packed {packed.path} for {packed.reviewer}.", *table(rows, "lr")]
    if packed.long_items:
        long_items = plural(packed.long_items, "long item takes", "long items take")
        lines.append(f"  {long_items} several rows.")
    if packed.images:
        images = plural(packed.images, "image")
        lines.append(styled(f"{packed.reviewer} will see {images}. A judge sees none.", "unsure"))
    if packed.need in _SECOND_OPINIONS:
        lines.append(styled(_SECOND_OPINIONS[packed.need], "unsure"))
    how = {
        PAGE: "opens it in a browser and sends back the answers file.",
        WORKBOOK: "fills it in with Excel, LibreOffice or Google Sheets.",
    }.get(packed.path.suffix.lower(), f"runs: {command_line('label', packed.path.name)}")
    lines.append(f"Send it to {packed.reviewer}, who {how}")
    step = f"when it is back, {command_line('merge', *sessions, returned_name(packed.path))}"
    return CommandResult(packed, lines, step, as_json)


@click.command("merge")
@click.argument(
    "arguments",
    metavar="[SESSION]... FILE...",
    nargs=-1,
    required=True,
    shell_complete=complete_run,
)
@click.option(
    "--reviewer", metavar="NAME", help="Who filled in the file, in place of the name in it."
)
@click.option("--rubric", metavar="ID", help="Take this rubric's labels alone.")
@json_option
def merge_command(
    arguments: Sequence[str], reviewer: str | None, rubric: str | None, as_json: bool
) -> CommandResult:
    """Take the labels back from a page's answers (.json), a workbook (.xlsx) or a .db pack.

    With no session they go straight to the ledger, which keeps no notes. Merging again, or before
    a pack is finished, does no harm. If one file is refused, nothing is merged.

    \b
    Example:
      gradetui merge week-1 answers-Ana.json ben.xlsx
      gradetui merge disputed.xlsx --reviewer Ana
    """
    merged = merge(*arguments, reviewer=reviewer, rubric=rubric)
    count, into = plural(len(merged.packs), "pack"), " and ".join(merged.sessions) or "the ledger"
    lines = [f"Merged {count} into {into}.", *table(map(_row, merged.packs))]
    for returned in merged.packs:
        lines += _remarks(returned, merged.sessions)
    for judge in merged.revoked:
        lines.append(styled(f"✗ These answers revoke the certificate of {judge}.", "bad"))
    return CommandResult(merged, lines, _next_step(merged, rubric), as_json)


def _row(pack: MergedPack) -> list[Cell]:
    progress = f"{pack.labelled:,} of {pack.items:,} labelled"
    new = plural(pack.new_events, "new answer")
    new += " or changes" if pack.new_events > max(1, pack.labelled) else ""
    return [
        str(pack.path),
        one_line(pack.reviewer),
        styled(progress, "good" if pack.labelled == pack.items else "unsure"),
        new if pack.new_events else styled("nothing new", "dim"),
    ]


def _remarks(pack: MergedPack, sessions: Sequence[str]) -> Iterator[Line]:
    if pack.superseded:
        answers = plural(pack.superseded, "answer")
        yield f"{pack.path}: {answers} did not replace a later one by {pack.reviewer}."
    if pack.emptied:
        yield from _emptied_lines(pack, sessions)
    if pack.notes_alone:
        notes = f"the notes on {plural(len(pack.notes_alone), 'item')} with no answer"
        yield f"{pack.path}: {notes} were not taken. Choose unsure to keep a note."
        yield from _note_lines(pack.notes_alone)
    for rubric in pack.reworded:
        what = f"{pack.path}: '{rubric}' was reworded after this was packed."
        yield styled(f"{what} Its labels are kept, and count once they are reconfirmed.", "unsure")
    if pack.ledger_only and sessions:
        why = f"for outputs that are not in {' or '.join(sessions)}"
        yield f"{pack.path}: {plural(pack.ledger_only, 'answer')} went to the ledger alone, {why}."
    if pack.unsaved_notes:
        yield ""
        yield f"The ledger keeps no notes, so these stay only in {pack.path}:"
        yield from _note_lines(pack.unsaved_notes)


def _emptied_lines(pack: MergedPack, sessions: Sequence[str]) -> Iterator[Line]:
    numbers = one_line(", ".join(map(str, pack.emptied)), 60)
    items = f"items {numbers} are" if len(pack.emptied) > 1 else f"item {numbers} is"
    fate = "is withdrawn" if pack.is_newest else "still counts"
    said = f"what {pack.reviewer} answered in another copy {fate}"
    yield styled(f"{pack.path}: {items} empty, and {said}.", "unsure")
    again = command_line("merge", *sessions, pack.path, "--reviewer", pack.reviewer)
    if pack.is_newest:
        yield "  If that copy is the newer, merge it again in the same way."
    elif pack.is_renamed:
        yield "  To take an answer back, choose unsure."
    else:
        yield f"  If this copy is the newest, withdraw it: {again}"


def _note_lines(notes: Sequence[UnsavedNote]) -> Iterator[Line]:
    for note in notes[:_NOTES_SHOWN]:
        words = f"Item {note.item}, {note.label or 'no answer'}: {one_line(note.note, 300)}"
        yield from paragraph(words, "  ")
    if len(notes) > _NOTES_SHOWN:
        yield f"  and {len(notes) - _NOTES_SHOWN:,} more, which --json prints."


def _next_step(merged: Merged, rubric: str | None) -> str | SessionNext:
    for returned in merged.packs:
        if returned.reworded:
            options = ("--rubric", returned.reworded[0], "--reviewer", returned.reviewer)
            return command_line("label", merged.sessions[0], *options, "--reconfirm")
        if not merged.sessions and returned.queue in ("sample", "spot-check"):
            again = command_line("merge", "SESSION", returned.path)
            return f"to score a judge on them, name the session that has its verdicts: {again}"
    if merged.sessions:
        return SessionNext(merged.sessions[0], merged.sessions[1:], rubric)
    return f"commit {merged.ledger}, so that CI and your colleagues have these labels"
