"""`gradetui gate`"""

from pathlib import Path

import click

from gradetui.cli.gate_next import next_step
from gradetui.cli.options import FILE, OUT, complete_run, json_option
from gradetui.cli.output import finish
from gradetui.cli.progress import progress_bar
from gradetui.cli.reading_options import pair_option, reading_options
from gradetui.reports.gate import decision_lines
from gradetui.workflows.files.reading import ReadOptions
from gradetui.workflows.gating.gate import gate
from gradetui.workflows.gating.reports import ReportFiles, remove_earlier_reports


class _GateCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A mistyped command line exits 2 as well, so it too leaves no earlier report."""
        typed = list(args)
        try:
            return super().parse_args(ctx, args)
        except click.UsageError:
            lenient = self.make_context(
                self.name, typed, resilient_parsing=True, ignore_unknown_options=True
            )
            given = {kind: lenient.params.get(kind) for kind in ReportFiles.__struct_fields__}
            remove_earlier_reports(ReportFiles(**given))
            raise


@click.command("gate", cls=_GateCommand)
@click.argument("criteria", type=FILE)
@click.argument("run", shell_complete=complete_run)
@click.option(
    "--baseline",
    metavar="RUN",
    shell_complete=complete_run,
    help="An earlier run or kept decision, in place of the criteria's own.",
)
@pair_option("--baseline-where", metavar="FIELD=VALUE", help="The baseline's own --where.")
@click.option("--candidate", metavar="NAME", help="What was tested, such as a commit.")
@click.option("--tested-model", metavar="NAME", help="The tested model, if the run names none.")
@click.option("--run-judges", is_flag=True, help="Fetch missing verdicts, unless a check failed.")
@click.option("--keep", is_flag=True, help="Keep the decision in decisions/, beside CRITERIA.")
@json_option
@click.option("--junit", type=OUT, metavar="FILE", help="Write JUnit XML, for CI.")
@click.option("--markdown", type=OUT, metavar="FILE", help="Write Markdown, for a pull request.")
@click.option("--html", type=OUT, metavar="FILE", help="Write one page, for an auditor.")
@click.option("--no-text", is_flag=True, help="Quote no input or output in any report.")
@reading_options
def command(
    criteria: Path,
    run: str,
    baseline: str | None,
    baseline_where: dict[str, str],
    candidate: str | None,
    tested_model: str | None,
    run_judges: bool,
    keep: bool,
    as_json: bool,
    no_text: bool,
    options: ReadOptions,
    **files: Path | None,
) -> None:
    """Decide whether RUN, a session or any file of outputs, meets the CRITERIA.

    Exits 0 if the gate is open, 1 if a required criterion failed, and 3 if one is not known.
    It calls no model without --run-judges.

    \b
    Example:
      gradetui gate criteria.yaml week-2 --run-judges --keep --html gate.html
    """
    with progress_bar("Judging") as advance:
        decision = gate(
            criteria,
            run,
            options,
            baseline=baseline,
            baseline_where=baseline_where,
            candidate=candidate,
            tested_model=tested_model,
            run_judges=run_judges,
            keep=keep,
            reports=ReportFiles(**files),
            text=not no_text,
            progress=advance,
        )
    lines = [] if as_json else decision_lines(decision)
    if written := ", ".join(str(path) for path in files.values() if path):
        lines += ["", f"Wrote {written}."]
    finish(decision, lines, next_step(decision, run, run_judges), as_json, decision.exit_code)
