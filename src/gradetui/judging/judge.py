"""Filling in a judge's missing verdicts."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import takewhile
from pathlib import Path

from filelock import FileLock, Timeout
from msgspec import Struct
from msgspec.structs import replace

from gradetui.errors import InputError
from gradetui.judging.batches import collect, open_batches, open_requests, send
from gradetui.judging.grader_source import Grader
from gradetui.judging.judge_file import JudgeSource, LoadedJudge, read_judge
from gradetui.judging.llm.client import ModelClient
from gradetui.judging.llm.judge import Llm, ask_verdict
from gradetui.judging.llm.throttle import FAILURES_IN_A_ROW, GaveUp
from gradetui.judging.plan import Call, CallKey, JudgeOptions, Plan, first_then_repeats
from gradetui.judging.python_grader import run_grader
from gradetui.judging.recorder import FirstReplies, Results, RubricJudging, VerdictRecorder
from gradetui.judging.threads import CallFailure, Progress, backoff_seconds, run_in_threads
from gradetui.ledger.sessions import open_recorded
from gradetui.model.verdicts import same_model
from gradetui.store.rubrics import SessionRubric, active_rubrics, pick_rubric, require_rubrics
from gradetui.store.session import Session
from gradetui.store.verdicts import tested_models

Keep = Callable[[Results], object]
DEFAULTS = JudgeOptions()
_POLL_SECONDS = 0.1
# A prompt of about this length can be cached, but only once a first call has written the cache.
_CACHEABLE_CHARACTERS = 4000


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


def judge_session(
    name: str | Path,
    judge_file: JudgeSource,
    options: JudgeOptions = DEFAULTS,
    *,
    rubric: str | None = None,
    progress: Progress | None = None,
) -> Judging:
    with open_recorded(name) as session:
        judge, rubrics = read_judge(judge_file), chosen_rubrics(session, rubric)
        refuse_own_model(session, judge, rubrics)
        renewing = replace(options, renew=True)
        return fill_verdicts(session, judge, renewing, rubrics=rubrics, progress=progress)


def chosen_rubrics(session: Session, rubric_id: str | None) -> list[SessionRubric]:
    return [pick_rubric(session, rubric_id)] if rubric_id else require_rubrics(session)


def refuse_own_model(session: Session, judge: LoadedJudge, rubrics: list[SessionRubric]) -> None:
    """Refuse a judge that wrote every output itself, before anyone labels for it."""
    if not judge.model:
        return
    tested = {model for session_rubric in rubrics for model in tested_models(session_rubric)}
    if tested and all(same_model(judge.model, model) for model in tested):
        raise InputError(
            f"{judge.model} wrote every output in {session.name}, so it cannot be their judge.",
            "Name another `model:`, from another `provider:` if need be.",
            file=judge.path,
        )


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
            locks.enter_context(run_lock(plan, progress))
        recorders = [VerdictRecorder(plan, progress) for plan in plans]
        for recorder in recorders:
            recorder.reuse()
        stopped = None if options.cached_only else _make_calls(engine, recorders, options)
        results = [_summary(recorder) for recorder in recorders]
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
        if isinstance(engine, Llm):
            _ask_model(engine, recorders, options)
        else:
            for recorder in recorders:
                call_grader(engine, recorder)
    except GaveUp as why:
        return str(why)
    return None


def _summary(recorder: VerdictRecorder) -> RubricJudging:
    plan = recorder.plan
    batches = open_batches(plan.session_rubric, plan.fingerprint)
    return replace(
        recorder.close(),
        batches=[batch.id or "unconfirmed" for batch in batches],
        in_batches=sum(len(batch.requests) for batch in batches),
    )


def _ask_model(llm: Llm, recorders: list[VerdictRecorder], options: JudgeOptions) -> None:
    with ExitStack() as stack:
        client = None
        for recorder in recorders:
            plan = recorder.plan
            calls = plan.calls()
            waiting = open_requests(plan.session_rubric, plan.fingerprint)
            if not (calls or waiting):
                continue
            client = client or stack.enter_context(options.client(llm.model))
            if waiting or options.batch:
                calls = _use_batches(client, recorder)
            recorder.expected = recorder.counts["results"] + len(calls)
            if calls:
                _ask_now(client, recorder, calls)


def _use_batches(client: ModelClient, recorder: VerdictRecorder) -> list[Call]:
    """Collect, send if asked to, and return the calls that are to be made directly."""
    plan = recorder.plan
    collected = collect(client, recorder)
    taken = open_requests(plan.session_rubric, plan.fingerprint)
    if plan.options.batch:  # what a batch left undone is reported before it is sent again
        taken |= collected
    calls = plan.calls(skip=taken)
    if not plan.options.batch:
        return calls
    send(client, plan, calls)
    return []


def _ask_now(client: ModelClient, recorder: VerdictRecorder, calls: list[Call]) -> None:
    plan = recorder.plan
    if plan.prompt and len(plan.prompt.system) >= _CACHEABLE_CHARACTERS:
        client.throttle.send_next_alone()
    with FirstReplies(recorder) as first:
        ask = first.limited(partial(ask_verdict, client, plan.expected_model))
        for part in first_then_repeats(calls):
            callers = [partial(map, ask)] * client.throttle.most
            run_in_threads(callers, plan.requests(part), first.keep)


# Getting a Python grader's verdicts, with retries where it raises TryAgain.


def call_grader(grader: Grader, recorder: VerdictRecorder) -> None:
    calls = recorder.plan.calls()
    recorder.expected = len(calls)
    if not grader.model:
        return _call_with_retries(grader, recorder.plan, calls, recorder.keep)
    with FirstReplies(recorder) as first:
        return _call_with_retries(grader, recorder.plan, calls, first.keep)


def _call_with_retries(grader: Grader, plan: Plan, calls: list[Call], keep: Keep) -> None:
    """A round that gets any reply uses up no retry, so a rate limit only slows the run."""
    for part in first_then_repeats(calls):
        left, tries = part, 0
        while left:
            attempt = _GraderRound(keep)
            attempt.run(grader, plan, left)
            left = [call for call in left if call.key not in attempt.answered]
            if attempt.answered and plan.options.retries:
                tries = 0
            if left and tries == plan.options.retries:
                keep(attempt.failures)
                if len(attempt.failures) < len(left):
                    raise GaveUp("the grader keeps asking to try again")
                break
            if left:
                time.sleep(backoff_seconds(tries))
            tries += 1


class _GraderRound:
    """One pass over some calls. It ends early if the grader keeps asking to try again."""

    def __init__(self, keep: Keep) -> None:
        self.answered: set[CallKey] = set()
        self._failed: dict[CallKey, tuple[Call, CallFailure]] = {}
        self._keep = keep
        self._failures_in_a_row = 0
        self._stopping = False

    @property
    def failures(self) -> Results:
        return list(self._failed.values())

    def run(self, grader: Grader, plan: Plan, calls: list[Call]) -> None:
        run_grader(
            grader,
            takewhile(lambda _: not self._stopping, plan.whole_items(calls)),
            self._on_results,
            mapping=plan.session.setting("mapping"),
            timeout=plan.options.grader_timeout(grader),
            workers=plan.options.concurrency,
            rubric=plan.session_rubric.rubric,
        )

    def _on_results(self, results: Results) -> None:
        replies = []
        for call, result in results:
            if isinstance(result, CallFailure):
                self._failed[call.key] = call, result
                self._failures_in_a_row += 1
                self._stopping |= self._failures_in_a_row >= FAILURES_IN_A_ROW
            else:
                self.answered.add(call.key)
                self._failures_in_a_row = 0
                replies.append((call, result))
        self._keep(replies)


# Letting one run at a time make a judge's calls for a session, so that none is paid for twice.


@contextmanager
def run_lock(plan: Plan, progress: Progress | None) -> Iterator[None]:
    """Wait for any other run of this judge and rubric. The lock dies with its process."""
    if plan.session.path is None:
        yield
        return
    session = plan.session.path.resolve()
    path = session.with_name(f".{session.name}.{plan.label}.lock")
    lock = FileLock(path, mode=0o666)  # colleagues may share the folder
    with suppress(OSError):  # where nothing can be saved, the session says why
        while not _acquire(lock):
            if progress:
                progress(0, len(plan.groups), "waiting for another run of this judge")
    try:
        yield
    finally:
        if lock.is_locked:
            with suppress(OSError):
                path.unlink()
            lock.release()


def _acquire(lock: FileLock) -> bool:
    try:
        lock.acquire(timeout=_POLL_SECONDS)
    except Timeout:
        return False
    return True
