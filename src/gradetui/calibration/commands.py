"""The `calibrate` and `verify` commands."""

from pathlib import Path

import click

from gradetui.calibration.calibrate import Calibration, calibrate
from gradetui.calibration.certificates import Verification
from gradetui.calibration.next_step import after_verification
from gradetui.calibration.report import record_lines, span, subject
from gradetui.calibration.verify import verify
from gradetui.errors import Exit, InputError
from gradetui.model.text import share
from gradetui.ui.options import (
    FILE,
    OUT,
    json_option,
    judge_name_option,
    rubric_id_option,
    sessions_argument,
)
from gradetui.ui.output import CommandResult
from gradetui.ui.terminal import Line, paragraph, styled

_EXITS = {"certified": Exit.DONE, "rejected": Exit.FAILED, "insufficient": Exit.NOT_KNOWN}


@click.command("calibrate")
@sessions_argument
@rubric_id_option
@judge_name_option
@click.option("--out", type=OUT, help="Write a copy of the record here too.")
@click.option("--by", metavar="NAME", help="Who ran this, for the record.")
@click.option(
    "--practice", is_flag=True, help="Score it on the opened labels only, and write no record."
)
@json_option
def calibrate_command(
    sessions: tuple[str, ...],
    rubric: str | None,
    judge: str | None,
    out: Path | None,
    by: str | None,
    practice: bool,
    as_json: bool,
) -> CommandResult:
    """Certify or reject a judge on people's labels, and write the record.

    Several sessions pool their labels. Exits 0 if certified, 1 if rejected, and 3 if the
    evidence is insufficient. Practice decides nothing: it exits 0, or 3 with nothing to score.

    \b
    Example:
      gradetui calibrate week-1 --judge opus --by "Operations lead"
    """
    if practice:
        if out or by:
            raise InputError("practice writes no record.", "Leave out --out and --by.")
        from gradetui.review.practice import show_practice  # loads all of `review`

        return show_practice(sessions, rubric, judge, as_json)
    result = calibrate(*sessions, rubric=rubric, judge=judge, out=out, by=by)
    lines = [] if as_json else calibration_lines(result)
    return CommandResult(
        result.record, lines, str(result.next), as_json, _EXITS[result.record.outcome]
    )


def calibration_lines(result: Calibration) -> list[Line]:
    lines = record_lines(result.record)
    if result.next.step == "revise" and result.record.outcome == "insufficient":
        lines = [lines[0], *paragraph(result.next.why)]  # more labels would not help
    if result.path and result.record.outcome == "insufficient":
        lines.append(f"  Record    The certificate in {result.path} no longer counts.")
    elif result.path:
        lines.append(f"  Record    {result.path}")
    if result.set_aside:
        lines.append(f"  Moved     The earlier revision's record, to {result.set_aside}")
    return lines


@click.command("verify")
@click.argument("record", type=FILE)
@click.option("--rubric", metavar="R.yaml", help="The rubric that it must be for.")
@click.option("--judge", metavar="J.yaml", help="The judge that it must be for.")
@json_option
def verify_command(
    record: Path, rubric: str | None, judge: str | None, as_json: bool
) -> CommandResult:
    """Recompute a record: is it a certificate that counts today?

    It is held to the project's rubric and judge files, spot checks and later labels.
    Exits 0 if it is, and 1 if it is not.

    \b
    Example:
      gradetui verify calibrations/grounded.opus.json --judge judges/opus.yaml
    """
    result = verify(record, rubric=rubric, judge=judge)
    found = result.record
    summary = {
        "valid": result.valid,
        "reasons": result.reasons,
        "warnings": result.warnings,
        "path": str(record),
        "expires_at": found and found.expires_at,
    }
    step = str(after_verification(result, rubric, judge))
    code = Exit.DONE if result.valid else Exit.FAILED
    return CommandResult(summary, _verification_lines(result), step, as_json, code)


def _verification_lines(result: Verification) -> list[Line]:
    record = result.record
    badge = styled("✓ VALID", "good") if result.valid else styled("✗ NOT VALID", "bad")
    lines: list[Line] = [[badge, "  ", subject(record) if record else str(result.path)]]
    sentences = result.reasons + result.warnings
    if result.valid and record and record.counts and record.metrics:
        sentences[:0] = [
            f"Certified at {share(record.counts.agree, record.counts.n)}, 95% interval "
            f"{span(record.metrics.interval)}, until {record.expires_at:%Y-%m-%d}."
        ]
    return lines + [line for sentence in sentences for line in paragraph(sentence)]
