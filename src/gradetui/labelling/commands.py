"""The `label` and `resolve` commands."""

from collections.abc import Sequence

import click

from gradetui.errors import InputError
from gradetui.labelling.grading import (
    Grading,
    GradingSummary,
    checking,
    open_for_grading,
    reconfirming,
    resolving,
    sample_grading,
)
from gradetui.model.labels import Queue
from gradetui.model.text import command_line, plural
from gradetui.ui.options import judge_name_option, rubric_id_option, sessions_argument
from gradetui.ui.output import CommandResult, SessionNext, require_terminal, reviewer_option

second_look_option = click.option(
    "--second-look",
    is_flag=True,
    help="Grade again, blind, the labels that a judge disagreed with, among some that it agreed "
    "with. It takes another person, or another day.",
)
disputed_option = click.option(
    "--disputed",
    is_flag=True,
    help="Grade a judge's fails and unknowns, among as many passes. The gate takes these labels "
    "in place of the verdicts.",
)


def chosen_queue(
    sessions: Sequence[str], second_look: bool, disputed: bool, judge: str | None
) -> Queue:
    """The queue that the options ask for."""
    if second_look and disputed:
        raise InputError("--second-look and --disputed ask about different items.", "Give one.")
    if disputed and len(sessions) > 1:
        raise InputError("--disputed takes one session.", "Run it for each.")
    if judge is not None and not second_look and not disputed:
        cause = "--judge goes with --second-look or --disputed."
        raise InputError(cause, "Add one of them, or leave it out.")
    return "second-look" if second_look else "disputed" if disputed else "sample"


def given_options(**values: object) -> list[object]:
    """The options that have a value, as words of a command."""
    words: list[object] = []
    for name, value in values.items():
        if value:
            words += [f"--{name.replace('_', '-')}", *([] if value is True else [value])]
    return words


_FOR_THE_EXPERT = "Thank you. If someone asked you to grade, just tell them you have finished."


def show_screen(grading: Grading, without_terminal: str) -> GradingSummary:
    require_terminal(without_terminal)
    from gradetui.labelling.screens import run_grading  # Textual is slow to import

    return run_grading(grading)


@click.command("label")
@sessions_argument
@reviewer_option
@rubric_id_option
@second_look_option
@disputed_option
@judge_name_option
@click.option(
    "--reconfirm",
    is_flag=True,
    help="After a rubric was reworded, see your own earlier answers and keep each with one key.",
)
def label_command(
    sessions: Sequence[str],
    reviewer: str | None,
    rubric: str | None,
    second_look: bool,
    disputed: bool,
    judge: str | None,
    reconfirm: bool,
) -> CommandResult:
    """Grade outputs blind, one at a time: p to pass, f to fail, ? for help.

    Each answer is saved as you give it. Run the command again to carry on.
    The items of several sessions are mixed, with no sign of which came from where.

    \b
    Example:
      gradetui label pilot --reviewer Ana
      gradetui label pilot week-1 --second-look --reviewer Ben
      gradetui label Downloads/ana.db
    """
    queue = chosen_queue(sessions, second_look, disputed, judge)
    if reconfirm and queue != "sample":
        raise InputError(f"--reconfirm does not go with --{queue}.", "Run each by itself.")
    with open_for_grading(*sessions) as (session, *others):
        names = [opened.name for opened in (session, *others)]
        step = SessionNext(names[0], names[1:], rubric, judge, to_gate=disputed)
        grading: Grading | None
        if queue == "sample":
            start = reconfirming if reconfirm else sample_grading
            grading = start(session, reviewer, rubric, others)
        else:
            grading = checking(session, reviewer, rubric, others, queue=queue, judge_name=judge)
        if grading is None:
            nothing = "The judge failed no output." if disputed else "No second look is due."
            return CommandResult(None, [nothing], step)
        summary = show_screen(grading, "Or send a page to grade, with `gradetui pack`.")
    lines = [_progress(summary)] if summary.reviewer else []
    if not summary.reviewer or (summary.left and summary.lacking != 0):
        flags = given_options(second_look=second_look, disputed=disputed, reconfirm=reconfirm)
        options = given_options(reviewer=summary.reviewer, rubric=rubric, judge=judge)
        return CommandResult(None, lines, command_line("label", *names, *flags, *options))
    if summary.is_pack:
        return CommandResult(None, lines, f"send {names[0]} back to whoever sent it to you")
    return CommandResult(None, lines, step, closing=_FOR_THE_EXPERT)


def _progress(summary: GradingSummary) -> str:
    """With the same count as the screen's top line."""
    saved = f"{summary.reviewer} has {plural(summary.labelled, 'label')} saved."
    if not summary.left:
        return f"{saved} None is left to grade."
    if summary.lacking == 0:
        return f"{saved} That is enough."
    if summary.lacking:
        return f"{saved} About {summary.lacking:,} to go."
    return f"{saved} {summary.left:,} to go."


@click.command("resolve")
@sessions_argument
@reviewer_option
@rubric_id_option
def resolve_command(
    sessions: Sequence[str], reviewer: str | None, rubric: str | None
) -> CommandResult:
    """Settle the items that split the reviewers, or that left them all unsure.

    Shows their labels and notes without names, and never a verdict. A decision needs a reason.
    The original labels stay.

    \b
    Example:
      gradetui resolve pilot --reviewer Lee
    """
    with open_for_grading(*sessions) as (session, *others):
        grading = resolving(session, reviewer, rubric, others)
        if grading is None:
            lines = ["There are no conflicts or unsure items to settle."]
            return CommandResult(None, lines, SessionNext(sessions[0], sessions[1:], rubric))
        summary = show_screen(grading, "`gradetui status` counts what is left to settle.")
    settled = f"{summary.reviewer} has settled {plural(summary.labelled, 'item')}."
    lines = [settled] if summary.reviewer else []
    if summary.left or not summary.reviewer:
        options = given_options(reviewer=summary.reviewer, rubric=rubric)
        return CommandResult(None, lines, command_line("resolve", *sessions, *options))
    return CommandResult(None, lines, SessionNext(sessions[0], sessions[1:], rubric))
