"""`verify`, and the gate's same question: does this judge's certificate count today?"""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from gradetui.judging.source_files import changed_judge, judge_in_file, rubric_in_file
from gradetui.ledger.evidence import Ledger, RubricLedger
from gradetui.ledger.files import LEDGER, read_ledger, with_record
from gradetui.ledger.record import DamagedRecord, JudgeFacts, Record, edits, read_checked
from gradetui.ledger.record_writer import find_record
from gradetui.ledger.standing import Standing, standing
from gradetui.model.project import calibrations_folder, relative
from gradetui.model.rubric import Rubric
from gradetui.model.verdicts import Judge
from gradetui.store.rubrics import SourceKind
from gradetui.store.session import Session

_ANOTHER_WORDING = "It is for another rubric: the question, guidance or shown fields differ."


class Verification(Struct):
    reasons: list[str]  # why it does not count
    warnings: list[str] = []
    standing: Standing | None = None  # None for a record that cannot be trusted
    path: Path | None = None  # of the record
    checksum: str = ""  # the record's
    record: Record | None = None  # where `verify` read it
    judge_file: Path | None = None  # where it has changed

    @property
    def valid(self) -> bool:
        return not self.reasons

    def __bool__(self) -> bool:
        return self.valid

    def __repr__(self) -> str:
        return f"<Verification: {' '.join(self.reasons) or 'valid'}>"


def check_judge(
    ledger: Ledger,
    rubric: Rubric,
    judge: Judge,
    sessions: Sequence[Session] = (),
    *,
    from_file: bool = False,
) -> Verification:
    """`from_file` says that the judge was just read from its file, which cannot then differ."""
    evidence, facts = ledger.of(rubric), JudgeFacts.of(judge)
    result = _verification(evidence, facts)
    if facts.fingerprint not in evidence.decisions:
        result.reasons = _what_changed(evidence, facts) or result.reasons
    elif found := find_record(ledger.folder, rubric, facts):
        result.path, result.checksum = found[0], found[1].checksum
    if not from_file:
        _note_changed_judge(result, evidence, facts, rubric, sessions)
    return result


def verify(
    path: str | Path, *, rubric: str | Path | None = None, judge: str | Path | None = None
) -> Verification:
    """Hold a record to the ledger, and to these rubric and judge files or else the project's."""
    path = Path(path)
    try:
        record, intact = read_checked(path)
    except DamagedRecord as error:
        return Verification([error.cause[0].upper() + error.cause[1:]], path=path)
    if reasons := edits(record, intact):
        return Verification(reasons, path=path, record=record)
    is_beside = any((path.parent / name).is_dir() for name in (LEDGER, "history", "spot-checks"))
    ledger = with_record(
        read_ledger(path.parent if is_beside else calibrations_folder(path)), record
    )
    project, as_recorded = ledger.folder.parent, ledger.of(record.as_rubric())
    if rubric:
        from gradetui.model.rubric_file import read_rubric  # loads YAML

        today: Rubric | None = read_rubric(rubric)
    else:
        in_file = rubric_in_file(
            record.rubric.id, [], [project], _source_file(as_recorded, record.judge, "rubric")
        )
        today = in_file[1] if in_file else None
    is_reworded = today is not None and today.wording_key != record.rubric.wording_key
    evidence = ledger.of(today) if today and not is_reworded else as_recorded
    result = _verification(
        evidence, record.judge, knows_examples=today is not None and not is_reworded
    )
    result = replace(result, path=path, record=record, checksum=record.checksum)
    if result.valid and record.outcome != "certified":
        result.reasons.append(f"It says {record.outcome}, and a later decision has replaced it.")
    if is_reworded:
        result.reasons.append(_ANOTHER_WORDING)
    if not judge:
        _note_changed_judge(result, evidence, record.judge, today)
    elif (
        asked := judge_in_file(Path(judge), record.judge, today)
    ).fingerprint != record.judge.fingerprint:
        result.reasons.append(_another_judge(record.judge, asked))
        result.judge_file = Path(judge)
    return result


def _verification(
    evidence: RubricLedger, judge: JudgeFacts, knows_examples: bool = True
) -> Verification:
    current = standing(evidence, judge, knows_examples=knows_examples)
    return Verification([*current.reasons], [*current.warnings], current)


def _what_changed(evidence: RubricLedger, judge: JudgeFacts) -> list[str]:
    """A certificate of the same names can say what is no longer as it was."""
    namesakes = [
        decision
        for _, entry in evidence.related_entries
        for decision in entry.decisions
        if decision.judge.name == judge.name and decision.outcome == "certified"
    ]
    if not namesakes:
        return []
    if namesakes[-1].rubric.wording_key != evidence.wording_key:
        return [
            "Its certificate is for another rubric: the question, guidance or shown fields differ."
        ]
    return [
        f"Its certificate is for another judge: {namesakes[-1].judge.differences(judge)} changed."
    ]


def _another_judge(recorded: JudgeFacts, today: JudgeFacts) -> str:
    return f"It is for another judge: {recorded.differences(today)} changed."


def _note_changed_judge(
    result: Verification,
    evidence: RubricLedger,
    judge: JudgeFacts,
    rubric: Rubric | None,
    sessions: Sequence[Session] = (),
) -> None:
    recorded = _source_file(evidence, judge, "judge")
    if changed := changed_judge(judge, rubric, sessions, [evidence.ledger.folder.parent], recorded):
        result.reasons.append(changed.reason)
        result.judge_file = changed.path


def _source_file(evidence: RubricLedger, judge: JudgeFacts, kind: SourceKind) -> Path | None:
    """The rubric's or the judge's file, as it was when the judge was last decided on."""
    decisions = evidence.decisions.get(judge.fingerprint)
    path = decisions[-1].decision.files.get(kind) if decisions else None
    return relative(evidence.ledger.folder.parent / path) if path else None
