"""The one thing to do after a gate."""

from gradetui.cli.calls import same_command
from gradetui.gate.criteria import LAST_RELEASE
from gradetui.gate.decision import CriterionResult, Decision
from gradetui.gate.rows import NOT_IN_RUN
from gradetui.text import command_line
from gradetui.workflows.gating.judges import NO_VERDICT, OTHER_MODEL, UNCERTIFIED, UNNAMED_MODEL
from gradetui.workflows.gating.labels import CONFLICT, DISPUTE_TIED, NO_LABEL, UNSURE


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
