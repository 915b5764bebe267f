"""Whether a judge counts today."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Literal

from msgspec import Struct

from gradetui.errors import GradetuiError
from gradetui.judging.source_files import changed_judge, rubric_in_file
from gradetui.ledger.certify import (
    edits,
    judge_differences,
    out_of_date,
    rubric_mismatches,
    shortfalls,
)
from gradetui.ledger.history import JudgeHistory
from gradetui.ledger.overruling import Objection, overruled
from gradetui.ledger.pooling import PooledSession, gather, last_label
from gradetui.ledger.project_history import OTHERS_LOCK_WAIT, ProjectHistory
from gradetui.ledger.record import JudgeFacts, Record
from gradetui.ledger.record_file import FiledRecord
from gradetui.ledger.spot_checks import SpotCheck, SpotCheckTally, run_hash
from gradetui.ledger.summary import State
from gradetui.model.items import Item
from gradetui.model.project import relative
from gradetui.model.rubric import Globs, Rubric, matches
from gradetui.model.verdicts import Judge
from gradetui.store.connect import open_session, peek_session
from gradetui.store.rubrics import rubric_by_wording
from gradetui.store.session import Session, session_name
from gradetui.store.verdicts import all_judges

# Holding a certificate to the labels that it does not rest on, wherever the project has them.


def labelled_sources(
    record: Record, sessions: Iterable[Session], applies_to: Globs | None = None
) -> list[PooledSession]:
    """The sessions with verdicts of the record's judge, and labels that the record has not seen.

    With `applies_to`, only those whose copy of the rubric has that one.
    """
    seen = {(file.uuid, file.last_label) for file in record.session_files}
    sources = []
    for session in sessions:
        last = last_label(session)
        session_rubric = rubric_by_wording(session, record.rubric)
        if not (session_rubric and last) or (session.settings.uuid, last) in seen:
            continue
        judge = all_judges(session_rubric).get(record.judge.fingerprint)
        if judge and applies_to in (None, session_rubric.rubric.applies_to):
            sources.append(PooledSession(session, session_rubric, judge))
    return sources


def first_objection(
    record: Record,
    history: JudgeHistory,
    own: Sequence[PooledSession],
    in_hand: Sequence[PooledSession],
    others: Sequence[PooledSession],
    *,
    is_new: bool = False,
) -> tuple[Objection, list[str]] | None:
    """What the labels have against a certificate, and the names of the sessions that hold them.

    They are tested together and session by session, so that good weeks cannot hide a bad one.
    """
    further = [*in_hand, *others]
    groups = [own, *([one] for one in further)]
    if further and len(own) + len(further) > 1:
        groups.append([*own, *further])
    for group in groups:
        is_whole = len(group) == len(own) + len(further)
        objection = overruled(record, gather(group), history, is_new=is_new and is_whole)
        # Another run's mix of verdicts does not show how this record's labels were picked.
        if objection and not (objection.remedy == "label" and any(s in others for s in group)):
            return objection, [source.session.name for source in group if source.session.path]
    return None


# Does this judge count today? `status`, `review`, `verify` and `gate` all ask here.

EXPIRY_WARNING = timedelta(days=14)
Remedy = Literal["calibrate", "judge", "label", "resolve", "revise", "update rubric"]


class Verification(Struct):
    reasons: list[str]  # why it does not count
    warnings: list[str] = []
    path: Path | None = None
    record: Record | None = None
    spot_checks: SpotCheckTally | None = None
    state: State = "insufficient"
    remedy: Remedy = "calibrate"
    sessions: list[str] = []  # the names of those to calibrate on, as far as they are here
    judge_file: Path | None = None  # where it has changed
    overruled: bool = False  # by labels that the record does not rest on
    applies_to: Globs = {}  # of the rubric that the certificate was earned under

    @property
    def valid(self) -> bool:
        return not self.reasons

    def __bool__(self) -> bool:
        return self.valid

    @property
    def discredited(self) -> bool:
        """Whether something speaks against the judge, rather than too little for it."""
        return self.state in ("rejected", "revoked") or self.overruled or bool(self.judge_file)

    def covers(self, item: Item) -> bool:
        """Whether the judge was measured on items like this one."""
        return matches(item, self.applies_to)

    def accepts_model(self, answered_by: str | None) -> bool:
        """Whether a verdict came from the model that was measured, as far as either is known."""
        measured = self.record and self.record.answered_by
        return not (measured and answered_by) or answered_by == measured


class Certificates:
    """A project's records. The labels in `sessions` and in its own can overrule them."""

    def __init__(
        self, folder: Path, sessions: Sequence[Session] = (), ignoring: Sequence[Session] = ()
    ) -> None:
        self.folder, self._ignored = folder, ignoring
        self.history = ProjectHistory(folder, sessions)

    def check(self, rubric: Rubric, judge: Judge, *, from_file: bool = False) -> Verification:
        """`from_file` says that the judge was just read from its file, which cannot then differ."""
        facts, wording_key = JudgeFacts.of(judge), rubric.wording_key
        exact, named = [], []
        for filed in self.history.filed:
            record = filed.record
            if record.judge.fingerprint == facts.fingerprint and record.identity[0] == wording_key:
                exact.append(filed)
            elif (record.rubric.id, record.judge.name) == (rubric.id, judge.name):
                named.append(filed)
        if exact:
            return self.check_record(max(exact, key=_recency), rubric, facts, from_file=from_file)
        history = JudgeHistory(self.history.of(rubric), facts)
        missing = f"There is no record of judge '{judge.name}' on '{rubric.id}' in {self.folder}/."
        # A record of the same names can say what has changed since.
        nearest = max(named, key=_recency, default=None)
        reasons = _mismatches(nearest.record, rubric, facts) if nearest else [missing]
        result = Verification(reasons + self._unreadable(), state="undecided")
        if not (_note_bad_news(result, history) or from_file):
            self._note_changed_judge(result, facts, rubric, self.history.sessions)
        return result

    def check_record(
        self,
        filed: FiledRecord,
        rubric: Rubric | None,
        judge: JudgeFacts,
        *,
        from_file: bool = False,
    ) -> Verification:
        """Without a rubric, the record is held to the one that it describes."""
        record = filed.record
        history = JudgeHistory(self.history.of(record.as_rubric()), record.judge)
        result = Verification(edits(record, filed.intact), path=filed.path, record=record)
        result.sessions = [session_name(self.folder.parent / f.path) for f in record.session_files]
        if result.reasons or _note_bad_news(result, history):
            return result
        result.reasons += self._unreadable() + _mismatches(record, rubric, judge)
        if judge.fingerprint != record.judge.fingerprint:
            result.remedy = "judge"
        elif rubric and rubric_mismatches(record, rubric):
            result.remedy = "update rubric"
        elif stale := out_of_date(record, history.now):
            result.reasons += stale
            result.remedy = "judge"
        elif lacking := shortfalls(record, history):
            result.reasons += lacking
            result.remedy = "calibrate" if record.sample.relabelled else "label"
        with ExitStack() as stack:
            own = list(self._own_sessions(history, stack, result))
            result.sessions = list(dict.fromkeys(one.name for one in own)) or result.sessions
            result.applies_to = _applies_to(record, own)
            sessions = list(dict.fromkeys([*self.history.sessions, *own]))
            if not from_file:
                self._note_changed_judge(result, judge, rubric, sessions)
            if result.valid:
                self._note_objections(result, record, history, own, since=record.created_at)
        if result.valid:
            result.state = "certified"
            if record.expires_at - history.now <= EXPIRY_WARNING:
                result.warnings.append(
                    f"The certificate of '{record.judge.name}' expires on "
                    f"{record.expires_at:%Y-%m-%d}. Renewing takes new verdicts, and no new labels."
                )
        return result

    def objections(self, record: Record, history: JudgeHistory) -> Verification:
        """What the labels in the project's other sessions have against a new certificate."""
        result = Verification([], applies_to=record.rubric.applies_to or {})
        with ExitStack() as stack:
            own = list(self._own_sessions(history, stack, result))
            self._note_objections(result, record, history, own, since=None)
        return result

    def rubric_today(self, record: Record) -> Rubric | None:
        """The record's rubric as its file has it, or else as its session does."""
        history = JudgeHistory(self.history.of(record.as_rubric()), record.judge)
        with ExitStack() as stack:
            own = list(self._own_sessions(history, stack, Verification([])))
            if found := rubric_in_file(record.rubric.id, own, self.history.projects):
                return found[1]
            copies = filter(None, (rubric_by_wording(one, record.rubric) for one in own))
            return next((session_rubric.rubric for session_rubric in copies), None)

    def spot_check_of(
        self, rubric: Rubric, judge: Judge, content_hashes: Iterable[str]
    ) -> SpotCheck | None:
        """This judge's spot check on the run that has these content hashes under the rubric."""
        run, checks = (
            run_hash(content_hashes),
            self.history.of(rubric).spot_checks_of(judge.fingerprint),
        )
        return next((check for check in checks if check.run == run), None)

    def _note_objections(
        self,
        result: Verification,
        record: Record,
        history: JudgeHistory,
        own: Sequence[Session],
        since: datetime | None,
    ) -> None:
        """Add to `result` what the project's labels have against the record.

        Sessions unchanged `since` it was decided are skipped. `calibrate` gives None, to read all.
        """
        in_hand = [session for session in self.history.sessions if session not in own]
        was_certified = history.latest is not None and history.latest.outcome == "certified"
        with ExitStack() as stack:
            others = []
            for path in self.history.other_sessions([*own, *self._ignored], since):
                with ExitStack() as opened:
                    try:
                        session = opened.enter_context(open_session(path, OTHERS_LOCK_WAIT))
                    except GradetuiError as error:
                        result.reasons.append(_may_overrule(path, error))
                        continue
                    if sources := labelled_sources(record, [session], result.applies_to):
                        others += sources
                        stack.push(opened.pop_all())
            ours, theirs = labelled_sources(record, own), labelled_sources(record, in_hand)
            is_new = since is None and not was_certified
            found = first_objection(record, history, ours, theirs, others, is_new=is_new)
        if found:
            objection, names = found
            result.reasons.append(objection.reason)
            result.remedy, result.overruled = objection.remedy, objection.remedy == "calibrate"
            result.sessions = list(dict.fromkeys([*names, *result.sessions]))

    def _note_changed_judge(
        self,
        result: Verification,
        judge: JudgeFacts,
        rubric: Rubric | None,
        sessions: list[Session],
    ) -> None:
        if changed := changed_judge(judge, rubric, sessions, self.history.projects):
            result.reasons.append(changed.reason)
            result.remedy, result.judge_file = "judge", changed.path

    def _unreadable(self) -> list[str]:
        return [
            f"{error.file} may hide a rejection: {error.cause} {error.remedy}"
            for error in self.history.damaged
        ]

    @cached_property
    def _session_uuids(self) -> dict[Path, str | None]:
        return {path: peek_session(path) for path in self.history.session_files()}

    def _own_sessions(
        self, history: JudgeHistory, stack: ExitStack, result: Verification
    ) -> Iterator[Session]:
        """The sessions that the judge was decided on, wherever they now lie in the project.

        Earlier decisions count too, or calibrating on a new session would shed bad news.
        """
        records = [one for one in history.records if one.expires_at > history.now]
        records = records or history.records[-1:]
        uuids = {uuid for record in records for uuid in record.sessions}
        yield from (one for one in self.history.sessions if one.settings.uuid in uuids)
        noted = {file.path for record in records for file in record.session_files}
        paths = {relative(project / path) for project in self.history.projects for path in noted}
        paths |= {path for path, uuid in self._session_uuids.items() if uuid in uuids}
        for path in sorted(paths):
            if path.is_file() and not self.history.has_open(path):
                try:
                    session = stack.enter_context(open_session(path))
                except GradetuiError as error:
                    result.reasons.append(_may_overrule(path, error))
                    continue
                if session.settings.uuid in uuids:
                    yield session


def _may_overrule(path: Path, error: GradetuiError) -> str:
    return f"{path} may hold labels that overrule it: {error.cause} {error.remedy}"


def _recency(filed: FiledRecord) -> tuple[object, ...]:
    """Of two copies of one record, the worse comes last."""
    return filed.record.created_at, filed.record.outcome != "certified", not filed.intact


def _mismatches(record: Record, rubric: Rubric | None, judge: JudgeFacts) -> list[str]:
    found = rubric_mismatches(record, rubric) if rubric else []
    if judge.fingerprint != record.judge.fingerprint:
        found.append(f"It is for another judge: {judge_differences(record.judge, judge)} changed.")
    return found


def _note_bad_news(result: Verification, history: JudgeHistory) -> bool:
    """Note a revocation, or a last decision that is no certificate, wherever it was filed."""
    result.spot_checks = history.of_rubric.spot_check_tally(history.judge.fingerprint)
    last = result.record
    if last is None or (
        last.outcome == "certified"
        and history.latest
        and history.latest.created_at > last.created_at
    ):
        last = history.latest
    if result.spot_checks.revoked:
        result.reasons = [result.spot_checks.revoked]
        result.state, result.remedy = "revoked", "revise"
    elif last and last.outcome == "rejected":
        result.reasons = [" ".join(["The judge was rejected.", *last.reasons])]
        result.state, result.remedy = "rejected", "revise"
    elif last and last.outcome == "insufficient":
        result.reasons = [" ".join(["The evidence no longer supports it.", *last.reasons])]
        result.state = "insufficient"
    else:
        return False
    result.record = result.record or last
    return True


def _applies_to(record: Record, own: Sequence[Session]) -> Globs:
    """A format 1 record does not say, so its session's copy of the rubric is asked."""
    if record.rubric.applies_to is not None:
        return record.rubric.applies_to
    copies = filter(None, (rubric_by_wording(session, record.rubric) for session in own))
    return next((session_rubric.rubric.applies_to for session_rubric in copies), {})
