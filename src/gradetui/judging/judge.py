"""Filling in a judge's missing verdicts."""

import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from msgspec import Struct
from msgspec.structs import replace

from gradetui.errors import InputError
from gradetui.judging.batches import Batches
from gradetui.judging.grader_source import Grader
from gradetui.judging.judge_file import JudgeSource, LoadedJudge, read_judge
from gradetui.judging.llm.client import LLM_TIMEOUT
from gradetui.judging.llm.judge import Llm, ask_verdict
from gradetui.judging.llm.providers import provider_for
from gradetui.judging.llm.throttle import FAILURES_IN_A_ROW, GaveUp
from gradetui.judging.plan import JudgeOptions, Plan, first_then_repeats
from gradetui.judging.python_grader import ASKED_TO_RETRY, GRADER_TIMEOUT, grader_loader
from gradetui.judging.recorder import FirstReplies, RubricJudging, VerdictRecorder
from gradetui.judging.threads import (
    CallFailure,
    Keep,
    Key,
    Progress,
    backoff_seconds,
    run_in_threads,
)
from gradetui.judging.workers import Worker, WorkerPool
from gradetui.ledger.sessions import open_recorded
from gradetui.model.items import Item, as_text
from gradetui.model.verdicts import Reply, same_model
from gradetui.store.items import items_by_key
from gradetui.store.rubrics import SessionRubric, active_rubrics, pick_rubric, require_rubrics
from gradetui.store.session import Session
from gradetui.store.verdicts import tested_models

DEFAULTS = JudgeOptions()
_POLL_SECONDS = 0.1
# A provider caches a prompt of about this length, but only for calls that start after its reply.
_CACHEABLE_CHARACTERS = 4000
# Rough: only the API can count tokens, and asking it would send the items.
_BYTES_PER_TOKEN = 3.5
_REPLY_TOKENS = 150


class Judging(Struct, kw_only=True):
    session: str
    judge: str
    model: str | None
    complete: bool
    stopped: str | None  # why the run ended early
    rubrics: list[RubricJudging]

    def __bool__(self) -> bool:
        return self.complete

    def __repr__(self) -> str:
        items = sum(rubric.items for rubric in self.rubrics)
        judged = items - sum(rubric.missing for rubric in self.rubrics)
        return f"<Judging {self.judge} on {self.session}: {judged:,} of {items:,} verdicts>"


class RubricPreview(Struct, kw_only=True):
    rubric: str
    fingerprint: str
    items: int
    own_model: int
    calls: int
    input_tokens: int = 0
    output_tokens: int = 0
    request: dict[str, Any] | None = None  # the first, exactly as it would be sent
    system: str | None = None  # its two texts, whatever the provider
    user: str | None = None


class Preview(Struct, kw_only=True):
    session: str
    judge: str
    model: str | None
    rubrics: list[RubricPreview]


def judge_session(
    name: str | Path,
    judge_file: JudgeSource,
    options: JudgeOptions = DEFAULTS,
    *,
    rubric: str | None = None,
    progress: Progress | None = None,
) -> Judging:
    with open_recorded(name) as session:
        judge, options = read_judge(judge_file), replace(options, renew=True)
        rubrics = _rubrics_to_judge(session, judge, rubric)
        return fill_verdicts(session, judge, options, rubrics=rubrics, progress=progress)


def preview_judging(
    name: str | Path, judge_file: Path, options: JudgeOptions, *, rubric: str | None
) -> Preview:
    """What `judge_session` would send. It needs no key, and makes no call."""
    with open_recorded(name) as session:
        judge, options = read_judge(judge_file), replace(options, renew=True)
        rubrics = _rubrics_to_judge(session, judge, rubric)
        previews = [_preview(Plan(session_rubric, judge, options)) for session_rubric in rubrics]
        return Preview(session=session.name, judge=judge.name, model=judge.model, rubrics=previews)


def _rubrics_to_judge(
    session: Session, judge: LoadedJudge, rubric_id: str | None
) -> list[SessionRubric]:
    """Refuses a judge that wrote every output itself, before anyone labels for it."""
    rubrics = [pick_rubric(session, rubric_id)] if rubric_id else require_rubrics(session)
    tested = set().union(*map(tested_models, rubrics)) if judge.model else set()
    if tested and all(same_model(judge.model, model) for model in tested):
        cause = f"{judge.model} wrote every output in {session.name}, so it cannot be their judge."
        remedy = "Name another `model:`, from another `provider:` if need be."
        raise InputError(cause, remedy, file=judge.path)
    return rubrics


def _preview(plan: Plan) -> RubricPreview:
    cached = {call.items[0] for page in plan.reusable() for call, _ in page}
    calls = plan.calls(skip=plan.waiting_ids())
    calls = [call for call in calls if call.repeat > 1 or call.items[0] not in cached]
    preview = RubricPreview(
        rubric=plan.session_rubric.rubric.id,
        fingerprint=plan.fingerprint,
        items=len(plan.items),
        own_model=plan.own_model,
        calls=len(calls),
    )
    if isinstance(plan.judge.engine, Llm):
        provider = provider_for(plan.judge.engine.model)
        size = sum(len(as_text(request).encode()) for _, request in plan.requests(calls))
        preview.input_tokens = round(size / _BYTES_PER_TOKEN)
        reply_tokens = min(_REPLY_TOKENS, provider.max_tokens or _REPLY_TOKENS)
        preview.output_tokens = len(calls) * reply_tokens
        for _, request in plan.requests((calls or plan.groups)[:1]):
            preview.request = provider.body(request)
            preview.system, preview.user = request.system, request.user
    return preview


def fill_verdicts(
    session: Session,
    judge: LoadedJudge,
    options: JudgeOptions = DEFAULTS,
    *,
    rubrics: Sequence[SessionRubric] | None = None,
    items: Collection[int] | None = None,
    progress: Progress | None = None,
) -> Judging:
    """Get the verdicts that an open session lacks: from the project's cache, or else by calls.

    A call that a later run may get through is reported. What no run could get past, such as a
    refused key or a grader that does not load, is an InputError.
    """
    engine = judge.engine
    if options.batch and not (isinstance(engine, Llm) and engine.model.provider == "anthropic"):
        cause = "--batch is for a language model whose provider is anthropic."
        raise InputError(cause, "Leave it out.", file=judge.path)
    chosen = active_rubrics(session) if rubrics is None else rubrics
    plans = [Plan(session_rubric, judge, options, items) for session_rubric in chosen]
    results, stopped = [], None
    for plan in plans:
        with _run_lock(plan, progress) if session.path else nullcontext():
            recorder = VerdictRecorder(plan, progress)
            recorder.reuse()
            try:
                if not (stopped or options.cached_only):
                    _make_calls(engine, recorder)
            except GaveUp as why:
                stopped = str(why)
            results.append(recorder.close())
    has_items = any(result.items for result in results)
    return Judging(
        session=session.name,
        judge=judge.name,
        model=judge.model,
        complete=has_items and not any(result.calls_left for result in results),
        stopped=stopped,
        rubrics=results,
    )


def _make_calls(engine: Llm | Grader, recorder: VerdictRecorder) -> None:
    plan, calls = recorder.plan, recorder.plan.calls()
    recorder.calls_planned = len(calls)
    if isinstance(engine, Grader):
        with FirstReplies(recorder) if engine.model else nullcontext(recorder) as keeper:
            for part in first_then_repeats(calls):
                items = items_by_key(plan.session, (call.items[0] for call in part))
                jobs = ((call, item) for call, (_, item) in zip(part, items, strict=True))
                run_grader(engine, plan.session_rubric, plan.options, jobs, keeper.keep)
    elif calls or plan.open_batches():
        with plan.options.client(engine.model) as client:
            calls = Batches(client, recorder).collect_and_send()
            assert plan.prompt is not None
            client.throttle.next_goes_alone = len(plan.prompt.system) >= _CACHEABLE_CHARACTERS
            with FirstReplies(recorder) as first:
                ask = partial(
                    first.ask_within_limit, partial(ask_verdict, client, plan.expected_model)
                )
                callers = [partial(map, ask)] * client.throttle.most
                for part in first_then_repeats(calls):
                    run_in_threads(callers, plan.requests(part), first.keep)


def run_grader(
    grader: Grader,
    session_rubric: SessionRubric,
    options: JudgeOptions,
    items: Iterable[tuple[Key, Item]],
    keep: Keep[Key],
) -> None:
    """Pass keyed replies to `keep` as they arrive. A CallFailure means TryAgain at every try."""
    failures_in_a_row = 0

    def grade(worker: Worker, chunk: list[Item]) -> Iterator[Reply | CallFailure]:
        nonlocal failures_in_a_row
        for item, result in zip(chunk, list(worker.answer(chunk)), strict=True):
            for tries in range(options.retries):
                if _asks_to_retry(result):
                    time.sleep(backoff_seconds(tries))
                    [result] = worker.answer([item])
            failures_in_a_row = failures_in_a_row + 1 if _asks_to_retry(result) else 0
            if isinstance(result, CallFailure) and not _asks_to_retry(result):
                reason = f"the grader {result}"
                result = Reply(verdict="unknown", reason=reason, answered_by=grader.model)
            yield result
            if failures_in_a_row >= FAILURES_IN_A_ROW:
                raise GaveUp("the grader keeps asking to try again")

    mapping = session_rubric.session.setting("mapping", {})
    load = grader_loader(grader, mapping, session_rubric.rubric)
    timeout = options.timeout or (LLM_TIMEOUT if grader.model else GRADER_TIMEOUT)
    with WorkerPool(load, name=grader.path, timeout=timeout, workers=options.concurrency) as pool:
        callers = [partial(grade, worker) for worker in pool.workers]
        # Paid calls go singly, so that a run that stops early has paid for few.
        run_in_threads(callers, items, keep, largest_chunk=1 if grader.model else 256)


def _asks_to_retry(result: Reply | CallFailure) -> bool:
    return isinstance(result, CallFailure) and result.cause == ASKED_TO_RETRY


@contextmanager
def _run_lock(plan: Plan, progress: Progress | None) -> Iterator[None]:
    """Wait for any other run of this judge and rubric, so that no call is paid for twice."""
    assert plan.session.path is not None
    session = plan.session.path.resolve()
    path = session.with_name(f".{session.name}.{plan.short_id}.lock")
    lock = FileLock(path, mode=0o666)  # colleagues may share the folder
    with suppress(OSError):  # where nothing can be saved, the session says why
        while not lock.is_locked:
            try:
                lock.acquire(timeout=_POLL_SECONDS)
            except Timeout:
                if progress:
                    progress(0, len(plan.groups), "waiting for another run of this judge")
    try:
        yield
    finally:
        if lock.is_locked:
            with suppress(OSError):
                path.unlink()
            lock.release()
