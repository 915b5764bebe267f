from pathlib import Path

import click

from gradetui.cli.options import (
    OUT,
    json_option,
    judge_name_option,
    rubric_id_option,
    sessions_argument,
)
from gradetui.cli.output import finish
from gradetui.errors import Exit, InputError
from gradetui.reports.calibration import record_lines
from gradetui.reports.terminal import Line, paragraph
from gradetui.workflows.calibrating.calibrate import Calibration, calibrate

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
def command(
    sessions: tuple[str, ...],
    rubric: str | None,
    judge: str | None,
    out: Path | None,
    by: str | None,
    practice: bool,
    as_json: bool,
) -> None:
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
        from gradetui.cli.practice import show_practice  # loads all of `review`

        show_practice(sessions, rubric, judge, as_json)
        return
    result = calibrate(*sessions, rubric=rubric, judge=judge, out=out, by=by)
    lines = [] if as_json else calibration_lines(result)
    finish(result.record, lines, str(result.next), as_json, _EXITS[result.record.outcome])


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
