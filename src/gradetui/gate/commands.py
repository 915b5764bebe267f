"""The `gate`, `approve` and `history` commands."""

import shutil
from pathlib import Path

import click

from gradetui.calibration.next_step import after_approval
from gradetui.errors import Exit
from gradetui.files.options import ReadingCommand, pair_option, reading_options
from gradetui.files.reading import ReadOptions
from gradetui.gate.approve import approve
from gradetui.gate.criteria import LAST_RELEASE
from gradetui.gate.decision import CriterionResult, Decision
from gradetui.gate.evaluator import (
    CONFLICT,
    DISPUTE_TIED,
    NO_LABEL,
    NO_VERDICT,
    OTHER_MODEL,
    UNCERTIFIED,
    UNNAMED_MODEL,
    UNSURE,
)
from gradetui.gate.gate import gate
from gradetui.gate.history import history
from gradetui.gate.reports.files import ReportFiles, remove_earlier_reports
from gradetui.gate.reports.history import history_lines
from gradetui.gate.reports.terminal import decision_lines
from gradetui.gate.rows import NOT_IN_RUN
from gradetui.judging.call_options import same_command
from gradetui.model.text import command_line, plural
from gradetui.ui.options import FILE, OUT, complete_run, json_option
from gradetui.ui.output import CommandResult
from gradetui.ui.progress import progress_bar
from gradetui.ui.terminal import Line, paragraph, styled

# The one thing to do after a gate.


def next_step(decision: Decision, run: str, ran_judges: bool) -> str:
    criteria = decision.criteria_file
    approve = command_line("approve", criteria.path, "--by", "NAME")
    if criteria.changed:
        return f"undo the change, or approve it: {approve} --version NEW"
    if decision.open:
        return _after_opening(decision)
    if any(one.unapproved and one.blocks for one in decision.criteria):
        return approve
    session = run if decision.run.session else None
    for result in decision.criteria:
        if result.blocks and result.status == decision.status:
            if result.status == "fail":
                step = _after_failing(result, decision, session)
            else:
                step = _to_settle(result, decision, session, ran_judges)
            if step:
                return step
    if session and decision.status == "fail":
        triage = command_line("review", session, "--criteria", criteria.path)
        return f"mend the failures. To sort them by cause: {triage}"
    task = "mend the failures" if decision.status == "fail" else "settle what is unknown"
    return f"{task}, then {same_command()}"


def _after_opening(decision: Decision) -> str:
    if not decision.kept:
        return f"release it. To keep it as the next run's baseline: {same_command()} --keep"
    if (decision.criteria_file.baseline or "").casefold() == LAST_RELEASE:
        return f"release it, and commit {decision.kept}"
    path = decision.criteria_file.path
    return f"release it, write `baseline: last` in {path}, and commit {decision.kept}"


def _rubric_option(result: CriterionResult) -> list[str]:
    return ["--rubric", result.rubric.id] if result.rubric else []


def _after_failing(result: CriterionResult, decision: Decision, session: str | None) -> str | None:
    by_judge = {one.criterion for one in decision.quoted.failures if one.by == "judge"}
    if not (session and result.judges and result.id in by_judge):
        return None
    judge = ("--judge", result.judges[-1].name)
    dispute = command_line("label", session, "--disputed", *_rubric_option(result), *judge)
    return f"mend the failures, or if you doubt the judge: {dispute}"


def _to_settle(
    result: CriterionResult, decision: Decision, session: str | None, ran_judges: bool
) -> str | None:
    causes, rubric = result.unknown_causes, _rubric_option(result)
    judge = next((one for one in result.judges if one.problems), None)
    judge = judge or (result.judges[-1] if result.judges else None)
    if judge and judge.remedy:
        return judge.remedy
    if judge and UNCERTIFIED.cause in causes:
        return command_line("calibrate", "SESSION", *rubric, "--judge", judge.name)
    if UNNAMED_MODEL.cause in causes:
        return f"{same_command()} --tested-model NAME"
    if judge and causes.keys() & {NO_VERDICT.cause, OTHER_MODEL.cause}:
        if judge.kind in ("llm", "python"):
            return None if ran_judges else f"{same_command()} --run-judges"
        named = ("--judge", judge.name, "--model", judge.model or "MODEL")
        return session and command_line("import", "verdicts", session, "FILE", *rubric, *named)
    if session and causes.keys() & {CONFLICT.cause, UNSURE.cause}:
        return command_line("resolve", session, *rubric)
    if session and DISPUTE_TIED.cause in causes:
        return command_line("label", session, "--disputed", *rubric, "--reviewer", "NAME")
    if session and (NO_LABEL.cause in causes or result.hidden_fails):
        return command_line("label", session, *rubric)
    if NOT_IN_RUN in causes and decision.cases.path:
        replay = command_line("run", "SESSION", decision.cases.path, "--target", "TARGET")
        return f"get an output for every pinned case: {replay}"
    if result.max_drop is not None and not (result.baseline and result.baseline.comparable):
        criteria = decision.criteria_file
        if not decision.baseline and (criteria.baseline or "").casefold() == LAST_RELEASE:
            return (
                f"for a first release, write `baseline: none` in {criteria.path} and approve it. "
                "Otherwise give --baseline an earlier run to compare with"
            )
        return "set `baseline:` in the criteria, or give --baseline an earlier run to compare with"
    if due := result.spot_check_due:
        return command_line("spot-check", session or "SESSION", *rubric, "--judge", due[0])
    return None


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
def gate_command(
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
) -> CommandResult:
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
    return CommandResult(
        decision, lines, next_step(decision, run, run_judges), as_json, decision.exit_code
    )


@click.command("approve")
@click.argument("criteria", type=FILE)
@click.option("--by", required=True, metavar="NAME", help="Who approves them.")
@click.option("--reference", metavar="TEXT", help="A ticket or a change number.")
@click.option("--version", metavar="NAME", help="Give the criteria this new version.")
@json_option
def approve_command(
    criteria: Path, by: str, reference: str | None, version: str | None, as_json: bool
) -> CommandResult:
    """Approve the CRITERIA as they are now. Any later change to a bar is unapproved.

    It writes one line into the file, and keeps the comments.

    \b
    Example:
      gradetui approve criteria.yaml --by "Operations lead" --reference CHG-1042
    """
    done = approve(criteria, by=by, reference=reference, version=version)
    what = f"{plural(len(done.criteria), 'criterion', 'criteria')} in {done.path}"
    lines: list[Line] = [
        [styled("✓ Approved", "good"), f"  {what}, version {done.approval.version}"]
    ]
    for id, problem in done.unapproved.items():
        lines += paragraph(f"{id} has an `approved` of its own, which comes first. {problem}", "! ")
    if done.unapproved:
        step = f"renew or remove `approved` under {', '.join(done.unapproved)}"
        return CommandResult(done, lines, step, as_json, Exit.NOT_KNOWN)
    return CommandResult(done, lines, after_approval(criteria), as_json)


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
def history_command(criteria: Path, last: int | None, as_json: bool) -> CommandResult:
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
    return CommandResult(found, lines, step, as_json)
