import click

from gradetui.cli.options import json_option
from gradetui.cli.output import command_line, finish
from gradetui.reports.terminal import Line, styled
from gradetui.workflows.starting.init import EXAMPLE_OUTPUTS, RUBRIC_FILE, init_project


@click.command("init")
@json_option
def command(as_json: bool) -> None:
    """Write an example rubric, two judges, a criteria file and some outputs into this folder.

    They work as they stand. A file that is already there is left as it is.

    \b
    Example:
      gradetui init
    """
    started = init_project()
    lines: list[Line] = [f"  wrote  {path}" for path in started.written]
    lines += [styled(f"  kept   {path}", "dim") for path in started.kept]
    step = command_line("new", "example", EXAMPLE_OUTPUTS, "--rubric", RUBRIC_FILE)
    finish(started, lines, step, as_json)
