"""Noticing that a rubric's or a judge's file has been edited since a session read it."""

from collections.abc import Iterable, Sequence
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from gradetui.errors import InputError
from gradetui.ledger.record import JudgeFacts
from gradetui.model.project import relative
from gradetui.model.rubric import Rubric
from gradetui.model.verdicts import fingerprint_of
from gradetui.store.rubrics import SourceKind, source_file
from gradetui.store.session import Session

_USUAL_FOLDERS: dict[SourceKind, list[str]] = {"rubric": ["rubrics", "."], "judge": ["judges"]}
_what_counts = attrgetter("wording_key", "examples", "applies_to", "calibration")


class ChangedFile(NamedTuple):
    path: Path
    reason: str
    rubric: Rubric | None = None  # what the file now says, if it is a rubric


def find_source(
    kind: SourceKind,
    name: str,
    sessions: Iterable[Session],
    projects: Iterable[Path],
    recorded: Path | None = None,
) -> Path | None:
    """The file that a session noted or the ledger recorded, or else one in its usual folder."""
    noted = [*(source_file(session, kind, name) for session in sessions), recorded]
    usual = [
        relative(project / folder / f"{name}{suffix}")
        for project in projects
        for folder in _USUAL_FOLDERS[kind]
        for suffix in (".yaml", ".yml")
    ]
    return next((path for path in [*noted, *usual] if path and path.is_file()), None)


def rubric_in_file(
    id: str, sessions: Sequence[Session], projects: Iterable[Path], recorded: Path | None = None
) -> tuple[Path, Rubric] | None:
    """The rubric of this id as its file has it today. The file may now hold another rubric."""
    if (path := find_source("rubric", id, sessions, projects, recorded)) is None:
        return None
    from gradetui.model.rubric_file import read_rubric  # loads YAML

    try:
        rubric = read_rubric(path)
    except InputError:
        is_noted = path == recorded or any(source_file(s, "rubric", id) for s in sessions)
        if is_noted or path.parent.name == "rubrics":
            raise
        return None  # a file that only shares its name
    return (path, rubric) if rubric.id == id else None


def changed_rubric(session: Session, rubric: Rubric) -> ChangedFile | None:
    if in_file := rubric_in_file(rubric.id, [session], [session.project]):
        path, today = in_file
        if _what_counts(today) != _what_counts(rubric):
            return ChangedFile(path, f"{path} has changed since {session.name} read it.", today)
    return None


def changed_judge(
    judge: JudgeFacts,
    rubric: Rubric | None,
    sessions: Sequence[Session],
    projects: Iterable[Path],
    recorded: Path | None = None,
) -> ChangedFile | None:
    if judge.kind not in ("llm", "python"):
        return None
    if (path := find_source("judge", judge.name, sessions, projects, recorded)) is None:
        return None
    today = judge_in_file(path, judge, rubric)
    if today.name != judge.name or today.fingerprint == judge.fingerprint:
        return None
    reason = f"{path} is no longer the judge that gave these verdicts: "
    return ChangedFile(path, f"{reason}{judge.differences(today)} changed.")


def judge_in_file(path: Path, recorded: JudgeFacts, rubric: Rubric | None) -> JudgeFacts:
    """Examples come from the rubric, so without one they are taken as recorded."""
    from gradetui.judging.judge_file import read_judge  # loads YAML

    judge = JudgeFacts.of(read_judge(path).identity(rubric or Rubric(id="any", question="Any?")))
    if rubric is None and "examples" in judge.parts.keys() & recorded.parts.keys():
        judge.parts["examples"] = recorded.parts["examples"]
        judge.fingerprint = fingerprint_of(judge.kind, judge.model, judge.parts)
    return judge
