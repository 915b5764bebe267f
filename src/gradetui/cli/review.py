from pathlib import Path

import click

from gradetui.cli.options import FILE, json_option, rubric_id_option, session_argument
from gradetui.cli.output import command_line, finish, say, say_next
from gradetui.cli.screens import has_terminal, prepare_screen
from gradetui.cli.triage import mark_failures, new_cases_lines, next_step
from gradetui.errors import InputError
from gradetui.reports.review import judge_summary_lines, judges_table
from gradetui.reports.review_words import OPENING_RULE, label_count_words, opening_cost
from gradetui.reports.terminal import Line, paragraph, styled
from gradetui.store.connect import open_session
from gradetui.store.rubrics import active_rubrics, pick_rubric
from gradetui.text import plural
from gradetui.workflows.next_step import picking
from gradetui.workflows.reviewing.overview import Overview, overview_of
from gradetui.workflows.reviewing.regressions import add_regressions
from gradetui.workflows.reviewing.review import JudgeRevision, Opened, Review
from gradetui.workflows.reviewing.triage import USUAL_CRITERIA, Triage


@click.command("review")
@session_argument
@rubric_id_option
@click.option("--judge", metavar="NAME", help="The judge to start with.")
@click.option(
    "--open",
    "count",
    type=click.IntRange(min=1),
    metavar="N",
    help="Open the next N labels, with no screen or question. They can no longer certify.",
)
@click.option(
    "--rubric-file",
    type=FILE,
    help="The file that new examples go into, if it is not here or in rubrics/.",
)
@click.option(
    "--criteria",
    type=FILE,
    help=f"What outputs fail by ({USUAL_CRITERIA}, if it is here and runs no Python).",
)
@click.option("--failures", is_flag=True, help="Start at the failed outputs, or list them.")
@click.option(
    "--item", "ids", metavar="ID", multiple=True, help="A failed output, or its case, to mark."
)
@click.option("--cause", metavar="TAG", help="What caused it, such as prompt, retrieval or tool.")
@click.option("--regression", metavar="REASON", help="Add it to a new version of the cases.")
@json_option
def command(
    session: str,
    rubric: str | None,
    judge: str | None,
    count: int | None,
    rubric_file: Path | None,
    criteria: Path | None,
    failures: bool,
    ids: tuple[str, ...],
    cause: str | None,
    regression: str | None,
    as_json: bool,
) -> None:
    """See why a judge disagrees with people: its misses, slices, bias and rivals.

    With a criteria file it also shows the run's failed outputs. Give each a cause, or make it a
    regression case.

    Which items a judge got wrong is shown for opened labels only. Without a terminal, or with
    --json, it prints the overview.

    \b
    Example:
      gradetui review week-1
      gradetui review week-1 --open 50
      gradetui review week-2 --item PAY-7 --cause prompt --regression 'It guessed a date'
    """
    regression = regression and regression.strip()
    if regression == "" or bool(ids) != bool(cause or regression):
        remedy = "Give --item ID with --cause CAUSE, --regression REASON or both."
        raise InputError("Marking a failure takes an output and a mark.", remedy)
    if count and (ids or failures):
        raise InputError("--open has nothing to do with failures.", "Run it on its own.")
    failures = failures or bool(ids or (criteria and not count))
    on_screen = not (count or ids or as_json) and has_terminal()
    with open_session(session) as opened:
        triage = Triage(opened, criteria) if failures else None
        if triage and not on_screen:
            return mark_failures(triage, ids, cause, regression, as_json)
        # Failures span the rubrics, so they can be shown without a choice of one.
        rubrics = active_rubrics(opened)
        has_failures = on_screen and (failures or USUAL_CRITERIA.is_file())
        unchosen = has_failures and not (rubric or judge) and len(rubrics) > 1
        review = Review(opened, rubrics[0] if unchosen else pick_rubric(opened, rubric))
        chosen = review.pick(judge)
        if count:
            result = review.open_labels(count)
            step = command_line("review", *picking(opened, review.stored))
            return finish(result, _opened_lines(result), step, as_json)
        if not on_screen:
            overview = overview_of(review, chosen)
            return finish(overview, _lines(overview), str(overview.next), as_json)
        return _show_screen(review, chosen, rubric_file, criteria, triage, unchosen)


def _opened_lines(opened: Opened) -> list[Line]:
    if not opened.count:
        return [f"There are no sealed labels to open. {opened.labels.opened:,} are open already."]
    return [
        styled(
            f"Opened {plural(opened.count, 'label')}, {opened.labels.opened:,} in all.", "strong"
        ),
        *paragraph(opening_cost(opened.labels)),
        *paragraph(OPENING_RULE),
    ]


def _lines(overview: Overview) -> list[Line]:
    lines: list[Line] = [[styled(overview.session, "strong"), f"  {overview.rubric}"]]
    lines += paragraph(label_count_words(overview.labels))
    if overview.judges:
        lines += ["", *judges_table(overview.judges, overview.agreement_needed, 80)]
    for judge in overview.judges:
        lines += ["", *judge_summary_lines(judge, overview.agreement_needed)]
    return [*lines, "", *paragraph(overview.next.why)]


def _show_screen(
    review: Review,
    judge: JudgeRevision | None,
    rubric_file: Path | None,
    criteria: Path | None,
    triage: Triage | None,
    failures_alone: bool,
) -> None:
    prepare_screen()
    from gradetui.tui.app import run_app
    from gradetui.tui.review import review_app
    from gradetui.tui.review.tab import Sitting
    from gradetui.workflows.reviewing.rubric_examples import check_rubric_file

    if rubric_file:
        check_rubric_file(rubric_file, review.stored.rubric)
    sitting = Sitting(review, judge, rubric_file, criteria)
    sitting.triaged = triage
    # With no labels there are no disagreements to start at.
    first = bool(triage or (sitting.has_criteria and not review.answers))
    try:
        run_app(review_app(sitting, failures_first=first, judges=not failures_alone))
    finally:
        for added in sitting.added:
            if added.problem:
                say(f"{added.path}: {added.problem}", "Add this under `examples:` yourself:")
                say("", added.to_paste)
    if written := [added for added in sitting.added if not added.problem]:
        path = written[-1].path
        say(f"Added {plural(len(written), 'example')} to {path}.")
        if not written[-1].in_step:
            step = command_line("import", "rubric", review.session.name, path)
            say(f"That file has edits that the session lacks. Bring them in with: {step}")
    if failures_alone:
        say("The session has several rubrics. To review a judge, add --rubric ID.")
    if (triage := sitting.triaged) and (triage.marks or failures_alone):
        if made := add_regressions(triage):
            say(*new_cases_lines(made, triage))
        say_next(next_step(triage, made))
    else:
        say_next(command_line(*overview_of(review, sitting.judge).next.command))
