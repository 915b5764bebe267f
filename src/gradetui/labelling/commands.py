"""The `label` and `resolve` commands."""

from collections.abc import Sequence
from contextlib import ExitStack

import click

from gradetui.errors import InputError
from gradetui.labelling.grading import (
    GradingSummary,
    disputed_grading,
    open_for_grading,
    reconfirming,
    resolving,
    sample_grading,
)
from gradetui.model.text import command_line, plural
from gradetui.store.connect import session_path
from gradetui.store.session import Session
from gradetui.ui.options import (
    judge_name_option,
    rubric_id_option,
    session_argument,
    sessions_argument,
)
from gradetui.ui.output import (
    CommandResult,
    SessionNext,
    require_terminal,
    reviewer_option,
    say,
)


@click.command("label")
@sessions_argument
@reviewer_option
@rubric_id_option
@click.option(
    "--reconfirm",
    is_flag=True,
    help="After a rubric was reworded, see your own earlier answers and keep each with one key.",
)
@click.option(
    "--disputed",
    is_flag=True,
    help="Grade a judge's fails and unknowns, mixed with as many passes. "
    "These labels override verdicts in the gate, and never count in calibration.",
)
@judge_name_option
def label_command(
    sessions: Sequence[str],
    reviewer: str | None,
    rubric: str | None,
    reconfirm: bool,
    disputed: bool,
    judge: str | None,
) -> CommandResult:
    """Grade outputs blind, one at a time: p to pass, f to fail, ? for help.

    Each answer is saved as you give it. Run the command again to carry on.
    The items of several sessions are mixed, with no sign of which came from where.

    \b
    Example:
      gradetui label pilot --reviewer Ana
      gradetui label prod known
      gradetui label Downloads/ana.db
    """
    if judge is not None and not disputed:
        raise InputError("--judge chooses a disputed queue.", "Add --disputed, or leave it out.")
    if disputed and (reconfirm or len(sessions) > 1):
        raise InputError("--disputed takes one session, and no --reconfirm.", "Run each by itself.")
    return label(sessions[0], reviewer, rubric, disputed, judge, sessions[1:], reconfirm)


def label(
    name: str,
    reviewer: str | None = None,
    rubric: str | None = None,
    disputed: bool = False,
    judge: str | None = None,
    other_names: Sequence[str] = (),
    reconfirm: bool = False,
) -> CommandResult:
    distinct = {session_path(one).resolve(): one for one in (name, *other_names)}
    with ExitStack() as stack:
        session, *others = [stack.enter_context(open_for_grading(one)) for one in distinct.values()]
        if disputed:
            grading = disputed_grading(session, reviewer, rubric, judge)
        else:
            workflow = reconfirming if reconfirm else sample_grading
            grading = workflow(session, reviewer, rubric, others)
        require_terminal("Labels made elsewhere come in with `gradetui import labels`.")
        from gradetui.labelling.screens import run_grading

        summary = run_grading(grading)
        flags = {"--disputed": disputed, "--reconfirm": reconfirm}
        options = {"--reviewer": summary.reviewer, "--rubric": rubric, "--judge": judge}
        words = [flag for flag, is_set in flags.items() if is_set]
        words += [word for option, value in options.items() if value for word in (option, value)]
        return _report(summary, [session, *others], words, rubric)


def _report(
    summary: GradingSummary, sessions: list[Session], options: list[str], rubric: str | None
) -> CommandResult:
    names = [session.name for session in sessions]
    if not summary.reviewer:
        return CommandResult(None, [], command_line("label", *names, *options))
    lines = [f"{summary.reviewer} has {plural(summary.labelled, 'label')} saved. {_to_go(summary)}"]
    if summary.left and summary.lacking != 0:
        return CommandResult(None, lines, command_line("label", *names, *options))
    if summary.is_pack:
        return CommandResult(None, lines, f"send {names[0]} back to whoever sent it to you")
    step = SessionNext(names[0], names[1:], rubric, to_gate="--disputed" in options)
    return CommandResult(None, lines, step)


def _to_go(summary: GradingSummary) -> str:
    """The same count as the screen's top line."""
    if not summary.left:
        return "None is left to grade."
    if summary.lacking == 0:
        return "That is enough for a first check of a judge."
    if summary.lacking and summary.lacking < summary.left:
        return f"About {summary.lacking:,} more needed for a check of a judge."
    return f"{summary.left:,} to go."


@click.command("resolve")
@session_argument
@reviewer_option
@rubric_id_option
def resolve_command(session: str, reviewer: str | None, rubric: str | None) -> CommandResult:
    """Settle the items that split the reviewers, or that left them all unsure.

    Shows their labels and notes without names, and never a verdict. A decision needs a reason.
    The original labels stay.

    \b
    Example:
      gradetui resolve pilot --reviewer Lee
    """
    with open_for_grading(session) as opened:
        grading = resolving(opened, reviewer, rubric)
        if grading is None:
            lines = ["There are no conflicts or unsure items to settle."]
            return CommandResult(None, lines, SessionNext(session))
        require_terminal("`gradetui status` counts what is left to settle.")
        from gradetui.labelling.screens import run_grading

        summary = run_grading(grading)
        if summary.reviewer:
            say(f"{summary.reviewer} has settled {plural(summary.labelled, 'item')}.")
        is_unfinished = summary.left or not summary.reviewer
        step = command_line("resolve", opened.name) if is_unfinished else SessionNext(session)
        return CommandResult(None, [], step)
