"""Holding a certificate to the labels that it does not rest on, wherever the project has them."""

from collections.abc import Iterable, Sequence

from gradetui.calibration.judge_history import JudgeHistory
from gradetui.calibration.overruling import Objection, overruled
from gradetui.calibration.record import Record
from gradetui.rubric import Globs
from gradetui.store.labelled_cards import last_label
from gradetui.store.rubrics import rubric_by_wording
from gradetui.store.session import Session
from gradetui.store.verdicts import all_judges
from gradetui.workflows.pooling import PooledSession, gather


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
        stored = rubric_by_wording(session, record.rubric)
        if not (stored and last) or (session.settings.uuid, last) in seen:
            continue
        judge = all_judges(session, stored).get(record.judge.fingerprint)
        if judge and applies_to in (None, stored.rubric.applies_to):
            sources.append(PooledSession(session, stored, judge))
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
