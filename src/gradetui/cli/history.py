"""`gradetui history`"""

import shutil
from pathlib import Path

import click

from gradetui.cli.options import FILE, json_option
from gradetui.cli.output import finish
from gradetui.reports.trends import history_lines
from gradetui.text import command_line
from gradetui.workflows.gating.kept_decisions import history

_USUALLY_SHOWN = 20


@click.command("history")
@click.argument("criteria", type=FILE, default=".")
@click.option(
    "--last",
    type=click.IntRange(min=1),
    metavar="N",
    help=f"How many to show ({_USUALLY_SHOWN}, or with --json all).",
)
@json_option
def command(criteria: Path, last: int | None, as_json: bool) -> None:
    """Compare the decisions that `gate --keep` has kept, here or beside the CRITERIA file.

    It marks where the criteria, the cases or a judge changed, as results on either side of such a
    mark may not be comparable.

    \b
    Example:
      gradetui history
      gradetui history release/criteria.yaml --last 5
    """
    found = history(criteria, last=last or (None if as_json else _USUALLY_SHOWN))
    lines = [] if as_json else history_lines(found, shutil.get_terminal_size().columns)
    usual = found.runs[-1].decision.criteria_file.path if found.runs else "criteria.yaml"
    step = command_line("gate", criteria if criteria.is_file() else usual, "RUN", "--keep")
    finish(found, lines, step, as_json)
