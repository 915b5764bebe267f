"""The one thing to do after a gate."""

import shlex

from gradetui.gate.decision import CriterionResult, Decision
from gradetui.gate.evaluator import (
    BLANK,
    BY_PEOPLE,
    NO_LABEL,
    OWN_MODEL,
    SPOT_CHECK_SIZE,
    UNNAMED_MODEL,
    WANT_JUDGING,
)
from gradetui.gate.rows import NO_OUTPUT, NOT_IN_RUN
from gradetui.judging.call_options import same_command
from gradetui.model.text import command_line, plural
from gradetui.store.connect import session_path
from gradetui.ui.output import typed_words


def next_step(decision: Decision, run: str, ran_judges: bool) -> str:
    session = run if decision.run.session else None
    if decision.open:
        if doubted := [result for result in decision.criteria if result.to_check]:
            check = _to_have_checked(doubted[0], decision, session)
            return f"release it, or to be sure have an expert check first: {check}"
        if decision.kept:
            return f"release it, and commit {decision.kept}"
        return f"release it. To keep it as the next run's baseline: {same_command()} --keep"
    criteria = decision.criteria_file.path
    if any(result.unapproved for result in decision.criteria):
        return command_line("approve", criteria, "--by", "NAME")
    blocking = [r for r in decision.criteria if r.blocks and r.status == decision.status]
    if decision.status == "unknown":
        steps = (_to_settle(result, decision, session, ran_judges) for result in blocking)
        return next(filter(None, steps), f"settle what is unknown, then {same_command()}")
    if all(result.to_check for result in blocking):
        check = _to_have_checked(blocking[0], decision, session)
        if all(result.false_alarm and result.false_alarm.likely for result in blocking):
            return f"have an expert check the judge's fails: {check}"
        return f"mend the failures. If you doubt the judge, have an expert check: {check}"
    if session:
        triage = command_line("review", session, "--criteria", criteria)
        return f"mend the failures. To sort them by cause: {triage}"
    return f"mend the failures, then {same_command()}"


def spot_check_advice(decision: Decision, run: str) -> str | None:
    """For an open gate that rests on a judge whom nobody has checked on these outputs."""
    unchecked = (
        judge
        for result in decision.criteria
        for judge in result.judges
        if judge.certificate and result.labelled < min(SPOT_CHECK_SIZE, result.total)
    )
    if not (decision.open and any(unchecked)):
        return None
    if decision.run.session:
        return f"To keep its judge honest: {command_line('spot-check', run)}"
    return (
        "To keep its judge honest, gate it as a session, from `new --like`, and `spot-check` that."
    )


def _to_have_checked(result: CriterionResult, decision: Decision, session: str | None) -> str:
    """The way to get labels on the outputs that a person could settle."""
    if decision.pack:
        answers = "ANSWERS.json" if decision.pack.lower().endswith(".html") else decision.pack
        merge = command_line("merge", answers, "--reviewer", "NAME")
        return f"send them {decision.pack}, then {merge}, and commit calibrations/"
    if session and result.status == "fail":
        judge = ["--judge", result.judges[-1].name] if result.judges else []
        return command_line("label", session, "--disputed", *_rubric_option(result), *judge)
    words = typed_words(without="no_text")
    return command_line(*words, *([] if "--pack" in words else ["--pack", "check.html"]))


def _rubric_option(result: CriterionResult) -> list[str]:
    return ["--rubric", result.rubric.id] if result.rubric else []


def _to_settle(
    result: CriterionResult, decision: Decision, session: str | None, ran_judges: bool
) -> str | None:
    causes, rubric = result.unknown_causes.keys(), _rubric_option(result)
    if remedy := next((judge.remedy for judge in result.judges if judge.remedy), None):
        is_here = session_path(shlex.split(remedy)[-1]).exists()  # as it is not in a fresh clone
        return remedy if is_here else f"on a machine that has the judge's session: {remedy}"
    if OWN_MODEL.cause in causes and not decision.pack:
        return "certify a judge on another model than the one tested, or have people label this run"
    if UNNAMED_MODEL.cause in causes:
        return f"{same_command()} --tested-model NAME"
    if result.judges and any(outcome.cause in causes for outcome in WANT_JUDGING):
        judge = result.judges[-1]
        if judge.kind in ("llm", "python"):
            return None if ran_judges else f"{same_command()} --run-judges"
        named = ("--judge", judge.name, "--model", judge.model or "MODEL")
        return session and command_line("import", "verdicts", session, "FILE", *rubric, *named)
    if session and not decision.pack:
        if NO_LABEL.cause in causes:
            return command_line("label", session, *rubric)
        if causes & {BY_PEOPLE["conflict"].cause, BY_PEOPLE["unsure"].cause}:
            return command_line("resolve", session, *rubric)
    if result.to_check:
        outputs = plural(len(result.to_check), "output")
        return f"have an expert grade {outputs}: {_to_have_checked(result, decision, session)}"
    if decision.cases.unanswered or NOT_IN_RUN in causes:
        cases = decision.cases.unanswered or decision.cases.path
        replay = command_line("run", "SESSION", cases, "--target", "TARGET")
        return f"get an output for every case: {replay}"
    if causes & {NO_OUTPUT, BLANK.cause}:
        return f"get the outputs that are missing or blank, then {same_command()}"
    if due := result.spot_check_due:
        return command_line("spot-check", session or "SESSION", *rubric, "--judge", due[0])
    # The baseline cannot be compared, or the only unknowns are its own, which it keeps for ever.
    old = result.baseline if result.max_drop is not None else None
    if old and (not old.before or (old.before.unknown and not result.unknown)):
        if (decision.criteria_file.baseline or "last").casefold() not in ("last", "none"):
            return "name a baseline that this run can be compared with, or remove `baseline:`"
        approve = ("approve", decision.criteria_file.path, "--by", "NAME", "--afresh", result.id)
        return f"if {result.id} is to start afresh from this release: {command_line(*approve)}"
    return None
