"""The `status` command, and what `gradetui` alone does in a terminal."""

import click

from gradetui.calibration.next_step import step_after
from gradetui.calibration.report import ceiling_words
from gradetui.errors import Exit, GradetuiError
from gradetui.model.text import command_line, one_line, plural, share
from gradetui.review.wording import STATES
from gradetui.status.session_list import list_sessions
from gradetui.status.status import JudgeStatus, ReviewerStatus, RubricStatus, Status, status
from gradetui.ui.faults import report_fault
from gradetui.ui.options import json_option, session_argument
from gradetui.ui.output import (
    CommandResult,
    SessionNext,
    run_subcommand,
    say,
    say_next,
)
from gradetui.ui.terminal import Cell, Line, paragraph, styled, table

_BAR_WIDTH = 24
_IDS_SHOWN = 8


@click.command("status")
@session_argument
@json_option
def status_command(session: str, as_json: bool) -> CommandResult:
    """Show a session's progress, whether its judges count, and the next command to run.

    \b
    Example:
      gradetui status week-1
    """
    result = status(session)
    return CommandResult(result, [] if as_json else _lines(result), result.step, as_json)


def _lines(result: Status) -> list[Line]:
    facts = [plural(result.items, "item")]
    if result.rubrics and (missing := result.rubrics[0].coverage.no_output):
        facts.append(f"{missing:,} with no output")
    if result.rubrics and (repeated := result.rubrics[0].coverage.repeated):
        facts.append(f"{repeated:,} repeated")
    if result.reviews > 1:
        facts.append(f"{result.reviews} labels wanted for each")
    lines: list[Line] = [[styled(result.session, "strong"), f"  {', '.join(facts)}"]]
    for rubric in result.rubrics:
        lines += ["", styled(rubric.id, "strong"), *paragraph(rubric.question)]
        lines += _progress(rubric, result.reviews)
        for part in (_people(rubric), _judges(rubric, result.why)):
            lines += ["", *part] if part else []
    if not result.is_in_ledger:
        unsaved = "calibrations/ cannot be written to, so other clones lack some of this work."
        lines += ["", styled(f"! {unsaved}", "unsure")]
    return lines


def _progress(rubric: RubricStatus, reviews: int) -> list[Line]:
    total = rubric.coverage.cards
    done = total - rubric.wanting_labels
    filled = _BAR_WIDTH * done // max(total, 1)
    counts = {"opened": rubric.opened, "in conflict": rubric.conflicts, "unsure": rubric.unsure}
    facts = [
        f"{done:,} of {total:,} {'labelled' if reviews == 1 else f'have all {reviews} labels'}"
    ]
    facts += [f"{count:,} {what}" for what, count in counts.items() if count]
    bar = [styled("█" * filled, "good"), styled("░" * (_BAR_WIDTH - filled), "dim")]
    return [["  ", *bar, f" {', '.join(facts)}"]]


def _people(rubric: RubricStatus) -> list[Line]:
    lines = table(map(_reviewer_row, rubric.reviewers))
    if rubric.ceiling:
        lines += ["", *paragraph(ceiling_words(rubric.ceiling), "  ")]
    if ids := rubric.split_ids:
        more = f", and {len(ids) - _IDS_SHOWN:,} more in --json" if len(ids) > _IDS_SHOWN else ""
        shown = ", ".join(one_line(id, 40) for id in ids[:_IDS_SHOWN])
        lines += paragraph(f"They split on {plural(len(ids), 'item')}: {shown}{more}.", "  ")
    return lines


def _reviewer_row(person: ReviewerStatus) -> list[Cell]:
    row: list[Cell] = [one_line(person.name, 30), plural(person.labels, "label")]
    if person.breaks_ties:
        row.append("breaks ties")
    elif person.with_people.n:
        row.append(f"agrees with others on {share(*person.with_people)}")
    return [*row, *(styled(f"! {concern}", "unsure") for concern in person.concerns)]


def _judges(rubric: RubricStatus, said_below: str) -> list[Line]:
    lines: list[Line] = []
    for judge, row in zip(rubric.judges, table(map(_judge_row, rubric.judges)), strict=True):
        facts = [fact for fact in (judge.budget or "", *judge.reasons) if fact not in said_below]
        lines += [row, *paragraph(" ".join(facts), "    ")]
    return lines


def _judge_row(judge: JudgeStatus) -> list[Cell]:
    name, state = f"judge {one_line(judge.name, 30)}", STATES[judge.outcome or "undecided"]
    return [name, state, plural(judge.verdicts, "verdict") if judge.verdicts else ""]


# What `gradetui` alone does in a terminal.

_FIRST_STEPS = [
    ("gradetui demo", "see the whole flow in two minutes, offline"),
    ("gradetui new NAME FILE", "make a session from your own outputs"),
    ("gradetui label FILE.db", "grade a file that someone sent you"),
    ("gradetui --help", "list every command"),
]
_PRINTS_A_RESULT = ("calibrate", "spot-check")


def show_home() -> CommandResult:
    """Run each command that is chosen, and come back to the list until the user quits."""
    sessions = list_sessions()
    if not sessions:
        steps = table([styled(command, "strong"), job] for command, job in _FIRST_STEPS)
        lines = ["There are no sessions in this folder yet.", "", *steps]
        return CommandResult(None, lines, command_line("demo"))
    from gradetui.status.home_screen import HomeScreen
    from gradetui.ui.app import GradetuiApp, run_app

    screen = HomeScreen(sessions)
    while words := run_app(GradetuiApp(screen)):
        say("", styled(command_line(*words), "dim"))
        if _run(words) != Exit.DONE or words[0] in _PRINTS_A_RESULT:
            click.pause("\nPress any key to go back to the sessions.")
        if not (sessions := list_sessions()):
            break
        screen = HomeScreen(sessions, chosen=words[1])
    return CommandResult(None, [], SessionNext(screen.chosen.name))


def _run(words: list[str]) -> int:
    name, session, *options = words
    try:  # the session comes last and after `--`, since a file's name may start with a dash
        result = run_subcommand(name, [*options, "--", session])
    except GradetuiError as error:
        return report_fault(error)
    say_next(step_after(result.next) if isinstance(result.next, SessionNext) else result.next)
    return result.code
