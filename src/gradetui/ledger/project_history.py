"""Loading all that a project remembers, from its files and from the sessions in hand."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from gradetui.errors import GradetuiError
from gradetui.ledger.history import HistoryEntries, OpenedLabels, PracticeRun, RubricHistory
from gradetui.ledger.record import ParsedRecord, Record
from gradetui.ledger.record_file import DamagedRecord, FiledRecord, read_folder, read_spot_checks
from gradetui.model.project import CALIBRATIONS, SESSIONS, find_project, projects_around, relative
from gradetui.model.rubric import Rubric
from gradetui.store.connect import open_session, stored_format
from gradetui.store.history_files import (
    attempt_path,
    read_attempts,
    read_entries,
    session_attempts,
    session_entries,
    write_attempt,
    write_entry,
)
from gradetui.store.session import Session

OTHERS_LOCK_WAIT = 5.0  # seconds, for a session that the command did not name
_FILE_TIME_STEP = 2.0  # seconds; some disks keep times no finer


class ProjectHistory:
    """`folder` is the calibrations folder to write to. The projects around it are read too."""

    def __init__(self, folder: Path, sessions: Sequence[Session] = ()) -> None:
        self.folder, self.sessions = folder, list(sessions)
        self.projects = _projects(folder, sessions)
        self.filed: list[FiledRecord] = []  # the records that users see, one for each judge
        self.damaged: list[DamagedRecord] = []
        self._entries = HistoryEntries()
        self._unsaved_attempts: list[tuple[Record, bytes]] = []
        self._unsaved_entries: list[OpenedLabels | PracticeRun] = []
        for calibrations in self._folders():
            self._read_folder(calibrations)
        for session in sessions:
            self.read_session(session)
        for path in self.session_files():
            if stored_format(path) == 1 and not self.has_open(path):
                self._read_other_session(path)

    def of(self, rubric: Rubric) -> RubricHistory:
        return RubricHistory(self._entries, rubric, datetime.now(UTC))

    def session_files(self) -> Iterator[Path]:
        for project in self.projects:
            yield from sorted((project / SESSIONS).rglob("*.db"))

    def has_open(self, path: Path) -> bool:
        return any(one.path and one.path.resolve() == path.resolve() for one in self.sessions)

    def other_sessions(
        self, also_open: Sequence[Session] = (), since: datetime | None = None
    ) -> list[Path]:
        """The project's sessions that are not open, or only those whose files changed `since`."""
        in_use = {one.path.resolve() for one in (*self.sessions, *also_open) if one.path}
        start = since.timestamp() - _FILE_TIME_STEP if since else 0
        return [
            path
            for path in self.session_files()
            if path.is_file()
            and max(path.stat().st_mtime, path.stat().st_ctime) >= start
            and path.resolve() not in in_use
            and stored_format(path)
        ]

    def read_other_sessions(self) -> bool:
        """Whether any remembers what the project's files do not, as when those were deleted."""
        before = len(self._unsaved_attempts), len(self._unsaved_entries)
        for path in self.other_sessions():
            self._read_other_session(path)
        return before != (len(self._unsaved_attempts), len(self._unsaved_entries))

    def _folders(self) -> list[Path]:
        folders = [self.folder]
        for project in self.projects:
            # Release 0.1 wrote the second when it was run from sessions/.
            folders += [project / CALIBRATIONS, project / SESSIONS / CALIBRATIONS]
        return list({folder.resolve(): folder for folder in reversed(folders)}.values())

    def _read_folder(self, folder: Path) -> None:
        filed, damaged = read_folder(folder)
        self.filed += filed
        self.damaged += damaged
        copies = {attempt_path(one.record, folder): one for one in filed if one.intact}
        for parsed in read_attempts(folder, skip=set(copies)):
            self._add_record(parsed)
        for one in filed:
            self._add_record(ParsedRecord(one.record, one.intact))
        for path, one in copies.items():
            if not path.exists():
                self._unsaved_attempts.append((one.record, one.path.read_bytes()))
        entries = read_entries(folder)
        self._entries.opened += entries.opened
        self._entries.practice += entries.practice
        self._entries.spot_checks += read_spot_checks(folder)

    def _add_record(self, parsed: ParsedRecord) -> None:
        """An edited certificate is ignored, while an edited rejection still counts."""
        if parsed.intact or parsed.record.outcome == "rejected":
            self._entries.records.append(parsed.record)

    def read_session(self, session: Session) -> None:
        """Take in what a session remembers and the project does not, as after it was emailed."""
        known = {(one.created_at, one.judge.fingerprint) for one in self._entries.records}
        for parsed, written in session_attempts(session, known):
            self._add_record(parsed)
            self._unsaved_attempts.append((parsed.record, written))
        for entry in session_entries(session, self._entries):
            self._unsaved_entries.append(entry)
            if isinstance(entry, OpenedLabels):
                self._entries.opened.append(entry)
            else:
                self._entries.practice.append(entry)

    def _read_other_session(self, path: Path) -> None:
        try:
            with open_session(path, OTHERS_LOCK_WAIT) as session:
                self.read_session(session)
        except GradetuiError as error:
            error.remedy += (
                " It may hold rejections or opened labels that this project must know of."
                f" If it holds none, move it out of {SESSIONS}/."
            )
            raise

    def save(self) -> None:
        """Write to the project whatever only a session or a replaceable record file holds."""
        while self._unsaved_attempts:
            write_attempt(*self._unsaved_attempts.pop(), self.folder)
        while self._unsaved_entries:
            write_entry(self._unsaved_entries.pop(), self.folder)


def _projects(folder: Path, sessions: Sequence[Session]) -> list[Path]:
    found = [relative(project) for project in projects_around(folder.parent)]
    found += [session.project for session in sessions if session.path]
    return list(dict.fromkeys(found or [find_project()]))
