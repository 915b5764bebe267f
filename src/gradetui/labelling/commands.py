"""The `label` and `resolve` commands."""

from collections.abc import Sequence
from functools import partial

import click

from gradetui.errors import InputError
from gradetui.labelling.grading import Grading, Reconfirming, Resolving, open_for_grading
from gradetui.labelling.rounds import Round
from gradetui.labelling.selection import cards_to_check, rubric_sources
from gradetui.model.labels import Queue
from gradetui.model.text import command_line, plural
from gradetui.ui.options import judge_name_option, rubric_id_option, sessions_argument
from gradetui.ui.output import (
    CommandResult,
    SessionNext,
    require_terminal,
    reviewer_option,
    typed_words,
)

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


def command_to_carry_on(reviewer: str | None) -> str:
    """The command that is running, with the name that was given to it or to its screen."""
    named = ["--reviewer", reviewer] if reviewer else []
    return command_line(*typed_words(without="reviewer"), *named)


_FOR_THE_EXPERT = "Thank you. If someone asked you to grade, just tell them you have finished."


def show_screen(grading: Grading, without_terminal: str) -> Round | None:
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
    with open_for_grading(*sessions) as opened:
        sources, name = rubric_sources(opened, rubric), opened[0].name
        others = [other.name for other in opened[1:]]
        step = SessionNext(name, others, rubric, judge, disputed, blind=True)
        choose = partial(cards_to_check, sources, queue, judge)
        if queue == "sample":
            grading = (Reconfirming if reconfirm else Grading)(sources, reviewer)
        elif choose(None):
            grading = Grading(sources, reviewer, queue, choose)
        else:
            nothing = "The judge failed no output." if disputed else "No second look is due."
            return CommandResult(None, [nothing], step)
        round = show_screen(grading, "Or send a page to grade, with `gradetui pack`.")
    if round is None:
        return CommandResult(None, [], command_to_carry_on(None))
    saved = f"{round.reviewer} has {plural(len(round.given), 'label')} saved."
    if round.wanted:  # the same count as on the screen's top line
        to_go = f"{'About ' if round.lacking else ''}{round.wanted:,} to go."
        return CommandResult(None, [f"{saved} {to_go}"], command_to_carry_on(round.reviewer))
    lines = [f"{saved} {'That is enough.' if round.left else 'None is left to grade.'}"]
    if round.is_pack:
        return CommandResult(None, lines, f"send {name} back to whoever sent it to you")
    return CommandResult(None, lines, step, closing=_FOR_THE_EXPERT)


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
    step = SessionNext(sessions[0], sessions[1:], rubric, blind=True)
    with open_for_grading(*sessions) as opened:
        grading = Resolving(rubric_sources(opened, rubric), reviewer)
        if not grading.cards:
            return CommandResult(None, ["There are no conflicts or unsure items to settle."], step)
        round = show_screen(grading, "`gradetui status` counts what is left to settle.")
    if round is None:
        return CommandResult(None, [], command_to_carry_on(None))
    lines = [f"{round.reviewer} has settled {plural(len(round.given), 'item')}."]
    return CommandResult(None, lines, command_to_carry_on(round.reviewer) if round.left else step)
