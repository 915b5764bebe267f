import click

from gradetui.cli.options import judge_name_option, rubric_id_option, session_argument
from gradetui.cli.screens import prepare_screen, reviewer_option
from gradetui.errors import InputError
from gradetui.text import plural
from gradetui.workflows.labelling.grading import GradingSummary, open_for_grading, sample_grading


@click.command("label")
@session_argument
@reviewer_option
@rubric_id_option
@click.option(
    "--disputed",
    is_flag=True,
    help="Grade a judge's fails and unknowns, mixed with as many passes. "
    "These labels override verdicts in the gate, and never count in calibration.",
)
@judge_name_option
def command(
    session: str, reviewer: str | None, rubric: str | None, disputed: bool, judge: str | None
) -> None:
    """Grade outputs blind, one at a time: p to pass, f to fail, ? for help.

    Each answer is saved as you give it. Run the command again to carry on.

    \b
    Example:
      gradetui label pilot --reviewer Ana
      gradetui label Downloads/ana.db
    """
    if judge is not None and not disputed:
        raise InputError("--judge chooses a disputed queue.", "Add --disputed, or leave it out.")
    label(session, reviewer, rubric, disputed, judge)


def label(
    name: str,
    reviewer: str | None = None,
    rubric: str | None = None,
    disputed: bool = False,
    judge: str | None = None,
) -> None:
    with open_for_grading(name) as session:
        if disputed:
            from gradetui.workflows.labelling.disputes import disputed_grading

            grading = disputed_grading(session, reviewer, rubric, judge)
        else:
            grading = sample_grading(session, reviewer, rubric)
        prepare_screen("Labels made elsewhere come in with `gradetui import labels`.")
        from gradetui.tui.grading import run_grading

        summary = run_grading(grading)
    options = {"--reviewer": summary.reviewer, "--rubric": rubric, "--judge": judge}
    words = [word for option in options.items() if option[1] for word in option]
    _report(summary, session.name, [*["--disputed"] * disputed, *words])


def _report(summary: GradingSummary, name: str, options: list[object]) -> None:
    from gradetui.cli.output import command_line, say, say_next

    if summary.reviewer:
        left = f"{summary.left:,} to go." if summary.left else "None is left to grade."
        say(f"{summary.reviewer} has {plural(summary.labelled, 'label')} saved. {left}")
    if summary.left or not summary.reviewer:
        say_next(command_line("label", name, *options))
    elif summary.is_pack:
        say_next(f"send {name} back to whoever sent it to you")
    elif "--disputed" in options:
        say_next(command_line("gate", "criteria.yaml", name))
    else:
        say_next(command_line("status", name))
