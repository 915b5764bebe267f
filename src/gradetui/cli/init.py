"""`gradetui init`"""

import click

from gradetui.cli.options import json_option
from gradetui.cli.output import finish
from gradetui.reports.terminal import Line, styled
from gradetui.text import command_line
from gradetui.workflows.next_step import next_command
from gradetui.workflows.starting.init import (
    CRITERIA_FILE,
    EXAMPLE_OUTPUTS,
    RUBRIC_FILE,
    init_project,
)
from gradetui.workflows.starting.init_session import init_session


@click.command("init")
@click.argument("session", required=False)
@json_option
def command(session: str | None, as_json: bool) -> None:
    """Write the files to start from. A file that is already there is left as it is.

    With SESSION: a judge file, or, once a judge is certified, criteria that name it.
    With none: an example project, with a rubric, two judges, criteria and outputs.

    \b
    Example:
      gradetui init week-1
      gradetui init
    """
    started = init_project() if session is None else init_session(session)
    lines: list[Line] = [f"  wrote  {path}" for path in started.written]
    lines += [styled(f"  kept   {path}", "dim") for path in started.kept]
    if session is None:
        if CRITERIA_FILE in started.written:
            approve = command_line("approve", CRITERIA_FILE, "--by", "NAME")
            lines += ["", f"Once the criteria are yours, approve them: {approve}"]
        step = command_line("new", "example", EXAMPLE_OUTPUTS, "--rubric", RUBRIC_FILE)
    elif not started.written:
        step = next_command(session)
    elif (file := started.written[-1]).name == CRITERIA_FILE.name:
        lines += ["", f"95% of outputs must pass. To ask for another share, edit {file}."]
        step = command_line("approve", file, "--by", "NAME")
    else:
        named = ("--judge", "NAME", "--model", "MODEL")
        lines += [
            "",
            "It asks Claude, and needs ANTHROPIC_API_KEY. For another model, edit it.",
            "If you have a judge's verdicts already:",
            f"  {command_line('import', 'verdicts', session, 'FILE', *named)}",
        ]
        step = next_command(session)
    finish(started, lines, step, as_json)
