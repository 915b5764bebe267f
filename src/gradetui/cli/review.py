from functools import partial
from pathlib import Path

import click

from gradetui.cli.options import FILE, json_option, rubric_id_option, session_argument
from gradetui.cli.output import finish
from gradetui.cli.screens import has_terminal
from gradetui.cli.triage import mark_failures
from gradetui.errors import InputError
from gradetui.reports.review import judge_summary_lines, judges_table
from gradetui.reports.review_words import OPENING_RULE, label_count_words, opening_cost
from gradetui.reports.terminal import Line, paragraph, styled
from gradetui.store.connect import open_session
from gradetui.store.rubrics import active_rubrics, pick_rubric
from gradetui.text import command_line, plural
from gradetui.workflows.reviewing.overview import Overview, overview_of
from gradetui.workflows.reviewing.review import Opened, Review
from gradetui.workflows.reviewing.triage import USUAL_CRITERIA, Triage, usual_criteria
from gradetui.workflows.steps import picking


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
    help=f"What outputs fail by ({USUAL_CRITERIA}, if the project has one with no Python).",
)
@click.option(
    "--baseline", metavar="RUN", help="Show newly failing outputs beside this earlier run's."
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
    baseline: str | None,
    failures: bool,
    ids: tuple[str, ...],
    cause: str | None,
    regression: str | None,
    as_json: bool,
) -> None:
    """See why a judge disagrees with people: its misses, slices and bias, and experts' notes.

    With a criteria file it also shows the run's failed outputs. Give each a cause, or make it a
    regression case.

    Labels are sealed until you open them: only then do you see which items the judge got wrong,
    and they can no longer certify a judge. Without a terminal, or with --json,
    it prints the overview.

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
    failures = failures or bool(ids or ((criteria or baseline) and not count))
    on_screen = not (count or ids or as_json) and has_terminal()
    with open_session(session) as opened:
        load_triage = partial(Triage, opened, criteria, baseline)
        triage = load_triage() if failures else None
        if triage and not on_screen:
            return mark_failures(triage, ids, cause, regression, as_json)
        has_criteria = on_screen and (failures or usual_criteria(opened).is_file())
        review = None  # failures span the rubrics, so they can be shown without a choice of one
        if not has_criteria or rubric or judge or len(active_rubrics(opened)) == 1:
            review = Review(opened, pick_rubric(opened, rubric))
        chosen = review.pick(judge) if review else None
        if review and count:
            result = review.open_labels(count)
            step = command_line("review", *picking(opened, review.stored))
            finish(result, _opened_lines(result), step, as_json)
        if review and not on_screen:
            overview = overview_of(review, chosen)
            finish(overview, _lines(overview), str(overview.next), as_json)
        from gradetui.cli.review_screen import show_review  # late, as it loads Textual

        loader = load_triage if has_criteria else None
        return show_review(opened, review, chosen, rubric_file, loader, triage)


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
        lines += ["", *judges_table(overview.judges, overview.agreement_needed)]
    for judge in overview.judges:
        lines += ["", *judge_summary_lines(judge, overview.agreement_needed)]
    return [*lines, "", *paragraph(overview.next.why)]
