"""`merge`: taking the labels back from packs and workbooks, all or none."""

import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import get_args

from msgspec import Struct

from gradetui.errors import InputError
from gradetui.labelling.packing import holds_event, seal
from gradetui.labelling.sent_sheets import (
    SentItem,
    SentSheet,
    SheetAnswer,
    save_sent_sheet,
    sent_sheet,
)
from gradetui.labelling.workbook import (
    ReturnedRow,
    ReturnedSheet,
    ReturnedWorkbook,
    read_returned,
    text_hash,
)
from gradetui.model.labels import Label, LabelEvent, reviewer_key
from gradetui.model.text import one_line
from gradetui.store.connect import inspect_session, open_session
from gradetui.store.labels import add_events, current_answers
from gradetui.store.pack_checks import Pack, PackedRubric, altered, read_pack
from gradetui.store.rubrics import SessionRubric, active_rubrics, pick_rubric, rubric_by_hash
from gradetui.store.session import Session

# Taking the answers from a returned workbook's sheet.

_LABELS: dict[str, Label] = {label: label for label in get_args(Label)}
_ROWS_NAMED = 10
_TICK_SECONDS = 1e-5  # puts one item's answers in order


class MergedSheet(Struct):
    labelled: int = 0
    new_events: int = 0
    superseded: int = 0  # answers that differ from a later one by the same reviewer
    notes_alone: int = 0  # items with a note and no answer


def merge_sheet(
    session: Session,
    book: ReturnedWorkbook,
    sheet: ReturnedSheet,
    session_rubric: SessionRubric,
    sent: SentSheet,
) -> MergedSheet:
    """A workbook does not say when each answer was given, so all are dated when it was packed.

    A label that the reviewer has given since, in any other way, is therefore never undone.
    """
    answers = _checked_answers(book, sheet, sent)
    events = []
    for number, answer in answers.items():
        item = sent.items[number - 1]
        if _is_new(answer, item, book.saved_at):
            item.merged.append(answer)
            item.saved_at = book.saved_at
            events.append(_event(sent, item))
        elif answer == item.merged[-1] and item.saved_at and book.saved_at:
            item.saved_at = max(item.saved_at, book.saved_at)
    added = add_events(session_rubric, events)
    save_sent_sheet(session_rubric, sent)
    current = {
        answer.content_hash: answer.label
        for answer in current_answers(session_rubric, [sent.queue])
        if answer.reviewer == reviewer_key(sent.reviewer)
    }
    superseded = sum(
        current.get(sent.items[number - 1].content_hash, answer.label) != answer.label
        for number, answer in answers.items()
    )
    noted = {row.number for row in sheet.rows if row.note}
    return MergedSheet(len(answers), added, superseded, len(noted - answers.keys()))


def _is_new(answer: SheetAnswer, item: SentItem, saved_at: float | None) -> bool:
    """False for an answer from an older copy of the workbook."""
    if not item.merged:
        return True
    if saved_at and item.saved_at and saved_at != item.saved_at:
        return saved_at > item.saved_at and answer != item.merged[-1]
    return answer not in item.merged


def _event(sent: SentSheet, item: SentItem) -> LabelEvent:
    return LabelEvent(
        content_hash=item.content_hash,
        reviewer=sent.reviewer,
        label=item.merged[-1].label,
        note=item.merged[-1].note,
        source="workbook",
        blind=True,
        queue=sent.queue,
        at=sent.at + _TICK_SECONDS * len(item.merged),
    )


def _checked_answers(
    book: ReturnedWorkbook, sheet: ReturnedSheet, sent: SentSheet
) -> dict[int, SheetAnswer]:
    """The answer to each item that has one, by the item's number."""

    def refusal(cause: str, remedy: str, rows: list[ReturnedRow]) -> InputError:
        places = [str(place) for place in sorted(row.place for row in rows)]
        more = f" and {len(places) - _ROWS_NAMED} more" if len(places) > _ROWS_NAMED else ""
        listed = f", row{'s' if len(rows) > 1 else ''} {', '.join(places[:_ROWS_NAMED])}{more}"
        place = f"sheet {sheet.name}{listed if rows else ''}"
        return InputError(cause, remedy, file=book.path, place=place)

    if not set(sent.guidance_hashes) <= {text_hash([text]) for text in sheet.other_cells}:
        remedy = "Copy those rows back from the workbook that you sent."
        raise refusal("the question or its guidance was changed.", remedy, [])
    answered = [row for row in sheet.rows if row.answer]
    if unread := [row for row in answered if row.answer.casefold() not in _LABELS]:
        cause = f"'{one_line(unread[0].answer, 40)}' is not an answer."
        raise refusal(cause, "Choose pass, fail or unsure, or leave it empty.", unread)
    by_item = defaultdict(list)
    for row in sheet.rows:
        by_item[row.number].append(row)
    changed = {
        number
        for number in {row.number for row in answered}
        if not _is_as_sent(number, by_item[number], sent)
    }
    if changed:
        raise refusal(
            "the item's text or number is not as it was packed, so its answer cannot count.",
            "Copy its rows back from the workbook that you sent, or clear its answer. "
            "Then merge again.",
            [row for row in answered if row.number in changed],
        )
    answers: dict[int, SheetAnswer] = {}
    for number in dict.fromkeys(row.number for row in answered if row.number):
        rows = by_item[number]
        label, *others = {_LABELS[row.answer.casefold()] for row in rows if row.answer}
        if others:
            cause = f"item {number} has different answers."
            raise refusal(cause, "Leave one of them.", [row for row in rows if row.answer])
        notes = dict.fromkeys(row.note.replace("\r\n", "\n") for row in rows if row.note)
        answers[number] = SheetAnswer(label, "\n".join(notes))
    return answers


def _is_as_sent(number: int | None, rows: list[ReturnedRow], sent: SentSheet) -> bool:
    if number is None or not 1 <= number <= len(sent.items):
        return False
    found = Counter(text_hash(row.cells.get(title, "") for title in sent.titles) for row in rows)
    wanted = Counter(sent.items[number - 1].row_hashes)
    return found.keys() == wanted.keys() and found >= wanted


# `merge`: take the labels back from packs and workbooks, all or none.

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
    merged.reworded = [
        session_rubric.rubric.id for session_rubric in wordings if session_rubric not in in_use
    ]
    return merged


def _take_pack(
    session: Session, pack: Pack, only: str | None, merged: MergedPack
) -> list[SessionRubric]:
    """Adds to the counts in `merged`, and returns the wordings that took labels."""
    merged.reviewer, wordings = pack.reviewer, []
    for packed in pack.rubrics:
        session_rubric = rubric_by_hash(session, packed.rubric.sha256)
        if session_rubric is None:
            raise _from_another_session(session, merged.path)
        if only not in (None, session_rubric.rubric.id):
            continue
        merged.new_events += add_events(session_rubric, packed.events)
        if not all(holds_event(session_rubric, event) for event in packed.events):
            raise InputError(
                f"it has a label that differs from the copy in {session.name}, "
                "or is for an item that the session lacks.",
                "Use the pack as `gradetui label` left it, and the newest copy of the session.",
                file=merged.path,
            )
        merged.items += len(packed.content_hashes)
        merged.labelled += _count_labelled(packed)
        wordings.append(session_rubric)
    return wordings


def _take_workbook(
    session: Session, book: ReturnedWorkbook, only: str | None, merged: MergedPack
) -> list[SessionRubric]:
    """Adds to the counts in `merged`, and returns the wordings that took labels."""
    wordings = []
    for sheet in book.sheets:
        found = sent_sheet(session, sheet.code)
        if found is None:
            raise _from_another_session(session, book.path)
        session_rubric, sent = found
        if only not in (None, session_rubric.rubric.id):
            continue
        counts = merge_sheet(session, book, sheet, session_rubric, sent)
        merged.reviewer = sent.reviewer
        merged.items += len(sent.items)
        merged.labelled += counts.labelled
        merged.new_events += counts.new_events
        merged.superseded += counts.superseded
        merged.notes_alone += counts.notes_alone
        merged.spot_check = _spot_check(session_rubric, sent)
        wordings.append(session_rubric)
    return wordings


def _spot_check(session_rubric: SessionRubric, sent: SentSheet) -> ReturnedSpotCheck | None:
    if sent.spot_check is None:
        return None
    is_whole = all(item.merged and item.merged[-1].label != "unsure" for item in sent.items)
    asked = sent.spot_check
    return ReturnedSpotCheck(session_rubric.rubric.id, asked.judge, asked.count, is_whole)


def _count_labelled(packed: PackedRubric) -> int:
    in_order = sorted(packed.events, key=lambda event: (event.at, event.uuid))
    latest = {event.content_hash: event.label for event in in_order}
    return sum(label is not None for label in latest.values())
