"""`merge`: take the labels back from packs and workbooks, all or none."""

import time
from pathlib import Path

from msgspec import Struct

from gradetui.errors import InputError
from gradetui.formats.grading_workbook.reader import ReturnedWorkbook, read_returned
from gradetui.store.connect import inspect_session, open_session
from gradetui.store.labels import add_events
from gradetui.store.pack_checks import Pack, PackedRubric, altered, read_pack
from gradetui.store.packs import holds_event, seal
from gradetui.store.rubrics import StoredRubric, active_rubrics, pick_rubric, rubric_by_hash
from gradetui.store.sent_sheets import SentSheet, sent_sheet
from gradetui.store.session import Session
from gradetui.workflows.labelling.workbook_merging import merge_sheet

_CLOCK_SLACK_SECONDS = 86_400  # more than any wrong time zone


class ReturnedSpotCheck(Struct):
    rubric: str
    judge: str | None
    count: int
    is_whole: bool  # every item has a pass or a fail


class MergedPack(Struct, omit_defaults=True):
    path: Path
    reviewer: str
    items: int
    labelled: int  # of those items
    new_events: int  # labels, changes and undos that the session lacked
    superseded: int = 0  # a workbook's answers that differ from a later one by its reviewer
    notes_alone: int = 0  # a workbook's items with a note and no answer
    reworded: list[str] = []  # rubrics whose labels were kept under an earlier wording
    spot_check: ReturnedSpotCheck | None = None


class Merged(Struct):
    packs: list[MergedPack]


def merge(name: str | Path, *files: str | Path, rubric: str | None = None) -> Merged:
    """With `rubric`, the packs' other rubrics are left where they are."""
    with open_session(name) as session:
        session.refuse_if_pack()
        returned = [(path, _read(session, path)) for path in map(Path, files)]
        with session.write():
            only = None if rubric is None else pick_rubric(session, rubric).rubric.id
            return Merged([_take(session, path, file, only) for path, file in returned])


def _read(session: Session, path: Path) -> Pack | ReturnedWorkbook:
    if path.suffix.lower() == ".xlsx":
        return read_returned(path)
    if path.suffix.lower() in (".csv", ".ods", ".xls", ".numbers", ".gsheet"):
        remedy = "Save or download the workbook as .xlsx, and merge that."
        raise InputError(f"a {path.suffix} file cannot be merged.", remedy, file=path)
    return _checked_pack(session, path)


def _checked_pack(session: Session, path: Path) -> Pack:
    with inspect_session(path) as file:
        pack = read_pack(file)
    if pack.parent != session.settings.uuid:
        raise _from_another_session(session, path)
    content_hashes = {packed.rubric.sha256: packed.content_hashes for packed in pack.rubrics}
    if pack.seal != seal(session, pack.reviewer, content_hashes):
        raise altered(file, "its reviewer, rubric or items are not those that were packed")
    latest = max((event.at for packed in pack.rubrics for event in packed.events), default=0)
    if latest > time.time() + _CLOCK_SLACK_SECONDS:
        day = time.strftime("%Y-%m-%d", time.gmtime(latest))
        raise InputError(
            f"it has a label dated {day}, in the future.",
            "Check this computer's clock. If the reviewer's was wrong, "
            "merge on that date or make a new pack.",
            file=path,
        )
    return pack


def _from_another_session(session: Session, path: Path) -> InputError:
    return InputError(
        f"this pack came from another session, not from {session.name}.",
        "Merge it into the newest copy of the session that it was packed from.",
        file=path,
    )


def _take(
    session: Session, path: Path, file: Pack | ReturnedWorkbook, only: str | None
) -> MergedPack:
    merged = MergedPack(path, reviewer="", items=0, labelled=0, new_events=0)
    if isinstance(file, Pack):
        wordings = _take_pack(session, file, only, merged)
    else:
        wordings = _take_workbook(session, file, only, merged)
    if not wordings:
        raise InputError(f"it has no rubric '{only}'.", "Leave out --rubric.", file=path)
    in_use = active_rubrics(session)
    merged.reworded = [stored.rubric.id for stored in wordings if stored not in in_use]
    return merged


def _take_pack(
    session: Session, pack: Pack, only: str | None, merged: MergedPack
) -> list[StoredRubric]:
    """Adds to the counts in `merged`, and returns the wordings that took labels."""
    merged.reviewer, wordings = pack.reviewer, []
    for packed in pack.rubrics:
        stored = rubric_by_hash(session, packed.rubric.sha256)
        if stored is None:
            raise _from_another_session(session, merged.path)
        if only not in (None, stored.rubric.id):
            continue
        merged.new_events += add_events(session, stored, packed.events)
        if not all(holds_event(session, stored, event) for event in packed.events):
            raise InputError(
                f"it has a label that differs from the copy in {session.name}, "
                "or is for an item that the session lacks.",
                "Use the pack as `gradetui label` left it, and the newest copy of the session.",
                file=merged.path,
            )
        merged.items += len(packed.content_hashes)
        merged.labelled += _count_labelled(packed)
        wordings.append(stored)
    return wordings


def _take_workbook(
    session: Session, book: ReturnedWorkbook, only: str | None, merged: MergedPack
) -> list[StoredRubric]:
    """Adds to the counts in `merged`, and returns the wordings that took labels."""
    wordings = []
    for sheet in book.sheets:
        found = sent_sheet(session, sheet.code)
        if found is None:
            raise _from_another_session(session, book.path)
        stored, sent = found
        if only not in (None, stored.rubric.id):
            continue
        counts = merge_sheet(session, book, sheet, stored, sent)
        merged.reviewer = sent.reviewer
        merged.items += len(sent.items)
        merged.labelled += counts.labelled
        merged.new_events += counts.new_events
        merged.superseded += counts.superseded
        merged.notes_alone += counts.notes_alone
        merged.spot_check = _spot_check(stored, sent)
        wordings.append(stored)
    return wordings


def _spot_check(stored: StoredRubric, sent: SentSheet) -> ReturnedSpotCheck | None:
    if sent.spot_check is None:
        return None
    is_whole = all(item.merged and item.merged[-1].label != "unsure" for item in sent.items)
    asked = sent.spot_check
    return ReturnedSpotCheck(stored.rubric.id, asked.judge, asked.count, is_whole)


def _count_labelled(packed: PackedRubric) -> int:
    in_order = sorted(packed.events, key=lambda event: (event.at, event.uuid))
    latest = {event.content_hash: event.label for event in in_order}
    return sum(label is not None for label in latest.values())
