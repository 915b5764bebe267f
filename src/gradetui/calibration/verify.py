"""`verify`, and the gate's same question: does this judge's certificate count today?"""

from collections.abc import Sequence
from pathlib import Path

import click
from msgspec import Struct

from gradetui.calibration.report import span, subject
from gradetui.errors import Exit
from gradetui.judging.source_files import ChangedFile, changed_judge, judge_in_file, rubric_in_file
from gradetui.ledger.evidence import Ledger, RubricLedger
from gradetui.ledger.files import LEDGER, read_ledger, with_record
from gradetui.ledger.record import (
    DamagedRecord,
    JudgeFacts,
    Record,
    edits,
    find_record,
    read_checked,
)
from gradetui.ledger.standing import Standing, standing
from gradetui.model.project import calibrations_folder, find_project, relative
from gradetui.model.rubric import Rubric
from gradetui.model.text import command_line, share
from gradetui.model.verdicts import Judge
from gradetui.store.rubrics import SourceKind
from gradetui.store.session import Session
from gradetui.ui.options import FILE, json_option
from gradetui.ui.output import CommandResult
from gradetui.ui.terminal import Line, paragraph, styled

_ANOTHER_RUBRIC = "another rubric: the question, guidance or shown fields differ"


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
    current = standing(evidence, facts)
    result = Verification([*current.reasons], current.warnings, current)
    if facts.fingerprint not in evidence.decisions:
        result.reasons = _what_changed(evidence, facts) or result.reasons
    elif found := find_record(ledger.folder, rubric, facts):
        result.path, result.checksum = found[0], found[1].checksum
    if not from_file and (changed := _changed_judge(evidence, facts, rubric, sessions)):
        result.reasons.append(changed.reason)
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
    as_recorded = ledger.of(record.as_rubric())
    today = _rubric_today(as_recorded, record, rubric)
    is_reworded = today is not None and today.wording_key != record.rubric.wording_key
    same_wording = None if is_reworded else today
    evidence = ledger.of(same_wording) if same_wording else as_recorded
    current = standing(evidence, record.judge, knows_examples=same_wording is not None)
    result = Verification(
        [*current.reasons], current.warnings, current, path, record.checksum, record
    )
    if result.valid and record.outcome != "certified":
        result.reasons.append(f"It says {record.outcome}, and a later decision has replaced it.")
    if is_reworded:
        result.reasons.append(f"It is for {_ANOTHER_RUBRIC}.")
    if judge:
        asked = judge_in_file(Path(judge), record.judge, today)
        reason = f"It is for another judge: {record.judge.differences(asked)} changed."
        is_same = asked.fingerprint == record.judge.fingerprint
        changed = None if is_same else ChangedFile(Path(judge), reason)
    else:
        changed = _changed_judge(evidence, record.judge, today, [])
    if changed:
        result.reasons.append(changed.reason)
        result.judge_file = changed.path
    return result


def _rubric_today(evidence: RubricLedger, record: Record, file: str | Path | None) -> Rubric | None:
    if file:
        from gradetui.model.rubric_file import read_rubric  # loads YAML

        return read_rubric(file)
    recorded = recorded_file(evidence, record.judge, "rubric")
    in_file = rubric_in_file(record.rubric.id, [], [evidence.ledger.folder.parent], recorded)
    return in_file[1] if in_file else None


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
        return [f"Its certificate is for {_ANOTHER_RUBRIC}."]
    changes = namesakes[-1].judge.differences(judge)
    return [f"Its certificate is for another judge: {changes} changed."]


def _changed_judge(
    evidence: RubricLedger, judge: JudgeFacts, rubric: Rubric | None, sessions: Sequence[Session]
) -> ChangedFile | None:
    recorded = recorded_file(evidence, judge, "judge")
    return changed_judge(judge, rubric, sessions, [evidence.ledger.folder.parent], recorded)


def recorded_file(evidence: RubricLedger, judge: JudgeFacts, kind: SourceKind) -> Path | None:
    """The rubric's or the judge's file, as it was when the judge was last decided on."""
    decisions = evidence.decisions.get(judge.fingerprint)
    path = decisions[-1].decision.files.get(kind) if decisions else None
    return relative(evidence.ledger.folder.parent / path) if path else None


@click.command("verify")
@click.argument("record", type=FILE)
@click.option("--rubric", metavar="R.yaml", help="The rubric that it must be for.")
@click.option("--judge", metavar="J.yaml", help="The judge that it must be for.")
@json_option
def verify_command(
    record: Path, rubric: str | None, judge: str | None, as_json: bool
) -> CommandResult:
    """Check a record: is it a certificate that counts today?

    It is held to the ledger, and to the project's rubric and judge files.
    Exits 0 if it is, and 1 if it is not.

    \b
    Example:
      gradetui verify calibrations/grounded.opus.json --judge judges/opus.yaml
    """
    result = verify(record, rubric=rubric, judge=judge)
    expires_at = result.standing and result.standing.expires_at
    summary = {
        "valid": result.valid,
        "reasons": result.reasons,
        "warnings": result.warnings,
        "path": str(record),
        "expires_at": expires_at or (result.record and result.record.expires_at),
    }
    code = Exit.DONE if result.valid else Exit.FAILED
    return CommandResult(summary, _verification_lines(result), _after_verify(result), as_json, code)


def _after_verify(result: Verification) -> str:
    """`verify` opens no session, so it sends the lead to the one that the judge was decided on."""
    if result.valid and not result.warnings:
        return command_line("gate", relative(find_project(result.path) / "criteria.yaml"), "RUN")
    decision = result.standing and result.standing.decision
    sessions = decision.sessions if decision else []
    session = next((ref.name for ref in sessions if ref.name), "SESSION")
    if result.judge_file:
        return command_line("judge", session, "--judge", result.judge_file, "--labelled")
    return command_line("status" if result.standing else "calibrate", session)


def _verification_lines(result: Verification) -> list[Line]:
    record, current = result.record, result.standing
    badge = styled("✓ VALID", "good") if result.valid else styled("✗ NOT VALID", "bad")
    lines: list[Line] = [[badge, "  ", subject(record) if record else str(result.path)]]
    if result.valid and current and record and record.counts and record.metrics:
        lines += paragraph(
            f"It agreed with people on {share(record.counts.agree, record.counts.n)} labels, with "
            f"a 95% interval of {span(record.metrics.interval)}. "
            f"The certificate expires on {current.expires_at:%Y-%m-%d}."
        )
    return lines + [line for said in result.reasons + result.warnings for line in paragraph(said)]
