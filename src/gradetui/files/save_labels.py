"""Storing the labels that a file holds, so that none is lost, undone or counted twice."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import pairwise
from sys import intern
from typing import get_args

from msgspec import Struct
from msgspec.structs import replace

from gradetui.errors import InputError, suggest
from gradetui.files import repeated_imports as repeats
from gradetui.files.matching import by_rubric
from gradetui.files.reading import ReadOptions
from gradetui.files.repeated_imports import KEY_LENGTH, read_column
from gradetui.files.tables.answer_rows import AnswerRow, ValueRead, grouped, meanings, values_read
from gradetui.files.tables.column_names import name_key
from gradetui.files.tables.columns import Columns
from gradetui.model.hashing import digest
from gradetui.model.labels import Label, LabelEvent, Queue, reviewer_key
from gradetui.model.text import one_line
from gradetui.store.answer_columns import AnswerColumn, NamedBy, answer_columns
from gradetui.store.cards import hashes_by_item
from gradetui.store.items import item_by_key
from gradetui.store.labels import add_events
from gradetui.store.rubrics import SessionRubric
from gradetui.store.session import Session

_QUEUES: dict[str, Queue] = {"": "sample", **{queue: queue for queue in get_args(Queue)}}
_POINT_CARD = "UPDATE cards SET item = ?3 WHERE rubric = ?1 AND content_hash = ?2 AND item != ?3"
_HISTORY = """SELECT content_hash, queue, reviewer, coalesce(label, ''), note, source FROM labels
    CROSS JOIN cards ON cards.key = card WHERE rubric = :rubric ORDER BY at, uuid"""
_SEVERITY = {"pass": 0, "unsure": 1, "fail": 2}
_reviewer_key = cache(reviewer_key)


class SavedLabels(Struct, kw_only=True):
    added: int = 0
    unchanged: int = 0
    reversed: int = 0  # of those added: in place of another answer by the same reviewer
    outdated: int = 0  # imported before, and the reviewer has changed the answer since
    renamed: int = 0  # of those added: in place of the same label imported with no name
    blank: int = 0
    not_asked: int = 0  # the item has no output, or the rubric does not apply to it
    repeated: int = 0  # the same reviewer labelled another item with the same content
    differing: list[tuple[str, str]] = []  # ids: a repeat's, and the one whose worse label counts
    reviewers: list[str] = []
    values: list[ValueRead] = []


def save_labels(
    session: Session,
    rows: Sequence[AnswerRow],
    options: ReadOptions,
    columns: Columns,
    saved: SavedLabels,
) -> None:
    """Add an event for each row that changes its reviewer's answer, and count into `saved`."""
    repeats.refuse_other_kind("label", columns)
    heading = columns.mapping.get("label", "label")
    labels = meanings(rows, "label", heading, options.pass_if, options.words)
    given = [row for row in rows if labels[row.value]]
    saved.blank += len(rows) - len(given)
    saved.values += values_read((row.value, labels[row.value]) for row in rows)
    for session_rubric, group in by_rubric(session, given, options.answers_for):
        _LabelImport(session_rubric, columns, labels, saved).save(group, options)


def _nameless(heading: str) -> str:
    """The reviewer of labels that name none. Columns named after people then stay apart."""
    return "imported" if name_key(heading) == "label" else heading


class _Slot(Struct, frozen=True, gc=False):
    """A reviewer has one current label for each text and queue."""

    content_hash: str
    queue: Queue
    reviewer: str  # its key; empty for the resolution


class _Said(Struct, gc=False):
    """All that is needed of an earlier event, since there may be one for every item."""

    label: str  # empty if it took the answer back
    note: str
    source: str


_Meanings = Mapping[str, Label]  # of each value in the file
_Chosen = dict[_Slot, AnswerRow]  # the row whose label counts


def _slot(content_hash: str, queue: Queue, reviewer: str) -> _Slot:
    return _Slot(content_hash, queue, "" if queue == "resolve" else _reviewer_key(reviewer))


def _event(slot: _Slot, reviewer: str, label: Label | None, note: str = "") -> LabelEvent:
    return LabelEvent(
        content_hash=slot.content_hash,
        queue=slot.queue,
        reviewer=reviewer,
        label=label,
        note=note,
        source="import",
        blind=False,
    )


class _LabelImport:
    """One file's labels for one rubric."""

    def __init__(
        self, rubric: SessionRubric, columns: Columns, labels: _Meanings, saved: SavedLabels
    ) -> None:
        self.session_rubric, self.session = rubric, rubric.session
        self.columns, self.labels, self.saved = columns, labels, saved
        self.hashes = hashes_by_item(rubric)
        self.earlier = answer_columns(rubric, "label")
        self.history: dict[_Slot, list[_Said]] = {}
        for content_hash, queue, reviewer, label, note, source in rubric.execute(_HISTORY):
            said = _Said(intern(label), note, intern(source))
            self.history.setdefault(_slot(content_hash, _QUEUES[queue], reviewer), []).append(said)

    def save(self, rows: Sequence[AnswerRow], options: ReadOptions) -> None:
        saved = self.saved
        asked = [row for row in rows if row.item in self.hashes]
        saved.not_asked += len(rows) - len(asked)
        parts = self._by_reviewer(asked, options)
        repeats.remember_columns(self.session_rubric, [column for column, _ in parts], self.columns)
        present = {_reviewer_key(column.who) for column, _ in parts}
        others = [past for past in self.earlier if _reviewer_key(past.who) not in present]
        resolutions = [row for row in asked if row.fields and row.text("queue") == "resolve"]
        self._refuse_two_labels("Another resolver", sorted(resolutions, key=lambda row: row.item))
        for column, own in parts:
            chosen = self._one_per_slot(column.who, own)
            if self.history:
                self._count_once(column, chosen, others)
                self._drop_known(column, own, chosen)
            events = (
                _event(slot, column.who, self.labels[row.value], row.text("note"))
                for slot, row in chosen.items()
            )
            saved.added += add_events(self.session_rubric, events)
            self._pair_with_rows(chosen)
        names = [*saved.reviewers, *(column.who for column, _ in parts)]
        saved.reviewers = [*{reviewer_key(name): name for name in names}.values()]

    def _pair_with_rows(self, chosen: _Chosen) -> None:
        """Where rows share a text, the one whose label counts stands for it, with its verdict."""
        if len(set(self.hashes.values())) < len(self.hashes):
            key = self.session_rubric.key
            rows = ((key, slot.content_hash, row.item) for slot, row in chosen.items())
            self.session.db.executemany(_POINT_CARD, rows)

    def _by_reviewer(
        self, rows: Sequence[AnswerRow], options: ReadOptions
    ) -> list[tuple[AnswerColumn, list[AnswerRow]]]:
        option = options.reviewer
        nameless = option or _nameless(self.columns.mapping.get("label", "label"))
        groups: dict[str, tuple[str, NamedBy, list[AnswerRow]]] = {}
        for name, group in grouped(rows, "reviewer").items():
            named_by: NamedBy = "rows" if name else "option" if option else "column"
            who = name or nameless
            _, _, own = groups.setdefault(reviewer_key(who), (who, named_by, []))
            own.extend(group)
        parts = []
        for who, named_by, own in groups.values():
            column = read_column("label", who, own, self.columns, self.hashes, options.sheet)
            notes = sorted(filter(None, grouped(own, "note")))
            column.named_by, column.notes = named_by, digest(notes) if notes else ""
            column.failed_items = [row.item for row in own if self.labels[row.value] == "fail"]
            parts.append((column, own))
        return parts

    def _one_per_slot(self, reviewer: str, rows: Sequence[AnswerRow]) -> _Chosen:
        """Where items share their content, the worst label serves them all."""
        chosen: _Chosen = {}
        alike: dict[_Slot, list[AnswerRow]] = {}
        for name, group in grouped(rows, "queue").items():
            if (queue := _QUEUES.get(name.casefold())) is None:
                remedy = f"{suggest(name, get_args(Queue))} --map queue= ignores the column."
                raise InputError("this queue is not known.", remedy, place=group[0].place)
            for row in sorted(group, key=lambda row: row.item):
                slot = _slot(self.hashes[row.item], queue, reviewer)
                if (first := chosen.setdefault(slot, row)) is not row:
                    alike.setdefault(slot, [first]).append(row)
        for slot, group in alike.items():
            self._refuse_two_labels(reviewer, group)
            worst = chosen[slot] = max(group, key=lambda row: _SEVERITY[self.labels[row.value]])
            self.saved.repeated += len(group) - 1
            for row in group:
                if self.labels[row.value] != self.labels[worst.value]:
                    self._note_differing(row.item, worst.item)
        return chosen

    def _refuse_two_labels(self, reviewer: str, rows: Sequence[AnswerRow]) -> None:
        for before, row in pairwise(rows):
            if before.item == row.item and self.labels[before.value] != self.labels[row.value]:
                cause = f"{one_line(reviewer)} gave this item another label at {before.where}."
                remedy = "Keep one of the two, or name each row's reviewer in a `reviewer` column."
                raise InputError(cause, remedy, place=row.place)

    def _note_differing(self, overruled: int, worse: int) -> None:
        first, second = (item_by_key(self.session, key).id for key in (overruled, worse))
        self.saved.differing.append((first, second))

    def _count_once(
        self, column: AnswerColumn, chosen: _Chosen, others: list[AnswerColumn]
    ) -> None:
        """A sheet that was imported both with a name and without one votes under the name alone."""
        taken_back: dict[_Slot, LabelEvent] = {}
        for other in (*others, *self._unrecorded(column)):
            same = repeats.same_sheet(column, other)
            for slot in [slot for slot in chosen if slot.content_hash[:KEY_LENGTH] in same]:
                other_slot = _slot(slot.content_hash, slot.queue, other.who)
                history = self.history.get(other_slot)
                if not (history and history[-1].label) or other_slot == slot:
                    continue
                if column.named_by == "column":
                    del chosen[slot]
                    self.saved.unchanged += 1
                elif history[-1].label == self.labels[chosen[slot].value]:
                    taken_back[other_slot] = _event(other_slot, other.who, None)
        self.saved.renamed += add_events(self.session_rubric, taken_back.values())

    def _drop_known(self, column: AnswerColumn, rows: Sequence[AnswerRow], chosen: _Chosen) -> None:
        """Leave out the rows that change nothing, or that would undo what was said later."""
        reviewer = _reviewer_key(column.who)
        own = [past for past in self.earlier if _reviewer_key(past.who) == reviewer]
        is_export = self.columns.mapping.keys() >= {"output_hash", "queue"}
        seen = set(column.answers) if is_export else repeats.unchanged_answers(column, own)
        if seen is None:  # a session of format 1 knows its files only by their paths
            seen = set(column.answers) if self._was_read(column) else set()
        failed = self._failed_elsewhere(own, {row.item for row in rows})
        for slot in [slot for slot in chosen if slot in self.history]:
            row, history = chosen[slot], self.history[slot]
            label, note, current = self.labels[row.value], row.text("note"), history[-1]
            said = [event.label == label and note in ("", event.note) for event in history]
            # The ledger brings a label without its history, in which this row may have been.
            is_copied = current.source == "ledger" and current.label and not is_export
            if said[-1]:
                self.saved.unchanged += 1
            elif (any(said) or is_copied) and slot.content_hash[:KEY_LENGTH] in seen:
                self.saved.outdated += 1
            elif slot.content_hash in failed and current.label == "fail" != label:
                self.saved.repeated += 1
                self._note_differing(row.item, failed[slot.content_hash])
            else:
                self.saved.reversed += current.label not in ("", label)
                continue
            del chosen[slot]

    def _was_read(self, column: AnswerColumn) -> bool:
        return column.file in self.session.setting("sources", [])

    def _unrecorded(self, column: AnswerColumn) -> list[AnswerColumn]:
        """Imports that format 1 made without recording their columns, rebuilt from the labels."""
        recorded = {_reviewer_key(imported.who) for imported in (*self.earlier, column)}
        answers: dict[str, dict[str, str]] = {}
        for slot, (first, *_) in self.history.items():
            if first.source == "import" and slot.reviewer and slot.reviewer not in recorded:
                key = slot.content_hash[:KEY_LENGTH]
                answers.setdefault(slot.reviewer, {})[key] = repeats.spelling(first.label)
        nameless, rebuilt = _reviewer_key(_nameless(column.column)), []
        for who, own in answers.items():
            if who == nameless:
                file = column.file if self._was_read(column) else ""
                rebuilt.append(replace(column, who=who, answers=own, named_by="column", file=file))
            elif column.who == _nameless("label"):
                rebuilt.append(replace(column, who=who, answers=own, named_by="rows", file=""))
        return rebuilt

    def _failed_elsewhere(self, own: list[AnswerColumn], answered: set[int]) -> dict[str, int]:
        """By content hash: an item that the reviewer failed before, and that this file omits."""
        failed: dict[str, int] = {}
        for column in own:
            failed = {h: key for h, key in failed.items() if h[:KEY_LENGTH] not in column.answers}
            failed |= {self.hashes[key]: key for key in column.failed_items if key in self.hashes}
        return {content_hash: key for content_hash, key in failed.items() if key not in answered}
