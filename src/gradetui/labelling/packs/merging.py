"""`merge`: taking the answers back from packs, all or none.

An answer is stored in the first named session that has its text, and reaches the ledger from
there. Any other goes straight to the ledger, which holds no notes.
"""

import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import date, datetime
from functools import cache
from pathlib import Path
from typing import NamedTuple
from uuid import NAMESPACE_OID, uuid5

from msgspec import Struct
from msgspec.structs import replace

from gradetui.errors import InputError
from gradetui.labelling.grading import checked_name
from gradetui.labelling.packs.model import Question, ReturnedAnswer, ReturnedPack
from gradetui.labelling.packs.writing import PAGE, SESSION_FILE, WORKBOOK
from gradetui.labelling.queue import RubricCards, SessionCard, write_all
from gradetui.labelling.selection import cards_by_text
from gradetui.ledger.entries import Entry, Labels
from gradetui.ledger.evidence import Ledger
from gradetui.ledger.files import read_ledger
from gradetui.ledger.sessions import add_entries, catch_up, open_sessions
from gradetui.ledger.standing import standing
from gradetui.model.labels import Label, LabelEvent, Queue, reviewer_key
from gradetui.model.project import CALIBRATIONS, projects_around, relative
from gradetui.model.rubric import Rubric
from gradetui.model.text import command_line, plural
from gradetui.store.connect import inspect_session, session_path
from gradetui.store.labels import add_events
from gradetui.store.rubrics import active_rubrics, rubric_by_wording
from gradetui.store.session import Session

_ANSWERS_FILE = ".json"
_SOURCES = {_ANSWERS_FILE: "page", WORKBOOK: "workbook", SESSION_FILE: "screen"}
_OTHER_SPREADSHEETS = (".csv", ".ods", ".xls", ".numbers", ".gsheet")
_CLOCK_SLACK_SECONDS = 86_400  # more than any wrong time zone
_TICK_SECONDS = 1e-5  # puts a workbook's answers to one question in order
_WORKBOOK_SECONDS = 0.01  # after packing, within which all of those are dated


class UnsavedNote(Struct):
    item: int
    label: Label
    note: str


class MergedPack(Struct, omit_defaults=True):
    path: Path
    reviewer: str
    items: int
    labelled: int  # of those items
    new_events: int  # labels, changes and undos that were not here yet
    queue: Queue = "sample"
    superseded: int = 0  # answers that differ from a later one by their reviewer
    notes_alone: int = 0  # items with a note and no answer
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


def merge(*arguments: str | Path, reviewer: str | None = None, rubric: str | None = None) -> Merged:
    """The arguments are sessions, if any, and then files.

    `reviewer` says whose answers one file holds, and `rubric` takes that rubric's alone.
    """
    names, paths = _sessions_and_files(arguments)
    if reviewer is not None and len(paths) > 1:
        raise InputError("--reviewer says who filled in one file.", "Merge each by itself.")
    with ExitStack() as stack:
        sessions = stack.enter_context(open_sessions(names)) if names else []
        for session in sessions:
            session.refuse_if_pack()
        files = [(path, _read(path, sessions)) for path in paths]
        before = catch_up(*sessions) if sessions else read_ledger(_calibrations_here())
        merger = _Merger(sessions, before, reviewer, rubric)
        with write_all(sessions):
            packs = [merger.take(path, returned) for path, returned in files]
            after = add_entries(before, merger.entries) if merger.entries else before
        after = catch_up(*sessions) if sessions else after
        revoked = _revoked(after, merger.rubrics) - _revoked(before, merger.rubrics)
        return Merged(packs, [session.name for session in sessions], after.folder, sorted(revoked))


def _sessions_and_files(arguments: Sequence[str | Path]) -> tuple[list[str | Path], list[Path]]:
    names = list(arguments[:-1])
    count = next((at for at, name in enumerate(names) if not _is_session(name)), len(names))
    return names[:count], [Path(file) for file in arguments[count:]]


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
    raise InputError(
        "this folder is in no project: it has neither sessions/ nor calibrations/.",
        "Run it in the project's folder, or name a session before the file.",
    )


def _read(path: Path, sessions: Sequence[Session]) -> ReturnedPack:
    suffix = path.suffix.lower()
    if suffix in _SOURCES and not path.is_file():
        raise InputError("there is no such file.", "Check its path.", file=path)
    if suffix == WORKBOOK:
        from gradetui.labelling.packs.workbook_answers import read_workbook

        return read_workbook(path, sessions)
    if suffix == _ANSWERS_FILE:
        from gradetui.labelling.packs.page.answers import read_answers

        return read_answers(path)
    if suffix == PAGE:
        remedy = "Ask for the file that its 'Save answers file' button makes: answers-NAME….json."
        raise InputError("this is the page, which holds no answers.", remedy, file=path)
    if suffix in _OTHER_SPREADSHEETS:
        remedy = "Save or download the workbook as .xlsx, and merge that."
        raise InputError(f"a {suffix} file cannot be merged.", remedy, file=path)
    if suffix != SESSION_FILE:
        remedy = "Give the file that came back: a page's answers (.json), a .xlsx or a .db."
        raise InputError("this is not a returned pack.", remedy, file=path)
    from gradetui.labelling.packs.session_file import read_session_file

    return read_session_file(path)


def _revoked(ledger: Ledger, rubrics: Sequence[Rubric]) -> set[str]:
    return {
        f"{judge.name} on {rubric.id}"
        for rubric in rubrics
        for judge in ledger.of(rubric).judges.values()
        if standing(ledger.of(rubric), judge).state == "revoked"
    }


class _ReturnedFile:
    """One returned file, and what is made of its answers."""

    def __init__(
        self,
        returned: ReturnedPack,
        merged: MergedPack,
        source: str,
        histories: dict[int, list[ReturnedAnswer]],
    ) -> None:
        self.manifest, self.merged, self.histories = returned.manifest, merged, histories
        self.reviewer, self._source = reviewer_key(merged.reviewer), source
        self._is_renamed = self.reviewer != reviewer_key(returned.reviewer or "")
        self.day = date.fromtimestamp(self.manifest.made_at)
        self.times = {answer.at for some in histories.values() for answer in some if answer.at}
        self._workbook_until = self.manifest.made_at + _WORKBOOK_SECONDS
        self.clashes = 0

    def new_answers(
        self, history: list[ReturnedAnswer], earlier: _EarlierAnswer | None
    ) -> list[ReturnedAnswer]:
        """The answers to store, each with a time. The latest of all then stands.

        A workbook has no times. Its answers are dated when it was packed, so that they never
        undo a label that the reviewer has given since in another way.
        """
        last, made_at = history[-1], self.manifest.made_at
        self.merged.notes_alone += last.label is None and bool(last.note)
        if earlier and earlier.at > (last.at or self._workbook_until):
            self.merged.superseded += last.label not in (None, earlier.label)
            return history if last.at else []
        if last.at:
            return history
        is_known = earlier and earlier.label == last.label and last.note in ("", earlier.note)
        if last.label is None or is_known:
            return []
        return [replace(last, at=max(made_at, earlier.at if earlier else 0) + _TICK_SECONDS)]

    def contradicts(self, last: ReturnedAnswer, earlier: _EarlierAnswer | None) -> bool:
        """Whether this may be another person's answer, in a copy that bears the same name."""
        if self._source == "page" or earlier is None:  # a page asks who is grading
            return False
        is_from_copy = (
            earlier.at not in self.times if last.at else earlier.at < self._workbook_until
        )
        return (
            is_from_copy and None not in (last.label, earlier.label) and last.label != earlier.label
        )

    def event(self, card: SessionCard, answer: ReturnedAnswer) -> LabelEvent:
        uuid = answer.uuid
        if self._is_renamed or not uuid:  # the same each time, so that merging again adds nothing
            parts = (self.manifest.id, self.reviewer, answer.question, answer.uuid or answer.at)
            uuid = str(uuid5(NAMESPACE_OID, repr((*parts, answer.label, answer.note))))
        return LabelEvent(
            content_hash=card.content_hash,
            reviewer=self.merged.reviewer,
            label=answer.label,
            source=self._source if answer.blind else "import",
            blind=answer.blind,
            queue=self.manifest.queue,
            note=answer.note,
            seconds=answer.seconds,
            uuid=uuid,
            at=answer.at or 0,
        )


class _Merger:
    """Takes files one after another. Sessions are written at once, and `entries` are kept."""

    def __init__(
        self, sessions: Sequence[Session], ledger: Ledger, reviewer: str | None, only: str | None
    ) -> None:
        self._sessions, self._ledger, self._reviewer, self._only = sessions, ledger, reviewer, only
        self.entries: list[Entry] = []
        self.rubrics: list[Rubric] = []

    def take(self, path: Path, returned: ReturnedPack) -> MergedPack:
        manifest, name = returned.manifest, self._reviewer or returned.reviewer
        if not name:
            remedy = f"Say who answered: {self._again(path, 'NAME')}"
            raise InputError("it names no reviewer.", remedy, file=path)
        merged = MergedPack(path, checked_name(name, path), 0, 0, 0, manifest.queue)
        histories: defaultdict[int, list[ReturnedAnswer]] = defaultdict(list)
        for answer in sorted(_with_sound_times(returned), key=lambda answer: answer.at or 0):
            histories[answer.question].append(answer)
        file = _ReturnedFile(returned, merged, _SOURCES[path.suffix.lower()], histories)
        taken = [self._take_rubric(file, index) for index in range(len(manifest.rubrics))]
        if not any(taken):
            raise InputError(f"it has no rubric '{self._only}'.", "Leave out --rubric.", file=path)
        if file.clashes and self._reviewer is None:
            raise InputError(
                f"{plural(file.clashes, 'answer differs', 'answers differ')} from those in "
                f"another copy of {merged.reviewer}'s pack.",
                f"If someone else filled this one in: {self._again(path, 'NAME')}\n"
                f"If it is {merged.reviewer}'s newest: {self._again(path, merged.reviewer)}",
                file=path,
            )
        for session in self._sessions if merged.labelled else ():
            session.db.execute("UPDATE sent_packs SET is_back = 1 WHERE id = ?", [manifest.id])
        return merged

    def _again(self, path: Path, reviewer: str) -> str:
        names = [session.name for session in self._sessions]
        return command_line("merge", *names, path, "--reviewer", reviewer)

    def _take_rubric(self, file: _ReturnedFile, index: int) -> bool:
        """Say whether the rubric was wanted."""
        rubric, merged = file.manifest.rubrics[index], file.merged
        copies = [rubric_by_wording(session, rubric) for session in self._sessions]
        sources = [RubricCards(copy) for copy in copies if copy]
        rubric = sources[0].rubric if sources else rubric
        if self._only not in (None, rubric.id):
            return False
        if self._sessions and not sources:
            raise InputError(
                f"{self._sessions[0].name} has no rubric worded as its '{rubric.id}' is.",
                "Name the session that it was packed from, or none.",
                file=merged.path,
            )
        if sources and sources[0].session_rubric not in active_rubrics(sources[0].session):
            merged.reworded.append(rubric.id)
        self.rubrics.append(rubric)
        by_text = cache(lambda: cards_by_text(sources, rubric.wording_key))
        elsewhere = []
        for number, question in enumerate(file.manifest.questions):
            if question.rubric != index:
                continue
            merged.items += 1
            if history := file.histories.get(number):
                merged.labelled += history[-1].label is not None
                if card := _as_packed(sources, question) or by_text().get(question.text):
                    self._store_in_session(file, card, history)
                else:
                    elsewhere.append(number)
        if elsewhere:
            self._store_in_ledger(file, rubric, elsewhere)
        return True

    def _store_in_session(
        self, file: _ReturnedFile, card: SessionCard, history: list[ReturnedAnswer]
    ) -> None:
        rows = card.source.rows(
            """SELECT answers.label, note, answers.at FROM cards
            JOIN answers ON answers.card = cards.key JOIN labels ON labels.key = event
            WHERE rubric = :rubric AND content_hash = :content_hash AND answers.queue = :queue
            AND answers.reviewer_key = :reviewer AND answers.at >= :since""",
            content_hash=card.content_hash,
            queue=file.manifest.queue,
            reviewer=file.reviewer,
            since=_start_of(file.day),
        )
        earlier = _EarlierAnswer(*rows[0]) if rows else None
        events = [file.event(card, answer) for answer in file.new_answers(history, earlier)]
        added = add_events(card.source.session_rubric, events)
        file.merged.new_events += added
        file.clashes += added > 0 and file.contradicts(history[-1], earlier)

    def _ledger_answers(self, file: _ReturnedFile, rubric: Rubric) -> dict[str, _EarlierAnswer]:
        """By text, with those of the files before this one."""
        saved = [entry for _, entry in self._ledger.of(rubric).entries]
        pending = [entry for entry in self.entries if entry.wording_key == rubric.wording_key]
        return {
            text: _EarlierAnswer(
                None if word == "undone" else word, "", batch.saved_at or _start_of(batch.day)
            )
            for entry in (*saved, *pending)
            for batch in entry.labels
            if (reviewer_key(batch.reviewer), batch.queue) == (file.reviewer, file.manifest.queue)
            and batch.day >= file.day
            for word, texts in batch.texts.items()
            for text in texts
        }

    def _store_in_ledger(self, file: _ReturnedFile, rubric: Rubric, numbers: list[int]) -> None:
        known, merged = self._ledger_answers(file, rubric), file.merged
        batches: dict[tuple[bool, date, float], Labels] = {}
        for number in numbers:
            question, last = file.manifest.questions[number], file.histories[number][-1]
            earlier = known.get(question.text)
            merged.ledger_only += last.label is not None
            if last.label and last.note:
                merged.unsaved_notes.append(UnsavedNote(question.item, last.label, last.note))
            file.clashes += file.contradicts(last, earlier)
            for answer in file.new_answers([last], earlier):
                assert answer.at
                if earlier is None or (earlier.label != answer.label and earlier.at < answer.at):
                    saved_at = max(file.times, default=answer.at)
                    batch = Labels(
                        reviewer=merged.reviewer,
                        queue=file.manifest.queue,
                        blind=answer.blind,
                        day=date.fromtimestamp(answer.at),
                        saved_at=saved_at,
                        texts={},
                    )
                    batch = batches.setdefault((batch.blind, batch.day, saved_at), batch)
                    batch.texts.setdefault(answer.label or "undone", []).append(question.text)
                    merged.new_events += 1
        if batches:
            labels = [*batches.values()]
            self.entries.append(
                Entry(rubric=rubric.id, wording_key=rubric.wording_key, labels=labels)
            )


def _as_packed(sources: Sequence[RubricCards], question: Question) -> SessionCard | None:
    """The card with exactly this content. Another may differ in line ends or Unicode form."""
    cards = (card for source in sources for card in source.with_content(question.content_hash))
    return next(cards, None)


def _with_sound_times(returned: ReturnedPack) -> list[ReturnedAnswer]:
    """If the expert's clock was wrong, their answers are moved to the day of packing."""
    made_at, times = (
        returned.manifest.made_at,
        [answer.at for answer in returned.answers if answer.at],
    )
    earliest, latest = made_at - _CLOCK_SLACK_SECONDS, time.time() + _CLOCK_SLACK_SECONDS
    if all(earliest <= at <= latest for at in times):
        return returned.answers
    ranks = {at: rank for rank, at in enumerate(sorted(times), start=1)}
    return [
        replace(answer, at=made_at + ranks[answer.at] * _TICK_SECONDS) if answer.at else answer
        for answer in returned.answers
    ]


def _start_of(day: date) -> float:
    return datetime(day.year, day.month, day.day).timestamp()
