"""`gradetui new`"""

from pathlib import Path

import click

from gradetui.cli.import_summary import (
    answer_lines,
    counts,
    file_lines,
    item_counts,
    preview_lines,
    self_judged_lines,
    step_after,
)
from gradetui.cli.options import (
    FILE,
    json_option,
    like_option,
    reviews_option,
    rubrics_option,
    seed_option,
)
from gradetui.cli.output import finish, workbook_offer
from gradetui.cli.progress import progress_bar
from gradetui.cli.reading_options import reading_options
from gradetui.reports.terminal import Line, styled
from gradetui.text import plural
from gradetui.workflows.files.new_session import NewSession, first_item_shown, new_session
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

    FILE is CSV, TSV, xlsx, JSON, JSON Lines, YAML or Parquet, exported traces, or another
    evaluation tool's results. It may be gzipped, and - is standard input. --rubric, --map and
    --where repeat.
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
    lines = [] if as_json else _lines(made, like)
    step = step_after(made, made.path)
    finish(made, [*lines, *workbook_offer(made.session, step)], step, as_json)


def _lines(made: NewSession, like: str | None) -> list[Line]:
    lines = [line for read in made.files for line in file_lines(read, of_items=True)]
    items = plural(made.items, "item") + item_counts(made)
    lines += ["", [styled(f"Made {made.path}", "good"), f" with {items}."]]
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
        if any(read.has_grades for read in made.files):
            lines.append("Once it has one, `gradetui import verdicts` takes this file's verdicts.")
    if like is not None:
        kept = plural(made.carried_labels, "label")
        if made.carried_verdicts:
            kept += f" and {plural(made.carried_verdicts, 'verdict')}"
        lines.append(f"Kept {kept} from {like}.")
    lines += answer_lines(made) + self_judged_lines(made.self_judged)
    if shown := first_item_shown(made.path):
        lines += preview_lines(shown)
        read = made.files[0]
        if shown.input is None and "input" not in read.mapping and read.other_columns:
            lines.append(
                styled("  No input was found. If the file has one, add --map input=COLUMN.", "dim")
            )
    return lines
