from collections.abc import Sequence
from contextlib import ExitStack

import click

from gradetui.cli.options import judge_name_option, rubric_id_option, sessions_argument
from gradetui.cli.screens import require_terminal, reviewer_option
from gradetui.errors import InputError
from gradetui.store.connect import session_path
from gradetui.store.session import Session
from gradetui.text import command_line, plural
from gradetui.workflows.labelling.disputes import disputed_grading
from gradetui.workflows.labelling.grading import (
    GradingSummary,
    open_for_grading,
    reconfirming,
    sample_grading,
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
def command(
    sessions: Sequence[str],
    reviewer: str | None,
    rubric: str | None,
    reconfirm: bool,
    disputed: bool,
    judge: str | None,
) -> None:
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
    label(sessions[0], reviewer, rubric, disputed, judge, sessions[1:], reconfirm)


def label(
    name: str,
    reviewer: str | None = None,
    rubric: str | None = None,
    disputed: bool = False,
    judge: str | None = None,
    other_names: Sequence[str] = (),
    reconfirm: bool = False,
) -> None:
    distinct = {session_path(one).resolve(): one for one in (name, *other_names)}
    with ExitStack() as stack:
        session, *others = [stack.enter_context(open_for_grading(one)) for one in distinct.values()]
        if disputed:
            grading = disputed_grading(session, reviewer, rubric, judge)
        else:
            workflow = reconfirming if reconfirm else sample_grading
            grading = workflow(session, reviewer, rubric, others)
        require_terminal("Labels made elsewhere come in with `gradetui import labels`.")
        from gradetui.tui.grading import run_grading

        summary = run_grading(grading)
        flags = {"--disputed": disputed, "--reconfirm": reconfirm}
        options = {"--reviewer": summary.reviewer, "--rubric": rubric, "--judge": judge}
        words = [flag for flag, is_set in flags.items() if is_set]
        words += [word for option, value in options.items() if value for word in (option, value)]
        _report(summary, [session, *others], words, rubric)


def _report(
    summary: GradingSummary, sessions: list[Session], options: list[str], rubric: str | None
) -> None:
    # Late, so that the first item does not wait for them.
    from gradetui.cli.output import say, say_next
    from gradetui.workflows.next_step import after_labelling_together, next_step
    from gradetui.workflows.steps import gate_words

    names = [session.name for session in sessions]
    if summary.reviewer:
        say(f"{summary.reviewer} has {plural(summary.labelled, 'label')} saved. {_to_go(summary)}")
    if (summary.left and summary.lacking != 0) or not summary.reviewer:
        say_next(command_line("label", *names, *options))
    elif summary.is_pack:
        say_next(f"send {names[0]} back to whoever sent it to you")
    elif "--disputed" in options:
        say_next(command_line(*gate_words(sessions[0])))
    elif len(sessions) > 1:
        say_next(after_labelling_together(sessions, rubric))
    else:
        say_next(str(next_step(sessions[0])))


def _to_go(summary: GradingSummary) -> str:
    """The same count as the screen's top line."""
    if not summary.left:
        return "None is left to grade."
    if summary.lacking == 0:
        return "That is enough for a first check of a judge."
    if summary.lacking and summary.lacking < summary.left:
        return f"About {summary.lacking:,} more needed for a check of a judge."
    return f"{summary.left:,} to go."
