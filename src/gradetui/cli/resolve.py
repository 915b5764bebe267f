import click

from gradetui.cli.options import rubric_id_option, session_argument
from gradetui.cli.output import say, say_next
from gradetui.cli.screens import require_terminal, reviewer_option
from gradetui.text import command_line, plural
from gradetui.workflows.labelling.grading import open_for_grading
from gradetui.workflows.labelling.resolving import resolving
from gradetui.workflows.next_step import next_step


@click.command("resolve")
@session_argument
@reviewer_option
@rubric_id_option
def command(session: str, reviewer: str | None, rubric: str | None) -> None:
    """Settle the items that split the reviewers, or that left them all unsure.

    Shows their labels and notes without names, and never a verdict. A decision needs a reason.
    The original labels stay.

    \b
    Example:
      gradetui resolve pilot --reviewer Lee
    """
    with open_for_grading(session) as opened:
        grading = resolving(opened, reviewer, rubric)
        if not grading.has_work:
            say("There are no conflicts or unsure items to settle.")
            say_next(str(next_step(opened)))
            return
        require_terminal("`gradetui status` counts what is left to settle.")
        from gradetui.tui.grading import run_grading

        summary = run_grading(grading)
        if summary.reviewer:
            say(f"{summary.reviewer} has settled {plural(summary.labelled, 'item')}.")
        is_unfinished = summary.left or not summary.reviewer
        say_next(command_line("resolve", opened.name) if is_unfinished else str(next_step(opened)))
