"""`gradetui init`"""

import click

from gradetui.cli.options import json_option
from gradetui.cli.output import command_line, finish
from gradetui.reports.terminal import Line, styled
from gradetui.workflows.starting.init import (
    CRITERIA_FILE,
    EXAMPLE_OUTPUTS,
    RUBRIC_FILE,
    init_project,
)


@click.command("init")
@json_option
def command(as_json: bool) -> None:
    """Make this folder a project, with an example rubric, two judges, criteria and outputs.

    A file that is already there is left as it is.

    \b
    Example:
      gradetui init
    """
    started = init_project()
    lines: list[Line] = [f"  wrote  {path}" for path in started.written]
    lines += [styled(f"  kept   {path}", "dim") for path in started.kept]
    if CRITERIA_FILE in started.written:
        approve = command_line("approve", CRITERIA_FILE, "--by", "NAME")
        lines += ["", f"Once the criteria are yours, approve them: {approve}"]
    step = command_line("new", "example", EXAMPLE_OUTPUTS, "--rubric", RUBRIC_FILE)
    finish(started, lines, step, as_json)
