"""Taking the answers from a returned workbook's sheet."""

from collections import Counter, defaultdict
from typing import get_args

from msgspec import Struct

from gradetui.errors import InputError
from gradetui.formats.grading_workbook.layout import text_hash
from gradetui.formats.grading_workbook.reader import ReturnedRow, ReturnedSheet, ReturnedWorkbook
from gradetui.labels import Label, LabelEvent, reviewer_key
from gradetui.store.labels import add_events, current_answers
from gradetui.store.rubrics import StoredRubric
from gradetui.store.sent_sheets import SentItem, SentSheet, SheetAnswer, save_sent_sheet
from gradetui.store.session import Session
from gradetui.text import one_line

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
    stored: StoredRubric,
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
    added = add_events(session, stored, events)
    save_sent_sheet(session, stored, sent)
    current = {
        answer.content_hash: answer.label
        for answer in current_answers(session, stored, [sent.queue])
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
