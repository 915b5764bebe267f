"""Storing the labels that a file holds."""

from collections.abc import Sequence
from functools import cache
from typing import get_args

from msgspec import Struct

from gradetui.errors import InputError, suggest
from gradetui.formats.tables.answer_rows import AnswerRow, meanings, parse_pass_if
from gradetui.formats.tables.columns import Columns, name_key
from gradetui.formats.tables.table import place_text
from gradetui.labels import Label, LabelEvent, Queue, reviewer_key
from gradetui.store.cards import hashes_by_item
from gradetui.store.items import item_by_key
from gradetui.store.labels import add_events, label_events
from gradetui.store.rubrics import StoredRubric
from gradetui.store.session import Session
from gradetui.text import one_line
from gradetui.workflows.files.reading import ReadOptions
from gradetui.workflows.files.routing import by_rubric

_QUEUES: dict[str, Queue] = {"": "sample", **{queue: queue for queue in get_args(Queue)}}
_Slot = tuple[str, Queue, str]  # content, queue and reviewer: it holds one answer


class SavedLabels(Struct, kw_only=True):
    added: int = 0
    unchanged: int = 0
    reversed: int = 0  # of those added: in place of another answer by the same reviewer
    blank: int = 0
    not_asked: int = 0  # the item has no output, or the rubric does not apply to it
    repeated: int = 0  # the same reviewer labelled an earlier item with the same content
    differing: list[tuple[str, str]] = []  # ids among those whose label differs, and the earlier id
    reviewers: list[str] = []


def save_labels(
    session: Session,
    rows: Sequence[AnswerRow],
    options: ReadOptions,
    columns: Columns,
    saved: SavedLabels,
) -> None:
    """Add an event for each row that changes its reviewer's answer, and count into `saved`."""
    file, column = columns.table.file, columns.mapping.get("label", "label")
    labels = meanings(rows, "label", file, parse_pass_if(options.pass_if), options.words)
    given = [row for row in rows if labels[row.value]]
    saved.blank += len(rows) - len(given)
    # Columns named after people, mapped one at a time, then stay apart.
    nameless = options.reviewer or ("imported" if name_key(column) == "label" else column)
    for stored, group in by_rubric(session, given, options, file):
        events = _events(session, stored, group, labels, nameless, file, saved)
        reviewers = [*saved.reviewers, *(event.reviewer for event in events.values())]
        saved.reviewers = [
            *{reviewer_key(name): name for name in dict.fromkeys(reviewers)}.values()
        ]
        for current in label_events(session, stored, current=True):
            slot = _slot(current.content_hash, current.queue, current.reviewer)
            event = events.get(slot)
            if event and event.label == current.label and event.note in ("", current.note):
                del events[slot]
                saved.unchanged += 1
            elif event and event.label != current.label:
                saved.reversed += 1
        saved.added += add_events(session, stored, events.values())


_reviewer_key = cache(reviewer_key)


def _slot(content_hash: str, queue: Queue, reviewer: str) -> _Slot:
    return content_hash, queue, "" if queue == "resolve" else _reviewer_key(reviewer)


def _events(
    session: Session,
    stored: StoredRubric,
    rows: Sequence[AnswerRow],
    labels: dict[str, Label],
    nameless: str,
    file: str,
    saved: SavedLabels,
) -> dict[_Slot, LabelEvent]:
    content_hashes = hashes_by_item(session, stored)
    events: dict[_Slot, LabelEvent] = {}
    current: dict[_Slot, AnswerRow] = {}
    latest: dict[_Slot, AnswerRow] = {}
    for row in sorted(rows, key=lambda row: row.item):
        if (content_hash := content_hashes.get(row.item)) is None:
            saved.not_asked += 1
            continue
        reviewer, label = row.text("reviewer").strip() or nameless, labels[row.value]
        if (queue := _QUEUES.get(row.text("queue").strip().casefold())) is None:
            remedy = (
                f"{suggest(row.text('queue'), get_args(Queue))} --map queue= ignores the column."
            )
            raise InputError("this queue is not known.", remedy, file=file, place=row.place)
        slot = _slot(content_hash, queue, reviewer)
        first = current.setdefault(slot, row)
        if first is row:
            events[slot] = LabelEvent(
                content_hash=content_hash,
                reviewer=reviewer,
                label=label,
                note=row.text("note"),
                queue=queue,
                source="import",
                blind=False,
            )
            continue
        before, latest[slot] = latest.get(slot, first), row
        if before.item == row.item and labels[before.value] != label:
            raise InputError(
                f"{one_line(reviewer)} gave this item another label at {place_text(before.place)}.",
                "Keep one of the two, or name each row's reviewer in a `reviewer` column.",
                file=file,
                place=row.place,
            )
        saved.repeated += 1
        if labels[first.value] != label:
            ids = item_by_key(session, row.item).id, item_by_key(session, first.item).id
            saved.differing.append(ids)
    return events
