"""`gradetui run`"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from gradetui.errors import Exit
from gradetui.files.options import ReadingCommand
from gradetui.files.reading import ReadOptions
from gradetui.files.summary import file_lines
from gradetui.files.tables.columns import map_option
from gradetui.files.tables.table import EXPECTATION_RUBRIC
from gradetui.gate.checks.asserts import JUDGED_TYPE, RUNNABLE_TYPES
from gradetui.judging.call_options import (
    concurrency_option,
    failure_lines,
    same_command,
    timeout_option,
)
from gradetui.model.project import find_project, relative
from gradetui.model.text import command_line, plural
from gradetui.replay.replay import RUN_CONCURRENCY, RUN_TIMEOUT, Replay, RunOptions, replay
from gradetui.store.connect import session_path
from gradetui.ui.options import (
    FILE,
    json_option,
    like_option,
    reviews_option,
    rubrics_option,
    seed_option,
    session_argument,
)
from gradetui.ui.output import CommandResult, SessionNext
from gradetui.ui.progress import progress_bar
from gradetui.ui.terminal import Line, styled

_FOR_ANSWERS = ("judge", "model", "judge_version", "pass_if", "words", "reviewer", "answers_for")


@click.command("run", cls=ReadingCommand, without=(*_FOR_ANSWERS, "same_outputs"))
@session_argument
@click.argument("cases", type=FILE)
@click.option("--target", metavar="MODULE:FUNCTION", help="Takes a case, returns the output.")
@click.option("--command", metavar="TEXT", help="Reads a case as JSON, prints the output.")
@rubrics_option
@like_option
@click.option("--candidate", metavar="NAME", help="What is under test, such as a commit.")
@click.option("--model", metavar="MODEL", help="The model that it uses.")
@click.option("--prompt", type=FILE, metavar="FILE", help="Its prompt. Only the hash is kept.")
@click.option(
    "--repeat", type=click.IntRange(min=1), default=1, metavar="N", help="Run each case N times."
)
@click.option(
    "--repeat-sample", type=click.IntRange(min=1), metavar="N", help="Repeat only N of the cases."
)
@concurrency_option(str(RUN_CONCURRENCY))
@timeout_option(f"{RUN_TIMEOUT:g}")
@seed_option
@reviews_option
@json_option
def run_command(
    session: str, cases: Path, options: ReadOptions, as_json: bool, **chosen: Any
) -> CommandResult:
    """Replay CASES through the system under test, into SESSION.

    CASES is any file of items, or promptfoo's tests or config. The system gives text, its messages,
    or {output, context, tool_calls}. A case whose call fails has no output, so it is unknown and
    the command exits 3. Running again fills only what is missing.

    \b
    Example:
      gradetui run week-1 cases.yaml --target app:answer
      gradetui run week-2 cases.yaml --command 'node ask.js' --like week-1 --repeat 3
    """
    with progress_bar("Running cases") as advance:
        result = replay(session, cases, RunOptions(**chosen), options, advance)
    if result.missing:
        return CommandResult(result, _lines(result), same_command(), as_json, Exit.NOT_KNOWN)
    return CommandResult(result, _lines(result), _next_command(session, result), as_json)


def _next_command(session: str, result: Replay) -> str | SessionNext:
    """With no rubric there is nothing to label, so criteria, if there are any, come next."""
    criteria = relative(find_project(session_path(session)) / "criteria.yaml")
    if criteria.is_file() and not result.rubrics:
        return command_line("gate", criteria, session)
    return SessionNext(session)


def _lines(result: Replay) -> Iterator[Line]:
    yield from file_lines(result.read, of_items=True)
    if column := result.read.mapping.get("output"):
        option = map_option("expected", column)
        yield f"  The file's own outputs are not used. If they are the right answers, add {option}."
    progress = f"{result.items - result.missing:,} of {plural(result.items, 'output')}"
    split = f": {result.outputs:,} now, {result.already:,} before" if result.already else ""
    yield ""
    yield [
        styled(f"{result.session} has {progress}", "unsure" if result.missing else "good"),
        f" for {plural(result.cases, 'case')}{split}.",
    ]
    if result.already == result.items:
        yield styled("Nothing was replayed. For a changed system, name a new session.", "unsure")
    if result.missing:
        yield f"  {plural(result.missing, 'call')} gave no output, which a gate counts as unknown."
        yield from failure_lines(result.failures)
    if result.carried_labels:
        yield f"Kept {plural(result.carried_labels, 'label')} on outputs that have not changed."
    yield from _assertion_lines(result.assertions)


def _assertion_lines(assertions: dict[str, int]) -> Iterator[Line]:
    """Says what becomes of each of promptfoo's assertions."""
    others = {
        name: count
        for name, count in assertions.items()
        if name.removeprefix("not-") not in RUNNABLE_TYPES and name != JUDGED_TYPE
    }
    judged = assertions.get(JUDGED_TYPE, 0)
    if code := sum(assertions.values()) - sum(others.values()) - judged:
        yield f"{plural(code, 'code assertion')}: gate with `check: {{asserts: true}}`."
    if judged:
        yield f"{plural(judged, JUDGED_TYPE)}: judge with `rubric: {EXPECTATION_RUBRIC}`."
    if others:
        names = ", ".join(f"{name} ({count:,})" for name, count in sorted(others.items()))
        yield styled(f"Cannot be run here, so a gate counts them as unknown: {names}.", "unsure")
