"""The `review` and `report` commands."""

from collections.abc import Sequence
from pathlib import Path

import click

from gradetui.calibration.next_step import opening_cost, picking
from gradetui.calibration.report import score_lines
from gradetui.calibration.rubric_state import JudgeState
from gradetui.errors import InputError
from gradetui.gate.rules import causes_text
from gradetui.ledger.sessions import open_recorded
from gradetui.model.text import command_line, one_line, plural
from gradetui.review import wording
from gradetui.review.regressions import NewCases, add_regressions
from gradetui.review.report import write_report
from gradetui.review.review import Review, summarise
from gradetui.review.rubric_examples import AddedExample, check_rubric_file
from gradetui.review.triage import USUAL_CRITERIA, Triage, usual_criteria
from gradetui.store.connect import session_files, session_path
from gradetui.store.rubrics import active_rubrics, pick_rubric
from gradetui.store.session import Session
from gradetui.ui.options import FILE, OUT, json_option, rubric_id_option, session_argument
from gradetui.ui.output import CommandResult, SessionNext, has_terminal, say
from gradetui.ui.terminal import Line, paragraph, styled, table

_FAILURES_SHOWN = 50


def _mark_failures(
    triage: Triage, ids: Sequence[str], cause: str | None, reason: str | None, as_json: bool
) -> CommandResult:
    """List the failures, or mark those that are named."""
    keys, made = triage.keys_of(ids), None
    if keys:
        with triage.session.write():  # if the cases cannot be written, nothing is marked
            if cause:
                triage.give_cause(keys, cause)
            if reason:
                triage.update(keys, regression=reason)
                made = add_regressions(triage)
    rows = [
        {"item": one.item.id, "cause": triage.mark(key).cause, "failed": one.faults}
        for key, one in triage.failures.items()
        if not keys or key in keys
    ]
    result = {"failures": rows, "causes": triage.causes(), "new_cases": made}
    lines = _failure_lines(triage, keys or list(triage.failures))
    lines += ["", *_new_cases_lines(made, triage)] if made else []
    step = _step_after_triage(triage, made)
    if rows and not ids:
        words = ["--criteria", triage.criteria.path, "--item", rows[0]["item"], "--cause", "CAUSE"]
        step = command_line("review", triage.session.name, *words)
    return CommandResult(result, lines, step, as_json)


def _failure_lines(triage: Triage, keys: list[int]) -> list[Line]:
    title = f"{plural(len(triage.failures), 'failed output')} under {triage.criteria.path}"
    lines: list[Line] = [[styled(triage.session.name, "strong"), f"  {title}"]]
    if causes := triage.causes():
        lines += paragraph(f"By cause: {causes_text(causes)}.")
    rows = [
        [
            fault.criterion,
            one_line(triage.failures[key].item.id, 60),
            triage.mark(key).cause or "–",
            one_line(fault.reason, 120),
        ]
        for key in keys[:_FAILURES_SHOWN]
        for fault in triage.failures[key].faults
    ]
    lines += ["", *table(rows)] if rows else []
    if len(keys) > _FAILURES_SHOWN:
        lines.append(f"  and {len(keys) - _FAILURES_SHOWN:,} more, which --json lists")
    return [*lines, "", *paragraph(caveat, "! ")] if (caveat := triage.caveat()) else lines


def _new_cases_lines(made: NewCases, triage: Triage) -> list[Line]:
    if not made.added:
        return [f"{made.path} has those regression cases already."]
    added = f"{plural(len(made.added), 'regression case')} ({one_line(', '.join(made.added))})"
    text = f"Wrote {made.path}: {plural(made.cases, 'case')}, with {added}."
    if made.development:
        text += " They are development cases, so the holdout still decides alone."
    return paragraph(f"{text} Regression cases are in force at once, pinned or not.")


def _step_after_triage(triage: Triage, made: NewCases | None) -> str:
    name = triage.session.name
    if made:
        return command_line("run", "SESSION", made.path, "--like", name, "--target", "TARGET")
    return command_line("gate", triage.criteria.path, name)


def _show_screen(
    session: Session,
    review: Review | None,
    judge: JudgeState | None,
    rubric_file: Path | None,
    triage: Triage | None,
) -> CommandResult:
    """With a triage it starts at the failures."""
    from gradetui.review.screens.review import ReviewScreen  # these load Textual
    from gradetui.review.screens.tab import ReviewState
    from gradetui.ui.app import GradetuiApp, run_app

    if review and rubric_file:
        check_rubric_file(rubric_file, review.session_rubric.rubric)
    state = ReviewState(session, review, judge, rubric_file, triage)
    try:
        run_app(GradetuiApp(ReviewScreen(state)))
    finally:
        _report_examples(state.added, session.name)
    if review is None and active_rubrics(session):
        say("The session has several rubrics. To review a judge, add --rubric ID.")
    if state.triage and (state.triage.marks or review is None):
        if made := add_regressions(state.triage):
            say(*_new_cases_lines(made, state.triage))
        return CommandResult(None, [], _step_after_triage(state.triage, made))
    if review is None or state.added:  # a new example makes a new judge of a language model
        return CommandResult(None, [], SessionNext(session.name))
    return CommandResult(None, [], review.next_step(state.judge))


def _report_examples(examples: list[AddedExample], session: str) -> None:
    for added in examples:
        if added.problem:
            say(f"{added.path}: {added.problem}", "Add this under `examples:` yourself:")
            say("", added.to_paste)
    if written := [added for added in examples if not added.problem]:
        path = written[-1].path
        say(f"Added {plural(len(written), 'example')} to {path}.")
        if not written[-1].in_step:
            step = command_line("import", "rubric", session, path)
            say(f"That file has edits that the session lacks. Bring them in with: {step}")


@click.command("review")
@session_argument
@rubric_id_option
@click.option("--judge", metavar="NAME", help="The judge to start with.")
@click.option(
    "--open",
    "count",
    type=click.IntRange(min=1),
    metavar="N",
    help="Open the next N labels, with no screen or question. They can no longer certify.",
)
@click.option(
    "--rubric-file",
    type=FILE,
    help="The file that new examples go into, if it is not here or in rubrics/.",
)
@click.option(
    "--criteria",
    type=FILE,
    help=f"What outputs fail by ({USUAL_CRITERIA}, if the project has one with no Python).",
)
@click.option(
    "--baseline", metavar="RUN", help="Show newly failing outputs beside this earlier run's."
)
@click.option("--failures", is_flag=True, help="Start at the failed outputs, or list them.")
@click.option(
    "--item", "ids", metavar="ID", multiple=True, help="A failed output, or its case, to mark."
)
@click.option("--cause", metavar="TAG", help="What caused it, such as prompt, retrieval or tool.")
@click.option("--regression", metavar="REASON", help="Add it to a new version of the cases.")
@json_option
def review_command(
    session: str,
    rubric: str | None,
    judge: str | None,
    count: int | None,
    rubric_file: Path | None,
    criteria: Path | None,
    baseline: str | None,
    failures: bool,
    ids: tuple[str, ...],
    cause: str | None,
    regression: str | None,
    as_json: bool,
) -> CommandResult:
    """See why a judge disagrees with people: its misses, slices and bias, and experts' notes.

    With a criteria file it also shows the run's failed outputs. Give each a cause, or make it a
    regression case.

    Labels are sealed until you open them: only then do you see which items the judge got wrong,
    and they can no longer certify a judge. Without a terminal, or with --json,
    it prints the overview.

    \b
    Example:
      gradetui review week-1
      gradetui review week-1 --open 30
      gradetui review week-2 --item PAY-7 --cause prompt --regression 'It guessed a date'
    """
    regression = regression and regression.strip()
    if regression == "" or bool(ids) != bool(cause or regression):
        remedy = "Give --item ID with --cause CAUSE, --regression REASON or both."
        raise InputError("Marking a failure takes an output and a mark.", remedy)
    if count and (ids or failures):
        raise InputError("--open has nothing to do with failures.", "Run it on its own.")
    failures = failures or bool(ids or ((criteria or baseline) and not count))
    on_screen = not (count or ids or as_json) and has_terminal()
    with open_recorded(session) as opened:
        triage = Triage(opened, criteria, baseline) if failures else None
        if triage and not on_screen:
            return _mark_failures(triage, ids, cause, regression, as_json)
        has_failures = on_screen and (failures or usual_criteria(opened).is_file())
        if has_failures and not (rubric or judge or len(active_rubrics(opened)) == 1):
            return _show_screen(opened, None, None, rubric_file, triage)  # they span the rubrics
        review = Review(pick_rubric(opened, rubric))
        chosen = review.pick(judge)
        if on_screen:
            return _show_screen(opened, review, chosen, rubric_file, triage)
        return _open_labels(review, count, as_json) if count else _overview(review, chosen, as_json)


def _open_labels(review: Review, most: int, as_json: bool) -> CommandResult:
    count, labels = review.open_labels(most), review.label_counts()
    lines: list[Line] = [f"There are no sealed labels to open. {labels.opened:,} are open already."]
    if count:
        cost = opening_cost(review.state, 0)
        lines = [styled(f"Opened {plural(count, 'label')}, {labels.opened:,} in all.", "strong")]
        lines += paragraph(f"They can no longer certify a new or revised judge. {cost}")
    step = command_line("review", *picking(review.session_rubric))
    return CommandResult({"count": count, "labels": labels}, lines, step, as_json)


def _overview(review: Review, chosen: JudgeState | None, as_json: bool) -> CommandResult:
    rubric, labels, step = review.state.rubric, review.label_counts(), review.next_step(chosen)
    judges, bar = list(map(summarise, review.judges)), rubric.calibration.agreement
    reviewers, ceiling = review.people(chosen)
    overview = {
        "session": review.session.name,
        "rubric": rubric.id,
        "question": rubric.question.strip(),
        "agreement_needed": bar,
        "labels": labels,
        "judges": judges,
        "reviewers": reviewers,  # beside the chosen judge, as is the ceiling
        "ceiling": ceiling,
        "next": step,
    }
    lines: list[Line] = [[styled(review.session.name, "strong"), f"  {rubric.id}"]]
    lines += paragraph(wording.label_count_words(labels))
    for judge in judges:
        title = [styled(judge.name, "strong"), styled(wording.judge_remarks(judge), "dim")]
        lines += ["", [wording.STATES[judge.outcome], "  ", *title]]
        lines += paragraph(" ".join(wording.judge_summary_words(judge, bar)))
        if score := judge.score:
            lines += paragraph(wording.commonest_miss(score.counts))
            lines += ["", *score_lines(score.counts, score.metrics, bar)]
    if people := wording.people_lines(reviewers, ceiling):
        lines += ["", *people]
    return CommandResult(overview, lines, step, as_json)


@click.command("report")
@session_argument
@click.option(
    "--out", type=OUT, default="report.html", show_default=True, help="An .html or .md file."
)
@rubric_id_option
@click.option("--judge", metavar="NAME", help="Report on this judge alone.")
@click.option(
    "--no-text",
    is_flag=True,
    help="Leave out items, notes, explanations, rubric examples and metadata values.",
)
@json_option
def report_command(
    session: str, out: Path, rubric: str | None, judge: str | None, no_text: bool, as_json: bool
) -> CommandResult:
    """Write the evidence on a session's judges as one page, for an auditor or a product owner.

    The page needs no other file and no network. It decides nothing and opens no label.

    \b
    Example:
      gradetui report week-1 --out report.html
    """
    if not (session_files() or session_path(session).is_file()):
        raise InputError(
            "there is no such session. A report needs one, and sessions are not committed.",
            "Ask for the file or its report. In a clone, `gradetui verify` checks a record.",
            file=session_path(session),
        )
    with open_recorded(session) as opened:
        report = write_report(Review(pick_rubric(opened, rubric)), out, judge, has_text=not no_text)
    judges = [part.summary for part in report.judges]
    lines: list[Line] = [f"Wrote {out}."]
    lines += table([one_line(each.name, 40), wording.STATES[each.outcome]] for each in judges)
    if not no_text:
        lines.append("It may quote items and notes. Add --no-text to leave those out.")
    return CommandResult(report, lines, f"open {out} and read it before you share it", as_json)
