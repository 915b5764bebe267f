"""The `judge` command."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from gradetui.errors import Exit
from gradetui.judging.batches import NOT_FOUND
from gradetui.judging.call_options import (
    concurrency_option,
    failure_lines,
    same_command,
    timeout_option,
)
from gradetui.judging.judge import DEFAULTS, Judging, Preview, judge_session, preview_judging
from gradetui.judging.llm.client import LLM_CONCURRENCY, LLM_TIMEOUT
from gradetui.judging.plan import JudgeOptions
from gradetui.judging.python_grader import GRADER_TIMEOUT
from gradetui.judging.recorder import RubricJudging
from gradetui.model.text import plural, share, shell_word
from gradetui.ui.options import FILE, json_option, session_argument
from gradetui.ui.output import CommandResult, SessionNext
from gradetui.ui.progress import progress_bar
from gradetui.ui.terminal import Line, styled

_BATCHES_SHOWN = 5
_COUNT = click.IntRange(min=1)


def judging_lines(result: Judging) -> Iterator[Line]:
    for rubric in result.rubrics:
        yield _heading(result, rubric.rubric, rubric.fingerprint)
        yield from _rubric_lines(rubric)
    if result.stopped:
        yield styled(f"Stopped early: {result.stopped}.", "unsure")


def _heading(result: Judging | Preview, rubric: str, fingerprint: str) -> Line:
    facts = f"  {result.model or 'Python grader'} · {fingerprint[:12]}"
    return [styled(f"{result.judge} on {rubric}", "strong"), styled(facts, "dim")]


def _rubric_lines(rubric: RubricJudging) -> Iterator[Line]:
    if rubric.items:
        progress = f"  {rubric.items - rubric.missing:,} of {plural(rubric.items, 'item')} judged"
        sources = {
            "now": rubric.judged - rubric.cached,
            "from the cache": rubric.cached,
            "before": rubric.already,
        }
        counts = ", ".join(f"{count:,} {source}" for source, count in sources.items() if count)
        split = f": {counts}." if rubric.already or rubric.cached else "."
        yield [styled(progress, "unsure" if rubric.missing else "good"), split]
    else:
        yield "  There are no items to judge."
    if rubric.input_tokens or rubric.output_tokens:
        tokens = f"{rubric.input_tokens:,} tokens in, {rubric.output_tokens:,} out"
        models = f", answered by {', '.join(rubric.answered_by)}" if rubric.answered_by else ""
        yield f"  {plural(rubric.calls, 'call')}{models}: {tokens}."
    yield from _own_model(rubric.own_model)
    if rubric.unknown or rubric.unusable:
        yield f"  {rubric.unknown:,} unknown, which counts against the judge and is not retried."
        yield from failure_lines(rubric.unusable)
    for model, count in rubric.other_models.items():
        yield (
            f"  {plural(count, 'verdict')} came from {model}, not {rubric.expected_model}, and "
            f"cannot count. If that model is here to stay, add --answered-by {shell_word(model)} "
            "on the session that you calibrate, and calibrate again."
        )
    if any(failure.cause == NOT_FOUND for failure in rubric.failures) and rubric.in_batches:
        yield "  Use the key that sent the batch, or add --forget-batches to pay for it again."
    if rubric.in_batches:
        batches = plural(len(rubric.batches), "batch", "batches")
        yield f"  {plural(rubric.in_batches, 'call')} waiting in {batches}, for up to 24 hours:"
        yield from (f"    {batch}" for batch in rubric.batches[:_BATCHES_SHOWN])
    if (left := rubric.calls_left - rubric.in_batches) > 0 or rubric.failures:
        yield f"  {plural(max(left, 0), 'call')} left for the next run."
        yield from failure_lines(rubric.failures)
    if (repeated := rubric.consistency) and repeated.complete:
        changed = share(repeated.contradicted, repeated.complete)
        yield f"  Asked {repeated.repeats} times, it contradicted itself on {changed}."
        if repeated.sometimes_unknown:
            yield f"  {repeated.sometimes_unknown:,} of those items got an unknown at least once."


def _own_model(count: int) -> Iterator[Line]:
    if count:
        yield f"  {plural(count, 'item')} skipped, as written by the judge's own model."


def preview_lines(preview: Preview) -> Iterator[Line]:
    for rubric in preview.rubrics:
        if rubric.system and rubric.user:
            yield styled("── system: the same in every call ──", "dim")
            yield rubric.system
            yield styled("── user: the first item ──", "dim")
            yield from (rubric.user, "")
        yield _heading(preview, rubric.rubric, rubric.fingerprint)
        yield f"  {plural(rubric.calls, 'call')} to make, for {plural(rubric.items, 'item')}."
        if rubric.input_tokens:
            tokens = f"{rubric.input_tokens:,} tokens in and {rubric.output_tokens:,} out"
            yield f"  Roughly {tokens}, plus any thinking."
        yield from _own_model(rubric.own_model)
    yield styled("This was a dry run: nothing was sent or saved.", "dim")


@click.command("judge")
@session_argument
@click.option("--judge", "judge_file", type=FILE, required=True, help="The judge's YAML file.")
@click.option("--rubric", metavar="ID", help="Only this rubric, not all of the session's.")
@click.option("--labelled", is_flag=True, help="Only the items that have labels.")
@click.option("--coming", type=_COUNT, metavar="N", help="Those, and the next N to be labelled.")
@click.option("--limit", type=_COUNT, metavar="N", help="Only the first N, in labelling order.")
@click.option("--dry-run", is_flag=True, help="Show the prompt, calls and tokens. Send nothing.")
@click.option("--batch", is_flag=True, help="Send Message Batches. Run again to collect.")
@click.option("--forget-batches", is_flag=True, help="Give up batches that the API cannot find.")
@click.option(
    "--answered-by",
    metavar="MODEL",
    help="Replace every verdict that another model gave, after the model behind a name changed.",
)
@click.option(
    "--repeat",
    type=click.IntRange(1, 100),
    default=1,
    metavar="N",
    help="Judge a sample N times, and count contradictions. The first verdict counts.",
)
@click.option(
    "--sample",
    type=_COUNT,
    default=DEFAULTS.sample,
    metavar="N",
    help=f"How many items --repeat takes ({DEFAULTS.sample}).",
)
@concurrency_option(f"{LLM_CONCURRENCY}, fewer under a rate limit; a grader: up to 4")
@timeout_option(f"{LLM_TIMEOUT:g}; a grader: {GRADER_TIMEOUT:g}")
@click.option(
    "--retries",
    type=click.IntRange(0, 100),
    default=DEFAULTS.retries,
    metavar="N",
    help=f"Further tries of a call that gets no reply ({DEFAULTS.retries}).",
)
@json_option
def judge_command(
    session: str, judge_file: Path, rubric: str | None, dry_run: bool, as_json: bool, **chosen: Any
) -> CommandResult:
    """Get the verdicts that SESSION lacks, from a language model or a Python grader.

    The project keeps every verdict in a cache, so none is paid for twice. Those in their last 14
    days are asked for again. No verdict is shown. Exits 3 if some are still missing.

    \b
    Example:
      gradetui judge week-1 --judge judges/claude.yaml --labelled
    """
    options = JudgeOptions(**chosen)
    again = same_command(without="dry_run")
    if dry_run:
        preview = preview_judging(session, judge_file, options, rubric=rubric)
        return CommandResult(preview, preview_lines(preview), again, as_json)
    with progress_bar("Judging") as advance:
        result = judge_session(session, judge_file, options, rubric=rubric, progress=advance)
    has_calls_left = any(rubric.calls_left for rubric in result.rubrics)
    step = again if has_calls_left else SessionNext(session)
    code = Exit.DONE if result.complete else Exit.NOT_KNOWN
    return CommandResult(result, judging_lines(result), step, as_json, code)
