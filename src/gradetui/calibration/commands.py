"""The `calibrate` command."""

from pathlib import Path

import click

from gradetui.calibration.calibrate import Calibration, calibrate_each, judged_rubrics
from gradetui.calibration.report import record_lines
from gradetui.calibration.withdraw import Withdrawn, withdraw
from gradetui.errors import Exit, InputError
from gradetui.ledger.sessions import open_sessions
from gradetui.model.text import plural
from gradetui.store.rubrics import pick_rubric
from gradetui.ui.options import (
    OUT,
    json_option,
    judge_name_option,
    rubric_id_option,
    sessions_argument,
)
from gradetui.ui.output import CommandResult, SessionNext
from gradetui.ui.terminal import Line, paragraph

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
    lines = [line for each in results for line in ["", *_calibration_lines(each)]]
    step = SessionNext(sessions[0], sessions[1:], rubric=worst.rubric.id, judge=worst.judge.name)
    data = records if len(records) > 1 else worst
    return CommandResult(data, lines[1:], step, as_json, _EXITS[worst.outcome])


def _calibration_lines(result: Calibration) -> list[Line]:
    lines = record_lines(result.record, result.ceiling)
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
