"""The `gate`, `approve` and `history` commands."""

import shutil
from functools import partial
from pathlib import Path
from typing import Any

import click

from gradetui.files.options import ReadingCommand, pair_option
from gradetui.gate.approve import approve
from gradetui.gate.gate import gate
from gradetui.gate.history import history
from gradetui.gate.next_step import next_step, spot_check_advice
from gradetui.gate.reports.files import ReportFiles, remove_earlier_reports
from gradetui.gate.reports.history import history_lines
from gradetui.gate.reports.terminal import decision_lines
from gradetui.model.text import command_line, plural
from gradetui.ui.options import FILE, OUT, complete_run, json_option
from gradetui.ui.output import CommandResult
from gradetui.ui.progress import progress_bar
from gradetui.ui.terminal import Line, paragraph, styled


class _GateCommand(ReadingCommand):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A mistyped command line exits 2 as well, so it too leaves no earlier report."""
        typed = list(args)
        try:
            return super().parse_args(ctx, args)
        except click.UsageError:
            lenient = self.make_context(
                self.name, typed, resilient_parsing=True, ignore_unknown_options=True
            )
            remove_earlier_reports(_take_reports(lenient.params))
            raise


def _take_reports(given: dict[str, Any]) -> ReportFiles:
    return ReportFiles(**{kind: given.pop(kind, None) for kind in ReportFiles.__struct_fields__})


_run_option = partial(click.option, metavar="RUN", shell_complete=complete_run)
_file_option = partial(click.option, type=OUT, metavar="FILE")


@click.command("gate", cls=_GateCommand)
@click.argument("criteria", type=FILE)
@click.argument("run", shell_complete=complete_run)
@_run_option("--baseline", help="An earlier run or kept decision, in place of the criteria's own.")
@pair_option("--baseline-where", metavar="FIELD=VALUE", help="The baseline's own --where.")
@_run_option("--baseline-outputs", help="The last release's outputs, to show old beside new.")
@click.option("--candidate", metavar="NAME", help="What was tested, such as a commit.")
@click.option("--tested-model", metavar="NAME", help="The tested model, if the run names none.")
@click.option("--run-judges", is_flag=True, help="Get the verdicts that are missing.")
@click.option("--keep", is_flag=True, help="Keep the decision in decisions/, beside CRITERIA.")
@json_option
@_file_option("--junit", help="Write JUnit XML, for CI.")
@_file_option("--markdown", help="Write Markdown, for a pull request.")
@_file_option("--html", help="Write one page, for an auditor.")
@_file_option("--pack", help="If an expert could open the gate, write what to grade.")
@click.option("--verbose", is_flag=True, help="Print every criterion's details, and more failures.")
@click.option("--no-text", is_flag=True, help="Quote no input or output, and write no pack.")
def gate_command(as_json: bool, verbose: bool, no_text: bool, **given: Any) -> CommandResult:
    """Decide whether RUN, a session or any file of outputs, meets the CRITERIA.

    Exits 0 if the gate is open, 1 if a required criterion failed, and 3 if one is not known.
    It calls no model without --run-judges.

    \b
    Example:
      gradetui gate criteria.yaml week-2 --run-judges --keep --html gate.html
    """
    reports = _take_reports(given)
    with progress_bar("Judging") as advance:
        decision = gate(**given, reports=reports, text=not no_text, progress=advance)
    lines = [] if as_json else decision_lines(decision, verbose=verbose)
    if written := [str(path) for path in (*reports.targets().values(), decision.pack) if path]:
        lines += ["", f"Wrote {', '.join(written)}."]
    if advice := spot_check_advice(decision, given["run"]):
        lines += ["", advice]
    step = next_step(decision, given["run"], given["run_judges"])
    return CommandResult(decision, lines, step, as_json, decision.exit_code)


@click.command("approve")
@click.argument("criteria", type=FILE)
@click.option("--by", required=True, metavar="NAME", help="Who approves them.")
@click.option("--reference", metavar="TEXT", help="A ticket or a change number.")
@click.option("--version", metavar="NAME", help="Give the criteria this new version.")
@click.option(
    "--afresh", multiple=True, metavar="ID", help="Measure its max_drop from the next release."
)
@json_option
def approve_command(criteria: Path, as_json: bool, **given: Any) -> CommandResult:
    """Approve the CRITERIA as they are now. Any later change to a bar is unapproved.

    It writes one line into the file, and keeps the comments.

    \b
    Example:
      gradetui approve criteria.yaml --by "Operations lead" --reference CHG-1042
    """
    done = approve(criteria, **given)
    count = plural(len(done.criteria), "criterion", "criteria")
    what = f"  {count} in {done.path}, version {done.approval.version}"
    lines: list[Line] = [[styled("✓ Approved", "good"), what]]
    lines += [line for note in done.notes for line in paragraph(note, "! ")]
    return CommandResult(done, lines, command_line("gate", criteria, "RUN"), as_json)


@click.command("history")
@click.argument("criteria", type=FILE, default=".")
@click.option(
    "--last", type=click.IntRange(1), metavar="N", help="How many to show (20, or with --json all)."
)
@json_option
def history_command(criteria: Path, last: int | None, as_json: bool) -> CommandResult:
    """Compare the decisions that `gate --keep` has kept, here or beside the CRITERIA file.

    It marks where the criteria, the cases or a judge changed, as results on either side of such a
    mark may not be comparable.

    \b
    Example:
      gradetui history
      gradetui history release/criteria.yaml --last 5
    """
    kept = history(criteria, last=last or (None if as_json else 20))
    lines = [] if as_json else history_lines(kept, shutil.get_terminal_size().columns)
    usual = kept.runs[-1].decision.criteria_file.path if kept.runs else "criteria.yaml"
    step = command_line("gate", criteria if criteria.is_file() else usual, "RUN", "--keep")
    return CommandResult(kept, lines, "" if as_json else step, as_json)
