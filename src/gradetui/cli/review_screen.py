"""The part of `gradetui review` that opens the screen, and reports what was done in it."""

from collections.abc import Callable
from pathlib import Path

from gradetui.cli.output import say, say_next
from gradetui.cli.triage import new_cases_lines, step_after_triage
from gradetui.store.rubrics import active_rubrics
from gradetui.store.session import Session
from gradetui.text import command_line, plural
from gradetui.tui.app import GradetuiApp, run_app
from gradetui.tui.review.screen import ReviewScreen
from gradetui.tui.review.state import ReviewState
from gradetui.workflows.next_step import next_step
from gradetui.workflows.reviewing.overview import step_for
from gradetui.workflows.reviewing.regressions import add_regressions
from gradetui.workflows.reviewing.review import JudgeRevision, Review
from gradetui.workflows.reviewing.rubric_examples import AddedExample, check_rubric_file
from gradetui.workflows.reviewing.triage import Triage


def show_review(
    session: Session,
    review: Review | None,
    judge: JudgeRevision | None,
    rubric_file: Path | None,
    load_triage: Callable[[], Triage] | None,
    triage: Triage | None,
) -> None:
    if review and rubric_file:
        check_rubric_file(rubric_file, review.stored.rubric)
    state = ReviewState(session.name, review, judge, rubric_file, load_triage, triage)
    has_labels = bool(review and review.answers)
    screen = ReviewScreen(state, failures_first=bool(triage or (load_triage and not has_labels)))
    try:
        run_app(GradetuiApp(screen))
    finally:
        _report_examples(state.added, session.name)
    if review is None and active_rubrics(session):
        say("The session has several rubrics. To review a judge, add --rubric ID.")
    if state.triage and (state.triage.marks or review is None):
        if made := add_regressions(state.triage):
            say(*new_cases_lines(made, state.triage))
        say_next(step_after_triage(state.triage, made))
    else:
        say_next(str(step_for(review, state.judge) if review else next_step(session)))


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
