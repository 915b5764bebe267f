from pathlib import Path

import click

from gradetui.cli.options import FILE, json_option, rubric_id_option, session_argument
from gradetui.cli.output import command_line, finish, say, say_next
from gradetui.cli.screens import prepare_screen
from gradetui.errors import InputError
from gradetui.reports.review import judges_table, standing_lines
from gradetui.reports.review_words import OPENING_RULE, opening_cost, stock_words
from gradetui.reports.terminal import Line, Styled, paragraph
from gradetui.text import plural
from gradetui.workflows.review_overview import Overview, overview_of, picking
from gradetui.workflows.reviewing import Entrant, Opened, Review, open_review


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
@json_option
def command(
    session: str,
    rubric: str | None,
    judge: str | None,
    count: int | None,
    rubric_file: Path | None,
    as_json: bool,
) -> None:
    """See why a judge disagrees with people: its misses, slices, bias and rivals.

    Which items a judge got wrong is shown for opened labels only. Without a terminal, or with
    --json, it prints the overview.

    \b
    Example:
      gradetui review week-1
      gradetui review week-1 --open 50
    """
    with open_review(session, rubric) as review:
        chosen = review.pick(judge)
        if count:
            opened = review.open_labels(count)
            step = command_line("review", *picking(review))
            finish(opened, _opened_lines(opened), step, as_json)
        elif as_json or not _screen_is_ready():
            overview = overview_of(review, chosen)
            finish(overview, _lines(overview), command_line(*overview.next.command), as_json)
        else:
            _show_screen(review, chosen, rubric_file)


def _opened_lines(opened: Opened) -> list[Line]:
    if not opened.count:
        return [f"There are no sealed labels to open. {opened.labels.opened:,} are open already."]
    return [
        Styled(
            f"Opened {plural(opened.count, 'label')}, {opened.labels.opened:,} in all.", "strong"
        ),
        *paragraph(opening_cost(opened.fresh_lost, opened.labels)),
        *paragraph(OPENING_RULE),
    ]


def _lines(overview: Overview) -> list[Line]:
    lines: list[Line] = [[Styled(overview.session, "strong"), f"  {overview.rubric}"]]
    lines += paragraph(stock_words(overview.labels))
    if overview.judges:
        lines += ["", *judges_table(overview.judges, overview.agreement_needed, 80)]
    for judge in overview.judges:
        lines += ["", *standing_lines(judge, overview.agreement_needed)]
    return [*lines, "", *paragraph(overview.next.why)]


def _screen_is_ready() -> bool:
    try:
        prepare_screen("")
    except InputError:
        return False
    return True


def _show_screen(review: Review, judge: Entrant | None, rubric_file: Path | None) -> None:
    from gradetui.tui.review import run_review
    from gradetui.tui.review.tab import Sitting
    from gradetui.workflows.rubric_examples import check_rubric_file

    if rubric_file:
        check_rubric_file(rubric_file, review.held.rubric)
    sitting = Sitting(review, judge, rubric_file)
    try:
        run_review(sitting)
    finally:
        for added in sitting.added:
            if added.trouble:
                say(f"{added.path}: {added.trouble}", "Add this under `examples:` yourself:")
                say("", added.to_paste)
    if written := [added for added in sitting.added if not added.trouble]:
        path = written[-1].path
        say(f"Added {plural(len(written), 'example')} to {path}.")
        if not written[-1].in_step:
            step = command_line("import", "rubric", review.session.name, path)
            say(f"That file has edits that the session lacks. Bring them in with: {step}")
    say_next(command_line(*overview_of(review, sitting.judge).next.command))
