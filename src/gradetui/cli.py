"""The `gradetui` command. It loads a subcommand when it is called, and adds the next step."""

import atexit
import gc
import io
import sys
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import click

from gradetui.model.files import sweep_drafts
from gradetui.model.project import sessions_folder
from gradetui.ui.output import (
    CommandResult,
    SessionNext,
    has_terminal,
    print_result,
    say,
    say_next,
)


class Entry(NamedTuple):
    module: str  # under gradetui; it defines NAME_command
    summary: str


COMMANDS = {
    "Start": {
        "demo": Entry("start.commands", "See the whole flow on a bundled example, offline."),
        "init": Entry("start.init", "Write a judge or criteria file, or an example project."),
    },
    "Bring outputs in and out": {
        "new": Entry("files.commands", "Make a session from files of outputs."),
        "run": Entry("replay.commands", "Replay cases through the system under test."),
        "import": Entry("files.commands", "Add items, labels, verdicts or a rubric to a session."),
        "export": Entry("files.commands", "Write out a session's items, labels or verdicts."),
    },
    "Label": {
        "explore": Entry(
            "explore.commands", "Read outputs, tag what went wrong, and make a rubric."
        ),
        "label": Entry("labelling.commands", "Grade outputs blind, one at a time."),
        "status": Entry("status.commands", "Show progress and the next step."),
        "resolve": Entry("labelling.commands", "Settle conflicts and unsure items."),
        "pack": Entry(
            "labelling.packs.commands", "Write a blind file for one expert to grade offline."
        ),
        "merge": Entry("labelling.packs.commands", "Take the labels back from packs."),
    },
    "Check the judge": {
        "judge": Entry(
            "judging.commands", "Get verdicts from a language model or a Python grader."
        ),
        "calibrate": Entry(
            "calibration.commands", "Certify or reject a judge, and write the record."
        ),
        "review": Entry(
            "review.commands", "See why a judge disagrees with people, or outputs fail."
        ),
        "align": Entry("align.commands", "Have a judge learn from the opened labels."),
        "report": Entry("review.commands", "Write the evidence as one page to share."),
        "verify": Entry(
            "calibration.verify", "Check that a record is a certificate that holds today."
        ),
        "spot-check": Entry(
            "calibration.spot_check", "Grade a few judged outputs to keep a certificate honest."
        ),
    },
    "Decide a release": {
        "approve": Entry("gate.commands", "Approve the criteria as they are now."),
        "gate": Entry("gate.commands", "Decide whether a run meets the criteria."),
        "history": Entry("gate.commands", "Compare the kept decisions."),
        "schema": Entry("start.commands", "Print the JSON Schema of a gradetui file."),
    },
}
_OBJECTS_BETWEEN_SWEEPS = 200_000
_ENTRIES = {name: entry for section in COMMANDS.values() for name, entry in section.items()}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_ENTRIES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _ENTRIES:
            return None
        module = import_module(f"gradetui.{_ENTRIES[cmd_name].module}")
        command: click.Command = getattr(module, f"{cmd_name.replace('-', '_')}_command")
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.list_commands(ctx)))
        for title, section in COMMANDS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(name.ljust(width), entry.summary) for name, entry in section.items()]
                )

    def invoke(self, ctx: click.Context) -> Any:
        try:
            ctx.exit(_finish(super().invoke(ctx)))
        except (click.ClickException, click.exceptions.Exit):
            raise
        except (Exception, KeyboardInterrupt) as error:
            from gradetui.ui.faults import report_fault

            ctx.exit(report_fault(error))


def _finish(result: CommandResult | None) -> int:
    """Print a command's result and its next step, and return its exit code."""
    if result is None:
        return 0
    print_result(result)
    step = result.next
    if isinstance(step, SessionNext):
        from gradetui.calibration.next_step import step_after

        step = step_after(step)
    if step:
        say_next(step, err=result.as_json)
    if result.closing and sys.stdout.isatty():
        say("", result.closing)
    return result.code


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
def main(ctx: click.Context) -> CommandResult | None:
    """Check an LLM judge against blind expert labels before it decides a release.

    With no command, shows the sessions in this folder.

    \b
    Example:
      gradetui demo
    """
    # A model's SDK loads so many objects that sweeping them, as they load and at exit, is felt.
    gc.set_threshold(_OBJECTS_BETWEEN_SWEEPS)
    atexit.register(gc.freeze)
    _prepare_streams()
    for folder in (Path(), sessions_folder()):
        sweep_drafts(folder)
    if ctx.invoked_subcommand is not None:
        return None
    if not has_terminal():
        click.echo(ctx.get_help())
        return None
    from gradetui.status.home_screen import show_home

    return show_home()
