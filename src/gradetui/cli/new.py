"""`gradetui new`"""

from pathlib import Path

import click

from gradetui.cli.import_summary import answer_lines, counts, file_lines, next_step
from gradetui.cli.options import (
    FILE,
    json_option,
    like_option,
    reviews_option,
    rubrics_option,
    seed_option,
)
from gradetui.cli.output import finish
from gradetui.cli.progress import progress_bar
from gradetui.cli.reading_options import reading_options
from gradetui.reports.terminal import Line, styled
from gradetui.text import plural
from gradetui.workflows.files.new_session import NewSession, new_session
from gradetui.workflows.files.reading import ReadOptions


@click.command("new")
@click.argument("session")
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=FILE)
@rubrics_option
@like_option
@seed_option
@reviews_option
@reading_options
@json_option
def command(
    session: str,
    files: tuple[Path, ...],
    rubrics: tuple[str, ...],
    like: str | None,
    seed: int | None,
    reviews: int | None,
    options: ReadOptions,
    as_json: bool,
) -> None:
    """Make a session from files of outputs.

    FILE is CSV, TSV, xlsx, JSON, JSON Lines or YAML, or results from promptfoo, Inspect, DeepEval
    or Label Studio. It may be gzipped, and - is standard input. --rubric, --map and --where repeat.
    With no rubric yet, make the session all the same, and write one in `gradetui explore`.

    \b
    Example:
      gradetui new first-look outputs.csv
      gradetui new week-1 outputs.csv --rubric rubrics/no-false-arrival.yaml
      gradetui new week-2 results.json --like week-1
      gradetui new pilot sheet.xlsx --rubric groundedness \\
        --map label=Human --map verdict=Judge --judge opus --model claude-opus-5-5
    """
    with progress_bar("Reading rows") as advance:
        made = new_session(
            session,
            files,
            rubrics,
            options,
            like=like,
            seed=seed,
            reviews=reviews,
            progress=advance,
        )
    all_labelled = made.labels.added + made.carried_labels >= made.items * made.reviews
    then = "explore" if not made.rubrics else "status" if all_labelled else "label"
    finish(made, _lines(made, like), next_step(made, then), as_json)


def _lines(made: NewSession, like: str | None) -> list[Line]:
    lines = [line for read in made.files for line in file_lines(read, of_items=True)]
    left_out = counts((made.left_out, "left out by --where"))
    lines += [
        "",
        [styled(f"Made {made.path}", "good"), f" with {plural(made.items, 'item')}{left_out}."],
    ]
    for rubric in made.rubrics:
        found = rubric.coverage
        rest = counts(
            (found.no_output, "with no output"),
            (found.not_covered, "outside its applies_to"),
            (found.repeated, "repeated"),
        )
        line = f"  {rubric.id}: {found.cards:,} to grade{rest}"
        lines.append(line if found.cards else styled(line, "unsure"))
    if not made.rubrics:
        lines.append("It has no rubric yet. Read the outputs first, to find the question to ask.")
    if like is not None:
        lines.append(f"Kept {plural(made.carried_labels, 'label')} from {like}.")
    return lines + answer_lines(made)
