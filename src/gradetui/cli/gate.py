"""`gradetui gate`"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from gradetui.cli.options import FILE, OUT, complete_run, json_option
from gradetui.cli.output import command_line, finish
from gradetui.cli.progress import progress_bar
from gradetui.cli.reading_options import pair_option, reading_options

if TYPE_CHECKING:
    from gradetui.gate.decision import Decision
    from gradetui.workflows.files.reading import ReadOptions


@click.command("gate")
@click.argument("criteria", type=FILE)
@click.argument("run", shell_complete=complete_run)
@click.option(
    "--baseline",
    metavar="RUN",
    shell_complete=complete_run,
    help="An earlier run, to compare with case by case.",
)
@pair_option("--baseline-where", metavar="FIELD=VALUE", help="The baseline's own --where.")
@click.option("--run-judges", is_flag=True, help="Fetch missing verdicts, unless a check failed.")
@click.option("--keep", is_flag=True, help="Keep the decision in decisions/, beside CRITERIA.")
@json_option
@click.option("--junit", type=OUT, metavar="FILE", help="Write JUnit XML, for CI.")
@click.option("--markdown", type=OUT, metavar="FILE", help="Write Markdown, for a pull request.")
@click.option("--html", type=OUT, metavar="FILE", help="Write one page, for an auditor.")
@reading_options
def command(
    criteria: Path,
    run: str,
    baseline: str | None,
    baseline_where: dict[str, str],
    run_judges: bool,
    keep: bool,
    as_json: bool,
    options: "ReadOptions",
    **files: Path | None,
) -> None:
    """Decide whether RUN, a session or any file of outputs, meets the CRITERIA.

    Exits 0 if the gate is open, 1 if a required criterion failed, and 3 if one is not known.
    It calls no model without --run-judges.

    \b
    Example:
      gradetui gate criteria.yaml week-2 --baseline week-1 --html gate.html
    """
    from gradetui.reports.gate import decision_lines
    from gradetui.workflows.gating.gate import gate
    from gradetui.workflows.gating.reports import ReportFiles

    with progress_bar("Judging") as advance:
        decision = gate(
            criteria,
            run,
            options,
            baseline=baseline,
            baseline_where=baseline_where,
            run_judges=run_judges,
            keep=keep,
            reports=ReportFiles(**files),
            progress=advance,
        )
    lines = [] if as_json else decision_lines(decision)
    if written := ", ".join(str(path) for path in files.values() if path):
        lines += ["", f"Wrote {written}."]
    finish(decision, lines, _next_step(decision, run, run_judges), as_json, decision.exit_code)


def _next_step(decision: "Decision", run: str, ran_judges: bool) -> str:
    from gradetui.cli.calls import same_command
    from gradetui.workflows.gating.judges import NO_LABEL, NO_VERDICT, UNCERTIFIED

    if decision.criteria_file.changed:
        return f"undo the change, or have it approved as a new version, then {same_command()}"
    if decision.open:
        return f"release it, and gate the next run with {_with_baseline(decision, run)}"
    is_session = decision.run.session is not None
    blocking = [one for one in decision.criteria if one.blocks and one.status == decision.status]
    for result in blocking:
        causes, judge = result.unknown_causes, result.judges[-1] if result.judges else None
        rubric = ["--rubric", result.rubric.id] if result.rubric else []
        if result.status == "unknown" and (lacking := [j for j in result.judges if j.problems]):
            judge = lacking[0]
        if result.status == "fail":
            by_judge = {one.criterion for one in decision.quoted.failures if one.by == "judge"}
            if is_session and judge and result.id in by_judge:
                dispute = command_line("label", run, "--disputed", *rubric, "--judge", judge.name)
                return f"mend the failures, or if you doubt the judge: {dispute}"
        elif judge and UNCERTIFIED.cause in causes:
            return command_line("calibrate", "SESSION", *rubric, "--judge", judge.name)
        elif judge and NO_VERDICT.cause in causes:
            if judge.kind in ("llm", "python") and not ran_judges:
                return f"{same_command()} --run-judges"
            if is_session and judge.kind not in ("llm", "python"):
                named = ("--judge", judge.name, "--model", judge.model or "MODEL")
                return command_line("import", "verdicts", run, "FILE", *rubric, *named)
        elif is_session and NO_LABEL.cause in causes:
            return command_line("label", run, *rubric)
        elif due := result.spot_check_due:
            session = run if is_session else "SESSION"
            return command_line("spot-check", session, *rubric, "--judge", due[0])
    if is_session and decision.status == "fail":
        triage = command_line("review", run, "--criteria", decision.criteria_file.path)
        return f"mend the failures. To sort them by cause: {triage}"
    task = "mend the failures" if decision.status == "fail" else "settle what is unknown"
    return f"{task}, then {same_command()}"


def _with_baseline(decision: "Decision", run: str) -> str:
    return command_line("gate", decision.criteria_file.path, "RUN", "--baseline", run)
