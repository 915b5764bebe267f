import click

from gradetui.calibration.spot_checks import SPOT_CHECK_SIZE
from gradetui.cli.options import json_option, judge_name_option, rubric_id_option, session_argument
from gradetui.cli.output import command_line, finish
from gradetui.cli.screens import prepare_screen, reviewer_option
from gradetui.errors import Exit
from gradetui.reports.terminal import Line, paragraph, styled
from gradetui.text import plural, share
from gradetui.workflows.calibrating.spot_check import SpotChecking, SpotCheckResult
from gradetui.workflows.labelling.grading import chosen_grading, open_for_grading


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
@json_option
def command(
    session: str,
    reviewer: str | None,
    rubric: str | None,
    judge: str | None,
    count: int,
    as_json: bool,
) -> None:
    """Grade a few random judged outputs of this run, blind.

    Results go under calibrations/spot-checks/ and add up across runs. They revoke the certificate
    once they show that agreement has fallen under the bar. Exits 1 if it is revoked, and 3 if you
    leave before the end.

    \b
    Example:
      gradetui spot-check week-7 --reviewer Ana
    """
    with open_for_grading(session) as opened:
        checking = SpotChecking(opened, rubric, judge, count)
        while content_hashes := checking.to_grade():
            grading = chosen_grading(
                opened, checking.stored, content_hashes, "spot-check", reviewer
            )
            prepare_screen("A spot check is graded by a person.")
            from gradetui.tui.grading import run_grading

            summary = run_grading(grading)
            reviewer = summary.reviewer
            if checking.to_grade() == content_hashes or summary.left:
                chosen = {"--reviewer": reviewer, "--rubric": rubric, "--judge": judge}
                words = [word for option in chosen.items() if option[1] for word in option]
                lines = ["The spot check is not finished. Your answers so far are saved."]
                again = command_line("spot-check", session, *words)
                finish({"finished": False}, lines, again, as_json, Exit.NOT_KNOWN)
        result = checking.conclude()
    revoked = result.tally.revoked
    step = (
        command_line("label", session)
        if revoked
        else command_line("gate", "criteria.yaml", session)
    )
    finish(result, _lines(result), step, as_json, Exit.FAILED if revoked else Exit.DONE)


def _lines(result: SpotCheckResult) -> list[Line]:
    check, so_far = result.check, result.tally
    badge = styled("✗ REVOKED", "bad") if so_far.revoked else styled("✓ STANDS", "good")
    agree = sum(row.human == row.judge for row in check.evidence)
    return [
        [badge, f"  The certificate of {check.judge} on {check.rubric}"],
        *paragraph(so_far.revoked or "Nothing shows that its agreement has fallen."),
        "",
        f"  This run  {share(agree, len(check.evidence))}",
        f"  In all    {share(so_far.agree, so_far.n)} in {plural(so_far.checks, 'spot check')}",
        f"  Result    {result.path}",
    ]
