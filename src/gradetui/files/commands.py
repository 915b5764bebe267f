"""The `new`, `import` and `export` commands."""

import sys
from pathlib import Path
from typing import Any, get_args

import click
from msgspec.structs import replace

from gradetui.errors import InputError
from gradetui.files.export import What, export
from gradetui.files.import_answers import import_answers
from gradetui.files.import_items import import_items
from gradetui.files.new_session import new_session
from gradetui.files.options import ReadingCommand
from gradetui.files.reading import ReadOptions
from gradetui.files.rubric_update import CostlyRewording, update_rubric
from gradetui.files.summary import import_lines
from gradetui.model.text import command_line, plural
from gradetui.store.answer_columns import AnswerKind
from gradetui.ui.options import (
    FILE,
    OUT,
    json_option,
    like_option,
    reviews_option,
    rubric_id_option,
    rubrics_option,
    seed_option,
    session_argument,
)
from gradetui.ui.output import CommandResult, SessionNext, has_terminal, say
from gradetui.ui.progress import progress_bar
from gradetui.ui.terminal import paragraph


@click.command("new", cls=ReadingCommand)
@click.argument("session")
@click.argument("sources", metavar="FILE...", nargs=-1, required=True, type=FILE)
@rubrics_option
@like_option
@seed_option
@reviews_option
@json_option
def new_command(session: str, options: ReadOptions, as_json: bool, **given: Any) -> CommandResult:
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
        made = new_session(session, options=replace(options, progress=advance), **given)
    return CommandResult(made, import_lines(made, "item"), SessionNext(made.path), as_json)


@click.group("import")
def import_command() -> None:
    """Add items, labels, verdicts or a rubric to a session.

    An import is all or nothing, and importing a file again changes nothing.

    \b
    Example:
      gradetui import labels week-1 labels.csv
    """


@import_command.command("rubric")
@session_argument
@click.argument("file", metavar="RUBRIC")
@click.option("--yes", is_flag=True, help="Accept a new wording without being asked.")
@json_option
def import_rubric_command(session: str, file: str, yes: bool, as_json: bool) -> CommandResult:
    """Bring an edited or further rubric into a session.

    New examples, settings or white space keep every label. After a new question, pass, fail or
    show, the old labels stop counting, so the command asks first. They are kept, and
    `gradetui label --reconfirm` shows each reviewer their own, to keep with one key.

    \b
    Example:
      gradetui import rubric week-1 rubrics/no-false-arrival.yaml
    """
    from gradetui.model.rubric_file import read_rubric  # loads YAML

    rubric = read_rubric(file)
    try:
        update = update_rubric(session, rubric, reword=yes, file=file)
    except CostlyRewording as refusal:
        if not has_terminal():
            raise
        say(*paragraph(f"{refusal.file}: {refusal.cause}"), err=True)
        if not click.confirm("Go ahead?", err=True):
            raise InputError("the new wording was not accepted, and nothing has changed.") from None
        update = update_rubric(session, rubric, reword=True, file=file)
    fields = ", ".join(update.before)
    headlines = {
        "unchanged": f"The session already holds '{rubric.id}' as it is.",
        "edited": f"Updated '{rubric.id}': {fields}.",
        "reworded": f"Reworded '{rubric.id}': {fields}.",
        "added": f"Added '{rubric.id}'.",
    }
    lines = [headlines[update.change]]
    if update.set_aside:
        lines.append(f"  Kept with the old wording, and no longer counted: {update.set_aside}.")
    if update.set_aside.labels:
        export = command_line("export", session, "--what", "labels", "--earlier")
        lines.append(f"  To write those labels out: {export}")
    if uncovered := update.labels_uncovered:
        lines.append(f"  Kept, but now outside applies_to: {plural(uncovered, 'label')}.")
    items, labels = plural(update.to_grade, "item"), plural(update.labels, "label")
    lines.append(f"  It covers {items}, with {labels}.")
    return CommandResult(update, lines, SessionNext(session), as_json)


_NOT_FOR_LABELS = ("where", "judge", "model", "judge_version", "same_outputs")
_skip_option = click.option(
    "--skip-unmatched", is_flag=True, help="Skip and count rows for items that the session lacks."
)


@import_command.command("items", cls=ReadingCommand)
@session_argument
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=FILE)
@json_option
def import_items_command(
    session: str, files: tuple[Path, ...], options: ReadOptions, as_json: bool
) -> CommandResult:
    """Add outputs, from any file that `new` reads.

    \b
    Example:
      gradetui import items week-1 hard-cases.csv
    """
    with progress_bar("Reading rows") as advance:
        result = import_items(session, files, replace(options, progress=advance))
    return CommandResult(result, import_lines(result, "item"), SessionNext(result.session), as_json)


@import_command.command("labels", cls=ReadingCommand, without=_NOT_FOR_LABELS)
@session_argument
@click.argument("file", type=FILE)
@rubric_id_option
@_skip_option
@json_option
def import_labels_command(**given: Any) -> CommandResult:
    """Add people's labels.

    FILE has the columns id, reviewer, label and note, or is a Label Studio export.

    \b
    Example:
      gradetui import labels week-1 labels.csv
      gradetui import labels week-1 sheet.xlsx --map label=Grade --reviewer Ana
    """
    return _import_answers("label", **given)


@import_command.command("verdicts", cls=ReadingCommand, without=("where", "reviewer"))
@session_argument
@click.argument("file", type=FILE)
@rubric_id_option
@_skip_option
@json_option
def import_verdicts_command(**given: Any) -> CommandResult:
    """Add a judge's verdicts.

    FILE has the columns id, verdict and reason, or is another tool's results file. A blank verdict
    is unknown.

    \b
    Example:
      gradetui import verdicts week-1 verdicts.csv --judge opus --model claude-opus-5-5
      gradetui import verdicts week-1 scores.csv --judge grader --model gpt-4 --pass-if '>=4'
    """
    return _import_answers("verdict", **given)


def _import_answers(
    kind: AnswerKind, session: str, file: Path, options: ReadOptions, as_json: bool, **given: Any
) -> CommandResult:
    given["answers_for"] = given.pop("rubric") or options.answers_for
    with progress_bar("Reading rows") as advance:
        result = import_answers(kind, session, file, replace(options, progress=advance, **given))
    return CommandResult(result, import_lines(result, kind), SessionNext(result.session), as_json)


@click.command("export")
@session_argument
@click.option("--what", required=True, type=click.Choice(get_args(What)), help="Which rows.")
@click.option("--out", metavar="FILE", type=OUT, help="A .csv, .tsv, .xlsx, .json or .jsonl file.")
@click.option("--rubric", metavar="ID", help="Only this rubric's labels or verdicts.")
@click.option("--judge", metavar="NAME", help="Only this judge's verdicts.")
@click.option("--earlier", is_flag=True, help="Those given before the rubric was reworded.")
@click.option("--force", is_flag=True, help="Replace a file that is not an untouched export.")
@json_option
def export_command(
    session: str, what: What, out: Path | None, as_json: bool, **given: Any
) -> CommandResult:
    """Write out a session's items, labels or verdicts, or the notes and tags from `explore`.

    The rows have the fields that `import` reads. Without --out they go to standard output as JSON
    Lines. Reading verdicts beside sealed labels can bias the next judge that you write.

    \b
    Example:
      gradetui export week-1 --what labels --out labels.xlsx
    """
    target = None if str(out) == "-" else out
    if as_json and not target:
        raise click.UsageError("--json needs --out. Without it the rows are already JSON Lines.")
    done = export(session, what, target or sys.stdout.buffer, **given)
    rows, step = plural(done.rows, what.removesuffix("s")), command_line("status", done.session)
    lines = [f"Wrote {rows} to {done.file}." if target else f"Wrote {rows}."]
    if what == "notes" and not done.rows:
        lines.append("Those come from `explore`. For notes made while grading, use --what labels.")
    if done.earlier_labels:
        left = plural(done.earlier_labels, "label")
        lines.append(f"Add --earlier for the {left} given before the rubric was reworded.")
    if target:
        return CommandResult(done, lines, step, as_json)
    sys.stdout.buffer.flush()
    say(*lines, err=True)
    return CommandResult(None, [], step, as_json=True)  # stdout holds the rows, and nothing else
