from pathlib import Path

import click

from gradetui.cli.options import OUT, json_option, rubric_id_option, session_argument
from gradetui.cli.output import finish
from gradetui.reports.review_words import STATES
from gradetui.reports.terminal import Line, table
from gradetui.text import one_line
from gradetui.workflows.reviewing.report import write_report


@click.command("report")
@session_argument
@click.option(
    "--out", type=OUT, default="report.html", show_default=True, help="An .html or .md file."
)
@rubric_id_option
@click.option("--judge", metavar="NAME", help="Report on this judge alone.")
@click.option(
    "--no-text",
    is_flag=True,
    help="Leave out items, notes, explanations, rubric examples and metadata values.",
)
@json_option
def command(
    session: str, out: Path, rubric: str | None, judge: str | None, no_text: bool, as_json: bool
) -> None:
    """Write the evidence on a session's judges as one page, for an auditor or a product owner.

    The page needs no other file and no network. It decides nothing and opens no label.

    \b
    Example:
      gradetui report week-1 --out report.html
    """
    report = write_report(session, out, rubric=rubric, judge=judge, text=not no_text)
    lines: list[Line] = [f"Wrote {out}."]
    lines += table(
        [one_line(part.summary.name, 40), STATES[part.summary.outcome]] for part in report.judges
    )
    if not no_text:
        lines.append("It may quote items and notes. Add --no-text to leave those out.")
    finish(report, lines, f"open {out} and read it before you share it", as_json)
