"""What `judge` prints."""

import shlex
from collections.abc import Iterator

from gradetui.cli.calls import failure_lines
from gradetui.judges.llm.batches import NOT_FOUND
from gradetui.reports.terminal import Line, styled
from gradetui.text import plural, share
from gradetui.workflows.judging.judge import Judging
from gradetui.workflows.judging.preview import Preview
from gradetui.workflows.judging.recorder import Consistency, RubricJudging


def judging_lines(result: Judging) -> Iterator[Line]:
    for one in result.rubrics:
        yield _heading(result, one.rubric, one.fingerprint)
        yield from _rubric_lines(one)
    if result.stopped:
        yield styled(f"Stopped early: {result.stopped}.", "unsure")


def _heading(result: Judging | Preview, rubric: str, fingerprint: str) -> Line:
    facts = f"  {result.model or 'Python grader'} · {fingerprint[:12]}"
    return [styled(f"{result.judge} on {rubric}", "strong"), styled(facts, "dim")]


def _rubric_lines(one: RubricJudging) -> Iterator[Line]:
    if one.items:
        progress = f"  {one.items - one.missing:,} of {plural(one.items, 'item')} judged"
        split = f": {one.judged:,} now, {one.already:,} before." if one.already else "."
        yield [styled(progress, "unsure" if one.missing else "good"), split]
    else:
        yield "  There are no items to judge."
    if one.input_tokens or one.output_tokens:
        tokens = f"{one.input_tokens:,} tokens in, {one.output_tokens:,} out"
        models = f", answered by {', '.join(one.answered_by)}" if one.answered_by else ""
        yield f"  {plural(one.calls, 'call')}{models}: {tokens}."
    yield from _own_model(one.own_model)
    if one.unknown or one.unusable:
        yield f"  {one.unknown:,} unknown. An unknown counts against the judge, and is not retried."
        yield from failure_lines(one.unusable)
    for model, count in one.other_models.items():
        yield (
            f"  {plural(count, 'verdict')} came from {model}, not {one.expected_model}, and cannot "
            f"count. If that model is here to stay, add --answered-by {shlex.quote(model)} on the "
            "session that you calibrate, and calibrate again."
        )
    if any(failure.cause == NOT_FOUND for failure in one.failures) and one.in_batches:
        yield "  Use the key that sent the batch, or add --forget-batches to pay for it again."
    if one.in_batches:
        batches = plural(len(one.batches), "batch", "batches")
        yield f"  {plural(one.in_batches, 'call')} waiting in {batches}, for up to 24 hours:"
        yield from (f"    {batch}" for batch in one.batches)
    if (left := one.calls_left - one.in_batches) > 0 or one.failures:
        yield f"  {plural(max(left, 0), 'call')} left for the next run."
        yield from failure_lines(one.failures)
    if one.consistency:
        yield from _consistency_lines(one.consistency)


def _own_model(count: int) -> Iterator[Line]:
    if count:
        yield f"  {plural(count, 'item')} skipped, as written by the judge's own model."


def _consistency_lines(found: Consistency) -> Iterator[Line]:
    if found.complete:
        changed = share(found.contradicted, found.complete)
        yield f"  Asked {found.repeats} times, it contradicted itself on {changed}."
    if found.sometimes_unknown:
        yield f"  {found.sometimes_unknown:,} of those items got an unknown at least once."


def preview_lines(preview: Preview) -> Iterator[Line]:
    for one in preview.rubrics:
        if one.system and one.user:
            yield styled("── system: the same in every call ──", "dim")
            yield one.system
            yield styled("── user: the first item ──", "dim")
            yield from (one.user, "")
        yield _heading(preview, one.rubric, one.fingerprint)
        yield f"  {plural(one.calls, 'call')} to make, for {plural(one.items, 'item')}."
        if one.input_tokens:
            tokens = f"{one.input_tokens:,} tokens in and {one.output_tokens:,} out"
            yield f"  Roughly {tokens}, plus any thinking."
        yield from _own_model(one.own_model)
    yield styled("This was a dry run: nothing was sent or saved.", "dim")
