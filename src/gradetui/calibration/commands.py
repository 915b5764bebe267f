"""The `calibrate` and `verify` commands."""

from pathlib import Path

import click

from gradetui.calibration.calibrate import Calibration, calibrate_each, judged_rubrics
from gradetui.calibration.report import record_lines, span, subject
from gradetui.calibration.verify import Verification, verify
from gradetui.calibration.withdraw import Withdrawn, withdraw
from gradetui.errors import Exit, InputError
from gradetui.ledger.sessions import open_sessions
from gradetui.model.project import find_project, relative
from gradetui.model.text import command_line, plural, share
from gradetui.store.rubrics import pick_rubric
from gradetui.ui.options import (
    FILE,
    OUT,
    json_option,
    judge_name_option,
    rubric_id_option,
    sessions_argument,
)
from gradetui.ui.output import CommandResult, SessionNext
from gradetui.ui.terminal import Line, paragraph, styled

# The worst comes first.
_EXITS = {"rejected": Exit.FAILED, "insufficient": Exit.NOT_KNOWN, "certified": Exit.DONE}


@click.command("calibrate")
@sessions_argument
@rubric_id_option
@judge_name_option
@click.option("--out", type=OUT, help="Write a copy of the record here too.")
@click.option("--by", metavar="NAME", help="Who ran this, for the record.")
@click.option(
    "--practice", is_flag=True, help="Score it on the opened labels only, and write no record."
)
@click.option(
    "--withdraw",
    "withdrawn",
    metavar="REVIEWER",
    help="Take back all that this reviewer gave in the session, and decide nothing.",
)
@click.option("--reason", help="Why they are withdrawn, for the record.")
@json_option
def calibrate_command(
    sessions: tuple[str, ...],
    rubric: str | None,
    judge: str | None,
    out: Path | None,
    by: str | None,
    practice: bool,
    withdrawn: str | None,
    reason: str | None,
    as_json: bool,
) -> CommandResult:
    """Certify or reject a judge on people's labels, and write the record.

    All of the project's labels count, and in the sessions named each needs a verdict. Exits 0 if
    certified, 1 if rejected, and 3 if the evidence is insufficient. It covers each rubric that the
    judge has judged. Practice decides nothing: it exits 0, or 3 with nothing to score.

    \b
    Example:
      gradetui calibrate week-1 --judge opus --by "Operations lead"
    """
    if withdrawn is not None or reason is not None:
        if withdrawn is None or len(sessions) > 1 or judge or out or practice:
            usage = "gradetui calibrate SESSION --withdraw REVIEWER --reason TEXT"
            raise InputError("a withdrawal takes one session, a reviewer and a reason.", usage)
        taken = withdraw(sessions[0], withdrawn, reason or "", rubric, by)
        return CommandResult(taken, _withdrawal_lines(taken), SessionNext(sessions[0]), as_json)
    if practice:
        if out or by:
            raise InputError("practice writes no record.", "Leave out --out and --by.")
        from gradetui.calibration.practice import practise

        return practise(sessions, rubric, judge, as_json)
    with open_sessions(sessions) as opened:
        rubrics = [pick_rubric(opened[0], rubric)] if rubric else judged_rubrics(opened, judge)
        results = calibrate_each(opened, rubrics, judge, out, by)
    records = [result.record for result in results]
    worst = min(records, key=lambda record: list(_EXITS).index(record.outcome))
    lines = (
        [] if as_json else [line for each in results for line in ["", *_calibration_lines(each)]]
    )
    step = SessionNext(sessions[0], sessions[1:], rubric=worst.rubric.id, judge=worst.judge.name)
    data = records if len(records) > 1 else worst
    return CommandResult(data, lines[1:], step, as_json, _EXITS[worst.outcome])


def _calibration_lines(result: Calibration) -> list[Line]:
    lines = record_lines(result.record, result.revocations, result.ceiling)
    if result.path:
        lines.append(f"  Record    {result.path}")
    if result.set_aside:
        lines.append(f"  Moved     The earlier revision's record, to {result.set_aside}")
    return lines


def _withdrawal_lines(taken: Withdrawn) -> list[Line]:
    counts = ", ".join(f"{plural(n, 'label')} on {rubric}" for rubric, n in taken.labels.items())
    return paragraph(
        f"Withdrew what {taken.reviewer} gave in {taken.session}: {counts}. "
        "The records show it. A rejection that rested on them stands."
    )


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
            f"Certified at {share(record.counts.agree, record.counts.n)}, 95% interval "
            f"{span(record.metrics.interval)}, until {current.expires_at:%Y-%m-%d}."
        )
    return lines + [line for said in result.reasons + result.warnings for line in paragraph(said)]
