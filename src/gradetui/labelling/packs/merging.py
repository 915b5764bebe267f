"""`merge`: taking the answers back from packs, all or none.

An answer is stored in the first named session that has its text, and reaches the ledger from
there. Any other goes straight to the ledger, which holds no notes.
"""

import time
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Sequence
from contextlib import nullcontext
from datetime import date
from itertools import takewhile
from pathlib import Path
from typing import Literal, NamedTuple
from uuid import NAMESPACE_OID, uuid5

from msgspec import Struct, convert, json
from msgspec.structs import replace

from gradetui.errors import InputError
from gradetui.labelling.grading import checked_name
from gradetui.labelling.packs.model import (
    ANSWERS_FORMAT,
    PAGE,
    SESSION_FILE,
    WORKBOOK,
    ReturnedAnswer,
    ReturnedPack,
)
from gradetui.labelling.packs.session_file import read_session_file
from gradetui.labelling.queue import RubricCards, SessionCard, grouped, write_all
from gradetui.labelling.selection import cards_by_text
from gradetui.ledger.entries import Entry, Labels
from gradetui.ledger.evidence import Ledger
from gradetui.ledger.files import read_ledger
from gradetui.ledger.sessions import add_entries, catch_up, open_sessions
from gradetui.ledger.standing import standing
from gradetui.model.labels import Label, LabelEvent, Queue, reviewer_key
from gradetui.model.limits import MB, check_document_size
from gradetui.model.project import CALIBRATIONS, projects_around, relative
from gradetui.model.rubric import Rubric
from gradetui.model.text import command_line, one_line, plural
from gradetui.store.connect import inspect_session, session_path
from gradetui.store.labels import add_events
from gradetui.store.rubrics import active_rubrics, rubric_copies
from gradetui.store.session import Session

_ANSWERS_FILE = ".json"
_SOURCES = {_ANSWERS_FILE: "page", WORKBOOK: "workbook", SESSION_FILE: "screen"}
_OTHER_SPREADSHEETS = (".csv", ".ods", ".xls", ".numbers", ".gsheet")
_LARGEST_ANSWERS = 100 * MB
_CLOCK_SLACK_SECONDS = 86_400  # more than any wrong time zone
_TICK_SECONDS = 1e-5  # puts a workbook's answers to one question in order
_WORKBOOK_SECONDS = 0.01  # after packing, within which all of those are dated
_Word = Label | Literal["undone"]  # for an answer, in the ledger


class UnsavedNote(Struct):
    item: int
    label: Label | None
    note: str


class MergedPack(Struct, omit_defaults=True):
    path: Path
    reviewer: str
    items: int
    labelled: int  # of those items
    new_events: int  # labels, changes and undos that were not here yet
    queue: Queue = "sample"
    superseded: int = 0  # answers that differ from a later one by their reviewer
    notes_alone: list[UnsavedNote] = []  # on items with no answer
    emptied: list[int] = []  # items that are empty here, and were answered in another copy
    is_newest: bool = False  # as the lead says, so the answers to those items are withdrawn
    is_renamed: bool = False  # it bears another name than its reviewer's, or none
    reworded: list[str] = []  # rubrics whose labels were kept under an earlier wording
    ledger_only: int = 0  # answers on texts that no named session has
    unsaved_notes: list[UnsavedNote] = []  # the notes on those


class Merged(Struct):
    packs: list[MergedPack]
    sessions: list[str]
    ledger: Path
    revoked: list[str]  # "JUDGE on RUBRIC", for each certificate that these answers revoked


class _EarlierAnswer(NamedTuple):
    """The latest that a reviewer has said to a pack's question since the day it was packed."""

    label: Label | None
    note: str
    at: float


class _Destination(Struct):
    """Sessions are written at once, and the ledger's entries are kept until all files are in."""

    sessions: Sequence[Session]
    ledger: Ledger
    entries: list[Entry] = []
    rubrics: list[Rubric] = []  # those that answers were taken for


def merge(*arguments: str | Path, reviewer: str | None = None, rubric: str | None = None) -> Merged:
    """The arguments are sessions, if any, and then files.

    `reviewer` says whose answers one file holds, and `rubric` takes that rubric's alone.
    """
    names = list(takewhile(_is_session, arguments[:-1]))
    paths = [Path(file) for file in arguments[len(names) :]]
    if reviewer is not None and len(paths) > 1:
        raise InputError("--reviewer says who filled in one file.", "Merge each by itself.")
    with open_sessions(names) if names else nullcontext(list[Session]()) as sessions:
        for session in sessions:
            session.refuse_if_pack()
        files = [(path, _read(path, sessions)) for path in paths]
        before = catch_up(*sessions) if sessions else read_ledger(_calibrations_here())
        into = _Destination(sessions, before)
        with write_all(sessions):
            packs = [_FileMerger(into, *file, reviewer).take(rubric) for file in files]
            after = add_entries(before, into.entries) if into.entries else before
        after = catch_up(*sessions) if sessions else after
        revoked = _revoked(after, into.rubrics) - _revoked(before, into.rubrics)
        return Merged(packs, [session.name for session in sessions], after.folder, sorted(revoked))


def _is_session(name: str | Path) -> bool:
    path = Path(name)
    if path.suffix.lower() == SESSION_FILE and path.is_file():
        with inspect_session(path) as session:
            return not session.is_pack
    if path.suffix.lower() in (*_SOURCES, PAGE, *_OTHER_SPREADSHEETS):
        return path.name == str(name) and not path.exists() and session_path(name).is_file()
    return True


def _calibrations_here() -> Path:
    if projects := projects_around(Path.cwd()):
        return relative(projects[0]) / CALIBRATIONS
    cause = "this folder is in no project: it has neither sessions/ nor calibrations/."
    raise InputError(cause, "Run it in the project's folder, or name a session before the file.")


def _read(path: Path, sessions: Sequence[Session]) -> ReturnedPack:
    suffix = path.suffix.lower()
    if suffix == PAGE:
        remedy = "Ask for the file that its 'Save answers file' button makes: answers-NAME….json."
        raise InputError("this is the page, which holds no answers.", remedy, file=path)
    if suffix in _OTHER_SPREADSHEETS:
        remedy = "Save or download the workbook as .xlsx, and merge that."
        raise InputError(f"a {suffix} file cannot be merged.", remedy, file=path)
    if suffix not in _SOURCES:
        remedy = "Give the file that came back: a page's answers (.json), a .xlsx or a .db."
        raise InputError("this is not a returned pack.", remedy, file=path)
    if not path.is_file():
        raise InputError("there is no such file.", "Check its path.", file=path)
    if suffix == WORKBOOK:
        from gradetui.labelling.packs.workbook_answers import read_workbook  # slow to import

        return read_workbook(path, sessions)
    return read_session_file(path) if suffix == SESSION_FILE else read_answers(path)


def read_answers(path: Path) -> ReturnedPack:
    """The small file that a page saves."""
    check_document_size(path.stat().st_size, _LARGEST_ANSWERS, path)
    content = path.read_bytes().removeprefix(BOM_UTF8)
    remedy = "Ask the reviewer to open their page, press 'Save answers file', and send that file."
    try:
        saved = json.decode(content, type=dict)
        if saved.get("format") == ANSWERS_FORMAT:
            return convert(saved, ReturnedPack)
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is not a whole answers file: {error}.", remedy, file=path) from None
    if str(saved.get("format")).startswith("gradetui.answers/"):
        raise InputError("a newer gradetui made its page.", "Upgrade gradetui.", file=path)
    raise InputError("it is not an answers file from a page.", remedy, file=path)


def _revoked(ledger: Ledger, rubrics: Sequence[Rubric]) -> set[str]:
    return {
        f"{judge.name} on {rubric.id}"
        for rubric in rubrics
        for judge in ledger.of(rubric).judges.values()
        if standing(ledger.of(rubric), judge).state == "revoked"
    }


class _FileMerger:
    """Takes one returned file. `reviewer` is the name that the lead gave in place of its own."""

    def __init__(
        self, into: _Destination, path: Path, returned: ReturnedPack, reviewer: str | None
    ) -> None:
        self._into, self._path, self._manifest = into, path, returned.manifest
        if not (name := reviewer or returned.reviewer):
            remedy = f"Say who answered: {self._again('NAME')}"
            raise InputError("it names no reviewer.", remedy, file=path)
        self._merged = MergedPack(path, checked_name(name, path), 0, 0, 0, self._manifest.queue)
        self._me, self._source = reviewer_key(name), _SOURCES[path.suffix.lower()]
        self._is_named_by_lead = reviewer is not None
        self._clashes: list[int] = []  # items whose answers contradict another copy of the pack
        self._merged.is_renamed = self._me != reviewer_key(returned.reviewer or "")
        # For a renamed file the option is always needed, so it says nothing of which is newest.
        self._merged.is_newest = self._is_named_by_lead and not self._merged.is_renamed
        answers = sorted(_with_sound_times(returned), key=lambda answer: answer.at or 0)
        self._histories = grouped(answers, lambda answer: answer.question)
        self._times = {answer.at for answer in answers if answer.at}
        self._day = date.fromtimestamp(self._manifest.made_at)
        self._workbook_until = self._manifest.made_at + _WORKBOOK_SECONDS

    def take(self, only: str | None) -> MergedPack:
        """With `only`, the answers to that rubric alone."""
        merged, path, manifest = self._merged, self._path, self._manifest
        taken = [self._take_rubric(index, only) for index in range(len(manifest.rubrics))]
        if not any(taken):
            raise InputError(f"it has no rubric '{only}'.", "Leave out --rubric.", file=path)
        if self._clashes and not self._is_named_by_lead:
            differ = plural(len(self._clashes), "answer or note differs", "answers or notes differ")
            items = one_line(", ".join(f"item {number}" for number in self._clashes), 200)
            raise InputError(
                f"{differ} from those in another copy of {merged.reviewer}'s pack: {items}.",
                f"If someone else filled this one in: {self._again('NAME')}\n"
                f"If it is {merged.reviewer}'s newest: {self._again(merged.reviewer)}",
                file=path,
            )
        for session in self._into.sessions if merged.labelled else ():
            session.db.execute("UPDATE sent_packs SET is_back = 1 WHERE id = ?", [manifest.id])
        return merged

    def _again(self, reviewer: str) -> str:
        names = [session.name for session in self._into.sessions]
        return command_line("merge", *names, self._path, "--reviewer", reviewer)

    def _take_rubric(self, index: int, only: str | None) -> bool:
        """Say whether the rubric was wanted."""
        sessions, merged, questions = self._into.sessions, self._merged, self._manifest.questions
        copies = rubric_copies(sessions, self._manifest.rubrics[index])
        rubric = copies[0].rubric if copies else self._manifest.rubrics[index]
        if only not in (None, rubric.id):
            return False
        if sessions and not copies:
            cause = f"{sessions[0].name} has no rubric worded as its '{rubric.id}' is."
            remedy = "Name the session that it was packed from, or none."
            raise InputError(cause, remedy, file=self._path)
        if copies and copies[0] not in active_rubrics(copies[0].session):
            merged.reworded.append(rubric.id)
        self._into.rubrics.append(rubric)
        merged.items += sum(question.rubric == index for question in questions)
        numbers = [at for at in sorted(self._histories) if questions[at].rubric == index]
        sources = [RubricCards(copy) for copy in copies]
        by_text = cards_by_text(sources, rubric.wording_key, (questions[at].text for at in numbers))
        elsewhere = []
        for number in numbers:
            question, history = questions[number], self._histories[number]
            merged.labelled += history[-1].label is not None
            # A card with the same text may differ in line ends or Unicode form.
            exact = (card for each in sources for card in each.with_content(question.content_hash))
            if card := next(exact, by_text.get(question.text)):
                self._store_in_session(card, history)
            else:
                elsewhere.append(history[-1])
        if elsewhere:
            self._store_in_ledger(rubric, elsewhere)
        return True

    def _store_in_session(self, card: SessionCard, history: list[ReturnedAnswer]) -> None:
        query = """SELECT answers.label, note, answers.at
            FROM answers JOIN labels ON labels.key = event WHERE answers.card = :card
            AND answers.queue = :queue AND answers.reviewer_key = :me AND answers.at >= :since"""
        queue, since = self._manifest.queue, time.mktime(self._day.timetuple())
        rows = card.source.rows(query, card=card.row, queue=queue, me=self._me, since=since)
        earlier = _EarlierAnswer(*rows[0]) if rows else None
        events = [self._event(card, answer) for answer in self._new_answers(history, earlier)]
        added = add_events(card.source.session_rubric, events)
        self._merged.new_events += added
        if added and self._contradicts(history[-1], earlier):
            self._clashes.append(self._manifest.questions[history[-1].question].item)

    def _store_in_ledger(self, rubric: Rubric, last_answers: list[ReturnedAnswer]) -> None:
        known, merged = self._ledger_answers(rubric), self._merged
        batches: defaultdict[tuple[bool, date, float], dict[_Word, list[str]]] = defaultdict(dict)
        last_time = max(self._times, default=None)  # a workbook has none
        for last in last_answers:
            question = self._manifest.questions[last.question]
            earlier = known.get(question.text)
            merged.ledger_only += last.label is not None
            if last.label and last.note:
                merged.unsaved_notes.append(UnsavedNote(question.item, last.label, last.note))
            if self._contradicts(last, earlier):
                self._clashes.append(question.item)
            for answer in self._new_answers([last], earlier):
                assert answer.at
                if earlier is None or (earlier.label != answer.label and earlier.at < answer.at):
                    day = date.fromtimestamp(answer.at)
                    texts = batches[answer.blind, day, last_time or answer.at]
                    texts.setdefault(answer.label or "undone", []).append(question.text)
                    merged.new_events += 1
        name, queue = merged.reviewer, merged.queue
        labels = [
            Labels(reviewer=name, queue=queue, blind=blind, day=day, saved_at=at, texts=texts)
            for (blind, day, at), texts in batches.items()
        ]
        if labels:
            entry = Entry(rubric=rubric.id, wording_key=rubric.wording_key, labels=labels)
            self._into.entries.append(entry)

    def _ledger_answers(self, rubric: Rubric) -> dict[str, _EarlierAnswer]:
        """By text, with those of the files before this one."""
        saved = [entry for _, entry in self._into.ledger.of(rubric).entries]
        pending = [entry for entry in self._into.entries if entry.wording_key == rubric.wording_key]
        return {
            text: _EarlierAnswer(None if word == "undone" else word, "", _time_of(batch))
            for entry in (*saved, *pending)
            for batch in entry.labels
            if (reviewer_key(batch.reviewer), batch.queue) == (self._me, self._manifest.queue)
            and batch.day >= self._day
            for word, texts in batch.texts.items()
            for text in texts
        }

    def _new_answers(
        self, history: list[ReturnedAnswer], earlier: _EarlierAnswer | None
    ) -> list[ReturnedAnswer]:
        """The answers to store, each with a time. The latest of all then stands.

        A workbook has no times. Its answers are dated when it was packed, so that they never
        undo a label that the reviewer has given since in another way.
        """
        last, made_at, merged = history[-1], self._manifest.made_at, self._merged
        item = self._manifest.questions[last.question].item
        if last.label is None and last.note:
            merged.notes_alone.append(UnsavedNote(item, None, last.note))
        is_late = earlier and earlier.at > (last.at or self._workbook_until)
        if earlier and is_late:
            merged.superseded += last.label not in (None, earlier.label)
        if last.at:
            return history
        is_known = earlier and earlier.label == last.label and last.note in ("", earlier.note)
        if is_known or is_late:
            return []
        if last.label is None:
            if not (earlier and earlier.label and earlier.at > made_at):
                return []
            merged.emptied.append(item)  # it was erased, or else this copy is the older
            if not merged.is_newest:
                return []
        return [replace(last, at=max(made_at, earlier.at if earlier else 0) + _TICK_SECONDS)]

    def _contradicts(self, last: ReturnedAnswer, earlier: _EarlierAnswer | None) -> bool:
        """Whether this may be an older answer or another person's, in a copy of the same name."""
        if self._source == "page" or not (earlier and last.label):
            return False  # a page asks who is grading
        is_copy = earlier.at not in self._times if last.at else earlier.at < self._workbook_until
        if not earlier.label:  # taken back, which only a copy of this workbook can contradict
            return is_copy and not last.at and earlier.at > self._manifest.made_at
        notes_differ = bool(last.note and earlier.note) and last.note != earlier.note
        return is_copy and (last.label != earlier.label or notes_differ)

    def _event(self, card: SessionCard, answer: ReturnedAnswer) -> LabelEvent:
        uuid = answer.uuid
        if self._merged.is_renamed or not uuid:  # the same each time: merging again adds nothing
            parts = (self._manifest.id, self._me, answer.question, answer.uuid or answer.at)
            uuid = str(uuid5(NAMESPACE_OID, repr((*parts, answer.label, answer.note))))
        return LabelEvent(
            content_hash=card.content_hash,
            reviewer=self._merged.reviewer,
            label=answer.label,
            source=self._source if answer.blind else "import",
            blind=answer.blind,
            queue=self._manifest.queue,
            note=answer.note,
            seconds=answer.seconds,
            uuid=uuid,
            at=answer.at or 0,
        )


def _time_of(batch: Labels) -> float:
    return batch.saved_at or time.mktime(batch.day.timetuple())


def _with_sound_times(returned: ReturnedPack) -> list[ReturnedAnswer]:
    """If the expert's clock was wrong, their answers are moved to the day of packing."""
    made_at = returned.manifest.made_at
    times = [answer.at for answer in returned.answers if answer.at]
    earliest, latest = made_at - _CLOCK_SLACK_SECONDS, time.time() + _CLOCK_SLACK_SECONDS
    if all(earliest <= at <= latest for at in times):
        return returned.answers
    ranks = {at: rank for rank, at in enumerate(sorted(times), start=1)}
    return [
        replace(answer, at=made_at + ranks[answer.at] * _TICK_SECONDS) if answer.at else answer
        for answer in returned.answers
    ]
