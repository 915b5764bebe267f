from pathlib import Path

import click

from gradetui.calibration.spot_checks import SPOT_CHECK_SIZE
from gradetui.cli.options import (
    OUT,
    json_option,
    judge_name_option,
    rubric_id_option,
    session_argument,
)
from gradetui.cli.output import finish
from gradetui.cli.pack import packed_lines
from gradetui.cli.screens import require_terminal, reviewer_option
from gradetui.errors import Exit, InputError
from gradetui.reports.terminal import Line, paragraph, styled
from gradetui.store.sent_sheets import SpotCheckAsked
from gradetui.text import command_line, plural, share
from gradetui.workflows.calibrating.spot_check import SpotChecking, SpotCheckResult
from gradetui.workflows.labelling.grading import chosen_grading, open_for_grading
from gradetui.workflows.labelling.packing import pack_spot_check
from gradetui.workflows.steps import gate_words


@click.command("spot-check")
@session_argument
@reviewer_option
@rubric_id_option
@judge_name_option
@click.option(
    "--count",
    type=click.IntRange(min=SPOT_CHECK_SIZE),
    default=SPOT_CHECK_SIZE,
    show_default=True,
    help="How many outputs to grade.",
)
@click.option(
    "--out", type=OUT, metavar="FILE.xlsx", help="Send it out in a workbook, for `merge`."
)
@json_option
def command(
    session: str,
    reviewer: str | None,
    rubric: str | None,
    judge: str | None,
    count: int,
    out: Path | None,
    as_json: bool,
) -> None:
    """Grade a few random judged outputs of this run, blind.

    Results go under calibrations/spot-checks/ and add up across runs. The certificate stops
    counting once they show that agreement has fallen under the bar. Exits 1 if it has, and 3 if
    you leave before the end.

    \b
    Example:
      gradetui spot-check week-7 --reviewer Ana
      gradetui spot-check week-7 --reviewer Ana --out ana.xlsx
    """
    with open_for_grading(session) as opened:
        checking = SpotChecking(opened, rubric, judge, count)
        while content_hashes := checking.to_grade():
            if out:
                if reviewer is None:
                    raise InputError("a workbook is for one person.", "Add --reviewer NAME.")
                asked = SpotCheckAsked(judge, count)
                packed = pack_spot_check(
                    opened, checking.stored, content_hashes, asked, reviewer, out
                )
                step = f"when it is back, {command_line('merge', session, out)}"
                finish(packed, packed_lines(packed), step, as_json)
            grading = chosen_grading(
                opened, checking.stored, content_hashes, "spot-check", reviewer
            )
            require_terminal("Or add --out FILE.xlsx, to send it out in a workbook.")
            from gradetui.tui.grading import run_grading

            summary = run_grading(grading)
            reviewer = summary.reviewer
            if checking.to_grade() == content_hashes or summary.left:
                words = spot_check_options(rubric, judge, count)
                if reviewer:
                    words = ["--reviewer", reviewer, *words]
                lines = ["The spot check is not finished. Your answers so far are saved."]
                again = command_line("spot-check", session, *words)
                finish({"finished": False}, lines, again, as_json, Exit.NOT_KNOWN)
        result = checking.conclude()
        revoked = result.tally.revoked
        step = command_line("label", session) if revoked else command_line(*gate_words(opened))
    finish(result, _lines(result), step, as_json, Exit.FAILED if revoked else Exit.DONE)


def spot_check_options(rubric: str | None, judge: str | None, count: int) -> list[str]:
    """The options that ask for the same spot check again."""
    chosen = {"--rubric": rubric, "--judge": judge, "--count": count > SPOT_CHECK_SIZE and count}
    return [word for name, value in chosen.items() if value for word in (name, str(value))]


def _lines(result: SpotCheckResult) -> list[Line]:
    check, so_far = result.check, result.tally
    badge = (
        styled("✗ NO LONGER COUNTS", "bad") if so_far.revoked else styled("✓ STILL COUNTS", "good")
    )
    agree = sum(row.human == row.judge for row in check.evidence)
    return [
        [badge, f"  The certificate of {check.judge} on {check.rubric}"],
        *paragraph(so_far.revoked or "Nothing shows that its agreement has fallen."),
        "",
        f"  This run  {share(agree, len(check.evidence))}",
        f"  In all    {share(so_far.agree, so_far.n)} in {plural(so_far.checks, 'spot check')}",
        f"  Result    {result.path}",
    ]
