"""`gradetui import`"""

from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from gradetui.cli import import_rubric
from gradetui.cli.import_summary import (
    answer_lines,
    file_lines,
    item_counts,
    label_lines,
    self_judged_lines,
    step_after,
    verdict_lines,
)
from gradetui.cli.options import FILE, json_option, rubric_id_option, session_argument
from gradetui.cli.output import finish
from gradetui.cli.progress import progress_bar
from gradetui.cli.reading_options import reading_options, reading_options_except
from gradetui.reports.terminal import Line
from gradetui.store.answer_columns import AnswerKind
from gradetui.text import plural
from gradetui.workflows.files.import_answers import import_answers
from gradetui.workflows.files.import_items import Imported, import_items
from gradetui.workflows.files.reading import ReadOptions

_file_argument = click.argument("file", type=FILE)
_skip_option = click.option(
    "--skip-unmatched", is_flag=True, help="Skip and count rows for items that the session lacks."
)


@click.group("import")
def command() -> None:
    """Add items, labels, verdicts or a rubric to a session.

    An import is all or nothing, and importing a file again changes nothing.

    \b
    Example:
      gradetui import labels week-1 labels.csv
    """


command.add_command(import_rubric.command)


@command.command("items")
@session_argument
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=FILE)
@reading_options
@json_option
def items(session: str, files: tuple[Path, ...], options: ReadOptions, as_json: bool) -> None:
    """Add outputs, from any file that `new` reads.

    \b
    Example:
      gradetui import items week-1 hard-cases.csv
    """
    with progress_bar("Reading rows") as advance:
        result = import_items(session, files, options, advance)
    lines: list[Line] = [f"Added {plural(result.items, 'item')}{item_counts(result)}."]
    if result.carried_labels:
        lines.append(f"Kept {plural(result.carried_labels, 'label')} from earlier sessions.")
    _report(result, lines + answer_lines(result), as_json)


@command.command("labels")
@session_argument
@_file_argument
@rubric_id_option
@_skip_option
@reading_options_except("where", "judge", "model", "judge_version")
@json_option
def labels(as_json: bool, **given: Any) -> None:
    """Add people's labels.

    FILE has the columns id, reviewer, label and note, or is a Label Studio export.

    \b
    Example:
      gradetui import labels week-1 labels.csv
      gradetui import labels week-1 sheet.xlsx --map label=Grade --reviewer Ana
    """
    result = _import_answers("label", **given)
    _report(result, label_lines(result.labels), as_json)


@command.command("verdicts")
@session_argument
@_file_argument
@rubric_id_option
@_skip_option
@reading_options_except("where", "reviewer")
@json_option
def verdicts(as_json: bool, **given: Any) -> None:
    """Add a judge's verdicts.

    FILE has the columns id, verdict and reason, or is another tool's results file. A blank verdict
    is unknown.

    \b
    Example:
      gradetui import verdicts week-1 verdicts.csv --judge opus --model claude-opus-5-5
      gradetui import verdicts week-1 scores.csv --judge grader --model gpt-4 --pass-if '>=4'
    """
    result = _import_answers("verdict", **given)
    _report(result, verdict_lines(result.verdicts), as_json)


def _import_answers(
    kind: AnswerKind,
    session: str,
    file: Path,
    rubric: str | None,
    skip_unmatched: bool,
    options: ReadOptions,
) -> Imported:
    options = replace(options, answers_for=rubric or options.answers_for)
    with progress_bar("Reading rows") as advance:
        return import_answers(
            kind, session, file, options, skip_unmatched=skip_unmatched, progress=advance
        )


def _report(result: Imported, added: list[Line], as_json: bool) -> None:
    of_items = bool(result.items or result.known_items)
    lines = [line for read in result.files for line in file_lines(read, of_items=of_items)]
    lines += ["", *added, *self_judged_lines(result.self_judged)]
    if result.unmatched:
        lines.append(f"Skipped {plural(result.unmatched, 'unmatched row')}.")
    finish(result, lines, step_after(result, result.session), as_json)
