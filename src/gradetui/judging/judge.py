"""Filling in a judge's missing verdicts."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout
from msgspec import Struct
from msgspec.structs import replace

from gradetui.errors import InputError
from gradetui.judging.batches import use_batches
from gradetui.judging.grader_source import Grader
from gradetui.judging.judge_file import JudgeSource, LoadedJudge, read_judge
from gradetui.judging.llm.client import LLM_TIMEOUT, ModelClient
from gradetui.judging.llm.judge import Llm, ask_verdict
from gradetui.judging.llm.providers import provider_for
from gradetui.judging.llm.throttle import FAILURES_IN_A_ROW, GaveUp
from gradetui.judging.plan import Call, CallKey, JudgeOptions, Plan, first_then_repeats
from gradetui.judging.python_grader import ASKED_TO_RETRY, GRADER_TIMEOUT, grader_loader
from gradetui.judging.recorder import FirstReplies, Results, RubricJudging, VerdictRecorder
from gradetui.judging.threads import CallFailure, Key, Progress, backoff_seconds, run_in_threads
from gradetui.judging.workers import WorkerPool
from gradetui.ledger.sessions import open_recorded
from gradetui.model.items import Item, as_text
from gradetui.model.verdicts import Reply, same_model
from gradetui.store.items import items_by_key
from gradetui.store.rubrics import SessionRubric, active_rubrics, pick_rubric, require_rubrics
from gradetui.store.session import Session
from gradetui.store.verdicts import tested_models

DEFAULTS = JudgeOptions()
_POLL_SECONDS = 0.1
# A prompt of about this length can be cached, but only once a first call has written the cache.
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
        raise InputError(
            f"{judge.model} wrote every output in {session.name}, so it cannot be their judge.",
            "Name another `model:`, from another `provider:` if need be.",
            file=judge.path,
        )
    return rubrics


def _preview(plan: Plan) -> RubricPreview:
    cached = {call.key for page in plan.reusable() for call, _ in page.for_session}
    calls = [call for call in plan.calls(skip=plan.waiting_ids()) if call.key not in cached]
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
    with ExitStack() as locks:
        for plan in sorted(plans, key=lambda plan: plan.label):  # one order, so no deadlock
            locks.enter_context(_run_lock(plan, progress))
        recorders = [VerdictRecorder(plan, progress) for plan in plans]
        for recorder in recorders:
            recorder.reuse()
        stopped = None if options.cached_only else _make_calls(engine, recorders, options)
        results = [recorder.close() for recorder in recorders]
    return Judging(
        session=session.name,
        judge=judge.name,
        model=judge.model,
        complete=any(result.items for result in results)
        and not any(result.calls_left for result in results),
        stopped=stopped,
        rubrics=results,
    )


def _make_calls(
    engine: Llm | Grader, recorders: list[VerdictRecorder], options: JudgeOptions
) -> str | None:
    """Returns why it stopped early, if it did."""
    try:
        if isinstance(engine, Grader):
            for recorder in recorders:
                _call_grader(engine, recorder)
        elif busy := [
            recorder
            for recorder in recorders
            if recorder.plan.calls() or recorder.plan.open_batches()
        ]:
            with options.client(engine.model) as client:
                for recorder in busy:
                    _ask_model(client, recorder)
    except GaveUp as why:
        return str(why)
    return None


def _ask_model(client: ModelClient, recorder: VerdictRecorder) -> None:
    plan = recorder.plan
    if not (calls := use_batches(client, recorder)):
        return
    recorder.expected = recorder.counts["results"] + len(calls)
    if plan.prompt and len(plan.prompt.system) >= _CACHEABLE_CHARACTERS:
        client.throttle.send_next_alone()
    with FirstReplies(recorder) as first:
        ask = first.limited(partial(ask_verdict, client, plan.expected_model))
        callers = [partial(map, ask)] * client.throttle.most
        for part in first_then_repeats(calls):
            run_in_threads(callers, plan.requests(part), first.keep)


def _call_grader(grader: Grader, recorder: VerdictRecorder) -> None:
    """Retries where it raises TryAgain.

    A round that gets any reply uses up no retry, so a rate limit only slows the run.
    """
    plan, calls = recorder.plan, recorder.plan.calls()
    recorder.expected = len(calls)
    with FirstReplies(recorder) if grader.model else nullcontext(recorder) as keeper:
        for left in first_then_repeats(calls):
            tries = 0
            while left:
                answered, failures = _grader_round(grader, plan, left, keeper.keep)
                left = [call for call in left if call.key not in answered]
                if answered and plan.options.retries:
                    tries = 0
                if left and tries == plan.options.retries:
                    keeper.keep(failures)
                    if len(failures) < len(left):
                        raise GaveUp("the grader keeps asking to try again")
                    break
                time.sleep(backoff_seconds(tries) if left else 0)
                tries += 1


class _GraderRound(NamedTuple):
    answered: set[CallKey]
    failures: list[tuple[Call, CallFailure]]


def _grader_round(
    grader: Grader, plan: Plan, calls: list[Call], keep: Callable[[Results], object]
) -> _GraderRound:
    """One pass over the calls. It ends early if the grader keeps asking to try again."""
    outcome, failures_in_a_row = _GraderRound(set(), []), 0

    def sort_results(results: Results) -> None:
        nonlocal failures_in_a_row
        for call, result in results:
            if isinstance(result, CallFailure):
                outcome.failures.append((call, result))
                failures_in_a_row += 1
            else:
                outcome.answered.add(call.key)
                failures_in_a_row = 0
        keep([pair for pair in results if isinstance(pair[1], Reply)])

    items = items_by_key(plan.session, (call.items[0] for call in calls))
    jobs = ((call, item) for call, (_, item) in zip(calls, items, strict=True))
    jobs_while_answering = takewhile(lambda _: failures_in_a_row < FAILURES_IN_A_ROW, jobs)
    run_grader(grader, plan.session_rubric, plan.options, jobs_while_answering, sort_results)
    return outcome


def run_grader(
    grader: Grader,
    session_rubric: SessionRubric,
    options: JudgeOptions,
    items: Iterable[tuple[Key, Item]],
    keep: Callable[[list[tuple[Key, Reply | CallFailure]]], object],
) -> None:
    """Pass keyed replies to `keep` as they arrive. A CallFailure means that it raised TryAgain."""

    def as_reply(result: Reply | CallFailure) -> Reply | CallFailure:
        if isinstance(result, CallFailure) and result.cause != ASKED_TO_RETRY:
            return Reply(verdict="unknown", reason=f"the grader {result}", answered_by=grader.model)
        return result

    mapping = session_rubric.session.setting("mapping", {})
    load = grader_loader(grader, mapping, session_rubric.rubric)
    timeout = options.timeout or (LLM_TIMEOUT if grader.model else GRADER_TIMEOUT)
    with WorkerPool(load, name=grader.path, timeout=timeout, workers=options.concurrency) as pool:
        pool.call(
            items,
            lambda results: keep([(key, as_reply(result)) for key, result in results]),
            largest_chunk=1 if grader.model else 256,  # a paid call waits for its turn
        )


@contextmanager
def _run_lock(plan: Plan, progress: Progress | None) -> Iterator[None]:
    """Wait for any other run of this judge and rubric, so that no call is paid for twice."""
    if plan.session.path is None:
        yield
        return
    session = plan.session.path.resolve()
    path = session.with_name(f".{session.name}.{plan.label}.lock")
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
