"""`gradetui export`"""

import sys
from pathlib import Path
from typing import get_args

import click

from gradetui.cli.options import OUT, json_option, session_argument
from gradetui.cli.output import finish, say, say_next
from gradetui.text import command_line, plural
from gradetui.workflows.files.export import What, export


@click.command("export")
@session_argument
@click.option("--what", required=True, type=click.Choice(get_args(What)), help="Which rows.")
@click.option("--out", metavar="FILE", type=OUT, help="A .csv, .tsv, .xlsx, .json or .jsonl file.")
@click.option("--rubric", metavar="ID", help="Only this rubric's labels or verdicts.")
@click.option("--judge", metavar="NAME", help="Only this judge's verdicts.")
@click.option("--earlier", is_flag=True, help="Those given before the rubric was reworded.")
@click.option("--force", is_flag=True, help="Replace a file that is not an untouched export.")
@json_option
def command(
    session: str,
    what: What,
    out: Path | None,
    rubric: str | None,
    judge: str | None,
    earlier: bool,
    force: bool,
    as_json: bool,
) -> None:
    """Write out a session's items, labels or verdicts, or the notes and tags from `explore`.

    The rows have the fields that `import` reads. Without --out they go to standard output as JSON
    Lines. Reading verdicts beside sealed labels can bias the next judge that you write.

    \b
    Example:
      gradetui export week-1 --what labels --out labels.xlsx
    """
    to_file = out is not None and str(out) != "-"
    if as_json and not to_file:
        raise click.UsageError("--json needs --out. Without it the rows are already JSON Lines.")
    done = export(
        session,
        what,
        out if out and to_file else sys.stdout.buffer,
        rubric=rubric,
        judge=judge,
        earlier=earlier,
        force=force,
    )
    rows, step = plural(done.rows, what.removesuffix("s")), command_line("status", done.session)
    lines = [f"Wrote {rows} to {done.file}." if to_file else f"Wrote {rows}."]
    if done.earlier_labels:
        left = plural(done.earlier_labels, "label")
        lines.append(f"Add --earlier for the {left} given before the rubric was reworded.")
    if to_file:
        finish(done, lines, step, as_json)
    else:
        sys.stdout.buffer.flush()
        say(*lines, err=True)
        say_next(step, err=True)
