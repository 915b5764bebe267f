"""The `status` command, and its lines, which the home screen shows too."""

import click

from gradetui.calibration.report import ceiling_words
from gradetui.errors import InputError, suggest
from gradetui.model.text import one_line, plural, share
from gradetui.review.wording import STATES
from gradetui.status.status import JudgeStatus, ReviewerStatus, RubricStatus, Status, status
from gradetui.store.connect import session_files
from gradetui.ui.options import json_option, optional_session_argument
from gradetui.ui.output import CommandResult
from gradetui.ui.terminal import Cell, Line, paragraph, styled, table

_BAR_WIDTH = 24
_IDS_SHOWN = 8


@click.command("status")
@optional_session_argument
@json_option
def status_command(session: str | None, as_json: bool) -> CommandResult:
    """Show a session's progress, whether its judges count, and the next command to run.

    \b
    Example:
      gradetui status week-1
    """
    if session is None:
        names = [file.stem for file in session_files()]
        if len(names) != 1:
            remedy = suggest("", names) if names else "Make one with `gradetui new`."
            raise InputError("name a session.", remedy)
        [session] = names
    result = status(session)
    return CommandResult(result, status_lines(result), result.step, as_json)


def status_lines(result: Status) -> list[Line]:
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
    state = "labelled" if reviews == 1 else f"have all {reviews} labels"
    facts = [f"{done:,} of {total:,} {state}"]
    facts += [f"{count:,} {what}" for what, count in counts.items() if count]
    bar = [styled("█" * filled, "good"), styled("░" * (_BAR_WIDTH - filled), "dim")]
    return [["  ", *bar, f" {', '.join(facts)}"]]


def _people(rubric: RubricStatus) -> list[Line]:
    lines = table(_reviewer_row(person, len(rubric.reviewers)) for person in rubric.reviewers)
    if rubric.ceiling:
        lines += ["", *paragraph(ceiling_words(rubric.ceiling), "  ")]
    if ids := rubric.split_ids:
        more = f", and {len(ids) - _IDS_SHOWN:,} more in --json" if len(ids) > _IDS_SHOWN else ""
        shown = ", ".join(one_line(id, 40) for id in ids[:_IDS_SHOWN])
        lines += paragraph(f"They split on {plural(len(ids), 'item')}: {shown}{more}.", "  ")
    return lines


def _reviewer_row(person: ReviewerStatus, people: int) -> list[Cell]:
    row: list[Cell] = [one_line(person.name, 30), plural(person.labels, "label")]
    if person.breaks_ties:
        row.append("breaks ties")
    elif person.with_people.n and people > 2:  # two have one figure, which is given below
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
