"""The `gradetui` command. Each subcommand is a module, loaded only when it is called."""

import atexit
import gc
import io
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from gradetui.drafts import sweep_drafts
from gradetui.project import sessions_folder

COMMANDS = {
    "Start": {
        "demo": "See the whole flow on a bundled example, offline.",
        "init": "Write a judge or criteria file, or an example project.",
    },
    "Bring outputs in and out": {
        "new": "Make a session from files of outputs.",
        "run": "Replay cases through the system under test.",
        "import": "Add items, labels, verdicts or a rubric to a session.",
        "export": "Write out a session's items, labels or verdicts.",
    },
    "Label": {
        "explore": "Read outputs, tag what went wrong, and make a rubric.",
        "label": "Grade outputs blind, one at a time.",
        "status": "Show progress and the next step.",
        "resolve": "Settle conflicts and unsure items.",
        "pack": "Write a blind file for one expert to grade offline.",
        "merge": "Take the labels back from packs.",
    },
    "Check the judge": {
        "judge": "Get verdicts from a language model or a Python grader.",
        "calibrate": "Certify or reject a judge, and write the record.",
        "review": "See why a judge disagrees with people, or outputs fail.",
        "align": "Have a judge learn from the opened labels.",
        "report": "Write the evidence as one page to share.",
        "verify": "Check that a record is a certificate that holds today.",
        "spot-check": "Grade a few judged outputs to keep a certificate honest.",
    },
    "Decide a release": {
        "approve": "Approve the criteria as they are now.",
        "gate": "Decide whether a run meets the criteria.",
        "history": "Compare the kept decisions.",
        "schema": "Print the JSON Schema of a gradetui file.",
    },
}
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for section in COMMANDS.values() for name in section]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = "import_" if cmd_name == "import" else cmd_name.replace("-", "_")
        command: click.Command = import_module(f"gradetui.cli.{module}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.list_commands(ctx)))
        for title, section in COMMANDS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), job) for name, job in section.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except (Exception, KeyboardInterrupt) as error:
            from gradetui.cli.errors import report_fault

            ctx.exit(report_fault(error))


def _spare_the_collector() -> None:
    """Rows and modules hold no garbage, yet Python would search them again and again."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)  # saves a twentieth of a large import
    atexit.register(gc.freeze)  # saves 10 ms at the end of every command


def _prepare_streams() -> None:
    if isinstance(raw := getattr(sys.stdout, "buffer", None), io.RawIOBase):
        # Under PYTHONUNBUFFERED, whatever a full disk does not take is dropped without an error.
        sys.stdout = open(raw.fileno(), "w", encoding="utf-8", closefd=False)  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a pipe on Windows would refuse ✓ and users' text
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


@click.group(
    "gradetui",
    cls=_Commands,
    invoke_without_command=True,
    subcommand_metavar="[COMMAND] [ARGS]...",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="gradetui")
@click.pass_context
def main(ctx: click.Context) -> None:
    """Check an LLM judge against blind expert labels before it decides a release.

    With no command, shows the sessions in this folder.

    \b
    Example:
      gradetui demo
    """
    _spare_the_collector()
    _prepare_streams()
    for folder in (Path(), sessions_folder()):
        sweep_drafts(folder)
    if ctx.invoked_subcommand is not None:
        return
    from gradetui.cli.screens import has_terminal

    if has_terminal():
        from gradetui.cli.home import show_home

        show_home()
    else:
        click.echo(ctx.get_help())
